"""RL Zoo's tables and our configurations, from Python."""

import rl_zoo3.train

from devrl_sb3.config.entries import zoo_settings
from devrl_sb3.config.registry import add_algorithms
from devrl_sb3.zoo.experiment import Experiment

__all__ = ["register", "zoo_settings"]


def register() -> None:
    """Give RL Zoo our algorithms, and ``rl_zoo3.train`` their configurations too. Calling it again changes nothing."""
    add_algorithms()
    # The script has no argument for its manager, whose own folder is the only place where it looks for settings.
    rl_zoo3.train.ExperimentManager = Experiment  # type: ignore[misc]
