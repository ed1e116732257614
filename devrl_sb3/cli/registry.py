"""Makes our algorithms, environments and configurations known to RL Zoo."""

from functools import partial
from typing import Any

import rl_zoo3
from rl_zoo3.hyperparams_opt import HYPERPARAMS_CONVERTER, HYPERPARAMS_SAMPLER

import devrl_envs
import devrl_sb3
from devrl_sb3.cli import tuning
from devrl_sb3.cli.configs import find_entry


def register() -> None:
    """Add our algorithms to ``rl_zoo3.ALGOS`` and to the Zoo's tuning. Calling it again changes nothing."""
    for algo, class_name in devrl_sb3.ALGORITHM_NAMES.items():
        rl_zoo3.ALGOS[algo] = getattr(devrl_sb3, class_name)
        if algo in tuning.SEARCH_SPACES:
            HYPERPARAMS_SAMPLER[algo] = partial(tuning.sample, algo)
            HYPERPARAMS_CONVERTER[algo] = tuning.convert
        else:  # A Dev* algorithm is tuned as its parent is.
            parent = algo.removeprefix("dev_")
            HYPERPARAMS_SAMPLER[algo] = HYPERPARAMS_SAMPLER[parent]
            HYPERPARAMS_CONVERTER[algo] = HYPERPARAMS_CONVERTER[parent]


def is_ours(algo: str, env_id: str) -> bool:
    """Whether a run involves one of our algorithms or bodies, as opposed to being the Zoo's own."""
    return algo in devrl_sb3.ALGORITHM_NAMES or env_id in devrl_envs.ENV_IDS


def zoo_settings(algo: str, env_id: str) -> dict[str, Any]:
    """A fresh copy of the entry that ``devrl train`` uses, or a ``LookupError`` that says why there is none."""
    return find_entry(algo, env_id).settings
