"""What every feed offers to its agent."""

import math
from typing import Any, ClassVar

import numpy as np
from stable_baselines3.common.save_util import load_from_pkl, save_to_pkl

from devrl_common.structs import Struct
from devrl_sb3.training.rollout import Rollout


class Feed:
    """A learner's class holds one as a pattern, and each model gets a copy.

    An argument that is also the name of one of the learner's settings is only a default: the setting counts.
    """

    #: ``step(learning, rollout, time)`` learns from one time of a rollout, in Python or compiled. Or there is none.
    step: ClassVar[Any] = None
    #: The settings that a memory is built from.
    fixed_settings: frozenset[str] = frozenset()
    #: Where steps outlive VecNormalize's present statistics, what holds them.
    memory: Any = None
    #: The attributes that a checkpoint holds.
    state: ClassVar[tuple[str, ...]] = ()

    def __init__(self, **defaults: Any) -> None:
        self.defaults = defaults

    def setting(self, name: str) -> Any:
        return getattr(self.agent, name) if name in self.agent.settings else self.defaults[name]

    def start(self, agent: Any) -> None:
        """Called once, on the model's own copy."""
        self.agent = agent

    def struct(self) -> Struct | None:
        """What ``step`` finds as ``learning.feed``."""
        return None

    def example_batch(self, rollout: Rollout) -> Any:
        """Of the types that the rule is compiled for."""

    def prepare(self) -> float:
        """Called before each rollout. Returns how many steps that may have: only its last can bring an update."""
        return math.inf

    def only_gathers(self, steps: int) -> bool:
        """Whether it is sure to train nothing on so many more steps, if they end no episode."""
        return False

    def add(self, learning: Any, rollout: Rollout) -> None:
        """Take what is left of a rollout. The collector has called any ``step`` at all but its last time."""
        learning.step(learning, rollout, rollout.length.item() - 1)

    def cut(self, learning: Any) -> None:
        """Truncate the trajectories under way: the body changes, or the environments are reset."""

    def rescale(self, factors: np.ndarray) -> None:
        """The limbs' strength changes. Make the actions that wait here mean what they did, by these factors."""

    def clear(self) -> None:
        """The reset operator."""

    def check(self) -> None:
        """Refuse settings that don't fit what has been gathered."""

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.state}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    def save_memory(self, path: Any) -> None:
        save_to_pkl(path, {})

    def load_memory(self, path: Any) -> None:
        if not isinstance(loaded := load_from_pkl(path), dict) or loaded:
            raise ValueError(f"{path} holds a memory, which this {type(self.agent).__name__} has no use for")
