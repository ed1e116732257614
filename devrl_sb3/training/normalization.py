"""Experience under ``VecNormalize``, whose statistics drift: a memory keeps it raw, and normalises it at each use."""

from collections.abc import Callable
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import (
    VecCheckNan,
    VecEnv,
    VecEnvWrapper,
    VecFrameStack,
    VecMonitor,
    VecNormalize,
    VecVideoRecorder,
)

from devrl_sb3.networks.flattener import ObservationFlattener

_CHANGE_NOTHING = (VecCheckNan, VecMonitor, VecVideoRecorder)


class Normalization:
    """A ``VecNormalize``, and the ``VecFrameStack`` that RL Zoo puts around it. Observations are flat rows."""

    def __init__(
        self, normalizer: VecNormalize, stack: VecFrameStack | None, flattener: ObservationFlattener, keeps_raw: bool
    ) -> None:
        self.normalizer, self.stack, self.flattener, self.keeps_raw = normalizer, stack, flattener, keeps_raw
        #: What the environments show now, before normalisation.
        self.last_raw: np.ndarray | None = None

    @classmethod
    def of(cls, env: VecEnv, flattener: ObservationFlattener, keeps_raw: bool) -> Normalization | None:
        """None if there is none to undo. Nor if another wrapper comes after it: raw experience would bypass that."""
        stack = None
        while isinstance(env, VecEnvWrapper):
            if isinstance(env, VecNormalize):
                return cls(env, stack, flattener, keeps_raw)
            if type(env) is VecFrameStack and stack is None:
                stack = env
            elif type(env) not in _CHANGE_NOTHING:
                break
            env = env.venv
        return None

    def start(self, seen: np.ndarray) -> None:
        """After a reset."""
        self.last_raw = self._latest_raw(seen, None, [])

    def undo(self, rollout: Any, time: int, ended: list[int]) -> None:
        """Give a rollout's latest step its raw reward and, if it is for a memory, its raw observations."""
        rollout.raw_reward[time] = self.normalizer.get_original_reward()
        if not self.keeps_raw:
            return
        previous = self.last_raw
        assert previous is not None
        self.last_raw = self._latest_raw(rollout.obs[time + 1], previous, ended)
        following = self.last_raw.copy()
        for index in ended:
            last = rollout.next_obs[time, index, None]
            is_stand_in = np.array_equal(last[0], rollout.obs[time, index])
            following[index] = previous[index] if is_stand_in else self.unnormalized(last)[0]
        rollout.obs[time], rollout.next_obs[time], rollout.reward[time] = previous, following, rollout.raw_reward[time]

    def normalized(self, raw: np.ndarray) -> np.ndarray:
        return self._frame_by_frame(self.normalizer.normalize_obs, raw)

    def unnormalized(self, seen: np.ndarray) -> np.ndarray:
        """The inverse, by the present statistics. It can't restore what was clipped."""
        return self._frame_by_frame(self.normalizer.unnormalize_obs, seen)

    def _latest_raw(self, seen: np.ndarray, previous_raw: np.ndarray | None, ended: list[int]) -> np.ndarray:
        """What the agent has just ``seen``, before normalisation. ``previous_raw`` is None after a reset."""
        newest = self.normalizer.get_original_obs()
        if self.stack is None:
            return self.flattener.encode(newest)
        # An episode starts with frames of zeros, which stand for the mean.
        raw = self.unnormalized(seen)
        frames = self._frames(raw)
        if previous_raw is not None:
            goes_on = np.isin(np.arange(len(raw)), ended, invert=True)
            for key, earlier in self._frames(previous_raw).items():
                for frame, moved in zip(frames[key], earlier[1:], strict=False):
                    frame[goes_on] = moved[goes_on]
        for key, part in _by_key(newest).items():
            frames[key][-1][:] = part
        return raw

    def _frame_by_frame(self, convert: Callable[[Any], Any], observations: np.ndarray) -> np.ndarray:
        if self.stack is None:
            return self.flattener.encode(convert(self.flattener.decode(observations)))
        converted = observations.copy()
        frames = self._frames(converted)
        for age in range(self.stack.stacked_obs.n_stack):
            frame = {key: each[age] for key, each in frames.items()}
            for key, part in _by_key(convert(frame if self.flattener.is_dict else frame[""])).items():
                frame[key][:] = part
        return converted

    def _frames(self, observations: np.ndarray) -> dict[str, list[np.ndarray]]:
        """For each key of the observations, views of its frames, the oldest first."""
        assert self.stack is not None
        stacked = self.stack.stacked_obs
        stacks = stacked.sub_stacked_observations if self.flattener.is_dict else {"": stacked}
        return {
            key: np.split(part, stacked.n_stack, axis=stacks[key].stack_dimension)
            for key, part in _by_key(self.flattener.decode(observations)).items()
        }


def _by_key(observations: Any) -> dict[str, np.ndarray]:
    return observations if isinstance(observations, dict) else {"": observations}
