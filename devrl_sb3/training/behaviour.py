"""How an agent acts. Both collectors call the one function ``decide``."""

from typing import Any

import numpy as np

from devrl_common.structs import Kernel, Struct
from devrl_sb3.jit import compiled, either_way
from devrl_sb3.maths.actions import hold, to_bounds
from devrl_sb3.maths.arrays import copy_into
from devrl_sb3.maths.masks import draw_mask, expected_mask
from devrl_sb3.networks.compiled import CompiledNetwork
from devrl_sb3.networks.network import NO_ROWS
from devrl_sb3.policies.thesis import MlpPolicy
from devrl_sb3.training.exploration import Exploration, OwnExploration
from devrl_sb3.training.rollout import Rollout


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
            strength=body.strength,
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
    sent = rollout.sent[time]
    to_bounds(action, behaviour.low, behaviour.high, motor_mask, behaviour.neutral, behaviour.strength, sent)


@either_way
def _explored(exploration: Any, proposed: np.ndarray) -> np.ndarray:
    if exploration is None:
        return proposed
    return exploration.act(proposed)
