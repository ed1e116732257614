"""What the fitted learners share: they gather whole trajectories, and may remember them."""

import io
from abc import abstractmethod
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
from stable_baselines3.common.save_util import load_from_pkl, save_to_pkl

from devrl_sb3.algorithms.actor_critic import ActorCritic
from devrl_sb3.algorithms.memory import Batch, Memory, Step
from devrl_sb3.algorithms.stretch import Stretch
from devrl_sb3.maths.exploration import log_density
from devrl_sb3.maths.returns import bootstrap, following
from devrl_sb3.maths.traces import NEED_DENSITIES, Trace, weights_and_traces


class Episodic(ActorCritic):
    """Hands each environment's trajectory to ``_learn_trajectory`` when it ends, or has reached ``n_steps``."""

    learns_at_every_step = False
    n_steps: int
    gae_lambda: float

    @abstractmethod
    def _learn_trajectory(self, trajectory: Batch) -> None: ...

    def _active_trace(self) -> Trace | None:
        return None

    def _stretch(self, observations: np.ndarray, length: int) -> Stretch | None:
        return super()._stretch(observations, max(1, min(length, self.n_steps - self._lengths[0])))

    def _learn_from(self, step: Step) -> None:
        length = len(step.rewards) // self.n_envs
        for env, steps in enumerate(self._running):
            steps.append(step)
            self._lengths[env] += length
            if env in step.ended or self._lengths[env] >= self.n_steps:
                self._close(env)

    def _before_unlock(self) -> None:
        for env, steps in enumerate(self._running):
            if steps:
                self._close(env)

    def _close(self, env: int) -> None:
        steps, self._running[env] = self._running[env], []
        last, length, self._lengths[env] = steps[-1], self._lengths[env], 0
        observations, proposed, taken, rewards = (
            np.concatenate(field if self.n_envs == 1 else [rows[env : env + 1] for rows in field])
            for field in zip(*map(attrgetter("observations", "proposed", "taken", "rewards"), steps), strict=True)
        )
        is_open, density = np.ones(taken.shape, bool), np.zeros(length)
        if self._keeps_experience():
            end = 0
            for step in steps:
                start, end = end, end + len(step.rewards) // self.n_envs
                if len(step.motor_mask):
                    is_open[start:end] = step.motor_mask[env % len(step.motor_mask)]
            if self._active_trace() in NEED_DENSITIES:
                density = log_density(taken, proposed, self.sigma, is_open)
        row = env - self.n_envs  # Of the last step, from the end.
        ends = np.arange(length) == length - 1
        self._take_in(rewards, ends & last.dones[row], self._returns[env : env + 1])
        following = np.concatenate([observations[1:], last.next_observations[row, None]])
        observations, following = (
            each.astype(self.policy.rows.dtype, copy=False) for each in (observations, following)
        )
        self._learn_trajectory(
            Batch(
                observations, proposed, taken, is_open, density, rewards, following, ends & last.terminated[row], ends
            )
        )

    def _prepared(self, batch: Batch) -> Batch:
        """A batch as the networks should see it now."""
        return batch._replace(
            observations=self._renormalized(batch.observations),
            next_observations=self._renormalized(batch.next_observations),
            rewards=self._scaled(batch.rewards),
        )

    def _td_errors(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        """V(sₜ), which is then the critic's latest call, and δₜ = rₜ + γV(sₜ₊₁) − V(sₜ)."""
        last_values = self._critic(batch.next_observations[batch.ends])
        values = self._critic(batch.observations)
        next_values = following(values, batch.ends, last_values)
        return values, bootstrap(batch.rewards, next_values, batch.terminated, self.gamma) - values

    def _weigh(self, batch: Batch, trace: Trace | None) -> tuple[np.ndarray, np.ndarray]:
        """Each transition's own weight, and its trace c. On-policy, they are 1 and λ."""
        if trace is None:
            return np.ones(len(batch.ends), np.float32), np.full(len(batch.ends), self.gae_lambda)
        return weights_and_traces(
            trace,
            self.gae_lambda,
            current=self._actor(batch.observations),
            sigma=self.sigma,
            taken=batch.taken,
            proposed=batch.proposed,
            behaviour=batch.log_density,
            is_open=batch.is_open,
        )

    def _check_settings(self) -> None:
        if self._active_trace() in NEED_DENSITIES and self.exploration != "gaussian":
            raise ValueError(
                f"{type(self).__name__}: trace={self._active_trace()!r} needs densities, so exploration='gaussian'"
            )

    def _setup_model(self) -> None:
        super()._setup_model()
        self._running: list[list[Step]] = [[] for _ in range(self.n_envs)]
        self._lengths = [0] * self.n_envs

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_running", "_lengths"]


class Remembering(Episodic):
    """Has a memory of trajectories, which is saved apart from the model, like SB3's replay buffers."""

    fixed_settings = Episodic.fixed_settings | {"n_steps", "trace", "buffer_episodes", "buffer_size"}
    memory: Memory

    @property
    def replay_buffer(self) -> Memory:
        """The memory, under the name that SB3's ``CheckpointCallback`` looks for."""
        return self.memory

    def save_replay_buffer(self, path: str | Path | io.BufferedIOBase) -> None:
        save_to_pkl(path, self.memory.contents()._asdict() if self.memory.size else {}, self.verbose)

    def load_replay_buffer(self, path: str | Path | io.BufferedIOBase, truncate_last_traj: bool = True) -> None:
        """``truncate_last_traj`` is RL Zoo's, and has no effect: every stored trajectory is already closed."""
        fields: dict[str, Any] = load_from_pkl(path, self.verbose)
        if not isinstance(fields, dict) or (fields and fields.keys() != set(Batch._fields)):
            raise ValueError(f"{path} is not the memory of an NFAC or an NFACQ")
        sizes = (self.policy.rows.width, self.policy.body.motors.size)
        if fields and (fields["observations"].shape[1], fields["taken"].shape[1]) != sizes:
            raise ValueError(f"{path} is the memory of an agent with other spaces")
        if fields and not self._keeps_experience():
            raise ValueError(f"{path} holds a memory, which {type(self).__name__} would never use without a trace")
        if fields and self._lacks_densities(Batch(**fields)):
            raise ValueError(f"{path} was gathered without the densities that this trace needs")
        self.memory.clear()
        if fields:
            self.memory.add(Batch(**fields))

    def _lacks_densities(self, batch: Batch) -> bool:
        is_missing = (batch.log_density == 0) & batch.is_open.any(axis=1)
        return self._active_trace() in NEED_DENSITIES and bool(is_missing.any())

    def _apply_setting(self, name: str) -> None:
        super()._apply_setting(name)
        if self.memory.size and self._lacks_densities(self.memory.contents()):
            raise ValueError(
                f"{type(self).__name__}: with this {name}, the trace needs densities that the memory lacks"
            )

    def _forget(self) -> None:
        self.memory.clear()

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "memory"]
