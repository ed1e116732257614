"""A collector plays a behaviour in the environments, and fills a rollout."""

import sys
from typing import Any, NamedTuple

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecEnv

from devrl_sb3.networks.flattener import ObservationFlattener
from devrl_sb3.overrides import is_overridden
from devrl_sb3.policies.thesis import MlpPolicy
from devrl_sb3.training.behaviour import Behaviour
from devrl_sb3.training.normalization import Normalization
from devrl_sb3.training.rollout import Rollout


class LastStep(NamedTuple):
    """What the ``VecEnv`` was given and gave back at a rollout's last step, named as SB3's callbacks expect."""

    actions: np.ndarray
    new_obs: Any
    rewards: np.ndarray
    dones: np.ndarray
    infos: list[dict[str, Any]]


class VecEnvCollector:
    """Steps any ``VecEnv`` from Python.

    :param learning: if it has a ``step``, that learns from each step but the last, before the next is made.
    :param normalization: what undoes a ``VecNormalize``, if there is one.
    """

    def __init__(
        self,
        env: VecEnv,
        behaviour: Behaviour,
        rollout: Rollout,
        flattener: ObservationFlattener,
        learning: Any = None,
        normalization: Normalization | None = None,
    ) -> None:
        self.env, self.behaviour, self.rollout, self.flattener = env, behaviour, rollout, flattener
        self.learning, self.normalization = learning, normalization
        self._sent = rollout.sent.reshape(*rollout.reward.shape, *env.action_space.shape or ())
        # A flat observation goes into the rollout as it is.
        self._encode = (lambda observations: observations) if flattener.is_flat else flattener.encode

    def collect(self, observations: Any, steps: int) -> LastStep:
        """Go on from ``observations``, until an episode ends or ``steps`` are made. The rollout counts them."""
        behaviour, rollout, learning, step = self.behaviour, self.rollout, self.learning, self.env.step
        decide, learn, length = behaviour.decide, learning and learning.step, rollout.length
        self._start(observations)
        for time in range(steps):
            decide(behaviour, rollout, time)
            actions = self._sent[time].copy()  # An environment may keep or change what it is given.
            new_obs, rewards, dones, infos = step(actions)
            is_last = time == steps - 1 or True in dones.tolist()  # Far quicker than any().
            self._record(time, new_obs, rewards, dones if is_last else None, infos)
            length[0] = time + 1
            if is_last:
                break
            if learn:
                learn(learning, rollout, time)
        return LastStep(actions, new_obs, rewards, dones, infos)

    def _start(self, observations: Any) -> None:
        rollout = self.rollout
        last, rollout.length[0] = max(rollout.length[0] - 1, 0), 0
        rollout.done[last] = rollout.terminated[last] = False
        rollout.obs[0] = self._encode(observations)

    def _record(self, time: int, new_obs: Any, rewards: np.ndarray, dones: np.ndarray | None, infos: Any) -> None:
        rollout, ended = self.rollout, [] if dones is None else dones.nonzero()[0].tolist()
        rollout.obs[time + 1] = rollout.next_obs[time] = self._encode(new_obs)
        rollout.raw_reward[time] = rollout.reward[time] = rewards
        for index in ended:
            # A VecEnv has already reset the environment, and keeps what it last saw in its info. Some game engines
            # don't. The observation before is then nearer than the next episode's first.
            last = infos[index].get("terminal_observation")
            rollout.next_obs[time, index] = rollout.obs[time, index] if last is None else self.flattener.encode(last)[0]
            rollout.done[time, index] = True
            rollout.terminated[time, index] = not infos[index].get("TimeLimit.truncated", False)
        if self.normalization is not None:
            self.normalization.undo(rollout, time, ended)


def make_collector(env: VecEnv, *arguments: Any) -> VecEnvCollector:
    """The fused collector where it applies. It takes the arguments of `VecEnvCollector`."""
    if "devrl_envs.base" not in sys.modules:  # None of our bodies has been made, so MuJoCo need not be loaded.
        return VecEnvCollector(env, *arguments)
    from devrl_sb3.training.fused import FusedCollector

    return FusedCollector(env, *arguments)


def can_play_for(model: BaseAlgorithm) -> bool:
    """Whether its ``predict`` is that of our own policy, with no code of the user's in it."""
    policy = model.policy
    is_plain = isinstance(policy, MlpPolicy) and not policy.has_custom_prediction
    return is_plain and not (is_overridden(model, ["predict"]) or is_overridden(policy, ["predict"]))


class EpisodePlayer:
    """Plays the actions that a policy's ``predict`` would give, without its cost at each step."""

    def __init__(self, policy: Any, env: VecEnv) -> None:
        self.policy, self.env = policy, env
        self._rollout = Rollout(env.num_envs, policy.flattener, policy.action_space)
        self._networks: Any = None

    def play(self, observations: Any) -> LastStep:
        """From ``observations``, until an episode ends."""
        if (networks := self.policy.networks()) is not self._networks:
            behaviour = Behaviour(self.policy, self._rollout, is_deterministic=True)
            self._collector = make_collector(self.env, behaviour, self._rollout, self.policy.flattener)
            self._networks = networks
        while not (last := self._collector.collect(observations, self._rollout.capacity)).dones.any():
            observations = last.new_obs
        return last
