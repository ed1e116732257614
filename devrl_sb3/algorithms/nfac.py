"""NFAC(λ)-V: the neural fitted actor-critic (thesis, 4.3 to 4.6 and 5.5)."""

from typing import Any, Literal

import numpy as np

from devrl_sb3 import Actor, Agent, Trajectories, V, register, rule
from devrl_sb3.toolkit import (
    FITTED_SPACE,
    NEED_DENSITIES,
    Count,
    Episodes,
    Fraction,
    Limit,
    Positive,
    Rate,
    Sigma,
    Trace,
    either_way,
    fit,
    gae,
    latest,
    select_rows,
    td_errors,
    uniform,
    weigh,
)


@register("nfac", search=FITTED_SPACE | {"gae_lambda": uniform(0.0, 1.0)})
class NFAC(Agent):
    """After each episode, the actor moves towards the actions whose advantage was positive, then the critic is fitted.

    :param gae_lambda: λ. At 0 this is NFAC(0)-V.
    :param critic_iterations: K, how many times the critic's targets are computed anew.
    :param critic_steps: optimiser steps on each set of targets.
    :param actor_steps: optimiser steps of the actor.
    :param hold_other_states: over those steps, hold the actor at its earlier output where it has no better action.
    :param actor_rule: select actions by the sign of the λ-advantage (``"gae"``) or of δ (``"td"``), or weight all of
        them by the full return's advantage (``"a3c"``).
    :param reset_critic: draw the critic's weights anew each time that the targets have been computed.
    :param critic_first: fit the critic before the actor.
    :param error_clip: a critic's error counts for at most this many times the typical one of its batch.
    :param n_steps: a longer episode is learned from in pieces of this length, each bootstrapped at its end.
    :param trace: learn off-policy from a memory too, weighting its transitions by this rule.
    :param off_policy: who learns from the memory. The other learns from the latest episode alone.
    :param buffer_episodes: how many episodes, or pieces, the memory holds.
    """

    learning_rate: Rate = {"start": 3e-4, "end": 1e-5, "end_step": 1_000_000}
    critic_learning_rate: Rate = 5e-4
    sigma: Sigma = {"start": 0.25, "end": 0.05, "end_step": 1_000_000}
    max_grad_norm: Limit = "auto"
    gae_lambda: Fraction = 0.8
    critic_iterations: Count = 15
    critic_steps: Count = 1
    actor_steps: Count = 8
    hold_other_states: bool = True
    actor_rule: Literal["gae", "td", "a3c"] = "gae"
    reset_critic: bool = False
    critic_first: bool = False
    error_clip: Positive | None = None
    n_steps: Count = 200
    trace: Trace | None = None
    off_policy: Literal["critic", "actor"] = "critic"
    buffer_episodes: Count = 25

    policy_defaults = Agent.policy_defaults | {"layer_norm": True}
    networks = {"actor": Actor(), "critic": V()}
    feed = Trajectories(
        remembers=lambda model: model.trace is not None, needs_densities=lambda model: model.trace in NEED_DENSITIES
    )
    fixed_settings = Agent.fixed_settings | {"trace"}
    observes_batches = False  # With a trace, the two networks learn from different episodes.

    @rule
    def update(nets: Any, batch: Episodes, settings: Any) -> np.ndarray:
        for_actor, for_critic = (batch, latest(batch)) if settings.off_policy == "actor" else (latest(batch), batch)
        nets.actor.observe(for_actor.obs)
        nets.critic.observe(for_critic.obs)
        if not settings.critic_first:  # By default the actor meets the surprise before the critic has absorbed it.
            _train_actor(nets, for_actor, settings)

        weights, traces = weigh(nets.actor, for_critic, settings, settings.trace, settings.off_policy == "critic")
        for _ in range(settings.critic_iterations):
            values, deltas = td_errors(nets.critic, for_critic, settings.gamma)
            targets = values + weights * gae(deltas, traces, for_critic.ends, settings.gamma)
            errors = fit(
                nets.critic, values, targets, settings.critic_steps, settings.reset_critic, settings.error_clip
            )

        if settings.critic_first:
            _train_actor(nets, for_actor, settings)
        return errors

    def check_settings(self) -> None:
        if self.trace in NEED_DENSITIES:
            self.require_densities(f"trace={self.trace!r}")
        if self.off_policy == "actor" and self.trace is None:
            raise ValueError("NFAC: off_policy='actor' needs a trace")
        if self.off_policy == "actor" and self.actor_rule == "a3c":
            raise ValueError("NFAC: actor_rule='a3c' uses the full return, so it can't have off_policy='actor'")


@either_way
def _train_actor(nets: Any, batch: Episodes, settings: Any) -> None:
    weights, traces = weigh(nets.actor, batch, settings, settings.trace, settings.off_policy == "actor")
    _, advantages = td_errors(nets.critic, batch, settings.gamma)
    if settings.actor_rule == "a3c":
        traces.fill(1)
    if settings.actor_rule != "td":
        advantages = gae(advantages, traces, batch.ends, settings.gamma)

    proposed, better = nets.actor.forward(batch.obs), advantages > 0
    if settings.actor_rule == "a3c":
        targets, weights = batch.action, advantages
    elif better.any():
        targets = select_rows(better, batch.action, proposed)
        weights = select_rows(better, weights, np.full_like(weights, settings.hold_other_states))
    else:
        return
    for step in range(settings.actor_steps):
        output = nets.actor.again() if step else proposed
        nets.actor.descend(weights[:, None] * (output - targets))
