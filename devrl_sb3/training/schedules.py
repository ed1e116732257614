"""Turns a setting that may change over training into a function of the share of training that remains."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from stable_baselines3.common.utils import FloatSchedule


class Ramp:
    """A `Linear` setting. It takes the keys of one."""

    def __init__(self, start: Any, end: Any, start_fraction: float = 0.0, end_fraction: float = 1.0) -> None:
        self.start, self.end = (np.array(each) if isinstance(each, list) else each for each in (start, end))
        self.start_fraction, self.end_fraction = start_fraction, end_fraction

    def __call__(self, remaining: float) -> Any:
        share = min(max((1 - remaining - self.start_fraction) / (self.end_fraction - self.start_fraction), 0.0), 1.0)
        return (1 - share) * self.start + share * self.end


def is_schedule(setting: Any) -> bool:
    return callable(setting) or isinstance(setting, Mapping)


def rate_schedule(setting: Any) -> FloatSchedule:
    return FloatSchedule(Ramp(**setting) if isinstance(setting, Mapping) else setting)


class SigmaSchedule(FloatSchedule):
    """Gives a σ for each action."""

    def __init__(self, setting: Any, actions: int) -> None:
        self.actions = actions
        if isinstance(setting, Mapping):
            setting = Ramp(**setting | {key: self._for_each_action(setting[key]) for key in ("start", "end")})
        self.value_schedule = setting if callable(setting) else Ramp(*[self._for_each_action(setting)] * 2)

    def __call__(self, progress_remaining: float) -> Any:
        return self._for_each_action(self.value_schedule(progress_remaining))

    def _for_each_action(self, value: Any) -> np.ndarray:
        sigma = np.asarray(value, float)
        if sigma.shape not in ((), (self.actions,)):
            raise ValueError(f"sigma should be one number, or one for each of the {self.actions} actions, not {value}")
        if not 0 < sigma.min() <= sigma.max() < np.inf:
            raise ValueError(f"sigma should stay finite and above 0, but its schedule gave {value}")
        return np.full(self.actions, sigma)
