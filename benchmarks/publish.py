"""Boils study folders down to what docs/results.md keeps: `python -m benchmarks.publish results/NAME ...`.

Each gives `docs/results/NAME.csv`, with a row for each seed, and `NAME.png`. Its table is printed.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from devrl_sb3.study.folder import Folder
from devrl_sb3.study.report import figures
from devrl_sb3.study.report.analysis import Result, analyse
from devrl_sb3.study.report.curves import Axis

DOCS = Path(__file__).parents[1] / "docs" / "results"
LABELS: dict[Axis, str] = {"steps": "training steps", "cpu_seconds": "CPU seconds of training"}


def seed_table(folder: Folder) -> pd.DataFrame:
    """Each seed's final and best test return, and both at the length of the study's shortest run."""
    plan = folder.plan()
    shortest = min(run.recipe.budget for run in plan.runs)
    finals, bests = (
        analyse(plan.model_copy(update={"score": score}), plan.runs, folder, bands=False) for score in ("final", "best")
    )
    rows = [
        {
            "run": final.label,
            "seed": seed,
            "status": record.status,
            plan.unit: final.end,
            "cpu_seconds": record.cpu_seconds,
            f"final_at_{shortest}": final.scores[shortest][row],
            f"best_at_{shortest}": best.scores[shortest][row],
            "final": final.shown_scores[row],
            "best": best.shown_scores[row],
        }
        for final, best in zip(finals, bests, strict=True)
        for row, (seed, record) in enumerate(final.records.items())
    ]
    return pd.DataFrame(rows).round(3).sort_values("seed", kind="stable")


def curves(results: list[Result], title: str) -> Figure:
    """The median and quartiles of the best test so far. The axes are logarithmic, as the budgets differ so much."""
    figure = Figure(figsize=(figures.WIDTH, 3.2))
    panels = figure.subplots(1, 2, sharey=True)
    for panel, (axis, label) in zip(panels, LABELS.items(), strict=True):
        for result, colour in zip(results, figures.COLOURS, strict=False):
            band = result.band(axis, "best")
            low, median, high = band.quartiles
            panel.fill_between(band.x, low, high, color=colour, alpha=0.16, linewidth=0)
            panel.plot(band.x, median, color=colour, label=f"{result.label} (n = {len(result.records)})")
        panel.set(xlabel=label, xscale="log")
        panel.xaxis.set_major_formatter(EngFormatter(sep=""))
        panel.grid(True)
    panels[0].set(title=title, ylabel="best test return so far")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    return figure


def spread(values: pd.Series) -> str:
    low, median, high = map(figures.number, np.quantile(values, [0, 0.5, 1]))
    return f"{median} [{low}, {high}]"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--no-figure", action="store_true")
    flags = parser.parse_args()
    for path in flags.folders:
        folder = Folder(path)
        plan, table = folder.plan(), seed_table(folder)
        table.to_csv(DOCS / f"{path.name}.csv", index=False, lineterminator="\n")
        if not flags.no_figure:
            with figures.style():
                curves(analyse(plan, plan.runs, folder), plan.env).savefig(DOCS / f"{path.name}.png", dpi=100)
        print(f"\n{path.name}: | run | seeds | {' | '.join(table.columns[3:])} |")
        for name, seeds in table.groupby("run", sort=False):
            size = f"{len(seeds)} | {seeds[plan.unit].max():,} | {seeds['cpu_seconds'].median():,.0f}"
            print(f"| {name} | {size} | {' | '.join(spread(seeds[column]) for column in table.columns[5:])} |")


if __name__ == "__main__":
    main()
