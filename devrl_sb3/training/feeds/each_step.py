"""An update at every step, on that step alone."""

from typing import Any, NamedTuple

import numpy as np

from devrl_common.structs import Struct
from devrl_sb3.jit import either_way
from devrl_sb3.maths.actions import weakened
from devrl_sb3.maths.arrays import copy_into
from devrl_sb3.training.feeds.feed import Feed
from devrl_sb3.training.learning import scaled, take_rewards, train
from devrl_sb3.training.rollout import Rollout


class Steps(NamedTuple):
    """A row for each environment."""

    obs: np.ndarray
    proposed: np.ndarray  # The actor's output.
    action: np.ndarray  # After exploration.
    reward: np.ndarray
    next_obs: np.ndarray  # Where an episode ended, its last observation.
    terminated: np.ndarray
    next_action: np.ndarray  # It has rows only under `EachStepWithNextAction`, and there only if one was taken.


@either_way
def _steps_at(rollout: Any, time: int, reward: np.ndarray) -> Steps:
    action, terminated = rollout.action[time], rollout.terminated[time]
    return Steps(
        rollout.obs[time], rollout.proposed[time], action, reward, rollout.next_obs[time], terminated, action[:0]
    )


class EachStep(Feed):
    """Gives the rule `Steps`, as soon as they are made."""

    def example_batch(self, rollout: Rollout) -> Steps:
        return _steps_at(rollout, 0, rollout.reward[0])

    @staticmethod
    def step(learning: Any, rollout: Any, time: int) -> None:
        rewards = take_rewards(learning.scaling, rollout.reward[time], rollout.done[time], learning.scaling.returns)
        train(learning, _steps_at(rollout, time, scaled(learning, rewards)))


class EachStepWithNextAction(EachStep):
    """For SARSA: a step waits for the next action. One that ends an episode comes at once, without."""

    state = ("waiting", "is_waiting")

    def start(self, agent: Any) -> None:
        super().start(agent)
        self.waiting = Steps(*map(np.copy, self.example_batch(agent.rollout)))
        self.is_waiting = np.zeros(agent.n_envs, bool)

    def struct(self) -> Struct:
        return Struct(waiting=self.waiting, is_waiting=self.is_waiting)

    @staticmethod
    def step(learning: Any, rollout: Any, time: int) -> None:
        waiting, is_waiting, done = learning.feed.waiting, learning.feed.is_waiting, rollout.done[time]
        rewards = take_rewards(learning.scaling, rollout.reward[time], done, learning.scaling.returns)
        latest = _steps_at(rollout, time, rewards)
        _train_on_rows(learning, waiting, is_waiting, latest.action)
        _train_on_rows(learning, latest, done, latest.next_action)
        copy_into(waiting.obs, latest.obs)
        copy_into(waiting.proposed, latest.proposed)
        copy_into(waiting.action, latest.action)
        copy_into(waiting.reward, latest.reward)
        copy_into(waiting.next_obs, latest.next_obs)
        copy_into(is_waiting, ~done)

    def rescale(self, factors: np.ndarray) -> None:
        for actions in (self.waiting.action, self.waiting.proposed):
            actions[:] = weakened(actions, self.agent.policy.body.motors.neutral.numpy(force=True), factors)

    def cut(self, learning: Any) -> None:
        rows, self.is_waiting[:] = self.is_waiting.copy(), False
        _train_on_rows(learning, self.waiting, rows, self.waiting.next_action)


@either_way
def _train_on_rows(learning: Any, steps: Steps, rows: np.ndarray, next_action: np.ndarray) -> None:
    if rows.any():
        obs, proposed, action, reward, next_obs, terminated, _ = steps
        if not rows.all():
            obs, proposed, action, reward = obs[rows], proposed[rows], action[rows], reward[rows]
            next_obs, terminated = next_obs[rows], terminated[rows]
            next_action = next_action[rows] if len(next_action) else next_action
        train(learning, Steps(obs, proposed, action, scaled(learning, reward), next_obs, terminated, next_action))
