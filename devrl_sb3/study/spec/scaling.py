"""``--episodes``, ``--steps`` and ``--seeds``: the same study at another size."""

from contextlib import suppress
from typing import Any

from pydantic import TypeAdapter, ValidationError

from devrl_sb3.development.entries import Entry
from devrl_sb3.settings import Whole
from devrl_sb3.study.spec.schema import StudyFile, seed_limits

_STAGE_LENGTHS = ("min_episodes", "max_episodes")
_POINTS = ("perceive", "control", "grown", "relock", *_STAGE_LENGTHS)
_WHOLE: TypeAdapter[int] = TypeAdapter(Whole)


def with_seeds(study: StudyFile, seeds: int) -> None:
    """A run or a confirmation that had a number of its own keeps it, if it is the smaller."""
    study.seeds = seeds
    study.confirm_seeds = study.confirm_seeds and min(seed_limits(study.confirm_seeds)[1], seeds)
    for run in study.runs.values():
        run.seeds = run.seeds and min(seed_limits(run.seeds)[1], seeds)


def with_budget(study: StudyFile, budget: int) -> float:
    """Scale the budgets and the grids' points. Returns the factor, for the settings that each run ends up with."""
    factor = budget / study.budget()
    setattr(study, study.unit, budget)
    for claim in study.claims.values():
        claim.at = _scaled(claim.at, factor)
    for run in study.runs.values():
        setattr(run, study.unit, _scaled(getattr(run, study.unit), factor))
        for path, values in run.grid.items():
            if path.startswith("development") and len(set(map(repr, values))) == len(values):
                # Points that were apart may round to the same one.
                run.grid[path] = list({repr(value): value for value in _points(path, values, factor)}.values())
        if "development" in run.settings:
            run.development = scaled_development(run.settings["development"], factor)  # type: ignore[attr-defined]
    return factor


def scaled_development(development: Any, factor: float) -> Any:
    return _points("development", development, factor)


def scaled_stages(development: Any, factor: float) -> Any:
    """Give an automatic point its default least and greatest length, scaled, unless it has its own."""
    lengths = {name: _scaled(Entry.model_fields[name].default, factor) for name in _STAGE_LENGTHS}
    if factor == 1 or not isinstance(development, list):
        return development
    return [
        lengths | entry
        if isinstance(entry, dict) and "auto" in map(entry.get, ("perceive", "control", "grown"))
        else entry
        for entry in development
    ]


def _points(path: str, value: Any, factor: float) -> Any:
    if isinstance(value, list):
        return [_points(path, item, factor) for item in value]
    if isinstance(value, dict):
        return {key: item if key == "observations" else _points(key, item, factor) for key, item in value.items()}
    return _scaled(value, factor) if path.rpartition(".")[2] in _POINTS else value


def _scaled(count: Any, factor: float) -> Any:
    """A point after the start stays after it. Words and faults are left for those who read them."""
    with suppress(ValidationError):
        whole = _WHOLE.validate_python(count)
        return whole and max(1, round(whole * factor))
    return count
