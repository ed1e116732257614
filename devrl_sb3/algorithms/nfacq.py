"""The neural fitted actor-critics whose critic is Q (thesis, 5.2, 5.3 and 5.6)."""

from typing import Any, Literal

import numpy as np

from devrl_sb3.algorithms.actor_critic import Env, Policy
from devrl_sb3.algorithms.episodic import Remembering
from devrl_sb3.algorithms.memory import Batch, Memory
from devrl_sb3.maths.returns import accumulate, bootstrap, following
from devrl_sb3.maths.traces import Trace
from devrl_sb3.networks.rules import climb_q
from devrl_sb3.settings import Count, Fraction, Positive, Rate


class NFACQ(Remembering):
    """After each episode, fits the critic and then the actor on all of a memory, with no target networks.

    :param actor_rule: follow ∂Q/∂a (``"gradient"``, the thesis's ∂Q), or CACLA's rule (``"sign"``, its δQ).
    :param next_value: Q(s′, π(s′)), Q(s′, the action taken next), or the mean of Q(s′, a′) over draws a′ ~ μ.
        By default the first, or the last when λ > 0.
    :param gae_lambda: λ. Above 0, targets span several steps, weighted by ``trace``.
    :param trace: how an earlier policy's transitions are weighted when λ > 0.
    :param buffer_episodes: how many episodes, or pieces, the memory holds.
    :param buffer_size: if given, the memory holds this many transitions instead.
    :param iterations: K, how many times the critic and the actor take turns.
    :param critic_iterations: G_c, how many times a turn computes the critic's targets anew.
    :param critic_steps: optimiser steps on each set of targets.
    :param actor_steps: G_a, the actor's optimiser steps in a turn.
    :param reset_critic: draw the critic's weights anew each time that the targets have been computed.
    :param reset_actor: draw the actor's weights anew before each of its turns.
    :param invert_gradients: keep a linear output within the bounds by scaling ∂Q/∂a.
    :param n_draws: how many draws make a mean over μ.
    :param n_steps: a longer episode is learned from in pieces of this length, each bootstrapped at its end.
    """

    critic_kind = "q"

    def __init__(
        self,
        policy: Policy,
        env: Env,
        learning_rate: Rate = 3e-4,
        critic_learning_rate: Rate = 3e-3,
        *,
        sigma: Positive = 0.3,
        actor_rule: Literal["gradient", "sign"] = "gradient",
        next_value: Literal["policy", "taken", "mean"] | None = None,
        gae_lambda: Fraction = 0.0,
        trace: Trace | None = "retrace",
        buffer_episodes: Count = 10,
        buffer_size: Count | None = None,
        iterations: Count = 1,
        critic_iterations: Count = 20,
        critic_steps: Count = 1,
        actor_steps: Count = 5,
        reset_critic: bool = False,
        reset_actor: bool = False,
        invert_gradients: bool = False,
        n_draws: Count = 10,
        n_steps: Count = 200,
        **kwargs: Any,
    ) -> None:
        self.actor_rule = actor_rule
        self.next_value = next_value
        self.gae_lambda = gae_lambda
        self.trace = trace
        self.buffer_episodes = buffer_episodes
        self.buffer_size = buffer_size
        self.iterations = iterations
        self.critic_iterations = critic_iterations
        self.critic_steps = critic_steps
        self.actor_steps = actor_steps
        self.reset_critic = reset_critic
        self.reset_actor = reset_actor
        self.invert_gradients = invert_gradients
        self.n_draws = n_draws
        self.n_steps = n_steps
        super().__init__(policy, env, learning_rate, critic_learning_rate, sigma=sigma, **kwargs)

    def _learn_trajectory(self, trajectory: Batch) -> None:
        self.memory.add(trajectory)
        batch = self._prepared(self.memory.contents())
        self._observe(batch.observations)
        train_actor = self._climb if self.actor_rule == "gradient" else self._imitate
        for _ in range(self.iterations):
            self._train_critic(batch)
            train_actor(batch)
        self._n_updates += 1

    def _train_critic(self, batch: Batch) -> None:
        _, traces = self._weigh(batch, self._active_trace())
        rule = self.next_value or ("mean" if self.gae_lambda > 0 else "policy")
        # Within a trajectory, the value of the action taken next is the next row's own.
        states = batch.next_observations[batch.ends] if rule == "taken" else batch.next_observations
        proposed = self._actor(states)
        for _ in range(self.critic_iterations):
            if rule == "policy":
                next_values = self._critic(states, proposed)
            else:
                next_values = self._mean_q(states, proposed, self.n_draws if rule == "mean" else 1)
            values = self._critic(batch.observations, batch.taken)
            if rule == "taken":
                next_values = following(values, batch.ends, next_values)
            deltas = bootstrap(batch.rewards, next_values, batch.terminated, self.gamma) - values
            targets = values + accumulate(deltas, traces, batch.ends, self.gamma)
            self._fit_critic(values, targets, self.critic_steps, self.reset_critic)

    def _climb(self, batch: Batch) -> None:
        """The ∂Q actor."""
        if self.reset_actor:
            self._actor.reset()
        for _ in range(self.actor_steps):
            climb_q(self._actor, self._critic, batch.observations, self.invert_gradients)

    def _imitate(self, batch: Batch) -> None:
        """The δQ actor: towards the actions whose δ = r + γV(s′) − V(s) is positive, V being the mean of Q over μ."""
        last = batch.next_observations[batch.ends]
        last_values = self._mean_q(last, self._actor(last), self.n_draws)
        proposed = self._actor(batch.observations)
        values = self._mean_q(batch.observations, proposed, self.n_draws)
        next_values = following(values, batch.ends, last_values)
        better = bootstrap(batch.rewards, next_values, batch.terminated, self.gamma) > values
        if better.any():
            targets = np.where(better[:, None], batch.taken, proposed)
            if self.reset_actor:
                self._actor.reset()
            for _ in range(self.actor_steps):
                self._actor.descend(self._actor.again() - targets)

    def _active_trace(self) -> Trace | None:
        return self.trace if self.gae_lambda > 0 else None

    def _keeps_experience(self) -> bool:
        return True

    def _check_settings(self) -> None:
        super()._check_settings()
        if self.gae_lambda > 0 and (self.next_value not in (None, "mean") or self.trace is None):
            raise ValueError("NFACQ: gae_lambda > 0 needs next_value='mean' and a trace")
        if self.invert_gradients and self.actor_rule != "gradient":
            raise ValueError("NFACQ: invert_gradients=True needs actor_rule='gradient'")
        if self.invert_gradients:
            self._require_linear_output()

    def _setup_model(self) -> None:
        super()._setup_model()
        if self.buffer_size is None:
            self.memory = Memory(self.buffer_episodes * self.n_steps, self.buffer_episodes)
        else:
            self.memory = Memory(self.buffer_size)
