"""From a study file and the command's flags to a plan, or to the first fault and its place."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import ConfigDict
from pydantic.dataclasses import dataclass

from devrl_sb3.config.errors import ConfigError, one_line
from devrl_sb3.config.reading import read
from devrl_sb3.study.errors import StudyError
from devrl_sb3.study.outcome import package_versions
from devrl_sb3.study.spec import scaling
from devrl_sb3.study.spec.grid import Grid
from devrl_sb3.study.spec.plan import Plan, Run, Search, merged
from devrl_sb3.study.spec.schema import FirstSeed, Length, RunEntry, StudyFile, parse, seed_limits

MAX_JOBS = 100_000
_CARRIED_OVER = ["title", "description", "measure", "score", "threshold", "lower_is_better", "margin", "figure"]
_CARRIED_OVER += ["checkpoint_minutes", "keep_checkpoints", "claims"]


@dataclass(frozen=True, config=ConfigDict(extra="forbid"))
class Overrides:
    """The flags that change a study."""

    seeds: Length | None = None
    episodes: Length | None = None
    steps: Length | None = None
    first_seed: FirstSeed | None = None
    test_every: Length | None = None
    packages: Sequence[str] = ()


def load_plan(path: Path, overrides: Overrides | None = None) -> Plan:
    """Of the file's first environment."""
    return load_plans(path, overrides or Overrides())[0]


def load_plans(path: Path, overrides: Overrides) -> list[Plan]:
    try:
        document = read(path)
    except ConfigError as error:
        raise StudyError(str(error)) from None
    return make_plans(document.data, overrides, path.stem, document.locate)


def make_plans(data: Any, overrides: Overrides, title: str, locate: Callable[[Any], str]) -> list[Plan]:
    """One for each environment. ``locate`` words the place of a fault."""
    try:
        if not isinstance(data, dict):
            raise StudyError("should hold lines of `key: value`, with env, episodes or steps, seeds and runs")
        study = parse(data)
        factor = _override(study, overrides)
        grids = {}
        for name, run in study.runs.items():
            with _within(name, run):
                grids[name] = Grid(run.settings, run.grid)
        _check_size(study, grids)
        study.title = study.title or title
        return [_resolve(study, env_id, grids, factor, list(overrides.packages)) for env_id in study.env_ids]
    except ConfigError as error:
        raise StudyError(f"{locate(error.place)}: {error}") from None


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
                raise StudyError(
                    "every cell controls a limb before it is perceived, or has other points out of order", "grid"
                )
        jobs += cells * _seeds(study, run)[1] + (_confirm_seeds(study, run)[1] if run.grid else 0)
    if (jobs := jobs * len(study.env_ids)) > MAX_JOBS:
        raise StudyError(
            f"this study has {jobs:,} jobs, and the limit is {MAX_JOBS:,}; use fewer seeds or a smaller grid"
        )


def _seeds(study: StudyFile, run: RunEntry) -> tuple[int, int]:
    """The least and the most of a run, or of each of its cells. Those of a grid that doesn't race get the least."""
    least, most = seed_limits(run.seeds or study.seeds)
    if run.race:
        from devrl_sb3.study.sequential import rounds

        return rounds(most)[0], most
    return (least, least) if run.grid else (least, most)


def _confirm_seeds(study: StudyFile, run: RunEntry) -> tuple[int, int]:
    return seed_limits(study.confirm_seeds or run.seeds or study.seeds)


def _resolve(study: StudyFile, env_id: str, grids: dict[str, Grid], factor: float, packages: list[str]) -> Plan:
    # These load torch and RL Zoo, which a file with a plain fault should not have to wait for.
    from devrl_sb3.config.checking import algorithm_name
    from devrl_sb3.config.registry import add_algorithms
    from devrl_sb3.study.sequential import looks
    from devrl_sb3.study.spec import resolving
    from devrl_sb3.study.spec.environments import register_env

    add_algorithms()
    try:
        register_env(packages, env_id)
    except Exception as error:
        raise StudyError(f"--gym-packages: {one_line(error)}") from None
    resolving.check_env(env_id)

    runs: dict[str, Run] = {}
    searches = []
    ending: list[Any] = []
    for name, entry in study.runs.items():
        grid, (least, most) = grids[name], _seeds(study, entry)
        with _within(name, entry):
            algo = algorithm_name(entry.algo)
            base = resolving.base_settings(algo, env_id) if study.base_of(entry) == "zoo" else {}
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
                    recipe=resolving.resolve(study, env_id, entry, algo, settings, ending),
                    first_seed=study.first_seed,
                    seed_count=least,
                    most_seeds=most if most > least else None,
                    search=name if cell else None,
                    cell=list(cell.values()),
                )
                if runs.setdefault(run.name, run) is not run:
                    raise StudyError(f"the name {run.name!r} is repeated, by a cell of a grid")
        if entry.grid:
            least, most = _confirm_seeds(study, entry)
            seeds = {"confirm_seeds": least, "most_confirm_seeds": most if most > least else None}
            searches.append(Search(name=name, axes=grid.labels, left_out=grid.size - grid.count(), **seeds))  # type: ignore[arg-type]
    return Plan(
        **{name: getattr(study, name) for name in _CARRIED_OVER},
        env=env_id,
        score_range=study.score_ranges.get(env_id),
        pairs=study.pairs,
        looks=looks(*seed_limits(study.seed_range)) if study.seed_range else [],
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
