"""Every pair of runs, and what their seeds allow to be said of it."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from devrl_sb3.study.report.analysis import Result
from devrl_sb3.study.statistics import Estimate, probability_of_beating, verdicts

Verdict = Literal["better", "too few seeds to tell", "seeds failed"]


@dataclass
class Comparison:
    """``first`` is the likelier to beat the other."""

    first: Result
    second: Result
    #: The episode or step at which both are scored: the end of the shorter run.
    end: int
    probability: Estimate
    p_value: float = np.nan
    verdict: Verdict = "too few seeds to tell"


def compare(results: Sequence[Result]) -> list[Comparison]:
    """The best run's pairs come first."""
    ranked = sorted(
        (result for result in results if result.is_scored), key=lambda result: result.standing, reverse=True
    )
    comparisons, pairs = [], []
    for first, second in itertools.combinations(ranked, 2):
        end = min(first.end, second.end)
        scores = first.scores_to_compare(end), second.scores_to_compare(end)
        if np.isnan(np.concatenate(scores)).any():
            continue  # The longer run has had no test by the end of the shorter.
        if probability_of_beating(*scores).value < 0.5:
            first, second, scores = second, first, scores[::-1]
        comparisons.append(Comparison(first, second, end, probability_of_beating(*scores)))
        pairs.append(scores)

    for pair, p_value, is_told_apart in zip(comparisons, *verdicts(pairs), strict=True):
        pair.p_value = p_value
        if pair.first.count("failed") or pair.second.count("failed"):
            pair.verdict = "seeds failed"  # A crash says nothing of an algorithm.
        elif is_told_apart:
            pair.verdict = "better"
    return comparisons
