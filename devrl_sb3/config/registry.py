"""Makes our algorithms known to RL Zoo, whose table ``rl_zoo3.ALGOS`` then holds every algorithm by name."""

from functools import partial

import rl_zoo3
from rl_zoo3.hyperparams_opt import HYPERPARAMS_CONVERTER, HYPERPARAMS_SAMPLER

import devrl_envs
import devrl_sb3
from devrl_sb3.config import search_spaces


def register() -> None:
    """Add our algorithms to ``rl_zoo3.ALGOS`` and to the Zoo's tuning. Calling it again changes nothing."""
    for algo, class_name in devrl_sb3.ALGORITHM_NAMES.items():
        rl_zoo3.ALGOS[algo] = getattr(devrl_sb3, class_name)
        if algo in search_spaces.SEARCH_SPACES:
            HYPERPARAMS_SAMPLER[algo] = partial(search_spaces.sample, algo)
            HYPERPARAMS_CONVERTER[algo] = search_spaces.convert
        else:  # A Dev* algorithm is tuned as its parent is.
            parent = algo.removeprefix("dev_")
            HYPERPARAMS_SAMPLER[algo] = HYPERPARAMS_SAMPLER[parent]
            HYPERPARAMS_CONVERTER[algo] = HYPERPARAMS_CONVERTER[parent]


def is_ours(algo: str, env_id: str) -> bool:
    """Whether a run involves one of our algorithms or bodies, as opposed to being the Zoo's own."""
    return algo in devrl_sb3.ALGORITHM_NAMES or env_id in devrl_envs.ENV_IDS
