"""The report's figures. Each is saved as SVG for the page, and as PDF for a paper."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle, product
from typing import Any

import matplotlib as mpl
import matplotlib.style
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.ticker import EngFormatter, MaxNLocator

from devrl_sb3.study.report.analysis import Result
from devrl_sb3.study.report.curves import FORMS, WINDOW, Axis
from devrl_sb3.study.spec.grid import short
from devrl_sb3.study.spec.plan import Plan, Search

#: They stay apart for colour-blind readers. No more runs are drawn than there are colours.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288", "#882255", "#999933", "#444444")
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
_UNLOCK_STYLES = {
    "control": ("limb controlled", (0, (5, 2))),
    "perceive": ("limb perceived", (0, (5, 2, 1, 2))),
    "relock": ("limb locked again", (0, (1, 1))),
    "release": ("limb released", (0, (2, 3))),
}
_LIMB_DASHES: tuple[Any, ...] = ("solid", (0, (3, 1)), (0, (1, 1)), (0, (4, 1, 1, 1)))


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


def measure_name(plan: Plan) -> str:
    return plan.measure.replace("train_", "training_").replace("length", "episode_length").replace("_", " ")


def number(value: float) -> str:
    """Three significant figures, but no exponent where a return can be."""
    if not math.isfinite(value):
        return "–"
    return (f"{value:,.0f}" if abs(value) >= 99.95 else f"{value + 0.0:#.3g}").replace("-", "−")


def learning_curves(plan: Plan, drawn: Sequence[tuple[Result, str]], axis: Axis) -> Figure:
    """The score along training, and beside it the thesis's two forms."""
    longest = max(result.x[axis][-1] for result, _ in drawn)
    label, scale = _time_unit(longest) if axis == "cpu_seconds" else (f"training {axis}", 1)
    legend: list[tuple[Artist, str]] = [
        (Line2D([], [], color=colour, linewidth=2), f"{_wrapped(result.label, 60)} (n = {len(result.records)})")
        for result, colour in drawn
    ]
    kinds = {kind for result, _ in drawn for _, kind in result.unlocks}
    legend += [
        (Line2D([], [], color="#555555", linewidth=1, linestyle=dashes), text)
        for kind, (text, dashes) in _UNLOCK_STYLES.items()
        if kind in kinds
    ]
    limbs = dict(zip(dict.fromkeys(limb for result, _ in drawn for limb, _ in result.growth), cycle(_LIMB_DASHES)))
    legend += [
        (Line2D([], [], color="#555555", linewidth=1.5, linestyle=dashes), f"growth of {_cut(limb)}")
        for limb, dashes in limbs.items()
    ]
    columns = max(1, min(len(legend), 120 // (8 + max(len(line) for _, text in legend for line in text.split("\n")))))
    lines = sum(text.count("\n") + 1 for _, text in legend)
    figure = Figure(figsize=(WIDTH, 3.4 + 0.8 * bool(limbs) + 0.2 * math.ceil(lines / columns)))
    heights = (4, 1) if limbs else (1,)
    rows = figure.subplots(
        len(heights), 3, sharex="col", sharey="row", squeeze=False, width_ratios=(3, 2, 2), height_ratios=heights
    )
    panels = rows[0]
    for strip in rows[1] if limbs else ():
        _draw_growth(strip, drawn, limbs, axis, scale)
    for panel in rows[-1]:
        panel.set_xlabel(label)
    extreme = "minimum" if plan.lower_is_better else "maximum"
    counted = "tests" if plan.measure.startswith("test") else "episodes"
    scored = {"final": "mean of the last tenth", "best": "the best", "mean": "mean so far"}[plan.score]
    titles = f"Score: {scored}", "Best so far", f"{extreme.capitalize()} of the last {WINDOW} {counted}"
    for panel, form, title in zip(panels, FORMS, titles, strict=True):
        for result, colour in drawn:
            band = result.band(axis, form)
            x, (low, median, high) = band.x / scale, band.quartiles
            whole = np.searchsorted(band.x, band.whole_until, side="right")
            panel.fill_between(x, low, high, color=colour, alpha=0.16, linewidth=0)
            marker = "o" if np.isfinite(median).sum() == 1 else None
            panel.plot(x[:whole], median[:whole], color=colour, linewidth=1.5, marker=marker, clip_on=False)
            if whole < len(x):
                rest = slice(max(whole - 1, 0), None)
                panel.plot(x[rest], median[rest], color=colour, linewidth=1.5, linestyle=":", marker=marker)
        _mark_unlocks(panel, drawn, axis, scale)
        panel.set(title=title, xlim=(0, longest / scale or 1))
        panel.grid(True)
        panel.set_axisbelow(True)
        if axis != "cpu_seconds":
            panel.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 2.5, 5, 10]))
            panel.xaxis.set_major_formatter(EngFormatter(sep=""))
    panels[0].set_ylabel(measure_name(plan))
    figure.legend(*zip(*legend, strict=True), loc="outside lower center", ncols=columns)
    return figure


def scores(plan: Plan, drawn: Sequence[tuple[Result, str]]) -> Figure:
    """Every seed's score, under the run's interquartile mean and its interval."""
    labels = [_wrapped(result.label, 42) for result, _ in drawn]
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
    panel.set(ylim=(len(drawn) - 0.5, -0.5), xlabel=f"{plan.score} {measure_name(plan)}")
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
        values[place] = cell.sign * cell.merit if cell.is_scored else np.nan

    figure = Figure(figsize=(WIDTH, min(8.0, 1.5 + 0.45 * len(rows))))
    panel = figure.subplots()
    colours = mpl.colormaps["viridis_r" if plan.lower_is_better else "viridis"].with_extremes(bad="#eeeeee")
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
            ", ".join(_cut(search.axes[path][index]) for path, index in zip(names, key, strict=True)) for key in keys
        ]
        stride = math.ceil(len(labels) / _MAX_TICKS)
        crowded = axis is panel.xaxis and len(labels) * max(map(len, labels)) > 80
        axis.set_ticks(range(0, len(labels), stride), labels[::stride], rotation=90 * crowded)
        axis.set_label_text(_wrapped(", ".join(map(short, names)), 60))
    panel.tick_params(length=0)
    panel.spines[:].set_visible(False)
    return figure


def _draw_growth(
    panel: Axes, drawn: Sequence[tuple[Result, str]], limbs: dict[str, Any], axis: Axis, scale: float
) -> None:
    """The seeds' median and quartiles."""
    for (result, colour), (limb, dashes) in product(drawn, limbs.items()):
        if (limb, axis) in result.growth:
            x, (low, median, high) = result.x[axis] / scale, np.percentile(result.growth[limb, axis], [25, 50, 75], 0)
            panel.fill_between(x, low, high, color=colour, alpha=0.16, linewidth=0)
            panel.plot(x, median, color=colour, linewidth=1.5, linestyle=dashes)
    panel.set(ylim=(-0.08, 1.08), yticks=[0, 1], yticklabels=["young", "grown"])
    panel.grid(True)


def _mark_unlocks(panel: Axes, drawn: Sequence[tuple[Result, str]], axis: Axis, scale: float) -> None:
    """A line at the seeds' median. Where they differ, a bar at the top spans their quartiles."""
    named: list[float] = []
    longest = max(result.x[axis][-1] for result, _ in drawn) / scale
    for result, colour in drawn:
        for (limb, kind), places in result.unlocks.items():
            low, median, high = np.percentile([place[axis] / scale for place in places], [25, 50, 75])
            if median > longest:
                continue
            panel.axvline(median, color=colour, linewidth=1, linestyle=_UNLOCK_STYLES[kind][1])
            along = panel.get_xaxis_transform()
            if high > low:
                panel.plot([low, high], [0.99] * 2, color=colour, linewidth=3, transform=along, solid_capstyle="butt")
            if all(abs(median - x) > longest / 30 for x in named):  # Two names would be printed over each other.
                named.append(median)
                panel.annotate(
                    _cut(limb), (median, 0.02), (2, 0), along, "offset points", rotation=90, color=colour, fontsize=8
                )


def _time_unit(seconds: float) -> tuple[str, int]:
    unit, scale = ("hours", 3600) if seconds > 7200 else ("minutes", 60) if seconds > 180 else ("seconds", 1)
    return f"CPU {unit} of training", scale


def _wrapped(text: str, width: int) -> str:
    return textwrap.fill(text, width, max_lines=4, placeholder="…")


def _cut(text: str, length: int = 28) -> str:
    return text if len(text) <= length else f"{text[: length // 2]}…{text[-length // 2 + 1 :]}"
