"""DDPG as the thesis runs it (5.2.1)."""

import io
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.save_util import load_from_pkl, save_to_pkl

from devrl_sb3.algorithms.actor_critic import ActorCritic, Env, Policy
from devrl_sb3.algorithms.learner import Step
from devrl_sb3.maths.returns import bootstrap
from devrl_sb3.settings import Count, Positive, PositiveFraction, Rate, Whole


class ThesisDDPG(ActorCritic):
    """DDPG with truncated Gaussian noise, normalised inputs and small networks.

    :param buffer_size: how many transitions the memory holds.
    :param batch_size: transitions in a minibatch.
    :param tau: how far the target networks follow after each minibatch.
    :param gradient_steps: minibatches after each step of the VecEnv.
    :param learning_starts: no learning until the memory holds this many transitions, and a minibatch.
    :param invert_gradients: keep a linear output within the bounds by scaling ∂Q/∂a.
    """

    critic_kind = "q"
    policy_defaults = ActorCritic.policy_defaults | {"adam_beta1": 0.9}
    replay_buffer: ReplayBuffer

    def __init__(
        self,
        policy: Policy,
        env: Env,
        learning_rate: Rate = 1e-4,
        critic_learning_rate: Rate = 1e-3,
        *,
        sigma: Positive = 0.4,
        buffer_size: Count = 1_000_000,
        batch_size: Count = 64,
        tau: PositiveFraction = 0.003,
        gradient_steps: Count = 1,
        learning_starts: Whole = 1000,
        invert_gradients: bool = False,
        **kwargs: Any,
    ) -> None:
        self.buffer_size = buffer_size
        self.batch_size = batch_size
        self.tau = tau
        self.gradient_steps = gradient_steps
        self.learning_starts = learning_starts
        self.invert_gradients = invert_gradients
        super().__init__(policy, env, learning_rate, critic_learning_rate, sigma=sigma, **kwargs)

    def save_replay_buffer(self, path: str | Path | io.BufferedIOBase) -> None:
        save_to_pkl(path, self.replay_buffer, self.verbose)

    def load_replay_buffer(self, path: str | Path | io.BufferedIOBase, truncate_last_traj: bool = True) -> None:
        """``truncate_last_traj`` is RL Zoo's, and has no effect: transitions are stored one by one."""
        loaded, own = load_from_pkl(path, self.verbose), self.replay_buffer
        if not isinstance(loaded, ReplayBuffer) or any(
            getattr(loaded, name) != getattr(own, name) for name in ("obs_shape", "action_dim", "n_envs")
        ):
            raise ValueError(f"{path} is not a replay buffer for these spaces and {self.n_envs} environment(s)")
        self.replay_buffer = loaded

    def _learn_from(self, step: Step) -> None:
        self._take_in(step.rewards, step.dones, self._returns)
        memory = self.replay_buffer
        memory.add(step.observations, step.next_observations, step.taken, step.rewards, step.terminated, [])
        if memory.full or memory.size() * self.n_envs >= max(self.batch_size, self.learning_starts):
            for _ in range(self.gradient_steps):
                self._train(*self._sample())

    def _train(
        self,
        observations: np.ndarray,
        taken: np.ndarray,
        rewards: np.ndarray,
        following: np.ndarray,
        terminated: np.ndarray,
    ) -> None:
        actor_target, critic_target = self._networks["actor_target"], self._networks["critic_target"]
        self._observe(observations)
        targets = bootstrap(rewards, critic_target(following, actor_target(following)), terminated, self.gamma)
        self._fit_critic(self._critic(observations, taken), targets)
        self._climb_q(observations, self.invert_gradients)
        critic_target.follow(self._critic, self.tau)
        actor_target.follow(self._actor, self.tau)
        self._n_updates += 1

    def _sample(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        # The buffer's own sampling draws from NumPy's global generator, and builds tensors that we would undo.
        memory = self.replay_buffer
        rows = (self._rng.random(self.batch_size) * (memory.size() * self.n_envs)).astype(np.intp)
        return (
            self._renormalized(memory.observations.reshape(-1, *memory.obs_shape).take(rows, axis=0)),
            memory.actions.reshape(-1, memory.action_dim).take(rows, axis=0),
            self._scaled(memory.rewards.take(rows)),
            self._renormalized(memory.next_observations.reshape(-1, *memory.obs_shape).take(rows, axis=0)),
            memory.dones.take(rows) > 0,
        )

    def _forget(self) -> None:
        self.replay_buffer.reset()

    def _keeps_experience(self) -> bool:
        return True

    def _policy_needs(self) -> dict[str, Any]:
        return super()._policy_needs() | {"target_networks": True}

    def _check_settings(self) -> None:
        if self.invert_gradients:
            self._require_linear_output()

    def _setup_model(self) -> None:
        super()._setup_model()
        rows = self.policy.rows
        self.replay_buffer = ReplayBuffer(
            self.buffer_size,
            spaces.Box(0, 255, (rows.width,), np.uint8)
            if rows.dtype == np.uint8
            else spaces.Box(-np.inf, np.inf, (rows.width,)),
            spaces.Box(-1, 1, (self.policy.body.motors.size,)),
            "cpu",
            self.n_envs,
            handle_timeout_termination=False,  # It is given `terminated`, not `done`.
        )
