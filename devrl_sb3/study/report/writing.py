"""Writes all that is drawn from a folder's seeds: the tables, the figures and the page."""

from typing import Any

from devrl_common.files import write
from devrl_sb3.study.folder import Folder
from devrl_sb3.study.report import figures, page
from devrl_sb3.study.report.curves import AXES
from devrl_sb3.study.report.findings import Findings
from devrl_sb3.study.report.tables import write_tables


def write_report(folder: Folder, at: int | None = None, **choices: Any) -> Findings:
    """It takes the arguments of `Findings`."""
    folder.plan()  # Leave no lock file in a folder that is not a study's.
    with folder.reporting():
        found = Findings(folder, at, **choices)
        plan, tally = found.plan, found.tally
        with figures.style():
            files = {name: figures.export(found.figure(name)) for name in found.figure_names}
        write_tables(folder, found.tables, found.results)
        _save_figures(folder, files)
        html = page.render(
            plan,
            found.results,
            main=found.main,
            leader=found.ranked[0] if found.ranked else None,
            comparisons=found.pairs,
            rulings=found.rulings,
            searches=[(search, found.cells[search.name], found.heat_maps.get(search.name)) for search in plan.searches],
            colours={result.run.name: colour for result, colour in found.drawn},
            images={name: formats["svg"] for name, formats in files.items()},
            unlisted=0 if tally["pending"] else folder.record_count() - tally.total(),
            at=at,
            cautions=found.cautions,
        )
        write(folder.path / "report.html", html.encode())
    return found


def _save_figures(folder: Folder, files: dict[str, dict[str, bytes]]) -> None:
    paths = {
        folder.path / "figures" / f"{name}.{kind}": content
        for name, formats in files.items()
        for kind, content in formats.items()
    }
    for path, content in paths.items():
        write(path, content)
    # A figure of ours that was not drawn this time would pass for a figure of these results.
    for pattern in ("scores", "paper", *AXES, "grid-*-" + "[0-9a-f]" * 10):
        for path in folder.path.glob(f"figures/{pattern}.*"):
            if path not in paths and path.suffix in (".svg", ".pdf"):
                path.unlink()
