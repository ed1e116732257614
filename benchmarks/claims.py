"""Judges claims by their studies' folders: `python -m benchmarks.claims results/NAME ...`.

Each gives `docs/results/NAME.csv`, with a row for each seed, and `NAME.png`. Its table is printed.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.publish import DOCS
from devrl_sb3.study.folder import Folder
from devrl_sb3.study.report import figures
from devrl_sb3.study.report.analysis import Result, analyse
from devrl_sb3.study.report.comparisons import compare
from devrl_sb3.study.report.curve_figures import learning_curves
from devrl_sb3.study.spec.plan import Plan
from devrl_sb3.study.spec.schema import Score
from devrl_sb3.study.statistics import Estimate, probability_of_beating


class Claim(NamedTuple):
    """Run ``better`` beats run ``worse``."""

    better: str
    worse: str
    score: Score = "final"
    #: Scored where this run's limb opens, instead of at the end.
    at_unlock_of: str | None = None


WHOLE = "No development"
CLAIMS = {
    "figure-6.8": [
        Claim(WHOLE, "Earlier ankles", at_unlock_of="Earlier ankles"),
        Claim(WHOLE, "Later ankles", at_unlock_of="Later ankles"),
        Claim("Earlier ankles", WHOLE),
        Claim("Later ankles", WHOLE),
    ],
    "figure-6.9-halfcheetah": [Claim("Late ankles", WHOLE)],
    # A claim of speed goes by the area under the curve.
    "figure-6.7": [Claim("Deterministic layers", WHOLE, "mean"), Claim("Stochastic layers", WHOLE, "mean")],
    "figure-4.8": [Claim("NFAC(λ)", other, "best") for other in ("NFAC(λ) with the A3C actor", "CACLA", "CMA-ES")],
    "automatic-points": [
        Claim("Automatic point", "Fixed point"),
        Claim("Automatic point", WHOLE),
        Claim("Fixed point", WHOLE),
    ],
}


def scored(folder: Folder, claim: Claim) -> dict[str, Result]:
    """Every run, by the score that the claim names."""
    plan, at = folder.plan().model_copy(update={"score": claim.score}), None
    if claim.at_unlock_of:
        run = next(run for run in plan.runs if run.name == claim.at_unlock_of)
        at = min(record.unlocks[-1].episode for record in folder.records(run).values())
    return {result.label: result for result in analyse(plan, plan.runs, folder, at, bands=False)}


def verdict(plan: Plan, results: dict[str, Result], claim: Claim) -> str:
    """The report's own, so it is corrected for every pair of the study's runs."""
    pairs = {(pair.first.label, pair.second.label): pair.verdict for pair in compare(plan, list(results.values()))}
    if (claim.better, claim.worse) in pairs:
        return pairs[claim.better, claim.worse].replace("better", "holds")
    return pairs[claim.worse, claim.better].replace("better", "does not hold")


def interval(estimate: Estimate) -> str:
    value, low, high = map(figures.number, estimate)
    return f"{value} [{low}, {high}]" if np.isfinite(estimate.low) else value


def table_row(plan: Plan, results: dict[str, Result], claim: Claim) -> str:
    better, worse = results[claim.better], results[claim.worse]
    chance = probability_of_beating(better.scores_to_compare(better.end), worse.scores_to_compare(worse.end))
    cells = [claim.better, interval(better.estimate), claim.worse, interval(worse.estimate)]
    cells += ["{:.2f} [{:.2f}, {:.2f}]".format(*chance), verdict(plan, results, claim)]
    return f"| {claim.score} at {better.end:,} | {' | '.join(cells)} |"


def seed_table(judged: list[tuple[Claim, dict[str, Result]]]) -> pd.DataFrame:
    rows: dict[tuple[str, int], dict[str, object]] = {}
    for claim, results in judged:
        for name, result in results.items():
            for (seed, record), score in zip(result.records.items(), result.shown_scores, strict=True):
                facts = {"run": name, "seed": seed} | record.model_dump(include={"status", "steps", "cpu_seconds"})
                facts["last_unlock"] = record.unlocks[-1].episode if record.unlocks else 0
                rows.setdefault((name, seed), facts)[f"{claim.score}_at_{result.end}"] = score
    return pd.DataFrame(rows.values()).round(3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    for path in parser.parse_args().folders:
        folder = Folder(path)
        plan, judged = folder.plan(), [(claim, scored(folder, claim)) for claim in CLAIMS[path.name]]
        table = seed_table(judged)
        table.to_csv(DOCS / f"{path.name}.csv", index=False, lineterminator="\n")
        drawn = list(zip(analyse(plan, plan.runs, folder), figures.COLOURS, strict=False))
        with figures.style():
            learning_curves(plan, drawn, "episodes").savefig(DOCS / f"{path.name}.png", dpi=100)
        print(f"\n{path.name}: {len(table)} jobs, {table['cpu_seconds'].sum() / 3600:.2f} hours of CPU")
        print("\n".join(table_row(plan, results, claim) for claim, results in judged))


if __name__ == "__main__":
    main()
