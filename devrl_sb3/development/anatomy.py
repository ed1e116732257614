"""What a limb's name and indices mean in a wrapped environment."""

from collections.abc import Mapping
from typing import Any, TypedDict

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

from devrl_sb3.development.entries import Entry, describe
from devrl_sb3.development.wrappers import declares_limbs, index_changing_wrapper, refusal
from devrl_sb3.settings import unknown

_KEEP_INDICES = (VecCheckNan, VecFrameStack, VecMonitor, VecNormalize, VecTransposeImage, VecVideoRecorder)


class Anatomy(TypedDict):
    """Plain data, saved with the model so that it loads without an environment."""

    limbs: dict[str, dict[str, list[int]]]  # Only those that the entries name.
    frames: int  # How many times VecFrameStack repeats each observation.


def read_anatomy(env: VecEnv, entries: list[Entry]) -> Anatomy:
    limbs = {}
    for position, entry in enumerate(entries):
        if entry.limb is not None:
            try:
                limbs[entry.limb] = _read_limb(env, entry.limb)
            except ValueError as error:
                raise ValueError(f"{describe(position, entry)}: {error}") from None
    return {"limbs": limbs, "frames": _stacked_frames(env)}


def _read_limb(env: VecEnv, name: str) -> dict[str, list[int]]:
    declared = _declared_limbs(env)
    for limbs in declared:
        if name not in limbs:
            hint = "" if limbs else ". Give observations and actions by index, or give the environment a `limbs`"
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
