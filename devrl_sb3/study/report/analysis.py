"""Reads a folder's seeds into each run's bands and scores.

Inside, more is always better: a measure where it is not has its sign turned, and turned back for showing.
"""

import io
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import product

import numpy as np
import pandas as pd

from devrl_sb3.study.errors import StudyError
from devrl_sb3.study.folder import Folder
from devrl_sb3.study.outcome import COLUMNS, Record, Status
from devrl_sb3.study.report import curves
from devrl_sb3.study.report.curves import AXES, FORMS, Axis, Form
from devrl_sb3.study.spec.plan import Plan, Run
from devrl_sb3.study.statistics import Estimate, interquartile_estimate, interquartile_mean

POINTS = 250
#: Stands for what a seed would have done after it diverged or failed, until its run's worst value is known.
_LOST = -np.inf


@dataclass
class Band:
    """The lower quartile, the centre and the upper quartile over the seeds, along ``x``.

    The centre of the scores is their interquartile mean, as in the tables. That of the thesis's forms is the median.
    """

    x: np.ndarray
    quartiles: np.ndarray
    #: Past this, some finished seeds have ended, and count with their last value.
    whole_until: float


@dataclass
class Result:
    """The seeds of one run that have ended."""

    run: Run
    records: dict[int, Record]
    #: 1 where more of the measure is better, and likewise for the score.
    sign: int
    score_sign: int
    #: The episode or step at which the run is scored, and each seed's score at that and at any earlier end asked for.
    end: int
    scores: dict[int, np.ndarray] = field(default_factory=dict)
    #: For each of those ends, which seeds had diverged or failed by then.
    lost: dict[int, np.ndarray] = field(default_factory=dict)
    #: Under a threshold, how many seeds had not reached it by ``end``.
    never: int = 0
    #: The seeds that ran to their end but whose model is not whole, with what is wrong.
    damaged: dict[int, str] = field(default_factory=dict)
    #: Whether it is a cell with no development, in a search whose other cells have some.
    is_control: bool = False
    x: dict[Axis, np.ndarray] = field(default_factory=dict)
    samples: dict[tuple[Axis, Form], np.ndarray] = field(default_factory=dict)
    #: For each (limb, kind), where every seed that has unlocked it did so.
    unlocks: dict[tuple[str, str], list[dict[Axis, float]]] = field(default_factory=lambda: defaultdict(list))
    #: For each limb that grows and each axis, every seed's stage along ``x``.
    growth: dict[tuple[str, Axis], list[np.ndarray]] = field(default_factory=lambda: defaultdict(list))

    @property
    def role(self) -> str:
        return "run" if self.run.search is None else "search" if self.run.cell else "confirmation"

    @property
    def label(self) -> str:
        if self.role != "confirmation":
            return self.run.name
        return f"{self.run.search} ({'winner, with no development' if self.is_control else 'winner'})"

    def count(self, status: Status) -> int:
        return sum(record.status == status for record in self.records.values())

    @property
    def pending(self) -> int:
        return self.run.seed_count - len(self.records)

    def has_first_seeds(self, count: int) -> bool:
        return list(self.records)[:count] == list(range(self.run.first_seed, self.run.first_seed + count))

    @property
    def is_scored(self) -> bool:
        return len(self.records) > self.count("failed") and bool(np.isfinite(self.scores[self.end]).all())

    @property
    def shown_scores(self) -> np.ndarray:
        return self.score_sign * self.scores[self.end]

    @property
    def is_mostly_sound(self) -> bool:
        """Whether the seeds that were lost are few enough for the interquartile mean to leave them out."""
        return self.lost[self.end].sum() <= len(self.records) // 4

    @property
    def merit(self) -> float:
        return float(interquartile_mean(self.scores[self.end])) if self.is_scored else -np.inf

    @property
    def standing(self) -> tuple[bool, float]:
        """What runs are ranked by. One that often diverges may never have shown a bad value, so it comes last."""
        return self.is_scored and self.is_mostly_sound, self.merit

    def scores_to_compare(self, end: int) -> np.ndarray:
        """A lost seed is beaten by every seed that was not, of any run."""
        return np.where(self.lost[end], _LOST, self.scores[end])

    @cached_property
    def estimate(self) -> Estimate:
        if not self.is_scored:
            return Estimate(np.nan)
        estimate = interquartile_estimate(self.shown_scores)
        # A grid's cells are looked at because they scored well, and lost seeds' scores are stand-ins.
        return estimate if self.role != "search" and self.is_mostly_sound else Estimate(estimate.value)

    def band(self, axis: Axis, form: Form) -> Band:
        ends = [getattr(record, axis) for record in self.records.values() if record.status == "finished"]
        samples = self.samples[axis, form]
        quartiles = np.percentile(samples, [25, 50, 75], axis=0)
        if form == "score":
            quartiles[1] = interquartile_mean(samples)
        return Band(self.x[axis], (self.sign * quartiles)[:: self.sign], min(ends, default=np.inf))


def analyse(plan: Plan, runs: Sequence[Run], folder: Folder, at: int | None = None, bands: bool = True) -> list[Result]:
    """The results of runs that are compared with each other. Each run's scores depend on that run alone.

    A seed that diverged or failed stays in every median: from there on it counts as the worst value that any
    episode of its run has had.
    """
    ends = {run.name: min(run.recipe.budget, at or run.recipe.budget) for run in runs}
    for run in (run for run in runs if plan.measure not in (*COLUMNS, *run.recipe.recorded)):
        raise StudyError(f"{run.name!r} did not record {plan.measure}; a study's `record` lists further measures")
    results = [Result(run, folder.records(run), plan.sign, plan.score_sign, ends[run.name]) for run in runs]
    developing_searches = {run.search for run in plan.runs if run.search and run.recipe.develops}
    for result in results:
        result.is_control = result.run.search in developing_searches and not result.run.recipe.develops
        _read(result, plan, folder, sorted({end for end in ends.values() if end <= result.end}), bands)
    return results


class Analyses:
    """The results of a folder's compared runs. Each way of scoring them reads the curves once."""

    def __init__(self, folder: Folder) -> None:
        self._folder, self._known = folder, dict[Hashable, list[Result]]()

    def __call__(self, plan: Plan, at: int | None = None, bands: bool = False) -> list[Result]:
        scoring = plan.measure, plan.lower_is_better, plan.score, plan.threshold, at
        if bands or scoring not in self._known:
            self._known[scoring] = analyse(plan, plan.compared(), self._folder, at, bands)
        return self._known[scoring]


def _read(result: Result, plan: Plan, folder: Folder, ends: list[int], bands: bool) -> None:
    records = result.records
    result.scores = {end: np.empty(len(records)) for end in ends}
    result.damaged = folder.damaged_models(result.run, records)
    forms = dict.fromkeys([*FORMS, plan.figure.curve])
    budget, worst, worst_by = result.run.recipe.budget, np.inf, dict.fromkeys(ends, np.inf)
    if bands and records:
        finished = [record for record in records.values() if record.status == "finished"] or list(records.values())
        for axis in AXES:
            last = np.quantile([getattr(record, axis) for record in finished], 0.5, method="higher")
            x = np.linspace(0, last, POINTS + 1)[1:]
            result.x[axis] = x if axis == "cpu_seconds" else np.unique(np.ceil(x))
            result.samples |= {(axis, form): np.empty((len(records), len(result.x[axis]))) for form in forms}

    for row, (seed, record) in enumerate(records.items()):
        curve = _curve(folder, result.run, seed, record, plan.measure)
        for unlock in record.unlocks:
            seconds = np.interp(unlock.step, curve["step"], curve["cpu_seconds"]) if len(curve) else 0.0
            place: dict[Axis, float] = {"episodes": unlock.episode, "steps": unlock.step, "cpu_seconds": seconds}
            result.unlocks[unlock.limb, unlock.kind].append(place)
        every_row = {axis: curve[column].to_numpy() for axis, column in AXES.items()}
        for (limb, noted), axis in product(record.growth.items() if len(curve) else (), result.x):
            episodes, _, stages = np.transpose(noted)
            reached = every_row[axis][np.minimum(episodes.astype(int), len(curve)) - 1]
            result.growth[limb, axis].append(curves.sample(reached, stages, result.x[axis]))
        is_measured = curve[plan.measure].notna().to_numpy()
        values = result.sign * curve[plan.measure].to_numpy()[is_measured]
        positions = {axis: x[is_measured] for axis, x in every_row.items()}
        scores_at = partial(_scores_at, plan, budget, record, positions[plan.unit], values)

        worst = min(worst, values.min(initial=np.inf))
        for end, score in zip(ends, scores_at(np.array(ends)), strict=True):
            result.scores[end][row] = score
            seen = values if end == budget else values[positions[plan.unit] <= end]
            worst_by[end] = min(worst_by[end], seen.min(initial=np.inf))
            if plan.score == "until_threshold":
                first = curves.first_at(positions[plan.unit], values, result.sign * (plan.threshold or 0.0))
                is_reached = min(first, budget) <= end and first < np.inf
                # Never counts as the whole length. A seed that was lost after it got there keeps its time.
                result.scores[end][row] = -min(first, end) if is_reached or score != _LOST else _LOST
                result.never += end == result.end and not is_reached
                worst_by[end] = -end
        for axis, form in result.samples:
            x, is_lost = result.x[axis], record.status != "finished"
            if form == "score":
                sampled = scores_at(x if axis == plan.unit else curves.sample(every_row[axis], every_row[plan.unit], x))
            else:
                sampled = curves.sample(positions[axis], curves.form(values, form, plan.figure.smoothing), x)
            # The best that a lost seed found stays found.
            if is_lost and not (form == "best" and len(values)):
                sampled[(x > getattr(record, axis)) | (not len(values))] = _LOST
            result.samples[axis, form][row] = sampled

    result.lost = {end: scores == _LOST for end, scores in result.scores.items()}
    stand_ins = [(result.scores[end], worst_by[end]) for end in ends] + [
        (each, worst) for each in result.samples.values()
    ]
    for values, stand_in in stand_ins:
        values[values == _LOST] = stand_in if np.isfinite(stand_in) else np.nan


def _scores_at(
    plan: Plan, budget: int, record: Record, x: np.ndarray, values: np.ndarray, ends: np.ndarray
) -> np.ndarray:
    """A seed's score, had its training ended at each of ``ends``. ``x`` and ``ends`` are in the study's unit."""
    score = plan.curve_score
    scores = curves.scores(x, values, np.nan_to_num(ends), score)
    # SB3 finishes the rollout that crosses the budget, and the policy that it leaves is the result.
    scores[ends >= budget] = curves.score(np.minimum(x, budget), values, budget, score)
    if record.status != "finished":
        scores[(ends > getattr(record, plan.unit)) | (ends >= budget)] = _LOST
    return scores


def _curve(folder: Folder, run: Run, seed: int, record: Record, measure: str) -> pd.DataFrame:
    columns = [*AXES.values(), measure]
    if not record.episodes:
        return pd.DataFrame(columns=columns, dtype=float)
    try:
        curve = pd.read_csv(io.BytesIO(folder.curve(run, seed, record)), usecols=columns, dtype=float)
    except ValueError as error:
        path, marker = (folder.seed_file(run, seed, suffix) for suffix in (".csv", ".json"))
        raise StudyError(f"{path} is damaged ({error}); delete {marker.name} to train that seed again") from None
    return curve.iloc[: record.episodes]
