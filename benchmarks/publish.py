"""Boils study folders down to what docs/results/ keeps: `python -m benchmarks.publish results/NAME ...`.

Each gives `NAME.csv`, with a row for each seed, and `NAME.png`. Its table and its verdicts are printed. A study with
claims is published by `benchmarks.verdicts`.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from devrl_sb3.study import read
from devrl_sb3.study.report import figures
from devrl_sb3.study.report.curves import Axis
from devrl_sb3.study.report.findings import Findings

DOCS = Path(__file__).parents[1] / "docs" / "results"
LABELS: dict[Axis, str] = {"steps": "training steps", "cpu_seconds": "CPU seconds of training"}


def scores_at(found: Findings, axis: Axis, x: float) -> list[float]:
    """Each seed's score, had it ended there."""
    return [np.interp(x, each.x[axis], scores) for each in found.main for scores in each.samples[axis, "score"]]


def seed_table(found: Findings) -> pd.DataFrame:
    """Each seed's score and best. Several runs are also scored early, and at equal CPU time."""
    results, plan = found.main, found.plan
    table = found.seeds[["run", "seed", "status", "steps", "cpu_seconds"]].copy()
    if len(results) > 1:
        early = max(result.x["steps"][-1] for result in results) / 10
        seconds = min(result.x["cpu_seconds"][-1] for result in results)
        table[f"at_{early:.0f}_steps"] = scores_at(found, "steps", early)
        table[f"at_{seconds:.2g}_seconds"] = scores_at(found, "cpu_seconds", seconds)
    table[plan.score] = found.seeds["score"]
    table["best"] = read(found.folder.path, score="best").seeds["score"]
    return table.round(3)


def curves(found: Findings) -> Figure:
    """The seeds' interquartile mean and quartiles. An axis is logarithmic where the runs' lengths differ."""
    figure, results = Figure(figsize=(figures.WIDTH, 3.2)), found.main
    panels = figure.subplots(1, 2, sharey=True)
    for panel, (axis, label) in zip(panels, LABELS.items(), strict=True):
        for result, colour in found.drawn:
            band = result.band(axis, "score")
            low, median, high = band.quartiles
            panel.fill_between(band.x, low, high, color=colour, alpha=0.12, linewidth=0)
            panel.plot(band.x, median, color=colour, label=f"{result.label} (n = {len(result.records)})")
        ends = [result.x[axis][-1] for result in results]
        if max(ends) > 3 * min(ends):
            panel.set(xscale="log", xlim=(min(ends) / 20, max(ends)))
        panel.set_xlabel(label)
        panel.xaxis.set_major_formatter(EngFormatter(sep=""))
        panel.grid(True)
    panels[0].set(title=found.plan.env, ylabel="final score, had it ended here")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    return figure


def spread(values: pd.Series) -> str:
    low, median, high = map(figures.number, np.nanquantile(values, [0, 0.5, 1]))
    return f"{median} [{low}, {high}]"


def publish(path: Path, has_figure: bool) -> None:
    found = read(path)
    (table := seed_table(found)).to_csv(DOCS / f"{path.name}.csv", index=False, lineterminator="\n")
    if has_figure:
        with figures.style():
            curves(found).savefig(DOCS / f"{path.name}.png", dpi=100)
    print(f"\n{path.name}: | run | seeds | {' | '.join(table.columns[3:])} |")
    for result in found.main:
        seeds = table[table["run"] == result.run.name]
        size = f"{len(seeds)} | {result.end:,} | {seeds['cpu_seconds'].median():,.0f}"
        print(f"| {result.label} | {size} | {' | '.join(spread(seeds[column]) for column in table.columns[5:])} |")
    for pair in (pair for pair in found.pairs if pair.verdict == "better"):
        print(f"{pair.first.label} is better than {pair.second.label} at {pair.end:,}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--no-figure", action="store_true")
    flags = parser.parse_args()
    for path in flags.folders:
        publish(path, not flags.no_figure)


if __name__ == "__main__":
    main()
