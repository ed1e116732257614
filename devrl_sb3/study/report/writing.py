"""Writes all that is drawn from a folder's seeds: the tables, the figures and the page."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from devrl_common.files import write
from devrl_sb3.study.errors import StudyError
from devrl_sb3.study.folder import Folder, file_name
from devrl_sb3.study.report import figures, page
from devrl_sb3.study.report.analysis import Result, analyse
from devrl_sb3.study.report.cautions import find_cautions
from devrl_sb3.study.report.comparisons import Comparison, compare
from devrl_sb3.study.report.curves import AXES
from devrl_sb3.study.report.tables import write_tables
from devrl_sb3.study.spec.plan import Plan


@dataclass
class Findings:
    plan: Plan
    #: The plain runs and each search's winner on its fresh seeds. A search's cells are never compared with these.
    main: list[Result]
    comparisons: list[Comparison]
    tally: Counter[str]
    #: What a reader has to know before quoting a figure. The page opens with these.
    cautions: list[str]


def write_report(folder: Folder, at: int | None = None, **choices: Any) -> Findings:
    """``choices`` replace the plan's ``measure``, ``score`` or ``lower_is_better``; ``at`` scores the runs early."""
    folder.plan()  # Leave no lock file in a folder that is not a study's.
    with folder.reporting():
        plan = folder.plan().model_copy(update=choices)
        if at is not None and at > (longest := max(run.recipe.budget for run in plan.runs)):
            raise StudyError(f"--at {at:,} is past the end of this study, which has {longest:,} {plan.unit}")
        for run in plan.runs:
            folder.check_origin(run)
        main = analyse(plan, [run for run in plan.runs if run.search is None] + plan.confirmations(), folder, at)
        cells = {search.name: analyse(plan, plan.cells(search), folder, at, bands=False) for search in plan.searches}
        results = main + [cell for grid in cells.values() for cell in grid]
        comparisons = compare(main)
        write_tables(plan, folder, results, comparisons)

        best = sorted((result for result in main if result.is_scored), key=lambda result: result.standing, reverse=True)
        chosen = {result.run.name for result in best[: len(figures.COLOURS)]}
        # A run keeps its colour while the others are still on their way.
        coloured = main if len(main) <= len(figures.COLOURS) else [each for each in main if each.run.name in chosen]
        drawn = [pair for pair in zip(coloured, figures.COLOURS, strict=False) if pair[0].run.name in chosen]
        heat_maps = {
            search.name: f"grid-{file_name(search.name)}"
            for search in plan.searches
            if any(cell.is_scored for cell in cells[search.name])
        }
        files: dict[str, dict[str, bytes]] = {}
        with figures.style():
            if drawn:
                files["scores"] = figures.export(figures.scores(plan, drawn))
                files |= {axis: figures.export(figures.learning_curves(plan, drawn, axis)) for axis in AXES}
            for search in (search for search in plan.searches if search.name in heat_maps):
                files[heat_maps[search.name]] = figures.export(figures.heat_map(plan, search, cells[search.name]))
        _save_figures(folder, files)

        tally, cautions = page.tally(plan, results), find_cautions(plan, results)
        html = page.render(
            plan,
            results,
            main=main,
            leader=best[0] if best else None,
            comparisons=comparisons,
            searches=[(search, cells[search.name], heat_maps.get(search.name)) for search in plan.searches],
            colours={result.run.name: colour for result, colour in drawn},
            images={name: formats["svg"] for name, formats in files.items()},
            unlisted=0 if tally["pending"] else folder.record_count() - tally.total(),
            at=at,
            cautions=cautions,
        )
        write(folder.path / "report.html", html.encode())
    return Findings(plan, main, comparisons, tally, cautions)


def _save_figures(folder: Folder, files: dict[str, dict[str, bytes]]) -> None:
    paths = {
        folder.path / "figures" / f"{name}.{kind}": content
        for name, formats in files.items()
        for kind, content in formats.items()
    }
    for path, content in paths.items():
        write(path, content)
    # A figure of ours that was not drawn this time would pass for a figure of these results.
    for pattern in ("scores", *AXES, "grid-*-" + "[0-9a-f]" * 10):
        for path in folder.path.glob(f"figures/{pattern}.*"):
            if path not in paths and path.suffix in (".svg", ".pdf"):
                path.unlink()
