"""DDPG as the thesis runs it (5.2.1). Its rule is TD3's, whose additions the defaults switch off."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from devrl_sb3 import Actor, Agent, QEnsemble, Replay, Target, register, rule
from devrl_sb3.toolkit import (
    Count,
    Fraction,
    NonNegative,
    Positive,
    PositiveFraction,
    Rate,
    Sigma,
    Transitions,
    Whole,
    bootstrap,
    climb_q,
    either_way,
    fit,
    given_or,
    log_uniform,
    one_of,
    smoothed,
)


@register("thesis_ddpg", search={"batch_size": one_of(32, 64, 128), "tau": log_uniform(0.001, 0.05)})
class ThesisDDPG(Agent):
    """DDPG with truncated Gaussian noise, normalised inputs and small networks.

    :param buffer_size: how many transitions the memory holds.
    :param batch_size: transitions in a minibatch.
    :param tau: how far the target networks follow after each step of the actor.
    :param train_freq: steps of the VecEnv from one round of updates to the next.
    :param gradient_steps: minibatches in a round.
    :param learning_starts: no learning until the memory holds this many transitions, and a minibatch.
    :param random_warmup: take uniform actions for the first ``learning_starts`` steps, as SB3 does.
    :param invert_gradients: keep a linear output within the bounds by scaling ∂Q/∂a.
    :param saturation_penalty: the actor's loss gains this times the squares of its outputs before their tanh.
    :param n_steps: how many rewards of the stored trajectory a target sums before it bootstraps.
    :param error_clip: a critic's error counts for at most this many times the typical one of its batch.
    :param policy_delay: the actor and the targets move at one minibatch in so many.
    :param target_policy_noise: the spread of the noise on the target actor's action.
    :param target_noise_clip: the largest size of that noise.
    :param pessimism: with several critics, the next value goes from their mean, at 0, to their least, at 1.
        ``None`` is 0 until a batch has held a terminal state, and 1 from then on.
    """

    learning_rate: Rate = 1e-4
    sigma: Sigma = 0.4
    buffer_size: Count = 1_000_000
    batch_size: Count = 64
    tau: PositiveFraction = 0.003
    train_freq: Count = 1
    gradient_steps: Count = 1
    learning_starts: Whole = 1000
    random_warmup: bool = False
    invert_gradients: bool = False
    saturation_penalty: NonNegative = 0.0
    n_steps: Annotated[Count, Field(le=10_000)] = 1
    error_clip: Positive | None = None
    policy_delay: Count = 1
    target_policy_noise: NonNegative = 0.0
    target_noise_clip: NonNegative = 0.5
    pessimism: Fraction | None = 1.0

    policy_defaults = Agent.policy_defaults | {"adam_beta1": 0.9}
    networks = {
        "actor": Actor(),
        "critic": QEnsemble(),
        "actor_target": Target("actor"),
        "critic_target": Target("critic"),
    }
    feed = Replay()
    initial_state = {"has_terminated": 0.0}

    @rule
    def update(nets: Any, batch: Transitions, settings: Any, state: Any) -> np.ndarray:
        if batch.terminated.any():
            state.has_terminated = 1.0
        next_values = _next_values(nets, batch, settings, given_or(settings.pessimism, state.has_terminated))
        targets = bootstrap(batch.reward, next_values, batch.terminated, batch.discount)
        for critic in nets.critics:
            errors = fit(critic, critic.forward(batch.obs, batch.action), targets, 1, False, settings.error_clip)
        if (nets.n_updates[0] + 1) % settings.policy_delay == 0:
            climb_q(nets.actor, nets.critic, batch.obs, settings.invert_gradients, settings.saturation_penalty)
            nets.actor_target.polyak_update(nets.actor, settings.tau)
            for index in range(len(nets.critics)):
                nets.critic_targets[index].polyak_update(nets.critics[index], settings.tau)
        return errors

    def warmup_steps(self) -> int:
        return self.learning_starts if self.random_warmup else 0

    def check_settings(self) -> None:
        self.require_output("linear", "invert_gradients")
        self.require_output("tanh", "saturation_penalty")


@either_way
def _next_values(nets: Any, batch: Transitions, settings: Any, pessimism: float) -> np.ndarray:
    actions = nets.actor_target.forward(batch.next_obs)
    if settings.target_policy_noise:
        actions = smoothed(actions, settings.target_policy_noise, settings.target_noise_clip, nets.rng)
    least = total = nets.critic_target.forward(batch.next_obs, actions)
    for index in range(1, len(nets.critic_targets)):
        values = nets.critic_targets[index].forward(batch.next_obs, actions)
        least, total = np.minimum(least, values), total + values
    return least + np.float32(1 - pessimism) * (total / np.float32(len(nets.critic_targets)) - least)
