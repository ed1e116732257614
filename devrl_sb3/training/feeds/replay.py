"""Updates at every step, on minibatches drawn from a memory of transitions."""

from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.save_util import load_from_pkl, save_to_pkl

from devrl_common.structs import Struct
from devrl_sb3.jit import either_way
from devrl_sb3.maths.actions import weakened
from devrl_sb3.maths.replay import recall, remember
from devrl_sb3.maths.returns import discounted_sums
from devrl_sb3.training.feeds.feed import Feed
from devrl_sb3.training.learning import normalized, scaled, take_rewards, train
from devrl_sb3.training.replay_files import SharedReplayBuffer, check_spaces, copy_transitions
from devrl_sb3.training.rollout import Rollout


class Transitions(NamedTuple):
    """A row for each sample, which spans up to ``n_steps`` steps of one trajectory."""

    obs: np.ndarray
    action: np.ndarray  # The one that the actor would now have to take, for what was sent.
    reward: np.ndarray  # The discounted sum of its rewards.
    next_obs: np.ndarray  # After its last step.
    terminated: np.ndarray
    discount: np.ndarray  # γ to the power of its number of steps.


class Replay(Feed):
    """Gives the rule `Transitions`, drawn uniformly, ``gradient_steps`` times every ``train_freq`` decisions.

    :param learning_starts: no update until the memory holds this many transitions, and a minibatch.
    """

    fixed_settings = frozenset({"buffer_size"})
    state = ("memory", "decisions")
    memory: SharedReplayBuffer

    def __init__(
        self,
        buffer_size: int = 1_000_000,
        batch_size: int = 64,
        gradient_steps: int = 1,
        learning_starts: int = 1000,
        n_steps: int = 1,
        train_freq: int = 1,
    ) -> None:
        super().__init__(
            buffer_size=buffer_size,
            batch_size=batch_size,
            gradient_steps=gradient_steps,
            learning_starts=learning_starts,
            n_steps=n_steps,
            train_freq=train_freq,
        )

    def start(self, agent: Any) -> None:
        super().start(agent)
        (width,), (actions,) = agent.rollout.obs.shape[2:], agent.rollout.action.shape[2:]
        is_image = agent.rollout.obs.dtype == np.uint8
        observations = spaces.Box(0, 255, (width,), np.uint8) if is_image else spaces.Box(-np.inf, np.inf, (width,))
        size = self.setting("buffer_size")
        self.memory = SharedReplayBuffer(size, observations, spaces.Box(-1, 1, (actions,)), agent.n_envs)
        self.decisions = np.zeros(1, np.int64)

    def struct(self) -> Struct:
        settings = {name: self.setting(name) for name in self.defaults}
        body, memory = self.agent.policy.body, {"arrays": self.memory.arrays(), "cursor": self.memory.cursor}
        growth = {"is_weak": body.is_weak, "strength": body.strength, "neutral": body.motors.neutral.numpy(force=True)}
        return Struct(decisions=self.decisions, **memory, **growth, **settings)

    def example_batch(self, rollout: Rollout) -> Transitions:
        first = rollout.obs[0], rollout.action[0], rollout.reward[0], rollout.next_obs[0], rollout.terminated[0]
        return Transitions(*first, np.zeros(1))

    @staticmethod
    def step(learning: Any, rollout: Any, time: int) -> None:
        feed, done = learning.feed, rollout.done[time]
        rewards = take_rewards(learning.scaling, rollout.reward[time], done, learning.scaling.returns)
        latest = (
            rollout.obs[time],
            weakened(rollout.action[time], feed.neutral, feed.strength) if feed.is_weak[0] else rollout.action[time],
            rewards,
            rollout.next_obs[time],
            rollout.terminated[time],
            done,
        )
        newest, size, is_full = remember(feed.arrays, feed.cursor, latest)
        feed.decisions[0] += 1
        has_enough = is_full or size * len(done) >= max(feed.batch_size, feed.learning_starts)
        if has_enough and feed.decisions[0] % feed.train_freq == 0:
            for _ in range(feed.gradient_steps):
                train(learning, _sample(learning, newest, size))

    def cut(self, learning: Any) -> None:
        """No return runs on into another episode, or into the steps of another body."""
        memory = self.memory
        memory.timeouts[memory.pos - 1] = 1 - memory.dones[memory.pos - 1]

    def clear(self) -> None:
        self.memory.reset()

    def save_memory(self, path: Any) -> None:
        save_to_pkl(path, self.memory.as_sb3s())

    def load_memory(self, path: Any) -> None:
        check_spaces(loaded := load_from_pkl(path), self.memory, path)
        copy_transitions(loaded, self.memory, path)


@either_way
def _sample(learning: Any, newest: int, size: int) -> Transitions:
    feed, normalization = learning.feed, learning.normalization
    uniforms = learning.nets.rng.random(feed.batch_size)
    obs, action, rewards, next_obs, terminated, lengths = recall(feed.arrays, size, newest, uniforms, feed.n_steps)
    reward, discount = discounted_sums(scaled(learning, rewards), lengths, learning.scaling.gamma)
    obs, next_obs = normalized(normalization, obs), normalized(normalization, next_obs)
    if feed.is_weak[0]:
        action = weakened(action, feed.neutral, np.reciprocal(feed.strength))
    return Transitions(obs, action, reward, next_obs, terminated, discount)
