"""PeNFAC: Zimmer and Weng's penalised NFAC (IJCAI 2019)."""

import math
from typing import Any

import numpy as np

from devrl_sb3 import Actor, Agent, Trajectories, V, register, rule
from devrl_sb3.toolkit import (
    FITTED_SPACE,
    Count,
    Episodes,
    Fraction,
    Limit,
    Positive,
    Rate,
    Sigma,
    count,
    fit,
    gae,
    given_or,
    log_uniform,
    td_errors,
    uniform,
)

SMALLEST_PENALTY, LARGEST_PENALTY = 0.01, 20.0
TOLERANCE = 1.5
_SEARCH = {
    "gae_lambda": uniform(0.5, 1.0),
    "episodes_per_update": count(1, 20),
    "target_distance": log_uniform(0.005, 0.2),
}


@register("penfac", search=FITTED_SPACE | _SEARCH)
class PeNFAC(Agent):
    """Every few episodes, fits the critic, then descends ½ Σ [max(A, 0) ‖π(s) − a‖² + β ‖π(s) − π_old(s)‖²].

    :param gae_lambda: λ.
    :param episodes_per_update: how many episodes, or pieces, make a batch.
    :param critic_iterations: how many times the critic's targets are computed anew, with one step on each.
    :param actor_steps: the most optimiser steps of the actor. It stops once it has moved about ``target_distance``.
    :param target_distance: the RMS of π − π_old that β is adapted to give. ``None`` is a sixth of the present σ.
    :param error_clip: a critic's error counts for at most this many times the typical one of its batch.
    :param n_steps: a longer episode is learned from in pieces of this length, each bootstrapped at its end.
    """

    learning_rate: Rate = {"start": 3e-4, "end": 1e-5, "end_step": 1_000_000}
    critic_learning_rate: Rate = 2e-3
    sigma: Sigma = {"start": 0.2, "end": 0.06, "end_step": 1_000_000}
    max_grad_norm: Limit = "auto"
    gae_lambda: Fraction = 0.85
    episodes_per_update: Count = 5
    critic_iterations: Count = 10
    actor_steps: Count = 20
    target_distance: Positive | None = None
    error_clip: Positive | None = None
    n_steps: Count = 200

    policy_defaults = Agent.policy_defaults | {"layer_norm": True}
    networks = {"actor": Actor(), "critic": V()}
    feed = Trajectories()
    initial_state = {"penalty": 1.0}  # β

    @rule
    def update(nets: Any, batch: Episodes, settings: Any, state: Any) -> np.ndarray:
        for _ in range(settings.critic_iterations):
            values, deltas = td_errors(nets.critic, batch, settings.gamma)
            targets = values + gae(deltas, settings.gae_lambda, batch.ends, settings.gamma)
            errors = fit(nets.critic, values, targets, 1, False, settings.error_clip)

        advantages = gae(
            td_errors(nets.critic, batch, settings.gamma)[1], settings.gae_lambda, batch.ends, settings.gamma
        )
        weights = np.maximum(advantages, np.float32(0))[:, None]
        old = output = nets.actor.forward(batch.obs)
        target = given_or(settings.target_distance, np.asarray(settings.sigma).mean() / 6)
        for step in range(settings.actor_steps):
            if step:
                output = nets.actor.again()
                change = (output - old).ravel()
                distance = math.sqrt(change @ change / (len(old) * (nets.actor.open_actions() or 1.0)))
                if distance < target / TOLERANCE:
                    state.penalty = max(state.penalty / 2, SMALLEST_PENALTY)
                elif distance > target * TOLERANCE:
                    state.penalty = min(state.penalty * 2, LARGEST_PENALTY)
                else:
                    break
            nets.actor.descend(weights * (output - batch.action) + np.float32(state.penalty) * (output - old))
        return errors
