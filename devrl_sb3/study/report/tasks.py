"""A study of several environments. Each has an ordinary study's folder, and this is what they say together."""

from collections import Counter
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from devrl_common.files import write
from devrl_sb3.study.report import figures, page
from devrl_sb3.study.report.findings import Findings
from devrl_sb3.study.report.tables import csv_bytes
from devrl_sb3.study.statistics import INTERVAL_SEEDS, stratified_estimate


class FindingsAcrossTasks:
    """``tasks`` has each environment's `Findings`. The four tables are theirs, one after another, with an ``env``."""

    def __init__(self, path: Path, tasks: dict[str, Findings]) -> None:
        self.path, self.tasks = path, tasks
        self.tally = sum((task.tally for task in tasks.values()), Counter[str]())
        self.cautions = [f"{env}: {caution}" for env, task in tasks.items() for caution in task.cautions]
        if pending := self.tally["pending"]:
            self.cautions.insert(0, f"This study is not complete: {pending:,} jobs are running or waiting.")
        if lost := self.tally["diverged"] + self.tally["failed"]:
            self.cautions.append(f"{lost:,} seeds diverged or failed, and count as the worst of their own run.")
        by_task = [_normalized(task) for task in tasks.values()]
        #: For each run that has scores in every environment, those on the common scale.
        self.normalized = {run: [each[run] for each in by_task] for run in by_task[0] if all(run in e for e in by_task)}

    @cached_property
    def aggregate(self) -> pd.DataFrame:
        """A row for each run: the interquartile mean of its normalised scores, and its interval."""
        rows = [(run, *stratified_estimate(scores)) for run, scores in self.normalized.items()]
        return pd.DataFrame(rows, columns=["run", "iqm", "iqm_low", "iqm_high"])

    def __getattr__(self, name: str) -> pd.DataFrame:
        if name not in ("summary", "seeds", "comparisons", "curves"):
            raise AttributeError(f"there is no {name!r} across environments; `tasks` has each one's own findings")
        tables = {env: getattr(task, name) for env, task in self.tasks.items()}
        return pd.concat(tables, names=["env", None]).reset_index(0).reset_index(drop=True)

    def figure(self) -> Figure:
        """The performance profile: the share of each run's seeds that score above each level."""
        best = self.aggregate.nlargest(len(figures.COLOURS), "iqm").sort_index()["run"]
        levels = np.unique(np.concatenate([[0, 1], *(each for run in best for each in self.normalized[run])]))
        with figures.style():
            figure = Figure(figsize=(figures.WIDTH, 3.4))
            panel, lines = figure.subplots(), []
            for run, colour in zip(best, figures.COLOURS, strict=False):
                shares = np.mean([np.mean(each[:, None] > levels, axis=0) for each in self.normalized[run]], axis=0)
                lines += panel.step(levels, shares, where="post", color=colour)
            panel.set(xlabel="normalised score", ylabel="share of seeds above it", ylim=(-0.02, 1.02))
            panel.grid(True)
            figure.legend(lines, [figures.wrapped(run, 30) for run in best], loc="outside right center")
        return figure

    def write(self) -> None:
        plan, files = next(iter(self.tasks.values())).plan, dict[str, Any]()
        if self.normalized:
            with figures.style():
                files = figures.export(self.figure())
        for kind, content in files.items():
            write(self.path / "figures" / f"profile.{kind}", content)
        write(self.path / "aggregate.csv", csv_bytes([self.aggregate.columns, *self.aggregate.itertuples(index=False)]))
        parts = {"score": figures.score_name(plan), "profile": files.get("svg"), "least_seeds": INTERVAL_SEEDS}
        write(
            self.path / "report.html", page.template("tasks.html.jinja").render(plan=plan, found=self, **parts).encode()
        )


def _normalized(task: Findings) -> dict[str, np.ndarray]:
    scores = {result.run.entry: result.shown_scores for result in task.main if result.is_scored}
    if not scores:
        return {}
    every = np.concatenate(list(scores.values()))
    worst, best = task.plan.score_range or (every.min(), every.max())[:: task.plan.score_sign]
    # Where every seed scores the same, none is ahead.
    return {run: (each - worst) / (best - worst) if best != worst else 0 * each + 0.5 for run, each in scores.items()}
