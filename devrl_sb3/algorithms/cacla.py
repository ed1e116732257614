"""CACLA: van Hasselt and Wiering's continuous actor-critic learning automaton (thesis, 4.1)."""

from typing import Any

from devrl_sb3.algorithms.actor_critic import ActorCritic, Env, Policy
from devrl_sb3.algorithms.learner import Step
from devrl_sb3.maths.returns import bootstrap
from devrl_sb3.settings import Positive, Rate


class CACLA(ActorCritic):
    """After each step, the critic learns by TD(0), and the actor moves towards the action taken if δ > 0."""

    critic_kind = "v"

    def __init__(
        self,
        policy: Policy,
        env: Env,
        learning_rate: Rate = 1e-4,
        critic_learning_rate: Rate = 1e-3,
        *,
        sigma: Positive = 0.3,
        **kwargs: Any,
    ) -> None:
        super().__init__(policy, env, learning_rate, critic_learning_rate, sigma=sigma, **kwargs)

    def _update(self, step: Step) -> None:
        observations, actor, critic = step.observations, self._actor, self._critic
        self._observe(observations)
        targets = bootstrap(self._scaled(step.rewards), critic(step.next_observations), step.terminated, self.gamma)
        values = critic(observations)
        self._fit_critic(values, targets)
        better = targets > values
        if True in better.tolist():  # Much quicker than any() on so few.
            actor.descend((actor(observations) - step.taken) * better[:, None])
        self._n_updates += 1
