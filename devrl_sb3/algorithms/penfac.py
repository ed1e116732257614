"""PeNFAC: Zimmer and Weng's penalised NFAC (IJCAI 2019)."""

import math
from typing import Any

import numpy as np

from devrl_sb3.algorithms.actor_critic import Env, Policy
from devrl_sb3.algorithms.episodic import Episodic
from devrl_sb3.algorithms.memory import Batch, joined
from devrl_sb3.maths.returns import accumulate
from devrl_sb3.settings import Count, Fraction, Positive, Rate

SMALLEST_PENALTY, LARGEST_PENALTY = 0.01, 20.0
TOLERANCE = 1.5


class PeNFAC(Episodic):
    """Every few episodes, fits the critic, then descends ½ Σ [max(A, 0) ‖π(s) − a‖² + β ‖π(s) − π_old(s)‖²].

    :param gae_lambda: λ.
    :param episodes_per_update: how many episodes, or pieces, make a batch.
    :param critic_iterations: how many times the critic's targets are computed anew, with one step on each.
    :param actor_steps: the most optimiser steps of the actor. It stops once it has moved about ``target_distance``.
    :param target_distance: the RMS of π − π_old that β is adapted to give.
    :param error_clip: a critic's error counts for at most this many times the typical one of its batch.
    :param n_steps: a longer episode is learned from in pieces of this length, each bootstrapped at its end.
    """

    critic_kind = "v"
    policy_defaults = Episodic.policy_defaults | {"activation_fn": "tanh"}
    _gathered: list[Batch]

    def __init__(
        self,
        policy: Policy,
        env: Env,
        learning_rate: Rate = 3e-4,
        critic_learning_rate: Rate = 2e-3,
        *,
        sigma: Positive = 0.15,
        gae_lambda: Fraction = 0.85,
        episodes_per_update: Count = 5,
        critic_iterations: Count = 10,
        actor_steps: Count = 20,
        target_distance: Positive = 0.035,
        error_clip: Positive | None = 6.0,
        n_steps: Count = 200,
        **kwargs: Any,
    ) -> None:
        self.gae_lambda = gae_lambda
        self.episodes_per_update = episodes_per_update
        self.critic_iterations = critic_iterations
        self.actor_steps = actor_steps
        self.target_distance = target_distance
        self.error_clip = error_clip
        self.n_steps = n_steps
        #: β, which carries over from one update to the next.
        self.penalty = 1.0
        super().__init__(policy, env, learning_rate, critic_learning_rate, sigma=sigma, **kwargs)

    def dump_logs(self) -> None:
        self.logger.record("train/penalty", self.penalty)
        super().dump_logs()

    def _learn_trajectory(self, trajectory: Batch) -> None:
        self._gathered.append(trajectory)
        if len(self._gathered) >= self.episodes_per_update:
            self._train()

    def _train(self) -> None:
        batch, self._gathered = self._prepared(joined(self._gathered)), []
        self._observe(batch.observations)
        _, traces = self._weigh(batch, None)
        for _ in range(self.critic_iterations):
            values, deltas = self._td_errors(batch)
            self._fit_critic(values, values + accumulate(deltas, traces, batch.ends, self.gamma))
        self._train_actor(batch, accumulate(self._td_errors(batch)[1], traces, batch.ends, self.gamma))
        self._n_updates += 1

    def _train_actor(self, batch: Batch, advantages: np.ndarray) -> None:
        weights = np.maximum(advantages, 0)[:, None]
        old = output = self._actor(batch.observations)
        for step in range(self.actor_steps):
            if step:
                output = self._actor.again()
                distance = self._distance(output, old)
                if distance < self.target_distance / TOLERANCE:
                    self.penalty = max(self.penalty / 2, SMALLEST_PENALTY)
                elif distance > self.target_distance * TOLERANCE:
                    self.penalty = min(self.penalty * 2, LARGEST_PENALTY)
                else:
                    return
            self._actor.descend(weights * (output - batch.taken) + self.penalty * (output - old))

    def _distance(self, output: np.ndarray, old: np.ndarray) -> float:
        """The RMS of π − π_old over the open actions."""
        change = (output - old).ravel()
        open_actions = float(self.policy.body.motors.shares.sum()) or 1.0
        return math.sqrt(change @ change / (len(output) * open_actions))

    def _before_unlock(self) -> None:
        super()._before_unlock()
        if self._gathered:
            self._train()

    def _setup_model(self) -> None:
        super()._setup_model()
        self._gathered = []

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_gathered"]
