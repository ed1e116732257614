"""How many seeds a comparison or a grid's cell gets, as functions of the scores so far.

Every decision reads a fixed number of each run's first seeds. So it is the same whichever seeds end first, and however
often the study is stopped.
"""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from devrl_sb3.study import statistics
from devrl_sb3.study.statistics import INTERVAL_SEEDS, LEVEL, VERDICT_SEEDS, Estimate

Verdict = Literal["better", "worse", "the same", "no better", "too few seeds to tell", "seeds failed"]
UNDECIDED: Verdict = "too few seeds to tell"

#: From one look to the next the seeds grow by about this factor. More looks would each have to be stricter.
LOOK_GROWTH, ROUND_GROWTH = 1.4, 1.6
#: A cell leaves a race when it is this many standard errors of a difference behind the leader.
BEHIND = 1.8


class Judgement(NamedTuple):
    verdict: Verdict
    #: Corrected for all the tests of the study.
    p_value: float
    difference: Estimate


def looks(least: int, most: int) -> list[int]:
    """The numbers of seeds at which a pair is judged. None is too early for an interval on its difference."""
    return _growing(min(max(least, INTERVAL_SEEDS), most), most, LOOK_GROWTH)


def rounds(most: int) -> list[int]:
    """The numbers of seeds after which a race drops cells. It takes two to see how much a cell varies."""
    return _growing(min(2, most), most, ROUND_GROWTH)


def judge(
    first: np.ndarray, second: np.ndarray, tests: int, margin: float | None, one_sided: bool = False
) -> Judgement:
    """One of so many ``tests``, among which the level is shared equally. A seed that was lost scores −∞.

    If it is ``one_sided``, a first run that is surely not ahead by the margin is "no better", however far behind.
    """
    level, seeds = 1 - (1 - LEVEL) / tests, min(len(first), len(second))
    p_value, gap = min(statistics.rank_test(first, second) * tests, 1.0), difference(first, second, level)
    is_within_margin = margin is not None and gap.high < margin and (one_sided or -margin < gap.low)
    if is_within_margin and statistics.has_seeds_for(seeds, level):
        return Judgement("no better" if one_sided else "the same", p_value, gap)
    if seeds >= VERDICT_SEEDS and p_value < 1 - LEVEL:
        is_better = statistics.probability_of_beating(first, second).value > 0.5
        return Judgement("better" if is_better else "worse", p_value, gap)
    return Judgement(UNDECIDED, p_value, gap)


def difference(first: np.ndarray, second: np.ndarray, level: float = LEVEL) -> Estimate:
    """Lost seeds count as the worst of the others, which holds only while an interquartile mean leaves them out."""
    if any(np.isinf(each).sum() > len(each) // 4 for each in (first, second)):
        return Estimate(np.nan)
    both = np.concatenate([first, second])
    worst = both[np.isfinite(both)].min()
    return statistics.difference_estimate(np.maximum(first, worst), np.maximum(second, worst), level)


def can_tell(first_seeds: int, second_seeds: int, tests: int) -> bool:
    """Whether so many seeds would give a verdict if all of one run's beat all of the other's."""
    apart = np.arange(first_seeds) + float(second_seeds), np.arange(float(second_seeds))
    return judge(*apart, tests, None).verdict == "better"


def contenders(cells: Sequence[np.ndarray]) -> np.ndarray:
    """Which cells are not clearly behind the best. All have as many scores, and their spread is pooled."""
    scores = np.array(cells)
    merits = statistics.interquartile_mean(scores, axis=1)
    error = np.sqrt(2 * scores.var(axis=1, ddof=1).mean() / scores.shape[1])
    return merits >= merits.max() - BEHIND * error


def _growing(first: int, last: int, factor: float) -> list[int]:
    count = 1 + math.ceil(math.log(last / first) / math.log(factor))
    return np.unique(np.geomspace(first, last, count).round().astype(int)).tolist()
