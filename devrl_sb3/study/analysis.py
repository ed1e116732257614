"""Reads a folder's seeds into each run's bands and scores.

Inside, more is always better: a measure where it is not has its sign turned, and turned back for showing.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from devrl_sb3.study import curves
from devrl_sb3.study.curves import AXES, FORMS, Axis, Form
from devrl_sb3.study.errors import StudyError
from devrl_sb3.study.folder import Folder
from devrl_sb3.study.outcome import Record, Status
from devrl_sb3.study.plan import Plan, Run, Search
from devrl_sb3.study.statistics import Estimate, interquartile_estimate, interquartile_mean

POINTS = 250
#: Stands for what a seed would have done after it diverged or failed, until the worst value is known.
_LOST = -np.inf


@dataclass
class Band:
    """The lower quartile, the median and the upper quartile over the seeds, along ``x``."""

    x: np.ndarray
    quartiles: np.ndarray
    #: Past this, some finished seeds have ended, and count with their last value.
    whole_until: float


@dataclass
class Result:
    """The seeds of one run that have ended."""

    run: Run
    records: dict[int, Record]
    sign: int
    #: The episode or step at which the run is scored, and each seed's score at that and at any earlier end asked for.
    end: int
    scores: dict[int, np.ndarray] = field(default_factory=dict)
    worst: float = np.inf
    x: dict[Axis, np.ndarray] = field(default_factory=dict)
    samples: dict[tuple[Axis, Form], np.ndarray] = field(default_factory=dict)
    #: For each (limb, kind), where every seed that has unlocked it did so.
    unlocks: dict[tuple[str, str], list[dict[Axis, float]]] = field(default_factory=lambda: defaultdict(list))

    @property
    def role(self) -> str:
        return "run" if self.run.search is None else "search" if self.run.cell else "confirmation"

    @property
    def label(self) -> str:
        return f"{self.run.search} (winner)" if self.role == "confirmation" else self.run.name

    def count(self, status: Status) -> int:
        return sum(record.status == status for record in self.records.values())

    @property
    def pending(self) -> int:
        return self.run.seed_count - len(self.records)

    @property
    def is_scored(self) -> bool:
        return len(self.records) > self.count("failed") and bool(np.isfinite(self.scores[self.end]).all())

    @property
    def shown_scores(self) -> np.ndarray:
        return self.sign * self.scores[self.end]

    @property
    def merit(self) -> float:
        """What runs are ranked by."""
        return float(interquartile_mean(self.scores[self.end])) if self.is_scored else -np.inf

    @cached_property
    def estimate(self) -> Estimate:
        return interquartile_estimate(self.shown_scores) if self.is_scored else Estimate(np.nan)

    def band(self, axis: Axis, form: Form) -> Band:
        ends = [getattr(record, axis) for record in self.records.values() if record.status == "finished"]
        quartiles = self.sign * np.percentile(self.samples[axis, form], [25, 50, 75], axis=0)
        return Band(self.x[axis], quartiles[:: self.sign], min(ends, default=np.inf))


def analyse(plan: Plan, runs: Sequence[Run], folder: Folder, at: int | None = None, bands: bool = True) -> list[Result]:
    """The results of runs that are compared with each other.

    A seed that diverged or failed stays in every median: from there on it counts as the worst value that any
    episode of these runs has had.
    """
    ends = {run.name: min(run.recipe.budget, at or run.recipe.budget) for run in runs}
    sign = -1 if plan.lower_is_better else 1
    results = [Result(run, folder.records(run), sign, ends[run.name]) for run in runs]
    for result in results:
        _read(result, plan, folder, sorted({end for end in ends.values() if end <= result.end}), bands)
    worst = min((result.worst for result in results), default=np.inf)
    for result in results:
        for values in (*result.scores.values(), *result.samples.values()):
            values[values == _LOST] = worst if np.isfinite(worst) else np.nan
    return results


def choose_winner(plan: Plan, search: Search, folder: Folder) -> str | None:
    """The cell with the best interquartile mean; of equals, the first."""
    best = max(analyse(plan, plan.cells(search), folder, bands=False), key=lambda result: result.merit)
    return best.run.name if best.is_scored else None


def _read(result: Result, plan: Plan, folder: Folder, ends: list[int], bands: bool) -> None:
    records = result.records
    result.scores = {end: np.empty(len(records)) for end in ends}
    if bands and records:
        finished = [record for record in records.values() if record.status == "finished"] or list(records.values())
        for axis in AXES:
            last = np.quantile([getattr(record, axis) for record in finished], 0.5, method="higher")
            x = np.linspace(0, last, POINTS + 1)[1:]
            result.x[axis] = x if axis == "cpu_seconds" else np.unique(np.ceil(x))
            result.samples |= {(axis, form): np.empty((len(records), len(result.x[axis]))) for form in FORMS}

    for row, (seed, record) in enumerate(records.items()):
        curve = _curve(folder, result.run, seed, record, plan.measure)
        for unlock in record.unlocks:
            seconds = np.interp(unlock.step, curve["step"], curve["cpu_seconds"]) if len(curve) else 0.0
            place: dict[Axis, float] = {"episodes": unlock.episode, "steps": unlock.step, "cpu_seconds": seconds}
            result.unlocks[unlock.limb, unlock.kind].append(place)
        curve = curve[curve[plan.measure].notna()]
        values = result.sign * curve[plan.measure].to_numpy()
        positions = {axis: curve[column].to_numpy() for axis, column in AXES.items()}
        result.worst = min(result.worst, values.min(initial=np.inf))
        lost = record.status != "finished"

        for end, scores in result.scores.items():
            x, reached = positions[plan.unit], getattr(record, plan.unit)
            if end == result.run.recipe.budget:
                # SB3 finishes the rollout that crosses the budget, and the policy that it leaves is the result.
                x = np.minimum(x, end)
            if lost and (reached < end or end == result.run.recipe.budget):
                scores[row] = _LOST
            else:
                scores[row] = curves.score(x, values, end, plan.score)
        for form in FORMS if result.samples else ():
            shaped = curves.form(values, form)
            for axis, x in positions.items():
                sampled = curves.sample(x, shaped, result.x[axis])
                if lost:
                    # The best that it found stays found.
                    after = shaped[-1] if form == "best" and len(shaped) else _LOST
                    sampled[(result.x[axis] > getattr(record, axis)) | (not len(shaped))] = after
                result.samples[axis, form][row] = sampled


def _curve(folder: Folder, run: Run, seed: int, record: Record, measure: str) -> pd.DataFrame:
    columns = [*AXES.values(), measure]
    if not record.episodes:
        return pd.DataFrame(columns=columns, dtype=float)
    path = folder.seed_file(run, seed, ".csv")
    try:
        curve = pd.read_csv(path, usecols=columns, dtype=float)
        # A failed seed's curve is replaced when it is tried again, which may be happening now.
        if len(curve) != record.episodes and record.status != "failed":
            raise ValueError(f"{len(curve)} rows for {record.episodes} episodes")
    except (ValueError, FileNotFoundError) as error:
        marker = folder.seed_file(run, seed, ".json").name
        raise StudyError(f"{path} is damaged ({error}); delete {marker} to train that seed again") from None
    return curve.iloc[: record.episodes]
