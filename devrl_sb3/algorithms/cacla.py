"""CACLA: van Hasselt and Wiering's continuous actor-critic learning automaton (thesis, 4.1)."""

from typing import Any

from devrl_sb3.algorithms.actor_critic import ActorCritic, Env, Policy
from devrl_sb3.algorithms.learner import Step
from devrl_sb3.maths.returns import bootstrap
from devrl_sb3.settings import Positive, Rate


class CACLA(ActorCritic):
    """After each step, the critic learns by TD(0), and the actor moves towards the action taken if δ > 0."""

    critic_kind = "v"
    policy_defaults = ActorCritic.policy_defaults | {"adam_beta1": 0.0}

    def __init__(
        self,
        policy: Policy,
        env: Env,
        learning_rate: Rate = 3e-4,
        critic_learning_rate: Rate = 1e-3,
        *,
        sigma: Positive = 0.2,
        **kwargs: Any,
    ) -> None:
        super().__init__(policy, env, learning_rate, critic_learning_rate, sigma=sigma, **kwargs)

    def _learn_from(self, step: Step) -> None:
        self._take_in(step.rewards, step.dones, self._returns)
        observations, actor, critic = step.observations, self._actor, self._critic
        self._observe(observations)
        targets = bootstrap(self._scaled(step.rewards), critic(step.next_observations), step.terminated, self.gamma)
        values = critic(observations)
        self._fit_critic(values, targets)
        better = targets > values
        if True in better.tolist():
            actor.descend((actor(observations) - step.taken) * better[:, None])
        self._n_updates += 1
