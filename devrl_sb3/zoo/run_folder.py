"""What lies beside a saved model, in RL Zoo's run folders or a study's: its settings, statistics and memory."""

import pickle
import re
import sys
from pathlib import Path
from typing import Any

from rl_zoo3 import get_saved_hyperparams
from rl_zoo3.utils import EnvironmentName
from stable_baselines3.common.vec_env import VecNormalize

from devrl_sb3.config.configuration import Configuration
from devrl_sb3.config.entries import Entry
from devrl_sb3.config.errors import ConfigError

BEST_STATISTICS = "best_model_vecnormalize.pkl"


def earlier_settings(model: Path, env_id: str) -> Entry | None:
    """What the model was trained with, if that is known. ``env_kwargs`` are dropped if they were another task's."""
    settings: dict[str, Any]
    if (source := model.with_name("settings.json")).exists():
        stored = Configuration.model_validate_json(source.read_bytes())
        settings = {key: value for key, value in (stored.setup | stored.arguments).items() if value is not None}
        settings.pop("device", None)
        is_same_task = stored.env == env_id
    elif folder := _config_folder(model):
        source = folder / "config.yml"
        settings = dict(get_saved_hyperparams(str(folder))[0])
        settings.pop("normalize_kwargs", None)
        is_same_task = folder.name == EnvironmentName(env_id)
    else:
        return None
    return Entry({key: value for key, value in settings.items() if is_same_task or key != "env_kwargs"}, str(source))


def statistics_of(model: Path) -> VecNormalize:
    """The ``VecNormalize`` statistics of the moment when the model was saved."""
    own = [model.with_suffix(".vecnormalize.pkl"), *_checkpoint_files(model, "vecnormalize")]
    own += [model.with_name(BEST_STATISTICS)] * (model.name == "best_model.zip")
    final = [folder / "vecnormalize.pkl"] if (folder := _config_folder(model)) else []
    path = next((path for path in own + final if path.exists()), None)
    if path is None:
        raise ConfigError(f"{model} was trained under `normalize`, and its statistics are not beside it")
    if path in final and len(own) > 1:
        print(f"{model} has no statistics of its own, and won't score what it did with {path}", file=sys.stderr)
    return pickle.loads(path.read_bytes())


def memory_of(model: Path) -> Path | None:
    paths = [*_checkpoint_files(model, "replay_buffer"), model.with_name("replay_buffer.pkl")]
    return next((path for path in paths if path.exists()), None)


def _config_folder(model: Path) -> Path | None:
    """The Zoo names it after the environment, and the run's folder after that. Any other is another run's."""
    folders = sorted(path.parent for path in model.parent.glob("*/config.yml"))
    names = (model.stem, re.sub(r"_\d+(_[-0-9a-f]{36})?$", "", model.resolve().parent.name))
    own = [folder for folder in folders if folder.name in names]
    is_zoos = model.name == "best_model.zip" or _checkpoint_files(model, "")
    return next(iter(own or (folders if is_zoos and len(folders) == 1 else [])), None)


def _checkpoint_files(model: Path, kind: str) -> list[Path]:
    """As SB3's ``CheckpointCallback`` names them."""
    found = re.fullmatch(r"(.+)_(\d+_steps)\.zip", model.name)
    return [model.with_name(f"{found[1]}_{kind}_{found[2]}.pkl")] if found else []
