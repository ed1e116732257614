"""Trains a study until its claims are settled, and publishes them: `python -m benchmarks.verdicts figure-6.8`.

It goes on from the seeds that docs/results/ already has, so it can be stopped, and taken up on another machine.
"""

import argparse
import math
from collections.abc import Sequence
from copy import copy
from pathlib import Path

from benchmarks.publish import DOCS
from benchmarks.seed_tables import SeedTables
from devrl_sb3.study import Study
from devrl_sb3.study.folder import Folder
from devrl_sb3.study.report import curve_figures, figures
from devrl_sb3.study.report.claims import Ruling
from devrl_sb3.study.report.tables import claim_rows, csv_bytes


def train_missing(study: Study, tables: SeedTables, out: Path, workers: int | None, reuse: Sequence[Path]) -> None:
    """Each look's new seeds are a study of their own, in a folder under ``out``."""
    runs = tables.missing(tables.rulings())
    while runs:
        for run in runs:
            tables.refuse_other_settings(run)
        part, fixed = copy(study), [run.model_copy(update={"most_seeds": None}) for run in runs]
        part.plans = [tables.plan.model_copy(update={"runs": fixed, "looks": [], "claims": {}, "pairs": []})]
        folder = out / "_".join(f"{run.seeds[0]}-{run.seeds[-1]}" for run in runs)
        part.run(folder, workers, reuse=reuse)
        tables.add(Folder(folder))
        trained, runs = runs, tables.missing(tables.rulings())
        if runs == trained:
            raise SystemExit(f"Seeds have failed: see {folder / 'report.html'}")


def publish(tables: SeedTables, rulings: list[Ruling]) -> None:
    """Write ``NAME-claims.csv`` and ``NAME.png``."""
    rows = claim_rows(rulings)
    rounded = ([round(each, 3) if isinstance(each, float) else each for each in row] for row in rows)
    tables.file("-claims.csv").write_bytes(csv_bytes(rounded))
    if drawn := list(zip(tables.results(tables.plan), figures.COLOURS, strict=False)):
        wide = tables.plan.figure.model_copy(update={"axis": None, "width": 5.5})
        with figures.style():
            figure = curve_figures.paper_figure(tables.plan.model_copy(update={"figure": wide}), drawn)
            figure.savefig(tables.file(".png"), dpi=130)


def page_row(ruling: Ruling) -> str:
    """The cells that a page of results has for a claim, after its name."""
    if (pair := ruling.pair) is None:
        return "| not run | | | | |"
    scores = " / ".join(map(figures.number, pair.centres))
    plain = f" ({' / '.join(map(figures.number, ruling.plain.centres))})" if ruling.plain else ""
    difference, low, high = map(figures.number, pair.difference)
    seeds = " / ".join(map(str, dict.fromkeys(pair.seeds)))
    interval = "" if math.isnan(pair.difference.low) else f" [{low}, {high}]"
    return f"| {ruling.verdict} | {scores}{plain} | {difference}{interval} | {seeds} | {ruling.cpu_hours:.2f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", help="a file, or the name of one of the thesis's")
    parser.add_argument("--test-every", type=int, help="in the place of the file's")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--reuse", nargs="+", type=Path, default=[], metavar="DIR", help="as for `devrl study`")
    parser.add_argument("--add", nargs="*", type=Path, metavar="DIR", help="train nothing; take these folders' seeds")
    flags = parser.parse_args()
    study = Study.load(flags.study, test_every=flags.test_every)
    tables = SeedTables(study.plans[0], DOCS / study.name)
    for path in flags.add or ():
        tables.add(Folder(path))
    if flags.add is None:
        train_missing(study, tables, Path("results", f"{study.name}-parts"), flags.workers, flags.reuse)
    rulings = tables.rulings()
    publish(tables, rulings)
    for ruling in rulings:
        print(f"| {ruling.name} {page_row(ruling)}")
    for run in tables.missing(rulings):
        print(f"{run.name} needs seeds {run.seeds[0]} to {run.seeds[-1]}")


if __name__ == "__main__":
    main()
