"""Turns a setting that may change over training into a function of the share of training that remains."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from stable_baselines3.common.utils import FloatSchedule


class Ramp:
    """A `Linear` setting. If it counts steps, it reads them in ``clock[0]``."""

    def __init__(self, linear: Mapping[str, Any], clock: np.ndarray) -> None:
        self.start, self.end = linear["start"], linear["end"]
        unit = "step" if "end_step" in linear else "fraction"
        self.clock = clock if unit == "step" else None
        self.first, self.last = linear.get(f"start_{unit}", 0), linear.get(f"end_{unit}", 1)

    def __call__(self, remaining: float) -> Any:
        now = 1 - remaining if self.clock is None else self.clock.item()
        share = min(max((now - self.first) / (self.last - self.first), 0.0), 1.0)
        return self.end if share == 1 else self.start + share * (self.end - self.start)


def is_schedule(setting: Any) -> bool:
    return callable(setting) or isinstance(setting, Mapping)


def duration(setting: Any, total_timesteps: int) -> int:
    """How many steps a schedule spans."""
    return setting.get("end_step", total_timesteps) if isinstance(setting, Mapping) else total_timesteps


def rate_schedule(setting: Any, clock: np.ndarray) -> FloatSchedule:
    return FloatSchedule(Ramp(setting, clock) if isinstance(setting, Mapping) else setting)


class SigmaSchedule(FloatSchedule):
    """Gives a σ for each action."""

    def __init__(self, setting: Any, actions: int, clock: np.ndarray) -> None:
        self.actions = actions
        if not callable(setting):
            linear = setting if isinstance(setting, Mapping) else {"start": setting, "end": setting}
            setting = Ramp({**linear, **{key: self._for_each_action(linear[key]) for key in ("start", "end")}}, clock)
        self.value_schedule = setting

    def __call__(self, progress_remaining: float) -> Any:
        return self._for_each_action(self.value_schedule(progress_remaining))

    def _for_each_action(self, value: Any) -> np.ndarray:
        sigma = np.asarray(value, float)
        if sigma.shape not in ((), (self.actions,)):
            raise ValueError(f"sigma should be one number, or one for each of the {self.actions} actions, not {value}")
        if not 0 < sigma.min() <= sigma.max() < np.inf:
            raise ValueError(f"sigma should stay finite and above 0, but its schedule gave {value}")
        return np.full(self.actions, sigma)
