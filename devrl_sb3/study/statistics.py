"""The statistics of a report, as functions of the seeds' scores."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import optimize, stats

LEVEL = 0.95
RESAMPLES = 5000
#: With fewer seeds, a bootstrap interval is far narrower than the truth, and none is given.
INTERVAL_SEEDS = 5
#: With fewer seeds in either run, no verdict is given.
VERDICT_SEEDS = 3
_EXACT_SEEDS = 25


class Estimate(NamedTuple):
    value: float
    low: float = np.nan
    high: float = np.nan


def interquartile_mean(scores: np.ndarray, axis: int = 0) -> np.ndarray:
    """The mean of what is left without the lowest and the highest quarter."""
    return stats.trim_mean(scores, 0.25, axis=axis)


def interquartile_estimate(scores: np.ndarray) -> Estimate:
    """The interquartile mean, with its percentile bootstrap interval. The same scores give the same interval."""
    value = float(interquartile_mean(scores))
    if len(scores) < INTERVAL_SEEDS:
        return Estimate(value)
    interval = stats.bootstrap(
        (np.sort(scores),),
        interquartile_mean,
        n_resamples=RESAMPLES,
        batch=500,
        confidence_level=LEVEL,
        method="percentile",
        rng=np.random.default_rng(0),
    ).confidence_interval
    return Estimate(value, float(interval.low), float(interval.high))


def probability_of_beating(first: np.ndarray, second: np.ndarray) -> Estimate:
    """θ, the chance that a seed of ``first`` scores above one of ``second``; a tie counts half.

    The interval holds every θ within z standard errors of the estimate, the error being Hanley and McNeil's at that
    θ (Newcombe's score interval). A bootstrap would give [1, 1] whenever the two runs' seeds don't overlap.
    """
    m, n = len(first), len(second)
    value = float(stats.mannwhitneyu(first, second, method="asymptotic").statistic) / (m * n)
    z, others = stats.norm.ppf((1 + LEVEL) / 2), (m + n) / 2 - 1

    def excess(theta: float) -> float:
        spread = 1 + others * ((1 - theta) / (2 - theta) + theta / (1 + theta))
        return (value - theta) ** 2 - z**2 * theta * (1 - theta) * spread / (m * n)

    inside = float(np.clip(value, 1e-9, 1 - 1e-9))
    low = optimize.brentq(excess, 0, inside) if value > 0 else 0.0
    high = optimize.brentq(excess, inside, 1) if value < 1 else 1.0
    return Estimate(value, low, high)


def rank_test(first: np.ndarray, second: np.ndarray) -> float:
    """The two-sided p-value of Mann and Whitney's test. SciPy would approximate it for three seeds that tie."""
    method = "exact" if max(len(first), len(second)) <= _EXACT_SEEDS else "asymptotic"
    return float(np.nan_to_num(stats.mannwhitneyu(first, second, method=method).pvalue, nan=1.0))


def holm(p_values: Sequence[float]) -> np.ndarray:
    """The p-values raised so that the level holds for all of their tests together."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1.0)
