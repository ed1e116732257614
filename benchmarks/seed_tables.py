"""The little that is published of a study with claims, from which its verdicts and its figure can be made again.

A seed's files take megabytes, and a study takes days. These tables take a line for each seed, so they can be kept in
the repository, and seeds from other days and other machines can be added to them.
"""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from devrl_sb3.study.errors import StudyError
from devrl_sb3.study.folder import Folder
from devrl_sb3.study.outcome import Record
from devrl_sb3.study.report.analysis import Analyses, Result
from devrl_sb3.study.report.claims import Ruling, judge_claims, plain_scoring
from devrl_sb3.study.report.comparisons import seeds_wanted
from devrl_sb3.study.report.curves import sample
from devrl_sb3.study.spec.plan import Plan, Run

CURVE_POINTS = 50
_KEY = ["run", "seed"]
_SIZES = ["episodes", "steps", "cpu_seconds"]


class SeedTables:
    """``NAME.csv`` has each seed's scores, and ``NAME-curves.jsonl`` what the figure shows of it.

    A seed that diverged has no score from there on. It loses to every other, and counts as its run's worst.

    :param plan: the study as its file states it. Its runs have no grid.
    """

    def __init__(self, plan: Plan, path: Path) -> None:
        self.plan, self.path = plan, path
        self._scores_file, self._curves_file = self.file(".csv"), self.file("-curves.jsonl")
        self.scores = pd.DataFrame(columns=[*_KEY, "status", "settings", *_SIZES])
        self.curves: dict[tuple[str, int], dict[str, Any]] = {}
        if self._scores_file.exists():
            self.scores = pd.read_csv(self._scores_file, dtype={"run": str, "settings": str})
            lines = map(json.loads, self._curves_file.read_text(encoding="utf-8").splitlines())
            self.curves = {(line["run"], line["seed"]): line for line in lines}

    def file(self, ending: str) -> Path:
        return self.path.with_name(self.path.name + ending)

    def add(self, folder: Folder) -> None:
        """Take in the seeds that have ended in a folder of this study, whichever of its runs and seeds that has."""
        part, analyses = folder.plan(), Analyses(folder)
        for run in part.runs:
            folder.check_origin(run)
            self.refuse_other_settings(run)
        rows: dict[tuple[str, int], dict[str, Any]] = {}
        for result in analyses(part, bands=True):
            for index, (seed, record) in enumerate(result.records.items()):
                if record.status != "failed":  # It may be an accident, and is trained again.
                    named = {"run": result.run.name, "seed": seed}
                    ending = {"status": record.status, "settings": _digest(result.run)}
                    rows[result.run.name, seed] = named | ending | record.model_dump(include=set(_SIZES))
                    self.curves[result.run.name, seed] = named | self._drawn(result, index, record)
        for choices, at in self._scorings():
            scored = part.scored_by(choices)
            for result in analyses(scored, at):
                scores = scored.score_sign * result.scores_to_compare(result.end)
                for seed, score in zip(result.records, scores, strict=True):
                    rows.get((result.run.name, seed), {})[_column(scored, at)] = _rounded(score, 6)
        if rows:
            tables = [each for each in (self.scores, pd.DataFrame(rows.values())) if len(each)]
            self.scores = pd.concat(tables).drop_duplicates(_KEY, keep="last").sort_values(_KEY)
            self.scores.to_csv(self._scores_file, index=False, lineterminator="\n")
            lines = (json.dumps(self.curves[key], separators=(",", ":")) for key in sorted(self.curves))
            self._curves_file.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")

    def refuse_other_settings(self, run: Run) -> None:
        (stated,) = (each for each in self.plan.runs if each.name == run.name)
        if {*self._rows(run)["settings"], _digest(stated)} != {_digest(run)}:
            raise StudyError(f"{run.name!r} has other settings, or another --test-every, than {self._scores_file} has")

    def rulings(self) -> list[Ruling]:
        return judge_claims(self.plan, self.results, with_plain=True)

    def missing(self, rulings: list[Ruling]) -> list[Run]:
        """The seeds to train next: each run's least number, and then those that the open claims need."""
        wanted = seeds_wanted([ruling.pair for ruling in rulings if ruling.pair])
        runs = []
        for run in self.plan.runs:
            known = len(self._first_rows(run))
            if (count := wanted.get(run.name, run.seed_count) - known) > 0:
                runs.append(run.model_copy(update={"first_seed": run.first_seed + known, "seed_count": count}))
        return runs

    def results(self, scored: Plan, at: int | None = None) -> list[Result]:
        return [self._result(scored, at, run) for run in self.plan.runs if len(self._first_rows(run))]

    def _result(self, scored: Plan, at: int | None, run: Run) -> Result:
        rows, end, unit = self._first_rows(run), at or run.recipe.budget, scored.unit
        records = {row["seed"]: Record(**row) for row in rows[["seed", "status", *_SIZES]].to_dict("records")}
        run = run.model_copy(update={"seed_count": max(len(rows), run.seed_count)})
        result = Result(run, records, scored.sign, scored.score_sign, end)
        scores = scored.score_sign * rows[_column(scored, at)].to_numpy(float)
        result.lost[end] = np.isnan(scores)
        result.scores[end] = np.where(result.lost[end], np.fmin.reduce(scores), scores)
        lines = [self.curves[run.name, seed] for seed in records]
        result.x[unit] = _places(run)
        result.samples[unit, scored.figure.curve] = result.sign * np.array([line["curve"] for line in lines], float)
        for line in lines:
            for limb, kind, place in line["unlocks"]:
                result.unlocks[limb, kind].append({unit: place})
            for limb, stages in line["growth"].items():
                result.growth[limb, unit].append(np.array(stages, float))
        return result

    def _drawn(self, result: Result, index: int, record: Record) -> dict[str, Any]:
        unit = self.plan.unit

        def thinned(values: np.ndarray) -> list[float | None]:
            return [_rounded(each, 4) for each in np.interp(_places(result.run), result.x[unit], values)]

        growth, place = {}, "episode" if unit == "episodes" else "step"
        for limb, noted in record.growth.items():
            episodes, steps, stages = np.transpose(noted)
            x = episodes if unit == "episodes" else steps
            growth[limb] = np.nan_to_num(sample(x, stages, _places(result.run)), nan=stages[0]).tolist()
        return {
            "curve": thinned(result.sign * result.samples[unit, self.plan.figure.curve][index]),
            "unlocks": [[each.limb, each.kind, getattr(each, place)] for each in record.unlocks],
            "growth": growth,
        }

    def _scorings(self) -> list[tuple[dict[str, Any], int | None]]:
        """The study's own and each claim's. A discounted return has the plain one beside it."""
        stated = [({}, None), *((claim.scoring, claim.at) for claim in self.plan.claims.values())]
        return stated + [
            (choices | plain, at) for choices, at in stated if (plain := plain_scoring(self.plan.scored_by(choices)))
        ]

    def _rows(self, run: Run) -> pd.DataFrame:
        return self.scores[self.scores["run"] == run.name]

    def _first_rows(self, run: Run) -> pd.DataFrame:
        """Up to the first missing seed. Quick seeds end first, so counting those after a gap would be biased."""
        rows = self._rows(run)
        return rows[rows["seed"] == run.first_seed + np.arange(len(rows))]


def _column(scored: Plan, at: int | None) -> str:
    score = f"until {scored.threshold:g}" if scored.score == "until_threshold" else scored.score
    return f"{score} {scored.measure}" + f" at {at}" * bool(at)


def _places(run: Run) -> np.ndarray:
    return np.linspace(0, run.recipe.budget, CURVE_POINTS + 1)[1:]


def _digest(run: Run) -> str:
    identity = json.dumps([run.recipe.identity, run.recipe.revision], sort_keys=True)
    return hashlib.sha256(identity.encode()).hexdigest()[:8]


def _rounded(value: float, digits: int) -> float | None:
    return float(f"{value:.{digits}g}") if np.isfinite(value) else None
