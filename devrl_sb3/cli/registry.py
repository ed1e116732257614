"""Makes our algorithms, environments and configurations known to RL Zoo."""

from contextlib import suppress
from typing import Any

import rl_zoo3

import devrl_envs  # noqa: F401 (registers the ids)
import devrl_sb3
from devrl_sb3.cli.configs import find_entry


def register() -> None:
    """Add our algorithms to ``rl_zoo3.ALGOS``. Calling it again changes nothing."""
    for algo, class_name in devrl_sb3.ALGORITHM_NAMES.items():
        with suppress(ModuleNotFoundError):
            rl_zoo3.ALGOS[algo] = getattr(devrl_sb3, class_name)


def zoo_settings(algo: str, env_id: str) -> dict[str, Any]:
    """A fresh copy of the entry that ``devrl train`` uses, or a ``LookupError`` that says why there is none."""
    return find_entry(algo, env_id).settings
