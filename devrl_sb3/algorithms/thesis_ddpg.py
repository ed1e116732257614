"""DDPG as the thesis runs it (5.2.1)."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from devrl_sb3 import Actor, Agent, Q, Replay, Target, register, rule
from devrl_sb3.toolkit import (
    Count,
    Positive,
    PositiveFraction,
    Rate,
    Transitions,
    Whole,
    bootstrap,
    climb_q,
    fit,
    log_uniform,
    one_of,
)


@register("thesis_ddpg", search={"batch_size": one_of(32, 64, 128), "tau": log_uniform(0.001, 0.05)})
class ThesisDDPG(Agent):
    """DDPG with truncated Gaussian noise, normalised inputs and small networks.

    :param buffer_size: how many transitions the memory holds.
    :param batch_size: transitions in a minibatch.
    :param tau: how far the target networks follow after each minibatch.
    :param gradient_steps: minibatches after each step of the VecEnv.
    :param learning_starts: no learning until the memory holds this many transitions, and a minibatch.
    :param invert_gradients: keep a linear output within the bounds by scaling ∂Q/∂a.
    :param n_steps: how many rewards of the stored trajectory a target sums before it bootstraps.
    :param error_clip: a critic's error counts for at most this many times the typical one of its batch.
    """

    learning_rate: Rate = 1e-4
    sigma: Positive = 0.4
    buffer_size: Count = 1_000_000
    batch_size: Count = 64
    tau: PositiveFraction = 0.003
    gradient_steps: Count = 1
    learning_starts: Whole = 1000
    invert_gradients: bool = False
    n_steps: Annotated[Count, Field(le=10_000)] = 1
    error_clip: Positive | None = None

    policy_defaults = Agent.policy_defaults | {"adam_beta1": 0.9}
    networks = {"actor": Actor(), "critic": Q(), "actor_target": Target("actor"), "critic_target": Target("critic")}
    feed = Replay()

    @rule
    def update(nets: Any, batch: Transitions, settings: Any) -> np.ndarray:
        next_values = nets.critic_target.forward(batch.next_obs, nets.actor_target.forward(batch.next_obs))
        targets = bootstrap(batch.reward, next_values, batch.terminated, batch.discount)
        errors = fit(nets.critic, nets.critic.forward(batch.obs, batch.action), targets, 1, False, settings.error_clip)
        climb_q(nets.actor, nets.critic, batch.obs, settings.invert_gradients)
        nets.critic_target.polyak_update(nets.critic, settings.tau)
        nets.actor_target.polyak_update(nets.actor, settings.tau)
        return errors

    def check_settings(self) -> None:
        self.require_linear_output("invert_gradients")
