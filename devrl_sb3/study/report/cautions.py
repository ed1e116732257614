"""What would make a report's figures say something else than they seem to."""

from collections.abc import Iterable, Sequence

from devrl_sb3.development.entries import parse_entries
from devrl_sb3.study.report.analysis import Result
from devrl_sb3.study.spec.plan import Plan

_MOST_NAMED = 10


def find_cautions(plan: Plan, results: Sequence[Result]) -> list[str]:
    main = [result for result in results if result.role != "search"]
    versions = [record.versions for result in results for record in result.records.values()]
    named = {
        "The best cell has no development: every point is 0. Its score is no win for development, in": (
            result.run.search or "" for result in main if result.is_control
        ),
        "Training ended before a limb's point, so that it never opened or grew up, in": (
            result.label for result in main if _ends_too_young(result)
        ),
        "Training ended before any weight had changed, so that the score is an untrained policy's. The study may be"
        " shorter than learning_starts, or than one rollout. This is so of seeds of": (
            result.label for result in results if not all(record.learned for record in result.records.values())
        ),
        "Some seeds never reached the threshold, and count as the whole length, which flatters them:": (
            f"{result.label} ({result.never} of {len(result.records)})" for result in main if result.never
        ),
        "Over a quarter of the seeds diverged or failed, so that the score rests on stand-ins and is ranked last, in": (
            result.label for result in main if result.is_scored and not result.is_mostly_sound
        ),
        "The scores stand, but `devrl study` has to train a seed again to bring back its model:": (
            f"{result.label} ({damage})" for result in results for damage in result.damaged.values()
        ),
        "The seeds were not all trained with the same version of": sorted(
            {name for name in set().union(*versions) if _is_mixed(name, results)}
        ),
    }
    return [f"{text} {listed}." for text, names in named.items() if (listed := _listed(names))]


def _ends_too_young(result: Result) -> bool:
    """Whether a point was to come, and no seed got there."""
    finished = [record for record in result.records.values() if record.status == "finished"]
    reached = {(unlock.limb, unlock.kind) for record in finished for unlock in record.unlocks}
    for position, entry in enumerate(parse_entries(result.run.recipe.settings.get("development")) if finished else ()):
        name, control = entry.label(position), entry.control_point
        kinds = ["control"] if control != entry.perceive else ["control", "perceive"]
        if control not in (0, "never") and not any((name, kind) in reached for kind in kinds):
            return True
        if entry.grown not in (None, "never") and all(each.growth[name][-1][2] < 1 for each in finished):
            return True
    return False


def _is_mixed(name: str, results: Sequence[Result]) -> bool:
    """A library should be the same throughout. A user's own code differs by run, but not within one."""
    by_run = [
        {record.versions.get(name) for record in result.records.values() if record.versions} for result in results
    ]
    return any(len(seen) > 1 for seen in by_run) if name.startswith("your ") else len(set().union(*by_run) - {None}) > 1


def _listed(names: Iterable[str]) -> str:
    names = list(names)
    return ", ".join(names[:_MOST_NAMED]) + (" and others" if len(names) > _MOST_NAMED else "")
