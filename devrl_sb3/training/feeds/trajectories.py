"""An update after each episode or every few, on whole trajectories."""

from collections.abc import Callable
from typing import Any

import numpy as np
from stable_baselines3.common.save_util import load_from_pkl, save_to_pkl

from devrl_sb3.jit import inner_loop, jit
from devrl_sb3.maths.actions import weakened
from devrl_sb3.maths.exploration import log_density
from devrl_sb3.training.feeds.feed import Feed
from devrl_sb3.training.learning import normalized, scaled, take_rewards, train
from devrl_sb3.training.memory import Episodes, Memory, joined
from devrl_sb3.training.rollout import Rollout

#: What is gathered of each step.
_FIELDS = ("obs", "proposed", "action", "is_open", "log_density", "reward", "next_obs")
#: The names of the fields of `Episodes` in a saved memory.
_STORED = "observations proposed taken is_open log_density rewards next_observations terminated ends".split()  # noqa: SIM905

#: A value, or a function that finds it from the model's settings.
Flag = bool | Callable[[Any], bool]


class Trajectories(Feed):
    """Gives the rule `Episodes`.

    :param n_steps: a longer episode comes in pieces of this length, each of which counts as a truncated episode.
    :param episodes_per_update: how many episodes, or pieces, make an update.
    :param remembers: whether the batch is all of a memory, which ends with the new episodes.
    :param buffer_episodes: how many episodes, or pieces, that memory holds.
    :param buffer_size: if given, it holds this many transitions instead.
    :param needs_densities: whether the rule reads ``log_density``.
    """

    state = ("steps", "lengths", "gathered", "memory")

    def __init__(
        self,
        n_steps: int = 200,
        episodes_per_update: int = 1,
        remembers: Flag = False,
        buffer_episodes: int = 25,
        buffer_size: int | None = None,
        needs_densities: Flag = False,
    ) -> None:
        super().__init__(
            n_steps=n_steps,
            episodes_per_update=episodes_per_update,
            buffer_episodes=buffer_episodes,
            buffer_size=buffer_size,
        )
        self.remembers, self.needs_densities = remembers, needs_densities

    def start(self, agent: Any) -> None:
        super().start(agent)
        #: Each environment's unfinished trajectory: for each field an array (environment, time, ...), which grows.
        self.steps = [np.swapaxes(getattr(agent.rollout, name)[:1], 0, 1).copy() for name in _FIELDS]
        self.lengths = np.zeros(agent.n_envs, np.int64)
        self.gathered: list[Episodes] = []
        if self._is_set(self.remembers):
            episodes, size = self.setting("buffer_episodes"), self.setting("buffer_size")
            self.memory = Memory(episodes * self.setting("n_steps"), episodes) if size is None else Memory(size)
            self.fixed_settings = frozenset({"n_steps", "buffer_episodes", "buffer_size"})

    def example_batch(self, rollout: Rollout) -> Episodes:
        return Episodes(*(each[0] for each in self.steps), *[rollout.done[0]] * 2)

    def prepare(self) -> float:
        return self.setting("n_steps") - max(self.lengths.tolist())

    def only_gathers(self, steps: int) -> bool:
        return steps < self.prepare()

    def add(self, learning: Any, rollout: Rollout) -> None:
        count, n_steps = rollout.length.item(), self.setting("n_steps")
        if (needed := max(self.lengths.tolist()) + count) > self.steps[0].shape[1]:
            self.steps = [np.pad(each, [(0, 0), (0, needed), *[(0, 0)] * (each.ndim - 2)]) for each in self.steps]
        if self._is_set(self.needs_densities):  # Now, since σ may change within a trajectory.
            action, proposed, is_open = (
                each[:count].reshape(-1, len(rollout.sigma))
                for each in (rollout.action, rollout.proposed, rollout.is_open)
            )
            rollout.log_density[:count].flat = log_density(action, proposed, rollout.sigma, is_open)
        _append(rollout, self.lengths, *self.steps)
        done = rollout.done[count - 1]
        if needed >= n_steps or True in done.tolist():
            for env in (done | (self.lengths >= n_steps)).nonzero()[0].tolist():
                self._close(learning, env, done[env], rollout.terminated[count - 1, env])

    def cut(self, learning: Any) -> None:
        for env in self.lengths.nonzero()[0].tolist():
            self._close(learning, env, is_done=False, is_terminated=False)
        if self.gathered:
            self._train(learning)

    def rescale(self, factors: np.ndarray) -> None:
        self.gathered = [self._rescaled(each, factors) for each in self.gathered]
        for env in self.lengths.nonzero()[0].tolist():
            steps = self._unfinished(env)
            for own, rescaled in zip(steps[1:5], self._rescaled(steps, factors)[1:5], strict=True):
                own[:] = rescaled

    def clear(self) -> None:
        if self.memory is not None:
            self.memory.clear()

    def check(self) -> None:
        kept = [self.memory.contents()] if self.memory is not None and self.memory.size else []
        if any(map(self._lacks_densities, [*kept, *map(self._unfinished, range(len(self.lengths)))])):
            raise ValueError(f"{type(self.agent).__name__}: the trace would need densities that the memory lacks")

    def save_memory(self, path: Any) -> None:
        has_steps = self.memory is not None and self.memory.size
        save_to_pkl(path, dict(zip(_STORED, self.memory.contents(), strict=True)) if has_steps else {})

    def load_memory(self, path: Any) -> None:
        if self.memory is None:
            return super().load_memory(path)
        fields = load_from_pkl(path)
        if not isinstance(fields, dict) or (fields and fields.keys() != set(_STORED)):
            raise ValueError(f"{path} is not a memory of trajectories")
        episodes = Episodes(*(fields[name] for name in _STORED)) if fields else None
        if episodes and (episodes.obs.shape[1], episodes.action.shape[1]) != (
            self.steps[0].shape[2],
            self.steps[2].shape[2],
        ):
            raise ValueError(f"{path} is the memory of an agent with other spaces")
        if episodes and self._lacks_densities(episodes):
            raise ValueError(f"{path} was gathered without the densities that this trace needs")
        self.memory.clear()
        if episodes:
            self.memory.add(episodes)

    def _close(self, learning: Any, env: int, is_done: bool, is_terminated: bool) -> None:
        length, self.lengths[env] = self.lengths.item(env), 0
        *acted, reward, next_obs = (each[env, :length].copy() for each in self.steps)
        ends, done, terminated = np.zeros((3, length), bool)
        ends[-1], done[-1], terminated[-1] = True, is_done, is_terminated
        reward = take_rewards(learning.scaling, reward, done, learning.scaling.returns[env : env + 1])
        self.gathered.append(Episodes._make([*acted, reward, next_obs, terminated, ends]))
        if len(self.gathered) >= self.setting("episodes_per_update"):
            self._train(learning)

    def _train(self, learning: Any) -> None:
        batch, self.gathered = joined(self.gathered), []
        if self.memory is not None:
            body = self.agent.policy.body  # A memory holds the actions as they were sent.
            self.memory.add(self._rescaled(batch, body.strength) if body.is_weak[0] else batch)
            batch = self.memory.contents()
            batch = self._rescaled(batch, 1 / body.strength) if body.is_weak[0] else batch
        obs, next_obs = (normalized(learning.normalization, each) for each in (batch.obs, batch.next_obs))
        train(learning, batch._replace(obs=obs, next_obs=next_obs, reward=scaled(learning, batch.reward)))

    def _unfinished(self, env: int) -> Episodes:
        """Views of an environment's trajectory so far."""
        length = self.lengths[env]
        return Episodes._make([*(each[env, :length] for each in self.steps), *np.zeros((2, length), bool)])

    def _rescaled(self, episodes: Episodes, factors: np.ndarray) -> Episodes:
        neutral, density = self.agent.policy.body.motors.neutral.numpy(force=True), episodes.log_density
        action, proposed = (weakened(each, neutral, factors) for each in (episodes.action, episodes.proposed))
        if self._is_set(self.needs_densities):
            density = density - episodes.is_open @ np.log(factors, dtype=float)
        return episodes._replace(action=action, proposed=proposed, log_density=density)

    def _lacks_densities(self, episodes: Episodes) -> bool:
        is_missing = (episodes.log_density == 0) & episodes.is_open.any(axis=1)
        return self._is_set(self.needs_densities) and bool(is_missing.any())

    def _is_set(self, flag: Flag) -> bool:
        return bool(flag(self.agent) if callable(flag) else flag)


@jit
def _append(
    rollout: Any,
    lengths: np.ndarray,
    obs: np.ndarray,
    proposed: np.ndarray,
    action: np.ndarray,
    is_open: np.ndarray,
    density: np.ndarray,
    reward: np.ndarray,
    next_obs: np.ndarray,
) -> None:
    count = rollout.length[0]
    _append_field(obs, lengths, rollout.obs, count)
    _append_field(proposed, lengths, rollout.proposed, count)
    _append_field(action, lengths, rollout.action, count)
    _append_field(is_open, lengths, rollout.is_open, count)
    _append_field(next_obs, lengths, rollout.next_obs, count)
    for env in range(len(lengths)):
        for time in range(count):
            reward[env, lengths[env] + time] = rollout.reward[time, env]
            density[env, lengths[env] + time] = rollout.log_density[time, env]
        lengths[env] += count


@inner_loop
def _append_field(steps: np.ndarray, lengths: np.ndarray, new: np.ndarray, count: int) -> None:
    for env in range(len(lengths)):
        for time in range(count):
            for i in range(steps.shape[2]):
                steps[env, lengths[env] + time, i] = new[time, env, i]
