"""Steps that recur in the rules. Each runs compiled or as Python, so a rule of your own can call it too."""

from typing import Any

import numpy as np

from devrl_sb3.jit import either_way
from devrl_sb3.maths.actions import inverted, penalize_saturation
from devrl_sb3.maths.arrays import mean_of_draws, repeat_rows, rows_where
from devrl_sb3.maths.returns import bootstrap, following, loss_gradient
from devrl_sb3.maths.traces import weights_and_traces
from devrl_sb3.networks.network import Network
from devrl_sb3.networks.optimizers import AUTOMATIC, UNLIMITED
from devrl_sb3.training.memory import Episodes


@either_way
def given_or(setting: Any, otherwise: float) -> float:
    """For a setting that may be ``None``. Compiled code can only test that of a function's argument."""
    if setting is None:
        return otherwise
    return setting


@either_way
def td_errors(critic: Network, batch: Episodes, gamma: float) -> tuple[np.ndarray, np.ndarray]:
    """V(sₜ), which is then the critic's latest ``forward``, and δₜ = rₜ + γV(sₜ₊₁) − V(sₜ)."""
    last_values = critic.forward(rows_where(batch.next_obs, batch.ends))
    values = critic.forward(batch.obs)
    next_values = following(values, batch.ends, last_values)
    return values, bootstrap(batch.reward, next_values, batch.terminated, gamma) - values


@either_way
def fit(
    critic: Network, values: np.ndarray, targets: np.ndarray, steps: int, reset: bool, error_clip: Any
) -> np.ndarray:
    """Descend towards the targets, and return the last errors. The latest ``forward`` must have given ``values``."""
    if reset:
        critic.reset()
    errors = values - targets
    for step in range(steps):
        if step or reset:
            errors = critic.again() - targets
        critic.descend(loss_gradient(errors, error_clip))
    return errors


@either_way
def batch_divisor(actor: Network, rows: int) -> np.float32:
    """What makes the mean of an actor's gradients, or their sum under a fixed limit, which is stated for that."""
    return np.float32(1 if AUTOMATIC < actor.gradient_limit[0] < UNLIMITED else rows)


@either_way
def climb_q(actor: Network, critic: Network, obs: np.ndarray, invert_gradients: bool, penalty: float = 0.0) -> None:
    """One actor step along ∂Q(s, a)/∂a at a = π(s) = tanh z, and down ``penalty`` × ‖z‖²."""
    proposed = actor.forward(obs)
    critic.forward(obs, proposed)
    ascent = critic.action_gradient()
    if penalty:
        penalize_saturation(ascent, proposed, penalty)
    actor.descend((inverted(ascent, proposed) if invert_gradients else ascent) / -batch_divisor(actor, len(ascent)))


@either_way
def mean_q(nets: Any, obs: np.ndarray, proposed: np.ndarray, draws: int) -> np.ndarray:
    """The mean of Q(s, a′) over draws a′ ~ μ."""
    actions = nets.explore(repeat_rows(proposed, draws))
    return mean_of_draws(nets.critic.forward(repeat_rows(obs, draws), actions), draws)


@either_way
def weigh(
    actor: Network, batch: Episodes, settings: Any, trace: Any, is_off_policy: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Each transition's own weight, and its trace c. On-policy, or with no ``trace``, they are 1 and λ."""
    if trace is not None and is_off_policy:
        then = batch.action, batch.proposed, batch.log_density, batch.is_open
        return weights_and_traces(trace, settings.gae_lambda, actor.forward(batch.obs), settings.sigma, *then)
    return np.ones(len(batch.ends), np.float32), np.full(len(batch.ends), settings.gae_lambda)
