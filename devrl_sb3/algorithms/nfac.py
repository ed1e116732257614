"""NFAC(λ)-V: the neural fitted actor-critic (thesis, 4.3 to 4.6 and 5.5)."""

from typing import Any, Literal

import numpy as np

from devrl_sb3.algorithms.actor_critic import Env, Policy
from devrl_sb3.algorithms.episodic import Remembering
from devrl_sb3.algorithms.memory import Batch, Memory
from devrl_sb3.maths.returns import accumulate
from devrl_sb3.maths.traces import Trace
from devrl_sb3.settings import Count, Fraction, Positive, Rate


class NFAC(Remembering):
    """After each episode, the actor moves towards the actions whose advantage was positive, then the critic is fitted.

    :param gae_lambda: λ. At 0 this is NFAC(0)-V.
    :param critic_iterations: K, how many times the critic's targets are computed anew.
    :param critic_steps: optimiser steps on each set of targets.
    :param actor_steps: optimiser steps of the actor.
    :param actor_rule: select actions by the sign of the λ-advantage (``"gae"``) or of δ (``"td"``), or weight all of
        them by the full return's advantage (``"a3c"``).
    :param reset_critic: draw the critic's weights anew each time that the targets have been computed.
    :param critic_first: fit the critic before the actor.
    :param error_clip: a critic's error counts for at most this many times the typical one of its batch.
    :param n_steps: a longer episode is learned from in pieces of this length, each bootstrapped at its end.
    :param trace: learn off-policy from a memory too, weighting its transitions by this rule.
    :param off_policy: who learns from the memory. The other learns from the latest episode alone.
    :param buffer_episodes: how many episodes, or pieces, the memory holds.
    """

    critic_kind = "v"

    def __init__(
        self,
        policy: Policy,
        env: Env,
        learning_rate: Rate = 2e-4,
        critic_learning_rate: Rate = 5e-4,
        *,
        sigma: Positive = 0.2,
        gae_lambda: Fraction = 0.8,
        critic_iterations: Count = 15,
        critic_steps: Count = 1,
        actor_steps: Count = 8,
        actor_rule: Literal["gae", "td", "a3c"] = "gae",
        reset_critic: bool = False,
        critic_first: bool = False,
        error_clip: Positive | None = None,
        n_steps: Count = 200,
        trace: Trace | None = None,
        off_policy: Literal["critic", "actor"] = "critic",
        buffer_episodes: Count = 25,
        **kwargs: Any,
    ) -> None:
        self.gae_lambda = gae_lambda
        self.critic_iterations = critic_iterations
        self.critic_steps = critic_steps
        self.actor_steps = actor_steps
        self.actor_rule = actor_rule
        self.reset_critic = reset_critic
        self.critic_first = critic_first
        self.error_clip = error_clip
        self.n_steps = n_steps
        self.trace = trace
        self.off_policy = off_policy
        self.buffer_episodes = buffer_episodes
        super().__init__(policy, env, learning_rate, critic_learning_rate, sigma=sigma, **kwargs)

    def _learn_trajectory(self, trajectory: Batch) -> None:
        lessons: dict[str, tuple[Batch, Trace | None]]
        lessons = dict.fromkeys(("actor", "critic"), (self._prepared(trajectory), None))
        if self.trace is not None:
            self.memory.add(trajectory)
            lessons[self.off_policy] = (self._prepared(self.memory.contents()), self.trace)
        self._actor.observe(lessons["actor"][0].observations)
        self._critic.observe(lessons["critic"][0].observations)
        if self.critic_first:
            self._train_critic(*lessons["critic"])
        self._train_actor(*lessons["actor"])
        if not self.critic_first:  # By default the actor meets the surprise before the critic has absorbed it.
            self._train_critic(*lessons["critic"])
        self._n_updates += 1

    def _train_actor(self, batch: Batch, trace: Trace | None) -> None:
        weights, traces = self._weigh(batch, trace)
        _, advantages = self._td_errors(batch)
        if self.actor_rule != "td":
            traces = np.ones_like(traces) if self.actor_rule == "a3c" else traces
            advantages = accumulate(advantages, traces, batch.ends, self.gamma)

        proposed = self._actor(batch.observations)
        if self.actor_rule == "a3c":
            targets, weights = batch.taken, advantages
        elif (better := advantages > 0).any():
            targets, weights = np.where(better[:, None], batch.taken, proposed), np.where(better, weights, 1)
        else:
            return
        for step in range(self.actor_steps):
            output = self._actor.again() if step else proposed
            self._actor.descend(weights[:, None] * (output - targets))

    def _train_critic(self, batch: Batch, trace: Trace | None) -> None:
        weights, traces = self._weigh(batch, trace)
        for _ in range(self.critic_iterations):
            values, deltas = self._td_errors(batch)
            targets = values + weights * accumulate(deltas, traces, batch.ends, self.gamma)
            self._fit_critic(values, targets, self.critic_steps, self.reset_critic)

    def _active_trace(self) -> Trace | None:
        return self.trace

    def _keeps_experience(self) -> bool:
        return self.trace is not None

    def _check_settings(self) -> None:
        super()._check_settings()
        if self.off_policy == "actor" and self.trace is None:
            raise ValueError("NFAC: off_policy='actor' needs a trace")
        if self.off_policy == "actor" and self.actor_rule == "a3c":
            raise ValueError("NFAC: actor_rule='a3c' uses the full return, so it can't have off_policy='actor'")

    def _setup_model(self) -> None:
        super()._setup_model()
        self.memory = Memory(self.buffer_episodes * self.n_steps, self.buffer_episodes)
