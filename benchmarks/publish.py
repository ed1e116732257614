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


def seed_table(results: list[Result], best: list[Result]) -> pd.DataFrame:
    """Each seed's final and best test return, and its final one at the steps and the CPU time of the least run."""
    least = min(result.end for result in results)
    seconds = min(result.x["cpu_seconds"][-1] for result in results)
    rows = [
        {
            "run": final.label,
            "seed": seed,
            "status": record.status,
            "steps": final.end,
            "cpu_seconds": record.cpu_seconds,
            f"final_at_{least}_steps": final.scores[least][row],
            f"final_at_{seconds:.0f}_seconds": np.interp(
                seconds, final.x["cpu_seconds"], final.samples["cpu_seconds", "score"][row]
            ),
            "final": final.shown_scores[row],
            "best": own_best.shown_scores[row],
        }
        for final, own_best in zip(results, best, strict=True)
        for row, (seed, record) in enumerate(final.records.items())
    ]
    return pd.DataFrame(rows).round(3).sort_values("seed", kind="stable")


def curves(results: list[Result], title: str) -> Figure:
    """The seeds' interquartile mean and quartiles. An axis is logarithmic where the runs' lengths differ."""
    figure = Figure(figsize=(figures.WIDTH, 3.2))
    panels = figure.subplots(1, 2, sharey=True)
    for panel, (axis, label) in zip(panels, LABELS.items(), strict=True):
        for result, colour in zip(results, figures.COLOURS, strict=False):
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
    panels[0].set(title=title, ylabel="final score, had it ended here")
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
        plan = folder.plan()
        results = analyse(plan, plan.runs, folder)
        table = seed_table(results, analyse(plan.model_copy(update={"score": "best"}), plan.runs, folder, bands=False))
        table.to_csv(DOCS / f"{path.name}.csv", index=False, lineterminator="\n")
        if not flags.no_figure:
            with figures.style():
                curves(results, plan.env).savefig(DOCS / f"{path.name}.png", dpi=100)
        print(f"\n{path.name}: | run | seeds | {' | '.join(table.columns[3:])} |")
        for name, seeds in table.groupby("run", sort=False):
            size = f"{len(seeds)} | {seeds['steps'].max():,} | {seeds['cpu_seconds'].median():,.0f}"
            print(f"| {name} | {size} | {' | '.join(spread(seeds[column]) for column in table.columns[5:])} |")


if __name__ == "__main__":
    main()
