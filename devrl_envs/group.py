"""Several of our bodies, laid out for a compiled loop: the vector environment's, or a learner's."""

from collections.abc import Sequence
from typing import Any, Self

import gymnasium as gym
import numpy as np
from numba.extending import register_jitable

from devrl_common.structs import Struct
from devrl_common.wrappers import layers
from devrl_envs.base import BodyEnv

#: Gymnasium's `TimeLimit`, and what RL Zoo replaces it with. The loop does their counting.
_TIME_LIMITS = {("gymnasium.wrappers.common", "TimeLimit"), ("rl_zoo3.gym_patches", "PatchedTimeLimit")}


class BodyGroup:
    """The arrays have a row for each body: its next action, and what its latest decision gave."""

    def __init__(self, bodies: Sequence[BodyEnv], time_limits: Sequence[Sequence[Any]]) -> None:
        self.bodies, self._time_limits, count = bodies, time_limits, len(bodies)
        first = bodies[0]
        self._has_zoo_limit = any(type(each).__name__ != "TimeLimit" for limits in time_limits for each in limits)
        self._members = [body.struct for body in bodies]  # Their addresses are valid while they live.
        self.actions = np.zeros((count, first.model.nu))
        self.observations = np.array([body.observation() for body in bodies])
        self.terms = np.zeros((count, len(first.info_layout[0])))
        self.rewards = np.zeros(count)
        self.terminated, self.truncated = np.zeros((2, count), bool)
        #: Decisions of the present episode, and how many of them the time limit allows.
        self.elapsed, self.limits = np.zeros((2, count), np.int64)
        self.read_time_limits()
        self.struct = Struct(
            members=np.array([member.address for member in self._members], np.intp),
            advance=first.compiled_advance.by_address(),
            observe=first.compiled_observe.by_address(),
            **{name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)},
        )

    @classmethod
    def of(cls, envs: Sequence[gym.Env], passive: tuple[type, ...] = ()) -> Self | None:
        """None unless all are one of our bodies, ready to step, with no code of the user's in the way.

        ``passive`` lists the further kinds of wrapper that the caller will keep up to date.
        """
        bodies, time_limits = [], []
        for outermost in envs:
            *wrappers, env = layers(outermost)
            limits = [each for each in wrappers if (type(each).__module__, type(each).__name__) in _TIME_LIMITS]
            is_known = (each in limits or type(each) in passive for each in wrappers)
            if not (isinstance(env, BodyEnv) and env.can_advance_compiled and all(is_known)):
                return None
            if len(limits) > 1 or any("step" in vars(each) for each in wrappers):
                return None
            bodies.append(env)
            time_limits.append(limits)
        kinds = {(type(body), body.observation_space.shape) for body in bodies}
        return cls(bodies, time_limits) if len(kinds) == 1 else None

    @property
    def is_current(self) -> bool:
        """Whether the bodies are still as they were when they were grouped."""
        return all(
            body.can_advance_compiled and body.struct is member
            for body, member in zip(self.bodies, self._members, strict=True)
        )

    @property
    def nears_zoo_limit(self) -> bool:
        """Whether the next decision reaches a time limit of RL Zoo's, which reports it in a way of its own."""
        return self._has_zoo_limit and bool((self.elapsed + 1 >= self.limits).any())

    def read_time_limits(self) -> None:
        for index, limits in enumerate(self._time_limits):
            counts = (limits[0]._elapsed_steps, limits[0]._max_episode_steps) if limits else (0, 2**62)
            self.elapsed[index], self.limits[index] = counts

    def write_time_limits(self, behind: int = 0) -> None:
        """``behind`` is how many of the latest decisions the wrappers are yet to count for themselves."""
        for elapsed, limits in zip(self.elapsed.tolist(), self._time_limits, strict=True):
            for limit in limits:
                limit._elapsed_steps = elapsed - behind


@register_jitable
def advance_member(group: Any, index: int) -> None:
    """One decision of one body, by its row of ``actions``."""
    member = group.members[index]
    reward, terminated, truncated = group.advance.call(member, group.actions[index], group.terms[index])
    group.observe.call(member, group.observations[index])
    group.elapsed[index] += 1
    group.rewards[index], group.terminated[index] = reward, terminated
    group.truncated[index] = truncated or group.elapsed[index] >= group.limits[index]
