"""DDPG as the thesis runs it (5.2.1)."""

import io
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from gymnasium import spaces
from pydantic import Field
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.save_util import load_from_pkl, save_to_pkl

from devrl_sb3.algorithms.actor_critic import ActorCritic, Env, Policy
from devrl_sb3.algorithms.memory import Step
from devrl_sb3.maths.replay import Sample, Transitions, empty_sample, recall, remember
from devrl_sb3.maths.returns import loss_gradient, n_step_returns
from devrl_sb3.networks.network import Network
from devrl_sb3.networks.rules import Rule, climb_q
from devrl_sb3.settings import Count, Positive, PositiveFraction, Rate, Whole
from devrl_sb3.training.replay_files import check_spaces, copy_transitions, in_sb3s_convention


class ThesisDDPG(ActorCritic):
    """DDPG with truncated Gaussian noise, normalised inputs and small networks.

    :param buffer_size: how many transitions the memory holds.
    :param batch_size: transitions in a minibatch.
    :param tau: how far the target networks follow after each minibatch.
    :param gradient_steps: minibatches after each step of the VecEnv.
    :param learning_starts: no learning until the memory holds this many transitions, and a minibatch.
    :param invert_gradients: keep a linear output within the bounds by scaling ∂Q/∂a.
    :param n_steps: how many rewards of the stored trajectory a target sums before it bootstraps.
    :param error_clip: a critic's error counts for at most this many times the typical one of its batch.
    """

    critic_kind = "q"
    policy_defaults = ActorCritic.policy_defaults | {"adam_beta1": 0.9}
    fixed_settings = ActorCritic.fixed_settings | {"buffer_size"}
    replay_buffer: ReplayBuffer
    _sample: Sample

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
        n_steps: Annotated[Count, Field(le=10_000)] = 1,
        error_clip: Positive | None = None,
        **kwargs: Any,
    ) -> None:
        self.buffer_size = buffer_size
        self.batch_size = batch_size
        self.tau = tau
        self.gradient_steps = gradient_steps
        self.learning_starts = learning_starts
        self.invert_gradients = invert_gradients
        self.n_steps = n_steps
        self.error_clip = error_clip
        super().__init__(policy, env, learning_rate, critic_learning_rate, sigma=sigma, **kwargs)

    def save_replay_buffer(self, path: str | Path | io.BufferedIOBase) -> None:
        save_to_pkl(path, in_sb3s_convention(self.replay_buffer), self.verbose)

    def load_replay_buffer(self, path: str | Path | io.BufferedIOBase, truncate_last_traj: bool = True) -> None:
        """Its own file, or one of SB3's. ``truncate_last_traj`` is RL Zoo's, and has no effect."""
        loaded = load_from_pkl(path, self.verbose)
        check_spaces(loaded, self.replay_buffer, path)
        copy_transitions(loaded, self.replay_buffer, path)

    def _learn_from(self, step: Step) -> None:
        self._take_in(step.rewards, step.dones, self._returns)
        memory = self.replay_buffer
        arrays, newest = _arrays(memory), memory.pos
        latest = step.observations, step.taken, step.rewards, step.next_observations, step.terminated, step.dones
        remember(arrays, newest, latest)
        memory.pos = (newest + 1) % memory.buffer_size
        memory.full |= memory.pos == 0
        size = memory.size()
        if self._sample[2].shape != (self.batch_size, self.n_steps):
            self._sample = empty_sample(arrays, self.batch_size, self.n_steps)
        if memory.full or size * self.n_envs >= max(self.batch_size, self.learning_starts):
            for _ in range(self.gradient_steps):
                recall(arrays, size, newest, self._rng.random(self.batch_size), self._sample)
                self._train(*self._sample)

    def _train(self, first: np.ndarray, taken: np.ndarray, rewards: np.ndarray, last: np.ndarray, *ends: Any) -> None:
        networks = self._actor, self._critic, self._networks["actor_target"], self._networks["critic_target"]
        batch = self._renormalized(first), taken, self._scaled(rewards), self._renormalized(last), *ends
        settings = self.gamma, self.tau, self.error_clip or 0.0, self.invert_gradients
        self._critic_errors = _update(*networks, *batch, *settings)
        self._n_updates += 1

    def _before_unlock(self) -> None:
        """No return runs on into another episode, or into the steps of another body."""
        memory = self.replay_buffer
        memory.timeouts[memory.pos - 1] = 1 - memory.dones[memory.pos - 1]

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
            handle_timeout_termination=False,  # Its `dones` are the terminations alone.
        )
        self._sample = empty_sample(_arrays(self.replay_buffer), 0, 0)

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_sample"]


def _arrays(memory: ReplayBuffer) -> Transitions:
    return memory.observations, memory.actions, memory.rewards, memory.next_observations, memory.dones, memory.timeouts


@Rule
def _update(
    actor: Network,
    critic: Network,
    actor_target: Network,
    critic_target: Network,
    first: np.ndarray,
    taken: np.ndarray,
    rewards: np.ndarray,
    last: np.ndarray,
    terminated: np.ndarray,
    lengths: np.ndarray,
    gamma: float,
    tau: float,
    error_clip: float,
    invert: bool,
) -> np.ndarray:
    actor.observe(first)
    critic.observe(first)
    last_values = critic_target.q(last, actor_target.forward(last)).ravel()
    errors = critic.q(first, taken).ravel() - n_step_returns(rewards, lengths, last_values, terminated, gamma)
    critic.descend(loss_gradient(errors, error_clip))
    climb_q(actor, critic, first, invert)
    critic_target.follow(critic, tau)
    actor_target.follow(actor, tau)
    return errors
