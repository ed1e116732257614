"""What a limb's name and indices mean in a wrapped environment."""

from collections.abc import Mapping
from typing import Any, NotRequired, TypedDict

import numpy as np
from stable_baselines3.common.vec_env import (
    VecCheckNan,
    VecEnv,
    VecEnvWrapper,
    VecFrameStack,
    VecMonitor,
    VecNormalize,
    VecTransposeImage,
    VecVideoRecorder,
)

from devrl_sb3.development.entries import ALL, Entry, blaming
from devrl_sb3.development.joints import Joint, find_joints, fingerprint
from devrl_sb3.development.wrappers import declares_limbs, index_changing_wrapper, refusal, visit
from devrl_sb3.settings import unknown

_KEEP_INDICES = (VecCheckNan, VecFrameStack, VecMonitor, VecNormalize, VecTransposeImage, VecVideoRecorder)


class Anatomy(TypedDict):
    """Plain data, saved with the model so that it loads without an environment."""

    limbs: dict[str, dict[str, list[int]]]  # Only those that the entries name.
    frames: int  # How many times VecFrameStack repeats each observation.
    joints: NotRequired[dict[str, Joint]]  # All of them, if an entry has `joints` or `body`.


def read_anatomy(env: VecEnv, entries: list[Entry]) -> Anatomy:
    anatomy: Anatomy = {"limbs": {}, "frames": _stacked_frames(env)}
    for position, entry in enumerate(entries):
        with blaming(position, entry):
            if entry.limb is not None and (entry.limb != ALL or _declares_all(env)):
                anatomy["limbs"][entry.limb] = _read_limb(env, entry.limb)
            if (entry.joints or entry.body is not None) and "joints" not in anatomy:
                anatomy["joints"] = read_joints(env)
    return anatomy


def read_joints(env: VecEnv) -> dict[str, Joint]:
    inner = env
    while isinstance(inner, VecEnvWrapper):
        if not isinstance(inner, _KEEP_INDICES):
            raise ValueError(refusal(type(inner).__name__))
        inner = inner.venv
    kinds = visit(env, [fingerprint] * env.num_envs)
    if not kinds:
        raise ValueError(f"the environments of {type(inner).__name__} are out of reach, and so are any joints")
    firsts = {kinds.index(kind) for kind in set(kinds)}
    found = visit(env, [find_joints if index in firsts else id for index in range(env.num_envs)])
    if any(found[index] != found[0] for index in firsts):
        raise ValueError("the environments disagree on their joints")
    return found[0]


def _declares_all(env: VecEnv) -> bool:
    """An environment's own limb of that name comes first."""
    return env.has_attr("limbs") and ALL in env.get_attr("limbs", [0])[0]


def _read_limb(env: VecEnv, name: str) -> dict[str, list[int]]:
    declared = _declared_limbs(env)
    for limbs in declared:
        if name not in limbs:
            hint = "" if limbs else ". Give joints, or its parts by index, or give the environment a `limbs`"
            raise ValueError(unknown("limb", name, limbs) + hint)
    first, *others = (_indices(name, limbs[name]) for limbs in declared)
    if any(other != first for other in others):
        raise ValueError(f"the environments disagree on the indices of {name!r}")
    return first


def _declared_limbs(env: VecEnv) -> list[Mapping[str, Any]]:
    """The ``limbs`` of each environment, from the outermost object that declares them."""
    while isinstance(env, VecEnvWrapper):
        if declares_limbs(env):
            return [env.limbs]
        if not isinstance(env, _KEEP_INDICES):
            raise ValueError(refusal(type(env).__name__))
        env = env.venv
    if not env.has_attr("limbs"):
        return [{}]
    if wrapper := index_changing_wrapper(env):
        raise ValueError(refusal(wrapper))
    return env.get_attr("limbs")


def _indices(name: str, limb: Any) -> dict[str, list[int]]:
    keys = ("observations", "actions")
    if isinstance(limb, Mapping) and set(limb) <= set(keys):
        indices = {key: np.asarray(limb.get(key, [])) for key in keys}
        if all(each.ndim == 1 and (each.dtype.kind in "iu" or not each.size) for each in indices.values()):
            return {key: each.tolist() for key, each in indices.items()}
    raise ValueError(f"the environment's limb {name!r} should map 'observations' and 'actions' to indices: {limb!r}")


def _stacked_frames(env: VecEnv) -> int:
    frames = 1
    while isinstance(env, VecEnvWrapper):
        if isinstance(env, VecFrameStack):
            frames *= env.stacked_obs.n_stack
        elif env.observation_space.shape != env.venv.observation_space.shape:
            break  # Indices address what this wrapper gives.
        env = env.venv
    return frames
