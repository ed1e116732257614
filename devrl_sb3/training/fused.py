"""The collector for our own bodies: the policy, the physics, the reward and the update, in one compiled loop."""

from pathlib import Path
from typing import Any

import numpy as np
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv

import devrl_envs
from devrl_common.errors import DivergenceError
from devrl_common.kernel_cache import source_version
from devrl_common.structs import Kernel, Struct
from devrl_common.wrappers import layers
from devrl_envs.group import BodyGroup, advance_member
from devrl_sb3.jit import compiled, either_way
from devrl_sb3.overrides import is_overridden
from devrl_sb3.training.collectors import LastStep, VecEnvCollector
from devrl_sb3.training.vec_env import LeanVecEnv

_VERSION = source_version(Path(devrl_envs.__file__).parent)


class FusedCollector(VecEnvCollector):
    """Gives the numbers of its parent, which it leaves the work to wherever a user's code has a part in a step.

    The loop keeps the time limits and the monitors up to date. A rollout's last step is then reported through the
    ``VecEnv`` and every wrapper, so that infos, logs and resets are their own.
    """

    def __init__(self, env: VecEnv, *arguments: Any) -> None:
        super().__init__(env, *arguments)
        self.group: BodyGroup | None = None
        learning = self.learning if self.learning and self.learning.step else None
        if type(env) not in (LeanVecEnv, DummyVecEnv) or is_overridden(env, ["step", "step_async", "step_wait"]):
            return
        if self.behaviour.kernel is None or (learning and learning.kernel is None):
            return
        assert isinstance(env, DummyVecEnv)
        self._monitors = [[each for each in layers(one) if isinstance(each, Monitor)] for one in env.envs]
        monitors = {type(each) for own in self._monitors for each in own if not is_overridden(each, ["step"])}
        self.group = group = BodyGroup.of(env.envs, passive=tuple(monitors))
        if group is not None:
            self._rewards = np.zeros(self.rollout.reward.shape[::-1])  # A monitor sums them in float64.
            self._advancing = np.full(1, -1)
            self._loop = Struct(
                group=group.struct,
                behaviour=self.behaviour,
                decide=self.behaviour.kernel,
                learning=learning,
                learn=learning and learning.kernel,
                rollout=self.rollout,
                rewards=self._rewards,
                advancing=self._advancing,
            )
            self._play = Kernel(compiled(_play, _VERSION), self._loop, 0).call

    def collect(self, observations: Any, steps: int) -> LastStep:
        group, rollout = self.group, self.rollout
        if group is None or steps == 1 or not group.is_current:
            return super().collect(observations, steps)
        self._start(observations)
        group.read_time_limits()
        try:
            self._play(self._loop, steps)
        except BaseException as error:
            self._tell_monitors(rollout.length.item())
            faulty, self._advancing[0] = self._advancing.item(), -1
            if isinstance(error, DivergenceError) and faulty >= 0:
                raise group.bodies[faulty].divergence_error() from None
            raise
        time = rollout.length.item()
        self._tell_monitors(time)
        group.write_time_limits(behind=1)
        outcomes = zip(group.rewards.tolist(), group.terminated.tolist(), group.truncated.tolist(), strict=True)
        for body, outcome, terms in zip(group.bodies, outcomes, group.terms, strict=True):
            body.report_next(outcome, terms)
        actions = self._sent[time].copy()
        last = LastStep(actions, *self.env.step(actions))
        self._record(time, *last[1:])
        rollout.length[0] = time + 1
        return last

    def _tell_monitors(self, steps: int) -> None:
        for monitors, rewards in zip(self._monitors, self._rewards[:, :steps].tolist(), strict=True):
            for monitor in monitors:
                monitor.rewards += rewards
                monitor.total_steps += steps


def _play(loop: Any, steps: int) -> None:
    """Makes the last step too, but leaves it out of the rollout."""
    group, rollout, advancing = loop.group, loop.rollout, loop.advancing
    for time in range(steps):
        loop.decide.call(loop.behaviour, rollout, time)
        is_last = time == steps - 1
        for env in range(len(group.rewards)):
            for i in range(group.actions.shape[1]):
                group.actions[env, i] = rollout.sent[time, env, i]
            advancing[0] = env
            advance_member(group, env)
            is_last = is_last or group.terminated[env] or group.truncated[env]
        advancing[0] = -1
        if is_last:
            return
        for env in range(len(group.rewards)):
            rollout.raw_reward[time, env] = rollout.reward[time, env] = loop.rewards[env, time] = group.rewards[env]
            for i in range(group.observations.shape[1]):
                rollout.obs[time + 1, env, i] = rollout.next_obs[time, env, i] = group.observations[env, i]
        rollout.length[0] = time + 1
        _learn(loop.learn, loop.learning, rollout, time)


@either_way
def _learn(step: Any, learning: Any, rollout: Any, time: int) -> None:
    if step is not None:
        step.call(learning, rollout, time)
