"""The pairs of runs that a study judges, and what their seeds allow to be said of each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from devrl_sb3.study import sequential
from devrl_sb3.study.outcome import Record
from devrl_sb3.study.report.analysis import Result
from devrl_sb3.study.sequential import UNDECIDED, Judgement, Verdict
from devrl_sb3.study.spec.plan import Plan
from devrl_sb3.study.statistics import Estimate, interquartile_mean, probability_of_beating, verdicts

_SEEN_FROM_THE_OTHER: dict[Verdict, Verdict] = {"better": "worse", "worse": "better"}


@dataclass
class Comparison:
    """The verdict is on ``first``. Unless the study names its pairs, that is the likelier to beat the other."""

    first: Result
    second: Result
    #: The episode or step at which both are scored: the end of the shorter run.
    end: int
    #: How many of each run's first seeds it rests on.
    seeds: tuple[int, ...]
    verdict: Verdict = UNDECIDED
    p_value: float = np.nan
    #: Of the interquartile means, first less second, where more is better.
    gap: Estimate = Estimate(np.nan)  # noqa: RUF009
    #: While it is open, how many seeds its next look needs.
    wants: tuple[int, ...] | None = None

    @property
    def scores(self) -> tuple[np.ndarray, np.ndarray]:
        first, second = (each.scores_to_compare(self.end) for each in self.runs)
        return first[: self.seeds[0]], second[: self.seeds[1]]

    @property
    def records(self) -> list[list[Record]]:
        """Of the seeds that it rests on, for each of the two."""
        return [list(each.records.values())[:count] for each, count in zip(self.runs, self.seeds, strict=True)]

    @property
    def runs(self) -> tuple[Result, Result]:
        return self.first, self.second

    @property
    def centres(self) -> list[float]:
        """The two interquartile means over those seeds, in the score's own sign."""
        sides = zip(self.runs, self.seeds, strict=True)
        return [each.score_sign * float(interquartile_mean(each.scores[self.end][:count])) for each, count in sides]

    @property
    def probability(self) -> Estimate:
        return probability_of_beating(*self.scores)

    @property
    def difference(self) -> Estimate:
        """In the score's own sign."""
        return self.gap if self.first.score_sign > 0 else _negated(self.gap)

    def turned(self) -> Comparison:
        verdict, wants = _SEEN_FROM_THE_OTHER.get(self.verdict, self.verdict), self.wants and self.wants[::-1]
        pair = self.second, self.first
        return Comparison(*pair, self.end, self.seeds[::-1], verdict, self.p_value, _negated(self.gap), wants)


def compare(plan: Plan, results: Sequence[Result]) -> list[Comparison]:
    """Of every pair, the best run's come first."""
    comparisons = list(_pairs(plan, results))
    if plan.looks:
        for pair in comparisons:
            _judge_look_by_look(plan, pair, len(plan.pairs_to_judge()))
    else:
        _judge_together(plan, comparisons)
    for pair in comparisons:
        _void_if_failed(pair)
    return [pair.turned() if plan.pairs is None and pair.probability.value < 0.5 else pair for pair in comparisons]


def compare_one(plan: Plan, results: Sequence[Result], family: int, one_sided: bool) -> Comparison | None:
    """The plan's only pair, as one of a ``family`` of so many. None until both runs have a score."""
    if pair := next(_pairs(plan, results), None):
        _judge_look_by_look(plan, pair, family, one_sided)
        _void_if_failed(pair)
    return pair


def seeds_wanted(pairs: Sequence[Comparison]) -> dict[str, int]:
    """For each run that an open pair needs more seeds of, how many the nearest such look takes."""
    wanted: dict[str, int] = {}
    for pair in pairs:
        for result, count in zip(pair.runs, pair.wants or (), strict=False):
            if count > result.run.seed_count:
                wanted[result.run.entry] = min(count, wanted.get(result.run.entry, count))
    return wanted


def _void_if_failed(pair: Comparison) -> None:
    """A crash says nothing of an algorithm."""
    if any(record.status == "failed" for own in pair.records for record in own):
        pair.verdict, pair.wants = "seeds failed", None


def _pairs(plan: Plan, results: Sequence[Result]) -> Iterator[Comparison]:
    ranked = sorted((each for each in results if each.is_scored), key=lambda each: each.standing, reverse=True)
    ranks, pairs = {each.run.entry: rank for rank, each in enumerate(ranked)}, plan.pairs_to_judge()
    places = [(ranks[first], ranks[second]) for first, second in pairs if first in ranks and second in ranks]
    for place in places if plan.pairs is not None else sorted(map(sorted, places)):
        first, second = (ranked[rank] for rank in place)
        pair = Comparison(first, second, min(first.end, second.end), (len(first.records), len(second.records)))
        if not np.isnan(np.concatenate(pair.scores)).any():  # Else the longer has had no test by the shorter's end.
            yield pair


def _judge_together(plan: Plan, comparisons: list[Comparison]) -> None:
    for pair, p_value, is_told_apart in zip(comparisons, *verdicts([pair.scores for pair in comparisons]), strict=True):
        pair.p_value, pair.gap = p_value, sequential.difference(*pair.scores)
        if plan.margin and sequential.judge(*pair.scores, len(comparisons), plan.margin).verdict == "the same":
            pair.verdict = "the same"
        elif is_told_apart:
            pair.verdict = "better" if pair.probability.value > 0.5 else "worse"


def _judge_look_by_look(plan: Plan, pair: Comparison, family: int, one_sided: bool = False) -> None:
    looks = plan.looks_of((pair.first.run.entry, pair.second.run.entry))
    tests, judgement = len(looks) * family, None
    for look in looks:
        if not all(each.has_first_seeds(count) for each, count in zip(pair.runs, look, strict=True)):
            pair.wants = look
            break
        pair.seeds = look
        if (judgement := sequential.judge(*pair.scores, tests, plan.margin, one_sided)).verdict != UNDECIDED:
            break
    if judgement is None:  # Before the first look.
        judgement = Judgement(UNDECIDED, np.nan, Estimate(sequential.difference(*pair.scores).value))
    pair.verdict, pair.p_value, pair.gap = judgement


def _negated(estimate: Estimate) -> Estimate:
    return Estimate(-estimate.value, -estimate.high, -estimate.low)
