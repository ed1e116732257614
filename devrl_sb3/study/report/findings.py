"""What a study's folder says, for the report and for Python alike."""

import io
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from matplotlib.figure import Figure

from devrl_sb3.settings import unknown
from devrl_sb3.study.errors import StudyError
from devrl_sb3.study.folder import Folder, file_name
from devrl_sb3.study.outcome import COLUMNS
from devrl_sb3.study.report import curve_figures, figures, page
from devrl_sb3.study.report.analysis import Analyses, Result, analyse
from devrl_sb3.study.report.cautions import find_cautions
from devrl_sb3.study.report.claims import judge_claims
from devrl_sb3.study.report.comparisons import compare
from devrl_sb3.study.report.curves import AXES
from devrl_sb3.study.report.tables import table_rows
from devrl_sb3.study.spec.plan import Scoring
from devrl_sb3.study.spec.schema import validated

if TYPE_CHECKING:
    from stable_baselines3.common.base_class import BaseAlgorithm


class Findings:
    """Of the seeds that had ended when it was made. It writes nothing.

    :param at: score the runs as they were at this episode or step.
    :param choices: another ``measure``, ``score``, ``threshold``, ``lower_is_better`` or ``figure``.
    """

    def __init__(self, folder: Folder, at: int | None = None, **choices: Any) -> None:
        self.folder, self.at, stored = folder, at, folder.plan()
        try:
            scoring = validated(Scoring, choices)
        except StudyError as error:
            raise StudyError(f"{'.'.join(map(str, error.place))}: {error}") from None
        self.plan = plan = stored.scored_by({name: getattr(scoring, name) for name in scoring.model_fields_set})
        if plan.score == "until_threshold" and plan.threshold is None:
            raise StudyError("the score until_threshold needs a threshold")
        for name in (name for name in plan.figure.runs or () if name not in plan.seed_limits()):
            raise StudyError(f"figure.runs: {unknown('run', name, plan.seed_limits())}")
        if at is not None and not 0 < at <= (longest := max(run.recipe.budget for run in plan.runs)):
            raise StudyError(f"--at {at:,} is past the end of this study, which has {longest:,} {plan.unit}")
        for run in plan.runs:
            folder.check_origin(run)
        analyses = Analyses(folder)
        self.main = analyses(plan, at, bands=True)
        self.cells = {each.name: analyse(plan, plan.cells(each), folder, at, bands=False) for each in plan.searches}
        self.results = self.main + [cell for grid in self.cells.values() for cell in grid]
        self.pairs = compare(plan, self.main)
        self.rulings = judge_claims(stored, analyses, with_plain=True)
        self.tables = table_rows(plan, folder, self.results, self.pairs, self.rulings)
        self.tally = page.tally(plan, self.results)
        #: What a reader has to know before quoting a figure. The page opens with these.
        self.cautions = find_cautions(plan, self.results)
        self.ranked = sorted(
            (each for each in self.main if each.is_scored), key=lambda each: each.standing, reverse=True
        )

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each run. This and the other tables have the columns of the folder's CSV files."""
        return self._frame("summary")

    @cached_property
    def seeds(self) -> pd.DataFrame:
        return self._frame("seeds")

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        return self._frame("comparisons")

    @cached_property
    def claims(self) -> pd.DataFrame:
        return self._frame("claims")

    @cached_property
    def curves(self) -> pd.DataFrame:
        """A row for each training episode of each seed."""
        parts = [
            pd.read_csv(io.BytesIO(self.folder.curve(result.run, seed, record))).assign(run=result.run.name, seed=seed)
            for result in self.results
            for seed, record in result.records.items()
            if record.episodes
        ]
        columns = ["run", "seed", *COLUMNS, *self.plan.runs[0].recipe.recorded]
        return (pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()).reindex(columns=columns)

    @property
    def drawn(self) -> list[tuple[Result, str]]:
        """The best runs, each with its colour, which it keeps while the others are still on their way."""
        chosen = {result.run.name for result in self.ranked[: len(figures.COLOURS)]}
        coloured = [each for each in self.main if len(self.main) <= len(figures.COLOURS) or each.run.name in chosen]
        return [pair for pair in zip(coloured, figures.COLOURS, strict=False) if pair[0].run.name in chosen]

    @property
    def heat_maps(self) -> dict[str, str]:
        """The name of each search's figure, once it has one."""
        scored = (name for name, cells in self.cells.items() if any(cell.is_scored for cell in cells))
        return {name: f"grid-{file_name(name)}" for name in scored}

    @property
    def figure_names(self) -> list[str]:
        return [*(["scores", "paper", *AXES] if self.drawn else []), *self.heat_maps.values()]

    def figure(self, name: str = "paper") -> Figure:
        """A new Matplotlib figure: ``"paper"``, ``"scores"``, the curves against an axis, or a grid's by its run."""
        if (name := name if name in self.figure_names else self.heat_maps.get(name, name)) not in self.figure_names:
            raise StudyError(unknown("figure", name, [*self.figure_names[: 2 + len(AXES)], *self.heat_maps]))
        with figures.style():
            for search in (each for each in self.plan.searches if self.heat_maps.get(each.name) == name):
                return figures.heat_map(self.plan, search, self.cells[search.name])
            if name == "scores":
                return figures.scores(self.plan, self.drawn)
            if name == "paper":
                return curve_figures.paper_figure(self.plan, self._for_paper())
            return curve_figures.learning_curves(self.plan, self.drawn, name)  # type: ignore[arg-type]

    def model(self, run: str, seed: int | None = None, best: bool = False, **options: Any) -> BaseAlgorithm:
        """A seed's last model, or that of its best test. By default the first seed's. ``options`` go to ``load``.

        A run with a grid stands for its winner. Like any SB3 model, the file holds pickles.
        """
        from devrl_sb3.config.building import algorithm_class

        path, recipe = self._model_path(run, seed, best)
        return algorithm_class(recipe.class_path).load(path, device=options.pop("device", "cpu"), **options)

    def _for_paper(self) -> list[tuple[Result, str]]:
        named = [each for name in self.plan.figure.runs or () for each in self.ranked if each.run.entry == name]
        return list(zip(named, figures.COLOURS, strict=False)) or self.drawn

    def _model_path(self, run: str, seed: int | None, best: bool) -> tuple[Path, Any]:
        named = [each for each in self.main if each.run.entry == run] + [e for e in self.results if e.run.name == run]
        if not named:
            raise StudyError(unknown("run", run, {each.run.entry for each in self.results}))
        for result in named:
            chosen = result.run.first_seed if seed is None else seed
            path = self.folder.seed_file(result.run, chosen, ".best.zip" if best else ".zip")
            if chosen in result.records and path.exists():
                return path, result.run.recipe
        seeds = named[0].run.seeds
        raise StudyError(f"{run!r} has no such model of seed {chosen}; its seeds are {seeds[0]} to {seeds[-1]}")

    def _frame(self, name: str) -> pd.DataFrame:
        header, *rows = self.tables[name]
        return pd.DataFrame(rows, columns=header)
