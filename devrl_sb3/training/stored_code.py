"""A model's file holds lambdas, and what a script defines, as bytecode. Any other version of Python crashes on it."""

import base64
import re
import sys
from typing import Any

from stable_baselines3.common.base_class import BaseAlgorithm

from devrl_sb3.settings import SCHEDULES


def lost_schedule(progress_remaining: float) -> float:
    """Stands in for a schedule that can't be read, so that its model still opens and predicts."""
    return 0.0


def replacements(stored: dict[str, Any], system_info: str, given: dict[str, Any]) -> dict[str, Any]:
    """What to load in the place of each stored attribute that holds the bytecode of another Python."""
    python = re.findall(r"Python: (\d+\.\d+)", system_info)[0]
    if python == f"{sys.version_info.major}.{sys.version_info.minor}":
        return {}
    # SB3 stores `lr_schedule`, but makes it again from `learning_rate`.
    known = dict.fromkeys((*SCHEDULES, "lr_schedule"), lost_schedule) | given
    unreadable = [name for name, value in stored.items() if _holds_bytecode(value)]
    if missing := [name for name in unreadable if name not in known]:
        entries = ", ".join(f"{name!r}: ..." for name in missing)
        raise ValueError(
            f"this model was saved on Python {python}, with code in {' and '.join(missing)} that runs on no other"
            f" version. Give it again: load(path, custom_objects={{{entries}}})"
        )
    return {name: known[name] for name in unreadable}


def refuse_lost_schedules(model: BaseAlgorithm) -> None:
    for name in SCHEDULES:
        setting = getattr(model, name, None)
        if getattr(setting, "value_schedule", setting) is lost_schedule:  # PPO wraps its clip ranges.
            raise ValueError(
                f"{type(model).__name__}: {name} is a function that was saved on another version of Python, and can't"
                f" run on this one. To go on learning, give it again: model.{name} = ..."
            )


def _holds_bytecode(value: Any) -> bool:
    return isinstance(value, dict) and b"CodeType" in base64.b64decode(value.get(":serialized:", ""))
