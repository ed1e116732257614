"""A checkpoint is a saved model's ``.zip`` with one more member: the rest of the run, and its environments."""

import pickle
import warnings
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import unwrap_vec_normalize

from devrl_common.files import replacing
from devrl_sb3 import randomness
from devrl_sb3.training import env_state

MEMBER = "checkpoint.pkl"


def write(model: BaseAlgorithm, path: str | Path, parts: dict[str, Any], can_go_on_in_episode: bool) -> bool:
    """Returns whether it holds the environments' episodes."""
    if model.env is None:
        raise ValueError(f"{type(model).__name__} has no environment, so there is no run to keep: use save")
    environments = None
    try:
        if can_go_on_in_episode and model._last_obs is not None:
            environments = env_state.capture(model.env)
    except env_state.NotCapturable as reason:
        warnings.warn(f"{reason}. A run that is resumed from {path} will start a new episode", stacklevel=3)
    state = {
        "class": type(model).__name__,
        "n_envs": model.n_envs,
        "parts": parts,
        "environments": environments,
        "statistics": unwrap_vec_normalize(model.env),
        "generators": (randomness.global_states(), model.action_space.np_random.bit_generator.state),
    }
    with replacing(_with_suffix(path)) as file:
        model.save(file)
        with ZipFile(file, "a") as archive, archive.open(MEMBER, "w", force_zip64=True) as member:
            pickle.dump(state, member, pickle.HIGHEST_PROTOCOL)
    return environments is not None


def read(model: BaseAlgorithm, path: str | Path) -> tuple[dict[str, Any], bool]:
    """Put the environments and the generators back. Returns the model's parts, and whether its episodes go on."""
    assert model.env is not None
    with ZipFile(path if Path(path).is_file() else _with_suffix(path)) as archive:
        if MEMBER not in archive.namelist():
            raise ValueError(f"{path} was written by save, not by checkpoint: open it with load")
        with archive.open(MEMBER) as member:
            state = pickle.load(member)
    if state["class"] != type(model).__name__:
        raise ValueError(f"{path} is a checkpoint of {state['class']}, not of {type(model).__name__}")
    if state["n_envs"] != model.n_envs:
        raise ValueError(f"{path} is a run on {state['n_envs']} environment(s), not on {model.n_envs}")
    statistics, normalizer = state["statistics"], unwrap_vec_normalize(model.env)
    if (statistics is None) != (normalizer is None):
        raise ValueError(f"{path} is a run {'without' if statistics is None else 'under'} VecNormalize, and env is not")
    if state["environments"] is not None:
        env_state.restore(model.env, state["environments"])
    elif normalizer is not None:
        vars(normalizer).update(
            {name: vars(statistics)[name] for name in vars(statistics).keys() & {"obs_rms", "ret_rms"}}
        )
    global_states, model.action_space.np_random.bit_generator.state = state["generators"]
    randomness.set_global_states(global_states)
    return state["parts"], state["environments"] is not None


def _with_suffix(path: str | Path) -> Path:
    """As ``save`` names a file."""
    return Path(path) if Path(path).suffix else Path(f"{path}.zip")
