"""The two online actor-critics whose critic is Q, learned by SARSA (thesis, 4.1)."""

from typing import Any

import numpy as np

from devrl_sb3 import Actor, Agent, EachStepWithNextAction, Q, register, rule
from devrl_sb3.toolkit import (
    Count,
    Rate,
    Sigma,
    Steps,
    batch_divisor,
    bootstrap,
    climb_q,
    count,
    either_way,
    fit,
    mean_q,
)


@either_way
def sarsa(nets: Any, batch: Steps, gamma: float) -> np.ndarray:
    """One step of the critic. Where no next action was taken, one is drawn from μ."""
    next_action = batch.next_action if len(batch.next_action) else nets.explore(nets.actor.forward(batch.next_obs))
    targets = bootstrap(batch.reward, nets.critic.forward(batch.next_obs, next_action), batch.terminated, gamma)
    return fit(nets.critic, nets.critic.forward(batch.obs, batch.action), targets, 1, False, None)


@register("deterministic_ac")
class DeterministicAC(Agent):
    """The thesis's DAC: the actor moves along ∂Q(s, a)/∂a at a = π(s).

    :param invert_gradients: keep a linear output within the bounds by scaling that gradient.
    """

    learning_rate: Rate = 1e-4
    sigma: Sigma = 0.3
    invert_gradients: bool = False

    networks = {"actor": Actor(), "critic": Q()}
    feed = EachStepWithNextAction()

    @rule
    def update(nets: Any, batch: Steps, settings: Any) -> np.ndarray:
        errors = sarsa(nets, batch, settings.gamma)
        climb_q(nets.actor, nets.critic, batch.obs, settings.invert_gradients)
        return errors

    def check_settings(self) -> None:
        self.require_output("linear", "invert_gradients")


@register("stochastic_ac", search={"n_draws": count(2, 30)})
class StochasticAC(Agent):
    """The thesis's SAC, which is not Soft Actor-Critic: the actor moves along (Q(s, a) − V(s)) (a − π(s)) / σ².

    :param n_draws: V(s) is the mean of Q(s, a′) over this many draws a′ ~ μ.
    """

    learning_rate: Rate = 1e-4
    sigma: Sigma = 0.3
    n_draws: Count = 10

    networks = {"actor": Actor(), "critic": Q()}
    feed = EachStepWithNextAction()

    @rule
    def update(nets: Any, batch: Steps, settings: Any) -> np.ndarray:
        errors = sarsa(nets, batch, settings.gamma)
        proposed = nets.actor.forward(batch.obs)
        advantages = nets.critic.forward(batch.obs, batch.action) - mean_q(nets, batch.obs, proposed, settings.n_draws)
        divisor = np.asarray(settings.sigma**2 * int(batch_divisor(nets.actor, len(proposed)))).astype(np.float32)
        nets.actor.descend(advantages[:, None] * (proposed - batch.action) / divisor)
        return errors

    def check_settings(self) -> None:
        self.require_densities("following a Gaussian's gradient")
