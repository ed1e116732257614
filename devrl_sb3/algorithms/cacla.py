"""CACLA: van Hasselt and Wiering's continuous actor-critic learning automaton (thesis, 4.1)."""

from collections.abc import Callable
from typing import Any

import numpy as np

from devrl_common.kernel_cache import JIT_IS_DISABLED
from devrl_sb3.algorithms.actor_critic import ActorCritic, Env, Policy
from devrl_sb3.algorithms.memory import Step
from devrl_sb3.algorithms.stretch import Stretch
from devrl_sb3.jit import jit
from devrl_sb3.maths.returns import bootstrap, take_in
from devrl_sb3.networks.network import Network
from devrl_sb3.networks.rules import Rule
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
        transition = (step.observations, step.taken, step.rewards, step.next_observations, step.terminated)
        self._critic_errors = _update(self._actor, self._critic, *transition, self._scale, self.gamma)
        self._n_updates += 1

    def _learner_of(self, stretch: Stretch) -> Callable[[int], None] | None:
        if self._has_schedule or JIT_IS_DISABLED:
            return super()._learner_of(stretch)
        arguments = self._critic.as_machine(), self._returns, self._return_moments, *self._reward_settings()

        def learn(time: int) -> None:
            self.num_timesteps += 1
            _update_from_sheet(stretch.sheet, time, *arguments)
            self._n_updates += 1

        return learn


@Rule
def _update(
    actor: Network,
    critic: Network,
    observations: np.ndarray,
    taken: np.ndarray,
    rewards: np.ndarray,
    following: np.ndarray,
    terminated: np.ndarray,
    scale: float,
    gamma: float,
) -> np.ndarray:
    actor.observe(observations)
    critic.observe(observations)
    targets = bootstrap(rewards * np.float32(scale), critic.forward(following).ravel(), terminated, gamma)
    deltas = targets - critic.forward(observations).ravel()
    critic.descend(deltas / np.float32(-len(deltas)))
    if (deltas > 0).any():
        actor.descend((actor.forward(observations) - taken) * (deltas > 0).reshape(-1, 1))
    return deltas


_compiled_update = _update.compiled


@jit
def _update_from_sheet(
    sheet: Any,
    time: int,
    critic: Any,
    returns: np.ndarray,
    moments: np.ndarray,
    gamma: float,
    clip: float,
    scale: float,
) -> None:
    """``_learn_from`` for a step of a stretch, in one call."""
    rewards, never = np.full(1, np.float32(sheet.rewards[time])), np.zeros(1, np.bool_)
    scale = take_in(rewards, never, returns, moments, gamma, clip, scale)
    observations, following = sheet.observations[time : time + 1], sheet.observations[time + 1 : time + 2]
    taken = sheet.taken[time : time + 1]
    _compiled_update(sheet.actor, critic, observations, taken, rewards, following, never, scale, gamma)
