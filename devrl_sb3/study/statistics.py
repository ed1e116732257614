"""The statistics of a report, as functions of the seeds' scores. ``benchmarks.statistics`` measures their errors.

Runs differ in spread as much as in level, and their scores tie, or fall into a good and a bad group. Nothing here
assumes otherwise.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import stats

LEVEL = 0.95
RESAMPLES = 4000
_TAIL_RESAMPLES = 10_000  # For a level that has been corrected for many pairs and looks.
#: With fewer, a quarter of a run's seeds may fail and yet none be seen, so that no interval can hold its level.
INTERVAL_SEEDS = 10
#: With fewer, all seeds of an unsteady run fall on one side of a steady one too often by chance.
VERDICT_SEEDS = 5
#: Of both runs together. Above it, the permutation test is taken in its normal approximation.
_EXACT_SEEDS = 100


class Estimate(NamedTuple):
    value: float
    low: float = np.nan
    high: float = np.nan


def interquartile_mean(scores: np.ndarray, axis: int = 0) -> np.ndarray:
    """The mean of what is left without the lowest and the highest quarter."""
    return stats.trim_mean(scores, 0.25, axis=axis)


def interquartile_estimate(scores: np.ndarray, level: float = LEVEL) -> Estimate:
    """The interquartile mean and its interval. The same scores give the same interval.

    The interval is a Bayesian bootstrap that allows for one more seed: as bad as the worst for its low end, and as good
    as the best for its high end. On scores of 0 and 1 that is Clopper and Pearson's interval.
    """
    value, ordered = float(interquartile_mean(scores)), np.sort(scores)
    if not has_seeds_for(len(scores), level):
        return Estimate(value)
    (lows, highs), tail = _resampled(ordered, RESAMPLES), (1 - level) / 2
    low, high = np.quantile(lows, tail), np.quantile(highs, 1 - tail)
    return Estimate(value, float(np.clip(low, ordered[0], value)), float(np.clip(high, value, ordered[-1])))


def difference_estimate(first: np.ndarray, second: np.ndarray, level: float = LEVEL) -> Estimate:
    """The first interquartile mean less the second, with an interval as in `interquartile_estimate`."""
    value = float(interquartile_mean(first) - interquartile_mean(second))
    if min(len(first), len(second)) < INTERVAL_SEEDS:
        return Estimate(value)
    (lows, highs), (other_lows, other_highs) = (_resampled(np.sort(each), _TAIL_RESAMPLES) for each in (first, second))
    tail = (1 - level) / 2
    # In reverse, so that two runs with as many seeds don't get the same weights.
    low, high = np.quantile(lows - other_highs[::-1], tail), np.quantile(highs - other_lows[::-1], 1 - tail)
    return Estimate(value, float(min(low, value)), float(max(high, value)))


def stratified_estimate(tasks: Sequence[np.ndarray], level: float = LEVEL) -> Estimate:
    """The interquartile mean over several tasks, which weigh the same.

    Seeds are resampled within each task, as in `interquartile_estimate`.
    """

    def means(scores: Sequence[np.ndarray], shares: Sequence[np.ndarray]) -> np.ndarray:
        order = np.argsort(pooled := np.concatenate(scores))
        return _middle_half(np.hstack(shares)[..., order] / len(tasks)) @ pooled[order]

    value = float(means(tasks, [np.full(len(each), 1 / len(each)) for each in tasks]))
    if not has_seeds_for(min(map(len, tasks)), level):
        return Estimate(value)
    rng, tail = np.random.default_rng(0), (1 - level) / 2
    shares = [rng.dirichlet(np.ones(len(each) + 1), RESAMPLES) for each in tasks]
    lows, highs = (means([np.r_[each, extreme(each)] for each in tasks], shares) for extreme in (np.min, np.max))
    return Estimate(value, float(min(np.quantile(lows, tail), value)), float(max(np.quantile(highs, 1 - tail), value)))


def median_estimate(scores: np.ndarray, level: float = LEVEL) -> Estimate:
    """The median, between two of the scores themselves. That interval holds for any distribution."""
    interval = stats.quantile_test(scores).confidence_interval(level)
    return Estimate(float(np.median(scores)), float(interval.low), float(interval.high))


def probability_of_beating(first: np.ndarray, second: np.ndarray, level: float = LEVEL) -> Estimate:
    """θ, the chance that a seed of ``first`` scores above one of ``second``; a tie counts half.

    The interval is Clopper and Pearson's, for the number of coin tosses that would give θ as precisely.
    """
    theta, tosses, _ = _theta_and_precision(first, second)
    m, n = len(first), len(second)
    if min(m, n) < VERDICT_SEEDS:
        return Estimate(theta)
    # Few seeds may hide how much they vary. Two runs that are alike, with no ties, are worth this many tosses.
    tosses, tail = min(tosses, 3 * m * n / (m + n + 1)), (1 - level) / 2
    wins, losses = theta * tosses, (1 - theta) * tosses
    low = stats.beta.ppf(tail, wins, losses + 1) if wins else 0.0
    high = stats.beta.ppf(1 - tail, wins + 1, losses) if losses else 1.0
    return Estimate(theta, float(low), float(high))


def rank_test(first: np.ndarray, second: np.ndarray) -> float:
    """The two-sided p-value of θ = ½. It is the largest of three, each of which guards against another mistake."""
    theta, tosses, freedom = _theta_and_precision(first, second)
    if theta == 0.5:
        return 1.0
    m, n = len(first), len(second)
    # Brunner and Munzel's test, with the variance moved to θ = ½, allows for unequal spreads.
    distance = 2 * abs(theta - 0.5) * np.sqrt(tosses)
    unequal_spreads = 2 * stats.t.sf(distance, freedom) if 0 < theta < 1 else 0.0
    # However far apart the runs look, the one with fewer seeds may have had a streak of luck.
    streak = 2 * stats.norm.sf(np.sqrt(min(m, n)))
    return float(max(_permutation_test(first, second), unequal_spreads, streak))


def verdicts(pairs: Sequence[tuple[np.ndarray, np.ndarray]]) -> tuple[list[float], list[bool]]:
    """For each pair of runs, its p-value corrected for all of the pairs, and whether that tells the two apart."""
    p_values = holm([rank_test(*pair) for pair in pairs]).tolist()
    has_seeds = (min(map(len, pair)) >= VERDICT_SEEDS for pair in pairs)
    return p_values, [enough and p < 1 - LEVEL for enough, p in zip(has_seeds, p_values, strict=True)]


def holm(p_values: Sequence[float]) -> np.ndarray:
    """The p-values raised so that the level holds for all of their tests together."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1.0)


def has_seeds_for(seeds: int, level: float) -> bool:
    """A higher level than the report's needs more seeds, by the reason given at ``INTERVAL_SEEDS``."""
    return seeds >= INTERVAL_SEEDS * max(1, np.log(1 - level) / np.log(1 - LEVEL))


def _resampled(ordered: np.ndarray, resamples: int) -> tuple[np.ndarray, np.ndarray]:
    """Interquartile means with one more seed: as bad as the worst, and as good as the best."""
    weights = _interquartile_weights(len(ordered) + 1, resamples)
    return weights @ np.r_[ordered[0], ordered], weights @ np.r_[ordered, ordered[-1]]


@lru_cache(maxsize=16)
def _interquartile_weights(count: int, resamples: int) -> np.ndarray:
    """For each resample, the weight of each of ``count`` ordered scores in its interquartile mean."""
    return _middle_half(np.random.default_rng(0).dirichlet(np.ones(count), resamples))


def _middle_half(shares: np.ndarray) -> np.ndarray:
    """From the shares of ordered scores, their weights in the interquartile mean."""
    return 2 * np.diff(shares.cumsum(axis=-1).clip(0.25, 0.75), prepend=0.25)


def _theta_and_precision(first: np.ndarray, second: np.ndarray) -> tuple[float, float, float]:
    """θ, the number of coin tosses that has its variance, and that variance's degrees of freedom (Satterthwaite's)."""
    m, n = len(first), len(second)
    ranks = stats.rankdata(np.concatenate([first, second]))
    # For each seed, the share of the other run's that it beats.
    beaten = (ranks[:m] - stats.rankdata(first)) / n, (ranks[m:] - stats.rankdata(second)) / m
    theta = float((ranks[:m].sum() - m * (m + 1) / 2) / (m * n))
    if min(m, n) == 1 or not any(map(np.ptp, beaten)):  # The seeds show no variance, so take the most there can be.
        return theta, min(m, n), 1
    variances = np.array([each.var(ddof=1) / len(each) for each in beaten])
    freedom = variances.sum() ** 2 / np.sum(variances**2 / [m - 1, n - 1])
    return theta, theta * (1 - theta) / variances.sum(), freedom


def _permutation_test(first: np.ndarray, second: np.ndarray) -> float:
    """Mann and Whitney's test, exact with ties too. SciPy's exact form takes no account of them."""
    if len(first) + len(second) > _EXACT_SEEDS:
        return float(stats.mannwhitneyu(first, second, method="asymptotic").pvalue)
    fewer, more = sorted((first, second), key=len)
    ranks = (2 * stats.rankdata(np.concatenate([fewer, more]))).astype(int)  # Doubled, since a tie gives halves.
    chances = _rank_sum_chances(tuple(np.sort(ranks).tolist()), len(fewer))
    distances = np.abs(np.arange(len(chances)) - len(fewer) * (len(ranks) + 1))
    return min(1.0, float(chances[distances >= distances[ranks[: len(fewer)].sum()]].sum()))


@lru_cache(maxsize=256)
def _rank_sum_chances(ranks: tuple[int, ...], drawn: int) -> np.ndarray:
    """The chance of each sum, when ``drawn`` of the ordered ``ranks`` are taken at random."""
    ways = np.zeros((drawn + 1, sum(ranks[-drawn:]) + 1))
    ways[0, 0] = 1
    for rank in ranks:
        ways[1:, rank:] += ways[:-1, :-rank].copy()
    return ways[-1] / ways[-1].sum()
