"""Boils one seed's curve down to what a report needs, so that only one curve is in memory at a time."""

from typing import Literal

import numpy as np
import pandas as pd

from devrl_sb3.study.schema import Score

Axis = Literal["episodes", "steps", "cpu_seconds"]
Form = Literal["best", "rolling"]

AXES: dict[Axis, str] = {"episodes": "episode", "steps": "step", "cpu_seconds": "cpu_seconds"}
FORMS: tuple[Form, ...] = ("best", "rolling")
WINDOW = 10
FINAL_SHARE = 0.1


def form(values: np.ndarray, name: Form) -> np.ndarray:
    """The thesis's two forms: the best so far, and the maximum of the last ten."""
    if name == "best":
        return np.maximum.accumulate(values)
    return pd.Series(values).rolling(WINDOW, min_periods=1).max().to_numpy()


def sample(x: np.ndarray, values: np.ndarray, at: np.ndarray) -> np.ndarray:
    """The latest value at each of ``at``, and NaN before the first."""
    return np.concatenate(([np.nan], values))[np.searchsorted(x, at, side="right")]


def score(x: np.ndarray, values: np.ndarray, end: float, name: Score) -> float:
    """One number for a seed, from its ``values`` up to ``end``. NaN if it has none by then."""
    count = np.searchsorted(x, end, side="right")
    x, values = x[:count], values[:count]
    if not count:
        return np.nan
    if name == "best":
        return float(values.max())
    if name == "mean":  # The area under the curve: by steps, a long episode weighs more than a short one.
        return float(np.average(values, weights=np.diff(x, prepend=0)))
    last = values[x > end * (1 - FINAL_SHARE)]
    return float(last.mean() if len(last) else values[-1])
