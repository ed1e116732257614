"""Makes our algorithms and users' known to RL Zoo, whose table ``rl_zoo3.ALGOS`` then holds every one by name."""

from functools import partial
from importlib.metadata import entry_points

import rl_zoo3
from rl_zoo3.hyperparams_opt import HYPERPARAMS_CONVERTER, HYPERPARAMS_SAMPLER

import devrl_envs
import devrl_sb3
from devrl_sb3.training import registry

#: An installed package lists the modules of its learners under this group of entry points.
ENTRY_POINTS = "devrl.learners"
_STOCK = frozenset(rl_zoo3.ALGOS) - devrl_sb3.ALGORITHM_NAMES.keys()


def add_algorithms() -> None:
    """To ``rl_zoo3.ALGOS`` and the Zoo's tuning, with those that are registered later. It can be called again."""
    for algo, class_name in devrl_sb3.ALGORITHM_NAMES.items():
        rl_zoo3.ALGOS[algo] = getattr(devrl_sb3, class_name)
        if algo not in registry.LEARNERS:  # A Dev* algorithm is tuned as its parent is.
            parent = algo.removeprefix("dev_")
            HYPERPARAMS_SAMPLER[algo] = HYPERPARAMS_SAMPLER[parent]
            HYPERPARAMS_CONVERTER[algo] = HYPERPARAMS_CONVERTER[parent]
    if _add not in registry.LISTENERS:
        for name, cls in registry.LEARNERS.items():
            _add(name, cls)
        registry.LISTENERS.append(_add)
        for entry_point in entry_points(group=ENTRY_POINTS):
            entry_point.load()


def is_ours(algo: str, env_id: str) -> bool:
    """Whether a run involves one of our algorithms or bodies, as opposed to being the Zoo's own."""
    is_our_body = env_id in devrl_envs.ALL_ENV_IDS
    return algo in devrl_sb3.ALGORITHM_NAMES or algo in registry.LEARNERS or is_our_body


def _add(name: str, cls: type) -> None:
    is_shipped = name in _STOCK or (name in devrl_sb3.ALGORITHM_NAMES and not cls.__module__.startswith("devrl_sb3."))
    if is_shipped and rl_zoo3.ALGOS.get(name) is not cls:
        raise ValueError(f"the name {name!r} is taken, by one of the algorithms that devrl or RL Zoo come with")
    rl_zoo3.ALGOS[name] = cls
    HYPERPARAMS_SAMPLER[name], HYPERPARAMS_CONVERTER[name] = partial(registry.sample, cls), registry.convert
