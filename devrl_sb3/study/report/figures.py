"""The report's figures. Each is saved as SVG for the page, and as PDF for a paper."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import matplotlib as mpl
import matplotlib.style
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from devrl_sb3.study.report.analysis import Result
from devrl_sb3.study.report.curves import WINDOW, Form
from devrl_sb3.study.spec.grid import short
from devrl_sb3.study.spec.plan import Plan, Search

#: They stay apart for colour-blind readers. No more runs are drawn than there are colours.
COLOURS: tuple[str, ...] = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
    "#332288",
    "#882255",
    "#999933",
    "#444444",
)
COLOURS += ("#44aa99", "#aa4499")
WIDTH = 9.6
_MAX_TICKS = 40
_MAX_PRINTED_CELLS = 200

_STYLE = {
    "font.size": 9.5,
    "axes.titlesize": 10.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#777777",
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
    "text.parse_math": False,  # A name with two dollar signs is not a formula.
    "svg.fonttype": "none",
    "svg.hashsalt": "devrl",
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
}


@contextmanager
def style() -> Iterator[None]:
    """Our look, whatever the user's ``matplotlibrc`` says."""
    with mpl.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")  # The SVG has the text, for a browser's fonts.
        yield


def export(figure: Figure) -> dict[str, bytes]:
    files = {}
    for kind, date in (("svg", "Date"), ("pdf", "CreationDate")):
        stream = io.BytesIO()
        figure.savefig(stream, format=kind, metadata={date: None})
        figure.set_layout_engine("none")  # Laying out is half the cost, and once is enough.
        files[kind] = stream.getvalue()
    return files


def score_name(plan: Plan) -> str:
    if plan.score == "until_threshold":
        return f"{plan.unit} until the {measure_name(plan)} reaches {plan.threshold:g}"
    return f"{plan.score} {measure_name(plan)}"


def curve_title(plan: Plan, form: Form) -> str:
    extreme = "Minimum" if plan.lower_is_better else "Maximum"
    counted = "episodes" if plan.measure.startswith("train") else "tests"
    scored = {"final": "mean of the last tenth", "best": "the best", "mean": "mean so far"}[plan.curve_score]
    return {
        "score": f"Score: {scored}" if plan.score == plan.curve_score else scored.capitalize(),
        "best": "Best so far",
        "rolling": f"{extreme} of the last {WINDOW} {counted}",
        "smoothed": f"Mean of the last {plan.figure.smoothing} {counted}",
    }[form]


def measure_name(plan: Plan) -> str:
    if "." in plan.measure:  # A key of `info` is the user's own text.
        return plan.measure.replace(".", " ", 1)
    return plan.measure.replace("train_", "training_").replace("length", "episode_length").replace("_", " ")


def number(value: float) -> str:
    """Three significant figures, but no exponent where a return can be."""
    if not math.isfinite(value):
        return "–"
    return (f"{value:,.0f}" if abs(value) >= 99.95 else f"{value + 0.0:#.3g}").replace("-", "−")


def scores(plan: Plan, drawn: Sequence[tuple[Result, str]]) -> Figure:
    """Every seed's score, under the run's interquartile mean and its interval."""
    labels = [wrapped(result.label, 42) for result, _ in drawn]
    row_height = 0.28 + 0.14 * max(label.count("\n") + 1 for label in labels)
    figure = Figure(figsize=(WIDTH, 0.65 + row_height * len(drawn)))
    panel = figure.subplots()
    for row, (result, colour) in enumerate(drawn):
        values = result.shown_scores
        height = row + 0.2 + np.random.default_rng(0).uniform(-0.08, 0.08, len(values))
        lost = np.array([record.status != "finished" for record in result.records.values()])
        panel.plot(values[~lost], height[~lost], "o", color=colour, alpha=0.5, markersize=4, markeredgewidth=0)
        panel.plot(values[lost], height[lost], "x", color="#b3261e", markersize=5)
        value, low, high = result.estimate
        panel.plot([low, high], [row - 0.12] * 2, color=colour, linewidth=7, alpha=0.45, solid_capstyle="butt")
        panel.plot([value], [row - 0.12], "|", color=colour, markersize=12, markeredgewidth=2.2)
    panel.set_yticks(range(len(drawn)), labels)
    panel.tick_params(axis="y", length=0)
    panel.set(ylim=(len(drawn) - 0.5, -0.5), xlabel=score_name(plan))
    panel.grid(True, axis="x")
    return figure


def heat_map(plan: Plan, search: Search, cells: Sequence[Result]) -> Figure:
    """Every cell's interquartile mean. The first half of the axes go down the side, and the rest along the bottom."""
    paths = list(search.axes)
    split = len(paths) // 2
    rows = {key: row for row, key in enumerate(sorted({tuple(cell.run.cell[:split]) for cell in cells}))}
    columns = {key: column for column, key in enumerate(sorted({tuple(cell.run.cell[split:]) for cell in cells}))}
    places = [(rows[tuple(cell.run.cell[:split])], columns[tuple(cell.run.cell[split:])]) for cell in cells]
    values = np.full((len(rows), len(columns)), np.nan)
    for cell, place in zip(cells, places, strict=True):
        values[place] = cell.score_sign * cell.merit if cell.is_scored else np.nan

    figure = Figure(figsize=(WIDTH, min(8.0, 1.5 + 0.45 * len(rows))))
    panel = figure.subplots()
    colours = mpl.colormaps["viridis_r" if plan.score_sign < 0 else "viridis"].with_extremes(bad="#eeeeee")
    image = panel.imshow(values, cmap=colours, aspect="auto", interpolation="none")
    figure.colorbar(image, label="interquartile mean", aspect=min(25, 5 + 2 * len(rows)), pad=0.02)
    for cell, (row, column) in zip(cells, places, strict=True):
        lost = "×" * bool(cell.count("diverged") + cell.count("failed"))
        printed = values.size <= _MAX_PRINTED_CELLS and len(columns) <= 16
        if text := (number(values[row, column]) + " " * printed + lost).strip() if printed else lost:
            is_dark = np.mean(image.to_rgba(values[row : row + 1, column])[0, :3]) < 0.45
            panel.text(column, row, text, ha="center", va="center", color="white" if is_dark else "black")
        if cell.run.name == search.winner:
            corner = (column - 0.5, row - 0.5)
            panel.add_patch(
                Rectangle(corner, 1, 1, fill=False, edgecolor="#d0021b", linewidth=2.5, clip_on=False, zorder=5)
            )

    for axis, keys, names in ((panel.yaxis, rows, paths[:split]), (panel.xaxis, columns, paths[split:])):
        labels = [
            ", ".join(cut(search.axes[path][index]) for path, index in zip(names, key, strict=True)) for key in keys
        ]
        stride = math.ceil(len(labels) / _MAX_TICKS)
        crowded = axis is panel.xaxis and len(labels) * max(map(len, labels)) > 80
        axis.set_ticks(range(0, len(labels), stride), labels[::stride], rotation=90 * crowded)
        axis.set_label_text(wrapped(", ".join(map(short, names)), 60))
    panel.tick_params(length=0)
    panel.spines[:].set_visible(False)
    return figure


def wrapped(text: str, width: int) -> str:
    return textwrap.fill(text, width, max_lines=4, placeholder="…")


def cut(text: str, length: int = 28) -> str:
    return text if len(text) <= length else f"{text[: length // 2]}…{text[-length // 2 + 1 :]}"
