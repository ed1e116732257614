"""Learning curves: the report's three panels, and the one for a paper."""

import math
from collections.abc import Sequence
from itertools import cycle, product
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from devrl_sb3.study.errors import StudyError
from devrl_sb3.study.report.analysis import Result
from devrl_sb3.study.report.curves import FORMS, Axis, Form
from devrl_sb3.study.report.figures import WIDTH, curve_title, cut, measure_name, wrapped
from devrl_sb3.study.spec.plan import Plan
from devrl_sb3.study.spec.schema import WIDTHS

#: Runs, each with its colour.
Drawn = Sequence[tuple[Result, str]]

_UNLOCK_STYLES = {
    "control": ("limb controlled", (0, (5, 2))),
    "perceive": ("limb perceived", (0, (5, 2, 1, 2))),
    "relock": ("limb locked again", (0, (1, 1))),
    "release": ("limb released", (0, (2, 3))),
}
_LIMB_DASHES: tuple[Any, ...] = ("solid", (0, (3, 1)), (0, (1, 1)), (0, (4, 1, 1, 1)))
#: Of a panel's height: the curves and the marks of unlocks stay under it, and the limbs' names stand over it.
_UNDER_THE_NAMES = 0.9
_TIGHT_LEGEND: Any = {"columnspacing": 1.0, "handlelength": 1.6, "handletextpad": 0.5, "borderpad": 0.1}
_IN_PRINT: Any = {"font.size": 8, "legend.fontsize": 7, "axes.linewidth": 0.6, "grid.linewidth": 0.5}


def learning_curves(plan: Plan, drawn: Drawn, axis: Axis) -> Figure:
    """The score along training, and beside it the thesis's two forms."""
    figure, panels = _draw(plan, drawn, axis, FORMS, WIDTH, 3.4)
    for panel, form in zip(panels, FORMS, strict=True):
        panel.set_title(curve_title(plan, form))
    return figure


def paper_figure(plan: Plan, drawn: Drawn) -> Figure:
    """As the plan's ``figure`` says. Its text has its printed size, so it is to be included unscaled."""
    choices = plan.figure
    width = WIDTHS[choices.width] if isinstance(choices.width, str) else choices.width
    with mpl.rc_context(_IN_PRINT):
        axis, height = choices.axis or plan.unit, 1.3 + 0.25 * width
        figure, (panel,) = _draw(plan, drawn, axis, [choices.curve], width, height, choices.log_x, choices.log_y)
        how = curve_title(plan, choices.curve).removeprefix("Score: ").lower()
        panel.set_ylabel(f"{measure_name(plan)}\n({how})")
    return figure


def _draw(
    plan: Plan,
    drawn: Drawn,
    axis: Axis,
    forms: Sequence[Form],
    width: float,
    height: float,
    log_x: bool = False,
    log_y: bool = False,
) -> tuple[Figure, Sequence[Axes]]:
    longest = max(result.x[axis][-1] for result, _ in drawn)
    label, scale = _time_unit(longest) if axis == "cpu_seconds" else (f"training {axis}", 1)
    limbs = dict(zip(dict.fromkeys(limb for result, _ in drawn for limb, _ in result.growth), cycle(_LIMB_DASHES)))
    size = mpl.font_manager.FontProperties(size=mpl.rcParams["legend.fontsize"]).get_size_in_points()
    letters = int(72 * width / (0.56 * size))  # On a line of the legend.
    legend = _legend(drawn, limbs, min(60, letters - 16))
    columns = _most_columns([text for _, text in legend], letters)
    lines = sum(text.count("\n") + 1 for _, text in legend)
    figure = Figure(figsize=(width, height * (1 + 0.22 * bool(limbs)) + size / 48 * math.ceil(lines / columns)))
    heights, widths = (4, 1) if limbs else (1,), (3, 2, 2)[: len(forms)]
    rows = figure.subplots(
        len(heights), len(forms), sharex="col", sharey="row", squeeze=False, width_ratios=widths, height_ratios=heights
    )
    for panel, form in zip(rows[0], forms, strict=True):
        _draw_bands(panel, drawn, axis, form, scale, log_y)
        first = min(result.x[axis][0] for result, _ in drawn) / scale
        panel.set(xscale="log" if log_x else "linear", xlim=(first if log_x else 0, longest / scale or 1))
        if axis != "cpu_seconds":
            if not log_x:
                panel.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 2.5, 5, 10]))
            panel.xaxis.set_major_formatter(EngFormatter(sep=""))
    if any(result.unlocks for result, _ in drawn):
        rows[0, 0].autoscale_view()
        (top,) = rows[0, 0].transData.inverted().transform(rows[0, 0].transAxes.transform([(0, 1 / _UNDER_THE_NAMES)]))
        rows[0, 0].set_ylim(top=top[1])
    for panel, share in zip(rows[0], widths, strict=True):
        _mark_unlocks(panel, drawn, axis, scale, 0.8 * letters * share / sum(widths))
    for strip in rows[1] if limbs else ():
        _draw_growth(strip, drawn, limbs, axis, scale)
    for panel in rows.flat:  # Ticks are made as the figure is drawn, which may be under the caller's style.
        panel.tick_params(labelsize=mpl.rcParams["font.size"])
    for panel in rows[-1]:
        panel.set_xlabel(label)
    rows[0, 0].set_ylabel(measure_name(plan))
    figure.legend(*zip(*legend, strict=True), loc="outside lower center", ncols=columns, **_TIGHT_LEGEND)
    return figure, rows[0]


def _legend(drawn: Drawn, limbs: dict[str, Any], letters: int) -> list[tuple[Artist, str]]:
    legend: list[tuple[Artist, str]] = [
        (Line2D([], [], color=colour, linewidth=2), f"{wrapped(result.label, letters)} (n = {len(result.records)})")
        for result, colour in drawn
    ]
    kinds = {kind for result, _ in drawn for _, kind in result.unlocks}
    lines: list[tuple[str, Any, float]] = [(*style, 1) for kind, style in _UNLOCK_STYLES.items() if kind in kinds]
    lines += [(f"growth: {cut(limb)}", dashes, 1.5) for limb, dashes in limbs.items()]
    return legend + [
        (Line2D([], [], color="#555555", linewidth=w, linestyle=dashes), text) for text, dashes, w in lines
    ]


def _most_columns(texts: list[str], letters: int) -> int:
    """That fit on a line of so many letters. A legend fills column after column, and a key takes five letters."""
    widths = [5 + max(map(len, text.split("\n"))) for text in texts]
    counts = range(1, len(texts) + 1)
    return max((n for n in counts if sum(map(max, np.array_split(widths, n))) <= letters + 2), default=1)


def _draw_bands(panel: Axes, drawn: Drawn, axis: Axis, form: Form, scale: float, log_y: bool) -> None:
    for result, colour in drawn:
        band = result.band(axis, form)
        x, (low, median, high) = band.x / scale, band.quartiles
        if log_y and np.any(median <= 0):
            raise StudyError(
                f"figure: log_y can't show {result.label!r}, whose curve goes down to {np.nanmin(median):g}"
            )
        whole = np.searchsorted(band.x, band.whole_until, side="right")
        panel.fill_between(x, low, high, color=colour, alpha=0.16 if len(drawn) <= 6 else 0.07, linewidth=0)
        marker = "o" if np.isfinite(median).sum() == 1 else None
        panel.plot(x[:whole], median[:whole], color=colour, linewidth=1.5, marker=marker, clip_on=False)
        if whole < len(x):
            rest = slice(max(whole - 1, 0), None)
            panel.plot(x[rest], median[rest], color=colour, linewidth=1.5, linestyle=":", marker=marker)
    panel.set(yscale="log" if log_y else "linear", axisbelow=True)
    if not log_y:
        panel.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]))
    panel.grid(True)


def _draw_growth(panel: Axes, drawn: Drawn, limbs: dict[str, Any], axis: Axis, scale: float) -> None:
    """The seeds' median and quartiles."""
    for (result, colour), (limb, dashes) in product(drawn, limbs.items()):
        if (limb, axis) in result.growth:
            x, (low, median, high) = result.x[axis] / scale, np.percentile(result.growth[limb, axis], [25, 50, 75], 0)
            panel.fill_between(x, low, high, color=colour, alpha=0.16, linewidth=0)
            panel.plot(x, median, color=colour, linewidth=1.5, linestyle=dashes)
    panel.set(ylim=(-0.08, 1.08), yticks=[0, 1], yticklabels=["young", "grown"])
    panel.grid(True)


def _mark_unlocks(panel: Axes, drawn: Drawn, axis: Axis, scale: float, letters: float) -> None:
    """A line at the seeds' median. Where they differ, a bar spans their quartiles. ``letters`` fit across the panel."""
    named: list[tuple[float, float]] = []
    along, to_share = panel.get_xaxis_transform(), panel.transData + panel.transAxes.inverted()
    for result, colour in drawn:
        for (limb, kind), places in result.unlocks.items():
            low, median, high = np.percentile([place[axis] / scale for place in places], [25, 50, 75])
            if not 0 <= (share := to_share.transform((median, 1))[0]) <= 1:
                continue
            panel.axvline(median, 0, _UNDER_THE_NAMES, color=colour, linewidth=1, linestyle=_UNLOCK_STYLES[kind][1])
            if high > low:
                heights = [_UNDER_THE_NAMES] * 2
                panel.plot([low, high], heights, color=colour, linewidth=2, transform=along, solid_capstyle="butt")
            half = (len(name := cut(limb, 16)) + 1) / letters / 2
            middle = min(max(share, half), 1 - half)
            if all(abs(middle - other) > half + other_half for other, other_half in named):
                named.append((middle, half))
                place = {"ha": "center", "va": "bottom", "transform": panel.transAxes}
                panel.text(middle, _UNDER_THE_NAMES + 0.015, name, color=colour, fontsize="small", **place)  # type: ignore[arg-type]


def _time_unit(seconds: float) -> tuple[str, int]:
    unit, scale = ("hours", 3600) if seconds > 7200 else ("minutes", 60) if seconds > 180 else ("seconds", 1)
    return f"CPU {unit} of training", scale
