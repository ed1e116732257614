"""The two online actor-critics whose critic is Q, learned by SARSA (thesis, 4.1)."""

from abc import abstractmethod
from typing import Any

import numpy as np

from devrl_sb3.algorithms.actor_critic import ActorCritic, Env, Policy
from devrl_sb3.algorithms.memory import Step
from devrl_sb3.maths.returns import bootstrap
from devrl_sb3.networks.rules import climb_q
from devrl_sb3.settings import Count, Positive, Rate


class Sarsa(ActorCritic):
    """Learns from a step once the next action has been taken. Where none will be, one is drawn from μ."""

    critic_kind = "q"
    _waiting: Step | None

    @abstractmethod
    def _improve_actor(self, observations: np.ndarray, taken: np.ndarray) -> None: ...

    def _learn_from(self, step: Step) -> None:
        self._take_in(step.rewards, step.dones, self._returns)
        waiting, self._waiting = self._waiting, None if len(step.ended) == self.n_envs else step
        if waiting is not None:
            self._learn_rows(waiting, ~waiting.dones, step.taken)
        if step.ended:
            self._learn_rows(step, step.dones, None)

    def _learn_rows(self, step: Step, rows: np.ndarray, next_taken: np.ndarray | None) -> None:
        observations, taken, following = step.observations[rows], step.taken[rows], step.next_observations[rows]
        self._observe(observations)
        next_actions = self._explore(self._actor(following)) if next_taken is None else next_taken[rows]
        next_values = self._critic(following, next_actions)
        targets = bootstrap(self._scaled(step.rewards[rows]), next_values, step.terminated[rows], self.gamma)
        self._fit_critic(self._critic(observations, taken), targets)
        self._improve_actor(observations, taken)
        self._n_updates += 1

    def _before_unlock(self) -> None:
        waiting, self._waiting = self._waiting, None
        if waiting is not None:
            self._learn_rows(waiting, ~waiting.dones, None)

    def _setup_model(self) -> None:
        super()._setup_model()
        self._waiting = None

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_waiting"]


class DeterministicAC(Sarsa):
    """The thesis's DAC: the actor moves along ∂Q(s, a)/∂a at a = π(s).

    :param invert_gradients: keep a linear output within the bounds by scaling that gradient.
    """

    def __init__(
        self,
        policy: Policy,
        env: Env,
        learning_rate: Rate = 1e-4,
        critic_learning_rate: Rate = 1e-3,
        *,
        sigma: Positive = 0.3,
        invert_gradients: bool = False,
        **kwargs: Any,
    ) -> None:
        self.invert_gradients = invert_gradients
        super().__init__(policy, env, learning_rate, critic_learning_rate, sigma=sigma, **kwargs)

    def _improve_actor(self, observations: np.ndarray, taken: np.ndarray) -> None:
        climb_q(self._actor, self._critic, observations, self.invert_gradients)

    def _check_settings(self) -> None:
        if self.invert_gradients:
            self._require_linear_output()


class StochasticAC(Sarsa):
    """The thesis's SAC, which is not Soft Actor-Critic: the actor moves along (Q(s, a) − V(s)) (a − π(s)) / σ².

    :param n_draws: V(s) is the mean of Q(s, a′) over this many draws a′ ~ μ.
    """

    def __init__(
        self,
        policy: Policy,
        env: Env,
        learning_rate: Rate = 1e-4,
        critic_learning_rate: Rate = 1e-3,
        *,
        sigma: Positive = 0.3,
        n_draws: Count = 10,
        **kwargs: Any,
    ) -> None:
        self.n_draws = n_draws
        super().__init__(policy, env, learning_rate, critic_learning_rate, sigma=sigma, **kwargs)

    def _improve_actor(self, observations: np.ndarray, taken: np.ndarray) -> None:
        proposed = self._actor(observations)
        advantages = self._critic(observations, taken) - self._mean_q(observations, proposed, self.n_draws)
        self._actor.descend(advantages[:, None] * (proposed - taken) / (self.sigma**2 * len(taken)))

    def _check_settings(self) -> None:
        if self.exploration != "gaussian":
            raise ValueError("StochasticAC follows a Gaussian's gradient: exploration should be 'gaussian'")
