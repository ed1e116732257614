"""How an agent acts. Both collectors call the one function ``decide``."""

from collections.abc import Callable
from typing import Any

import numpy as np

from devrl_common.structs import Kernel, Struct, StructType, compile_methods
from devrl_sb3.jit import compiled, either_way, jit_in_place
from devrl_sb3.maths.actions import hold, to_bounds
from devrl_sb3.maths.exploration import epsilon_greedy, truncated_gaussian
from devrl_sb3.maths.masks import draw_mask, expected_mask
from devrl_sb3.networks.compiled import CompiledNetwork, as_rows
from devrl_sb3.networks.network import NO_ROWS
from devrl_sb3.policies.thesis import MlpPolicy
from devrl_sb3.training.rollout import Rollout

#: Decisions whose noise is drawn at once. From Python, a call to the generator costs as much as the actor.
NOISE_BLOCK = 256


class ExplorationType(StructType):
    pass


class Exploration(Struct):
    """μ, the exploring policy around the actor's output. Its fields are the agent's settings of those names."""

    numba_class = ExplorationType

    def __init__(
        self, rng: np.random.Generator, shape: tuple[int, int], sigma: float, epsilon: float, kind: str
    ) -> None:
        noise, used = np.zeros((NOISE_BLOCK, *shape)), np.full(1, NOISE_BLOCK)
        super().__init__(rng=rng, sigma=sigma, epsilon=epsilon, exploration=kind, noise=noise, used=used)

    def sample(self, proposed: np.ndarray) -> np.ndarray:
        """a ~ μ, for each row."""
        if self.exploration == "gaussian":
            return truncated_gaussian(as_rows(proposed), self.sigma, self.rng.random(proposed.shape))
        explores = self.rng.random(len(proposed))
        return epsilon_greedy(as_rows(proposed), self.epsilon, explores, self.rng.random(proposed.shape))

    def act(self, proposed: np.ndarray) -> np.ndarray:
        """The same, for one decision of every environment."""
        if self.exploration != "gaussian":
            return self.sample(proposed)
        if self.used[0] == NOISE_BLOCK:
            copy_into(self.noise, self.rng.random(self.noise.shape))
            self.used[0] = 0
        self.used[0] += 1
        return truncated_gaussian(proposed, self.sigma, self.noise[NOISE_BLOCK - self.used[0]])


compile_methods(Exploration, "sample", "act")


class OwnExploration:
    """A subclass's ``explore``, which is Python, in the place of an `Exploration`."""

    def __init__(self, explore: Callable[[np.ndarray], np.ndarray]) -> None:
        self.explore = explore

    def sample(self, proposed: np.ndarray) -> np.ndarray:
        actions = np.array(self.explore(proposed.copy()), np.float32)
        if actions.shape != proposed.shape:
            raise ValueError(f"explore was given shape {proposed.shape}, and should not return {actions.shape}")
        return actions

    act = sample


class Behaviour(Struct):
    """A policy's actor, with its masks and its exploration.

    :param exploration: None for none.
    :param population: if it has rows, each environment's own weights.
    :param is_deterministic: whether stochastic layers give their expected output, as in a test.
    """

    def __init__(
        self,
        policy: MlpPolicy,
        rollout: Rollout,
        exploration: Exploration | OwnExploration | None = None,
        population: np.ndarray = NO_ROWS,
        is_deterministic: bool = False,
    ) -> None:
        actor, (low, high, neutral), body = policy.networks()["actor"], policy.bounds, policy.body
        super().__init__(
            actor=actor,
            exploration=exploration,
            population=population,
            is_deterministic=is_deterministic,
            rng=body.rng,
            sensors=body.sensors.shares,
            sensor_kind=body.sensors.mask_kind,
            motors=body.motors.shares,
            motor_kind=body.motors.mask_kind,
            low=low,
            high=high,
            neutral=neutral,
        )
        is_compiled = isinstance(actor, CompiledNetwork) and not isinstance(exploration, OwnExploration)
        #: ``decide``, compiled if it can be.
        self.kernel = Kernel(compiled(decide), self, rollout, 0) if is_compiled else None
        self.decide = decide if self.kernel is None else self.kernel.call


def decide(behaviour: Any, rollout: Any, time: int) -> None:
    """From the observations at ``time``, write that time's actions."""
    observations, rng = rollout.obs[time], behaviour.rng
    if behaviour.is_deterministic:
        motor_mask = expected_mask(behaviour.motors, behaviour.motor_kind[0])
        sensor_mask = expected_mask(behaviour.sensors, behaviour.sensor_kind[0])
    else:
        motor_mask = draw_mask(behaviour.motors, behaviour.motor_kind[0], len(observations), rng)
        sensor_mask = draw_mask(behaviour.sensors, behaviour.sensor_kind[0], len(observations), rng)
    proposed = behaviour.actor.act(observations, sensor_mask, motor_mask, behaviour.population)
    action = _explored(behaviour.exploration, proposed)
    hold(action, proposed, motor_mask, rollout.is_open[time])
    copy_into(rollout.proposed[time], proposed)
    copy_into(rollout.action[time], action)
    to_bounds(action, behaviour.low, behaviour.high, motor_mask, behaviour.neutral, rollout.sent[time])


@either_way
def _explored(exploration: Any, proposed: np.ndarray) -> np.ndarray:
    if exploration is None:
        return proposed
    return exploration.act(proposed)


@jit_in_place
def copy_into(target: np.ndarray, source: np.ndarray) -> None:
    """``target[:] = source`` for contiguous arrays of one size, which takes Numba seconds to compile."""
    to, values = target.flat, source.flat
    for i in range(target.size):
        to[i] = values[i]
