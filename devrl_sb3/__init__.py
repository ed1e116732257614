"""The learners of Zimmer's thesis, and developmental layers, for Stable-Baselines3."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from devrl_common.errors import DivergenceError

if TYPE_CHECKING:
    from devrl_sb3.algorithms.cacla import CACLA
    from devrl_sb3.algorithms.cmaes import CMAES
    from devrl_sb3.algorithms.developing import DevDDPG, DevPPO, DevSAC, DevTD3
    from devrl_sb3.algorithms.lean_td3 import LeanTD3
    from devrl_sb3.algorithms.nfac import NFAC
    from devrl_sb3.algorithms.nfacq import NFACQ
    from devrl_sb3.algorithms.penfac import PeNFAC
    from devrl_sb3.algorithms.random_search import RandomSearch
    from devrl_sb3.algorithms.sarsa import DeterministicAC, StochasticAC
    from devrl_sb3.algorithms.thesis_ddpg import ThesisDDPG
    from devrl_sb3.development.layer import DevelopmentalLayer
    from devrl_sb3.networks.kinds import Actor, Q, QEnsemble, Target, V
    from devrl_sb3.training.agent import Agent
    from devrl_sb3.training.feeds.each_step import EachStep, EachStepWithNextAction
    from devrl_sb3.training.feeds.replay import Replay
    from devrl_sb3.training.feeds.trajectories import Trajectories
    from devrl_sb3.training.registry import register
    from devrl_sb3.training.rules import rule
    from devrl_sb3.training.search import Search

__all__ = [
    "ALGORITHM_NAMES",
    "CACLA",
    "CMAES",
    "NFAC",
    "NFACQ",
    "Actor",
    "Agent",
    "DeterministicAC",
    "DevDDPG",
    "DevPPO",
    "DevSAC",
    "DevTD3",
    "DevelopmentalLayer",
    "DivergenceError",
    "EachStep",
    "EachStepWithNextAction",
    "LeanTD3",
    "PeNFAC",
    "Q",
    "QEnsemble",
    "RandomSearch",
    "Replay",
    "Search",
    "StochasticAC",
    "Target",
    "ThesisDDPG",
    "Trajectories",
    "V",
    "register",
    "rule",
]

#: The class behind each ``--algo`` name.
ALGORITHM_NAMES = {
    "nfac": "NFAC",
    "penfac": "PeNFAC",
    "nfacq": "NFACQ",
    "cacla": "CACLA",
    "deterministic_ac": "DeterministicAC",
    "stochastic_ac": "StochasticAC",
    "thesis_ddpg": "ThesisDDPG",
    "lean_td3": "LeanTD3",
    "cmaes": "CMAES",
    "random_search": "RandomSearch",
    "dev_ddpg": "DevDDPG",
    "dev_td3": "DevTD3",
    "dev_sac": "DevSAC",
    "dev_ppo": "DevPPO",
}

_MODULES = {
    "Actor": "networks.kinds",
    "Q": "networks.kinds",
    "QEnsemble": "networks.kinds",
    "Target": "networks.kinds",
    "V": "networks.kinds",
    "Agent": "training.agent",
    "Search": "training.search",
    "EachStep": "training.feeds.each_step",
    "EachStepWithNextAction": "training.feeds.each_step",
    "Replay": "training.feeds.replay",
    "Trajectories": "training.feeds.trajectories",
    "register": "training.registry",
    "rule": "training.rules",
    "CACLA": "algorithms.cacla",
    "CMAES": "algorithms.cmaes",
    "NFAC": "algorithms.nfac",
    "NFACQ": "algorithms.nfacq",
    "DeterministicAC": "algorithms.sarsa",
    "DevDDPG": "algorithms.developing",
    "DevPPO": "algorithms.developing",
    "DevSAC": "algorithms.developing",
    "DevTD3": "algorithms.developing",
    "DevelopmentalLayer": "development.layer",
    "PeNFAC": "algorithms.penfac",
    "RandomSearch": "algorithms.random_search",
    "StochasticAC": "algorithms.sarsa",
    "ThesisDDPG": "algorithms.thesis_ddpg",
    "LeanTD3": "algorithms.lean_td3",
}


def __getattr__(name: str) -> Any:
    # Importing torch takes seconds, which `devrl --help` should not wait for.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
