"""Seeds that one study's folder takes from others."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from devrl_sb3.study.errors import StudyError
from devrl_sb3.study.folder import Folder
from devrl_sb3.study.outcome import Outcome
from devrl_sb3.study.spec.plan import Run
from devrl_sb3.study.spec.schema import FigureChoices

_MODELS = (".zip", ".best.zip", ".vecnormalize.pkl", ".best.vecnormalize.pkl")


def take_finished(sources: Sequence[Folder], runs: Sequence[Run], folder: Folder) -> None:
    """Copy the seeds that these runs lack, from runs of any name that have the same settings."""
    for source in sources:
        theirs = source.plan().runs
        for run in (run for run in runs if folder.unsettled(run)):
            alike = (
                each
                for each in theirs
                if (each.recipe.algo, each.recipe.budget) == (run.recipe.algo, run.recipe.budget)
            )
            for twin in (each for each in alike if source.holds(each, run.recipe)):
                _copy(source, twin, folder, run)


def combine(sources: Sequence[Folder], folder: Folder) -> None:
    """Make ``folder`` a study of the runs and the winners of all of these, scored as the first scores its own."""
    plans = [source.plan() for source in sources]
    if folder.path.resolve() in [source.path.resolve() for source in sources]:
        raise StudyError(f"{folder.path} is one of the studies; give their report a folder of its own")
    for source, plan in zip(sources, plans, strict=True):
        for name, own, first in (
            ("environment", plan.env, plans[0].env),
            ("unit", plan.unit, plans[0].unit),
            ("further measures", plan.runs[0].recipe.recorded, plans[0].runs[0].recipe.recorded),
        ):
            if own != first:
                raise StudyError(f"{source.path} differs from {sources[0].path} in its {name}: {own}, not {first}")
    found = [(source, run) for source, plan in zip(sources, plans, strict=True) for run in plan.compared()]
    counts, runs = Counter(run.entry for _, run in found), []
    for source, run in found:
        source.check_origin(run)
        name = run.entry if counts[run.entry] == 1 else f"{run.entry} ({source.path})"
        runs.append(Run(name=name, recipe=run.recipe, first_seed=run.first_seed, seed_count=run.seed_count))
    if len({run.name for run in runs}) < len(runs):
        raise StudyError("a folder is given twice")
    stopped = "Some runs got seeds until their own study's pairs were settled. These verdicts don't allow for that."
    anew: dict[str, Any] = {
        "title": " and ".join(plan.title for plan in plans),
        "runs": runs,
        "searches": [],
        "pairs": None,
        "claims": {},
        "looks": [],
    }
    anew |= {"description": stopped if any(plan.looks for plan in plans) else "", "figure": FigureChoices()}
    with folder.claimed(plans[0].model_copy(update=anew)):
        for (source, twin), run in zip(found, runs, strict=True):
            _copy(source, twin, folder, run)


def _copy(source: Folder, twin: Run, folder: Folder, run: Run) -> None:
    """Checkpoints stay behind, since going on from one runs its pickles."""
    twin = twin.model_copy(update={"first_seed": run.first_seed, "seed_count": run.seed_count})
    wanted, records = folder.unsettled(run).keys() - source.unsettled(twin).keys(), source.records(twin)
    for seed in sorted(wanted):
        paths = {suffix: source.seed_file(twin, seed, suffix) for suffix in (".csv", *_MODELS)}
        files = {suffix: path.read_bytes() for suffix, path in paths.items() if path.exists()}
        folder.save(run, seed, Outcome(records[seed], files))
