"""Plays one environment for as long as nothing else needs attention, with one compiled call for each decision.

The physics pushes Python out of the processor's caches, so that a VecEnv and the bookkeeping of a step cost nearly as
much as it does. A stretch leaves both to its last step, and gives the numbers that single steps would.
"""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from numba.experimental import structref

from devrl_sb3.algorithms.memory import Step
from devrl_sb3.jit import jit, struct_constructor
from devrl_sb3.maths.actions import hold, to_bounds
from devrl_sb3.maths.exploration import Noise, truncated_gaussian
from devrl_sb3.networks import machine
from devrl_sb3.networks.compiled import CompiledNetwork
from devrl_sb3.networks.network import Network
from devrl_sb3.policies.thesis import MlpPolicy

LONGEST_STRETCH = 256
_NEVER = np.zeros(LONGEST_STRETCH, bool)
_NO_NOISE = np.empty((0, 0, 0))


def can_stretch(policy: MlpPolicy) -> bool:
    """Of a policy whose networks are bound."""
    sensors, motors = policy.layers
    return policy.is_compiled_on_vectors and not (sensors.is_random or motors.is_random)


class Stretch:
    """Up to ``length`` decisions of ``actor``, from ``observations``, which is one row."""

    def __init__(
        self,
        policy: MlpPolicy,
        actor: Network,
        observations: np.ndarray,
        length: int,
        sigma: float = 0.0,
        noise: Noise | None = None,
    ) -> None:
        assert isinstance(actor, CompiledNetwork)
        self._noise, self._motor_mask = noise, policy.layers[1].expected_mask
        uniforms = _NO_NOISE if noise is None else noise.ahead()
        length, low = min(length, len(uniforms) or length), policy.bounds[0]
        self.observations = np.empty((length + 1, observations.shape[1]), observations.dtype)
        self.observations[0] = observations[0]
        self.proposed, self.taken = np.empty((2, length, len(low)), np.float32)
        self.sent = np.empty((length, len(low)), low.dtype)
        self.rewards = np.empty(length)
        records = self.observations, self.proposed, self.taken, self.sent, self.rewards
        self.sheet = _new_sheet(actor.as_machine(), *records, uniforms, sigma, *policy.bounds)
        self.time = 0  # The index of the step under way, and in the end of the last.

    def play(self, env: gym.Env, learn: Callable[[int], None] | None = None) -> tuple[Any, ...]:
        """What ``env`` returned at the last step. ``learn`` gets the index of each other one as soon as it is made."""
        sheet, observations, rewards = self.sheet, self.observations, self.rewards
        time, last = 0, len(rewards) - 1
        try:
            for time, action in enumerate(self.sent):
                _decide(sheet, time)
                observations[time + 1], rewards[time], terminated, truncated, _ = result = env.step(action)
                if terminated or truncated or time == last:
                    break
                if learn:
                    learn(time)
        finally:
            self.time = time
            if self._noise is not None:
                self._noise.used += time + 1
        return result

    def last_decision(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Its observations, and its proposed, taken and sent actions."""
        row = slice(self.time, self.time + 1)
        return self.observations[row], self.proposed[row], self.taken[row], self.sent[row]

    def steps(self, start: int, end: int) -> Step:
        """Any that were made before the last."""
        rows, never = slice(start, end), _NEVER[start:end]
        decision = self.observations[rows], self.proposed[rows], self.taken[rows], self._motor_mask
        rewards = self.rewards[rows].astype(np.float32)
        return Step(*decision, rewards, self.observations[start + 1 : end + 1], never, never, [])


def play_episode(policy: MlpPolicy, env: gym.Env, observation: np.ndarray) -> list[float]:
    """The rewards of the actions that ``predict`` would give, from ``observation`` to the episode's end."""
    actor, rewards, ended = policy.networks()["actor"], [], False
    while not ended:
        stretch = Stretch(policy, actor, np.asarray(observation, policy.observation_space.dtype)[None], LONGEST_STRETCH)
        observation, _, terminated, truncated, _ = stretch.play(env)
        rewards += stretch.rewards[: stretch.time + 1].tolist()
        ended = terminated or truncated
    return rewards


@structref.register
class _SheetType(machine.PlainStructType):
    pass


class _Sheet(structref.StructRefProxy):
    """All that a decision reads and writes, since each array that Python passes to a kernel has its cost."""


_construct = struct_constructor(
    _Sheet,
    _SheetType,
    ("actor", "observations", "proposed", "taken", "sent", "rewards", "uniforms", "sigma", "low", "high", "neutral"),
)


@jit
def _new_sheet(*fields: Any) -> Any:
    return _construct(*fields)


@jit
def _decide(sheet: Any, time: int) -> None:
    mask = sheet.actor.motor_mask
    taken = proposed = machine.forward(sheet.actor, sheet.observations[time : time + 1], np.empty((0, 0), np.float32))
    if len(sheet.uniforms):
        taken = truncated_gaussian(proposed, sheet.sigma, sheet.uniforms[time])
        if len(mask):
            hold(taken, proposed, mask)
    sent = to_bounds(taken, sheet.low, sheet.high, mask, sheet.neutral)
    for i in range(sent.shape[1]):
        sheet.proposed[time, i], sheet.taken[time, i], sheet.sent[time, i] = proposed[0, i], taken[0, i], sent[0, i]
