"""The CSV files at the top of a study's folder."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from devrl_common.files import replacing, write
from devrl_sb3.study.folder import Folder
from devrl_sb3.study.outcome import COLUMNS
from devrl_sb3.study.report.analysis import Result
from devrl_sb3.study.report.claims import Ruling
from devrl_sb3.study.report.comparisons import Comparison
from devrl_sb3.study.spec.plan import Plan


def table_rows(
    plan: Plan, folder: Folder, results: Sequence[Result], comparisons: Sequence[Comparison], rulings: Sequence[Ruling]
) -> dict[str, list[list[Any]]]:
    """By name. The first row is the header."""
    summary = "run role algo seeds finished diverged failed pending measure score scored_at unit"
    summary += " median q25 q75 iqm iqm_low iqm_high episodes steps cpu_seconds develops never"
    seeds = "run role seed status score episodes steps cpu_seconds unlocks model error last_model best_model"
    pairs = "run other scored_at probability probability_low probability_high p_value verdict"
    pairs += " difference difference_low difference_high seeds other_seeds"
    return {
        "summary": [summary.split(), *(_summary(plan, result) for result in results)],
        "seeds": [seeds.split(), *(row for result in results for row in _seeds(plan, folder, result))],
        "comparisons": [pairs.split(), *map(_pair, comparisons)],
        "claims": claim_rows(rulings),
    }


def claim_rows(rulings: Sequence[Ruling]) -> list[list[Any]]:
    header = "claim verdict run against expect measure score margin cpu_hours scored_at seeds other_seeds"
    header += " iqm other_iqm difference difference_low difference_high plain_iqm other_plain_iqm"
    return [header.split(), *map(_claim, rulings)]


def write_tables(folder: Folder, tables: dict[str, list[list[Any]]], results: Sequence[Result]) -> None:
    for name, rows in tables.items():
        path = folder.path / f"{name}.csv"
        if name != "claims" or len(rows) > 1:
            write(path, csv_bytes(rows))
        elif path.exists() and path.read_bytes().startswith(csv_bytes(rows)):  # Of claims that the file has dropped.
            path.unlink()
    _write_curves(folder, results)


def typical(result: Result, name: str) -> float:
    """The median of a field of the records, over the seeds that ran to the end."""
    values = [getattr(record, name) for record in result.records.values() if record.status == "finished"]
    return float(np.median(values)) if values else np.nan


def quartiles(result: Result) -> list[float]:
    """The scores' median, lower quartile and upper quartile."""
    return np.percentile(result.shown_scores, [50, 25, 75]).tolist() if result.is_scored else [np.nan] * 3


def _summary(plan: Plan, result: Result) -> list[Any]:
    run = result.run
    counts = run.seed_count, result.count("finished"), result.count("diverged"), result.count("failed"), result.pending
    sizes = (typical(result, name) for name in ("episodes", "steps", "cpu_seconds"))
    method = plan.measure, plan.score, result.end, plan.unit
    return [
        run.name,
        result.role,
        run.recipe.algo,
        *counts,
        *method,
        *quartiles(result),
        *result.estimate,
        *sizes,
        run.recipe.develops,
        result.never if plan.score == "until_threshold" else np.nan,
    ]


def _seeds(plan: Plan, folder: Folder, result: Result) -> Iterable[list[Any]]:
    for (seed, record), score in zip(result.records.items(), result.shown_scores.tolist(), strict=True):
        unlocks = "; ".join(f"{unlock.limb} {unlock.kind} {unlock.episode}" for unlock in record.unlocks)
        is_whole = record.status == "finished" and seed not in result.damaged
        paths = (folder.seed_file(result.run, seed, suffix) for suffix in (".zip", ".best.zip"))
        last, best = (path.relative_to(folder.path).as_posix() if is_whole and path.exists() else "" for path in paths)
        # The model that the score speaks of, if it was kept.
        if plan.score == "best":
            is_kept = record.best_by == plan.criterion and plan.measure == plan.criterion.measure
            scored = best if is_kept and (result.end == result.run.recipe.budget) else ""
        else:
            scored = last if result.end == result.run.recipe.budget and plan.score != "until_threshold" else ""
        status = "model lost" if seed in result.damaged else record.status
        sizes, error = (record.episodes, record.steps, record.cpu_seconds), result.damaged.get(seed, record.error)
        yield [result.run.name, result.role, seed, status, score, *sizes, unlocks, scored, error, last, best]


def _pair(pair: Comparison) -> list[Any]:
    names = pair.first.run.name, pair.second.run.name
    return [*names, pair.end, *pair.probability, pair.p_value, pair.verdict, *pair.difference, *pair.seeds]


def _claim(ruling: Ruling) -> list[Any]:
    claim, plan, pair = ruling.claim, ruling.plan, ruling.pair
    stated = claim.run, claim.against, claim.expect, plan.measure, plan.score, plan.margin or np.nan
    found = [pair.end, *pair.seeds, *pair.centres, *pair.difference] if pair else [np.nan] * 8
    plain = ruling.plain.centres if ruling.plain else [np.nan] * 2
    return [ruling.name, ruling.verdict, *stated, ruling.cpu_hours, *found, *plain]


def _write_curves(folder: Folder, results: Sequence[Result]) -> None:
    """Join the seeds' files as text: formatting millions of numbers again would take minutes."""
    with replacing(folder.path / "curves.csv") as stream:
        stream.write(csv_bytes([["run", "seed", *COLUMNS, *folder.plan().runs[0].recipe.recorded]]))
        for result in results:
            for seed in (seed for seed, record in result.records.items() if record.episodes):
                start = csv_bytes([[result.run.name, seed, ""]]).removesuffix(b"\n")
                rows = folder.seed_file(result.run, seed, ".csv").read_bytes().rstrip().splitlines()[1:]
                stream.write(start + (b"\n" + start).join(rows) + b"\n")


def csv_bytes(rows: Iterable[Iterable[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_cell, row) for row in rows)
    return text.getvalue().encode()


def _cell(value: Any) -> Any:
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return "'" + value  # A spreadsheet would run it as a formula.
    return "" if isinstance(value, float) and np.isnan(value) else value
