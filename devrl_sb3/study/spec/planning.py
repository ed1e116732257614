"""From a study file and the command's flags to a plan, or to the first fault and its place."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from devrl_sb3.config.errors import ConfigError, one_line
from devrl_sb3.config.reading import read
from devrl_sb3.study.errors import StudyError
from devrl_sb3.study.outcome import package_versions
from devrl_sb3.study.spec import scaling
from devrl_sb3.study.spec.grid import Grid
from devrl_sb3.study.spec.plan import Plan, Run, Search, merged
from devrl_sb3.study.spec.schema import RunEntry, StudyFile, parse

MAX_JOBS = 100_000


@dataclass(frozen=True)
class Overrides:
    """The flags that change a study."""

    seeds: int | None = None
    episodes: int | None = None
    steps: int | None = None
    first_seed: int | None = None
    test_every: int | None = None
    packages: Sequence[str] = ()


def load_plan(path: Path, overrides: Overrides | None = None) -> Plan:
    try:
        document, overrides = read(path), overrides or Overrides()
    except ConfigError as error:
        raise StudyError(str(error)) from None
    try:
        if not isinstance(document.data, dict):
            raise StudyError("should hold lines of `key: value`, with env, episodes or steps, seeds and runs")
        study = parse(document.data)
        factor = _override(study, overrides)
        grids = {}
        for name, run in study.runs.items():
            with _within(name, run):
                grids[name] = Grid(run.settings, run.grid)
        _check_size(study, grids)
        study.title = study.title or path.stem
        return _resolve(study, grids, factor, list(overrides.packages))
    except ConfigError as error:
        raise StudyError(f"{document.locate(error.place)}: {error}") from None


def _override(study: StudyFile, overrides: Overrides) -> float:
    other = "steps" if study.unit == "episodes" else "episodes"
    if getattr(overrides, other) is not None:
        raise StudyError(f"this study counts {study.unit}: scale it with --{study.unit}, not --{other}", study.unit)
    if overrides.seeds is not None:
        scaling.with_seeds(study, overrides.seeds)
    if overrides.first_seed is not None:
        study.first_seed = overrides.first_seed
    study.test_every = overrides.test_every or study.test_every
    return scaling.with_budget(study, getattr(overrides, study.unit) or study.budget())


def _check_size(study: StudyFile, grids: dict[str, Grid]) -> None:
    jobs = 0
    for name, run in study.runs.items():
        with _within(name, run):
            if not (cells := grids[name].count()):
                raise StudyError("every cell controls a limb before it is perceived", "grid")
        jobs += cells * (run.seeds or study.seeds) + (_confirm_seeds(study, run) if run.grid else 0)
    if jobs > MAX_JOBS:
        raise StudyError(
            f"this study has {jobs:,} jobs, and the limit is {MAX_JOBS:,}; use fewer seeds or a smaller grid"
        )


def _confirm_seeds(study: StudyFile, run: RunEntry) -> int:
    return study.confirm_seeds or run.seeds or study.seeds


def _resolve(study: StudyFile, grids: dict[str, Grid], factor: float, packages: list[str]) -> Plan:
    # These load torch and RL Zoo, which a file with a plain fault should not have to wait for.
    from devrl_sb3.config.checking import algorithm_name
    from devrl_sb3.config.registry import add_algorithms
    from devrl_sb3.study.spec import resolving
    from devrl_sb3.study.spec.environments import register_env

    add_algorithms()
    try:
        register_env(packages, study.env)
    except Exception as error:
        raise StudyError(f"--gym-packages: {one_line(error)}") from None
    resolving.check_env(study.env)

    runs: dict[str, Run] = {}
    searches = []
    ending: list[Any] = []
    for name, entry in study.runs.items():
        grid = grids[name]
        with _within(name, entry):
            algo = algorithm_name(entry.algo)
            base = resolving.base_settings(algo, study.env) if study.base_of(entry) == "zoo" else {}
            base = merged(base, {"env_kwargs": study.env_kwargs})
            if "development" in base:
                base["development"] = scaling.scaled_development(base["development"], factor)
            for cell in grid.cells():
                own = grid.settings_of(cell)
                resolving.refuse_code(own)
                settings = merged(base, own)
                if "development" in settings:
                    settings["development"] = scaling.scaled_stages(settings["development"], factor)
                run = Run(
                    name=f"{name} [{grid.label(cell)}]" if cell else name,
                    recipe=resolving.resolve(study, entry, algo, settings, ending),
                    first_seed=study.first_seed,
                    seed_count=entry.seeds or study.seeds,
                    search=name if cell else None,
                    cell=list(cell.values()),
                )
                if runs.setdefault(run.name, run) is not run:
                    raise StudyError(f"the name {run.name!r} is repeated, by a cell of a grid")
        if entry.grid:
            left_out = grid.size - grid.count()
            searches.append(
                Search(name=name, axes=grid.labels, left_out=left_out, confirm_seeds=_confirm_seeds(study, entry))
            )
    return Plan(
        **study.model_dump(include={"title", "description", "env", "measure", "score", "lower_is_better"}),
        unit=study.unit,
        packages=packages,
        versions=package_versions(),
        runs=list(runs.values()),
        searches=searches,
    )


@contextmanager
def _within(name: str, run: RunEntry) -> Iterator[None]:
    """Place a run's faults in the file: a value that came from the grid is written there."""
    try:
        yield
    except ConfigError as error:
        dotted = ".".join(map(str, error.place)) + "."
        axes = [path for path in run.grid if dotted.startswith(path + ".") or path.startswith(dotted)]
        if error.place == ("env_kwargs",) and not axes and "env_kwargs" not in run.settings:
            raise  # They are the study's own.
        place = ("grid", axes[0]) if len(axes) == 1 else ("grid",) if axes else error.place
        raise StudyError(str(error), "runs", name, *place) from None
