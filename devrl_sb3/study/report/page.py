"""Fills the report's page. Jinja escapes every value, and the figures are images, so a name stays text."""

import base64
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import jinja2
import numpy as np
import yaml

from devrl_sb3.study import statistics
from devrl_sb3.study.report.analysis import Result
from devrl_sb3.study.report.figures import measure_name, number, score_name
from devrl_sb3.study.report.tables import quartiles, typical
from devrl_sb3.study.spec.plan import Plan

#: The page has this many rows of a table at most, so that it stays small. The CSV files have them all.
MAX_ROWS = 50


def template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {
        "number": number,
        "count": "{:,.0f}".format,
        "counted": lambda count, noun: f"{count:,} {noun}{'s' * (count != 1)}",
        "duration": _duration,
        "quartiles": quartiles,
        "typical": typical,
        "score_name": score_name,
        "unlock_summary": _unlock_summary,
        "data_uri": lambda svg: "data:image/svg+xml;base64," + base64.b64encode(svg).decode(),
        "yaml": lambda data: yaml.safe_dump(data, allow_unicode=True, sort_keys=False, default_flow_style=None),
    }
    environment.tests["finite"] = math.isfinite
    return environment.get_template(name)


def render(plan: Plan, results: Sequence[Result], **parts: Any) -> str:
    versions = defaultdict(set)
    for result in results:
        for record in result.records.values():
            for name, version in record.versions.items():
                versions[name].add(version)
    return template("report.html.jinja").render(
        plan=plan,
        measure=measure_name(plan),
        score=score_name(plan),
        tally=tally(plan, results),
        lost=[
            (result, seed, record)
            for result in results
            for seed, record in result.records.items()
            if record.status != "finished"
        ],
        overshooting=[
            result
            for result in results
            if result.role != "search" and typical(result, plan.unit) > 1.05 * result.run.recipe.budget
        ],
        versions={name: sorted(seen) for name, seen in versions.items()},
        statistics=statistics,
        max_rows=MAX_ROWS,
        **parts,
    )


def tally(plan: Plan, results: Sequence[Result]) -> Counter[str]:
    """How many of the plan's jobs are finished, diverged, failed and pending."""
    counts: Counter[str] = Counter(record.status for result in results for record in result.records.values())
    counts["pending"] = plan.job_count - counts.total()
    return counts


def _duration(seconds: float) -> str:
    if not math.isfinite(seconds):
        return "–"
    return (
        f"{seconds / 3600:.1f} h"
        if seconds > 7200
        else f"{seconds / 60:.1f} min"
        if seconds > 180
        else f"{seconds:.1f} s"
    )


def _unlock_summary(places: list[dict[str, float]]) -> str:
    episodes = [place["episodes"] for place in places]
    spread = f" ({min(episodes):,} to {max(episodes):,})" if min(episodes) < max(episodes) else ""
    return f"{np.median(episodes):,.0f}{spread}"
