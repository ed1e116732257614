"""Boils one seed's curve down to what a report needs, so that only one curve is in memory at a time."""

from typing import Literal

import numpy as np
import pandas as pd

from devrl_sb3.study.spec.schema import Score

Axis = Literal["episodes", "steps", "cpu_seconds"]
#: The score as it would have been had training ended there, the thesis's two forms, and a moving mean.
Form = Literal["score", "best", "rolling", "smoothed"]

AXES: dict[Axis, str] = {"episodes": "episode", "steps": "step", "cpu_seconds": "cpu_seconds"}
FORMS: tuple[Form, ...] = ("score", "best", "rolling")
WINDOW = 10
FINAL_SHARE = 0.1


def form(values: np.ndarray, name: Form, smoothing: int = 1) -> np.ndarray:
    """The best so far, the maximum of the last ten, or the mean of the last ``smoothing``."""
    if name == "best":
        return np.maximum.accumulate(values)
    if name == "smoothed":
        return pd.Series(values).rolling(smoothing, min_periods=1).mean().to_numpy()
    return pd.Series(values).rolling(WINDOW, min_periods=1).max().to_numpy()


def first_at(x: np.ndarray, values: np.ndarray, threshold: float) -> float:
    """Where the values first reach the threshold. Infinite if they never do."""
    return float(x[values >= threshold].min(initial=np.inf))


def sample(x: np.ndarray, values: np.ndarray, at: np.ndarray) -> np.ndarray:
    """The latest value at each of ``at``, and NaN before the first."""
    return np.concatenate(([np.nan], values))[np.searchsorted(x, at, side="right")]


def score(x: np.ndarray, values: np.ndarray, end: float, name: Score) -> float:
    """One number for a seed, from its ``values`` up to ``end``. NaN if it has none by then."""
    return float(scores(x, values, np.array([end]), name)[0])


def scores(x: np.ndarray, values: np.ndarray, ends: np.ndarray, name: Score) -> np.ndarray:
    """The score at each of ``ends``."""
    if name == "best":
        return sample(x, form(values, "best"), ends)
    # With several environments, episodes may end on the same step. They then share it.
    places, firsts, counts = np.unique(x, return_index=True, return_counts=True)
    means = np.add.reduceat(values, firsts) / counts if len(x) else values
    if name == "mean":  # The area under the curve: by steps, a long episode weighs more than a short one.
        return sample(places, np.cumsum(means * np.diff(places, prepend=0)) / places, ends)
    starts, stops = (np.searchsorted(x, each, side="right") for each in (ends * (1 - FINAL_SHARE), ends))
    latest = sample(places, means, ends)
    return np.array([values[a:b].mean() if a < b else last for a, b, last in zip(starts, stops, latest, strict=True)])
