"""The neural fitted actor-critics whose critic is Q (thesis, 5.2, 5.3 and 5.6)."""

from typing import Any, Literal

import numpy as np

from devrl_sb3 import Actor, Agent, Q, Trajectories, register, rule
from devrl_sb3.toolkit import (
    FITTED_SPACE,
    NEED_DENSITIES,
    Count,
    Episodes,
    Fraction,
    Rate,
    Sigma,
    Trace,
    bootstrap,
    climb_q,
    count,
    either_way,
    fit,
    following,
    gae,
    mean_q,
    rows_where,
    select_rows,
    weigh,
)


# Its λ is tied to `next_value`, and so chooses a variant.
@register("nfacq", search=FITTED_SPACE | {"iterations": count(1, 3), "buffer_episodes": count(1, 25)})
class NFACQ(Agent):
    """After each episode, fits the critic and then the actor on all of a memory, with no target networks.

    :param actor_rule: follow ∂Q/∂a (``"gradient"``, the thesis's ∂Q), or CACLA's rule (``"sign"``, its δQ).
    :param next_value: Q(s′, π(s′)), Q(s′, the action taken next), or the mean of Q(s′, a′) over draws a′ ~ μ.
        By default the first, or the last when λ > 0.
    :param gae_lambda: λ. Above 0, targets span several steps, weighted by ``trace``.
    :param trace: how an earlier policy's transitions are weighted when λ > 0.
    :param buffer_episodes: how many episodes, or pieces, the memory holds.
    :param buffer_size: if given, the memory holds this many transitions instead.
    :param iterations: K, how many times the critic and the actor take turns.
    :param critic_iterations: G_c, how many times a turn computes the critic's targets anew.
    :param critic_steps: optimiser steps on each set of targets.
    :param actor_steps: G_a, the actor's optimiser steps in a turn.
    :param reset_critic: draw the critic's weights anew each time that the targets have been computed.
    :param reset_actor: draw the actor's weights anew before each of its turns.
    :param invert_gradients: keep a linear output within the bounds by scaling ∂Q/∂a.
    :param n_draws: how many draws make a mean over μ.
    :param n_steps: a longer episode is learned from in pieces of this length, each bootstrapped at its end.
    """

    critic_learning_rate: Rate = 3e-3
    sigma: Sigma = 0.3
    actor_rule: Literal["gradient", "sign"] = "gradient"
    next_value: Literal["policy", "taken", "mean"] | None = None
    gae_lambda: Fraction = 0.0
    trace: Trace | None = "retrace"
    buffer_episodes: Count = 10
    buffer_size: Count | None = None
    iterations: Count = 1
    critic_iterations: Count = 20
    critic_steps: Count = 1
    actor_steps: Count = 5
    reset_critic: bool = False
    reset_actor: bool = False
    invert_gradients: bool = False
    n_draws: Count = 10
    n_steps: Count = 200

    networks = {"actor": Actor(), "critic": Q()}
    feed = Trajectories(remembers=True, needs_densities=lambda model: model.needs_densities)

    @rule
    def update(nets: Any, batch: Episodes, settings: Any) -> np.ndarray:
        for _ in range(settings.iterations):
            errors = _train_critic(nets, batch, settings)
            if settings.actor_rule == "sign":
                _imitate(nets, batch, settings)
                continue
            if settings.reset_actor:
                nets.actor.reset()
            for _ in range(settings.actor_steps):
                climb_q(nets.actor, nets.critic, batch.obs, settings.invert_gradients)
        return errors

    @property
    def needs_densities(self) -> bool:
        return self.gae_lambda > 0 and self.trace in NEED_DENSITIES

    def check_settings(self) -> None:
        if self.needs_densities:
            self.require_densities(f"trace={self.trace!r}")
        if self.gae_lambda > 0 and (self.next_value not in (None, "mean") or self.trace is None):
            raise ValueError("NFACQ: gae_lambda > 0 needs next_value='mean' and a trace")
        if self.invert_gradients and self.actor_rule != "gradient":
            raise ValueError("NFACQ: invert_gradients=True needs actor_rule='gradient'")
        self.require_output("linear", "invert_gradients")


@either_way
def _train_critic(nets: Any, batch: Episodes, settings: Any) -> np.ndarray:
    _, traces = weigh(nets.actor, batch, settings, settings.trace, settings.gae_lambda > 0)
    by_taken, by_mean = settings.next_value == "taken", settings.next_value == "mean" or settings.gae_lambda > 0
    # Within a trajectory, the value of the action taken next is the next row's own.
    states = rows_where(batch.next_obs, batch.ends) if by_taken else batch.next_obs
    proposed = nets.actor.forward(states)
    for _ in range(settings.critic_iterations):
        if by_taken or by_mean:
            next_values = mean_q(nets, states, proposed, settings.n_draws if by_mean else 1)
        else:
            next_values = nets.critic.forward(states, proposed)
        values = nets.critic.forward(batch.obs, batch.action)
        if by_taken:
            next_values = following(values, batch.ends, next_values)
        deltas = bootstrap(batch.reward, next_values, batch.terminated, settings.gamma) - values
        targets = values + gae(deltas, traces, batch.ends, settings.gamma)
        errors = fit(nets.critic, values, targets, settings.critic_steps, settings.reset_critic, None)
    return errors


@either_way
def _imitate(nets: Any, batch: Episodes, settings: Any) -> None:
    """The δQ actor: towards the actions whose δ = r + γV(s′) − V(s) is positive, V being the mean of Q over μ."""
    last = rows_where(batch.next_obs, batch.ends)
    last_values = mean_q(nets, last, nets.actor.forward(last), settings.n_draws)
    proposed = nets.actor.forward(batch.obs)
    values = mean_q(nets, batch.obs, proposed, settings.n_draws)
    better = (
        bootstrap(batch.reward, following(values, batch.ends, last_values), batch.terminated, settings.gamma) > values
    )
    if better.any():
        targets = select_rows(better, batch.action, proposed)
        if settings.reset_actor:
            nets.actor.reset()
        for _ in range(settings.actor_steps):
            nets.actor.descend(nets.actor.again() - targets)
