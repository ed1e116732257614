"""Every pair of runs, and what their seeds allow to be said of it."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from devrl_sb3.study.analysis import Result
from devrl_sb3.study.statistics import LEVEL, VERDICT_SEEDS, Estimate, holm, probability_of_beating, rank_test

Verdict = Literal["better", "too few seeds to tell", "seeds failed"]


@dataclass
class Comparison:
    """``first`` is the likelier to beat the other."""

    first: Result
    second: Result
    #: The episode or step at which both are scored: the end of the shorter run.
    end: int
    probability: Estimate
    p_value: float
    verdict: Verdict = "too few seeds to tell"


def compare(results: Sequence[Result]) -> list[Comparison]:
    """The best run's pairs come first."""
    ranked = sorted((result for result in results if result.is_scored), key=lambda result: -result.merit)
    comparisons = []
    for first, second in itertools.combinations(ranked, 2):
        end = min(first.end, second.end)
        if np.isnan(first.scores[end]).any() or np.isnan(second.scores[end]).any():
            continue  # The longer run has had no test by the end of the shorter.
        if probability_of_beating(first.scores[end], second.scores[end]).value < 0.5:
            first, second = second, first
        scores = first.scores[end], second.scores[end]
        comparisons.append(Comparison(first, second, end, probability_of_beating(*scores), rank_test(*scores)))

    for pair, p_value in zip(comparisons, holm([pair.p_value for pair in comparisons]), strict=True):
        pair.p_value = float(p_value)
        if pair.first.count("failed") or pair.second.count("failed"):
            pair.verdict = "seeds failed"  # A crash says nothing of an algorithm.
        elif p_value < 1 - LEVEL and min(len(pair.first.records), len(pair.second.records)) >= VERDICT_SEEDS:
            pair.verdict = "better"
    return comparisons
