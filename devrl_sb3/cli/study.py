"""``devrl study`` and ``devrl report``. What is slow to import waits until the flags are known to be right."""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args

import yaml
from pydantic import Field, TypeAdapter, ValidationError

from devrl_sb3.config.reading import read
from devrl_sb3.settings import Count, Whole, explain
from devrl_sb3.study.errors import ClusterError, StudyError
from devrl_sb3.study.folder import Folder
from devrl_sb3.study.spec import catalogue
from devrl_sb3.study.spec.plan import Plan
from devrl_sb3.study.spec.planning import Overrides, load_plan
from devrl_sb3.study.spec.schema import Length, Measure, Score, parse

if TYPE_CHECKING:
    from devrl_sb3.study.report.writing import Findings

SEEDS_LOST, REFUSED, STOPPED, INTERRUPTED = 1, 2, 3, 130
MOST_WORKERS = 4096
_GO_ON = "Every finished seed is kept, and the same command goes on from there."


def study(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="devrl study",
        description="Train every run of a study on many seeds, and write one report. Run it again to resume.",
        epilog="Exit status: 0 all seeds finished; 1 some diverged or failed; 2 refused; 3 stopped; 130 interrupted.",
    )
    count = _argument(Length)
    parser.add_argument("study", nargs="?", metavar="FILE", help="a study file, or a name from --list")
    parser.add_argument("--out", type=Path, metavar="DIR", help="the study's folder (default: results/NAME)")
    parser.add_argument("--list", action="store_true", help="list the studies that come with devrl")
    parser.add_argument(
        "--check", action="store_true", help="check the file and print its resolved plan; train nothing"
    )
    size = parser.add_argument_group("another size").add_argument
    size("--seeds", type=count, metavar="N", help="seeds for each run")
    size("--episodes", type=count, metavar="N", help="episodes for each seed; development points move in proportion")
    size("--steps", type=count, metavar="N", help="the same, for a study that counts steps")
    size("--test-every", type=count, metavar="N", help="training episodes from one test to the next")
    size("--first-seed", type=_argument(Annotated[Whole, Field(le=10**9)]), metavar="N", help="the first seed")
    group = parser.add_argument_group("where it runs")
    where = group.add_mutually_exclusive_group().add_argument
    where(
        "--workers",
        type=_argument(Annotated[Count, Field(le=MOST_WORKERS)]),
        metavar="N",
        help="local processes (default: one for each core)",
    )
    where("--scheduler", metavar="ADDRESS", help="a running Dask scheduler, such as tcp://10.0.0.1:8786")
    group.add_argument(
        "--gym-packages",
        nargs="+",
        action="extend",
        default=[],
        metavar="PACKAGE",
        help="import these, here and on the workers, for their environments and algorithms",
    )
    flags = parser.parse_args(argv)
    if not flags.list and flags.study is None:
        parser.error("name a study file, or one of the studies in --list")
    return _guarded(parser.prog, _list if flags.list else partial(_study, flags), _GO_ON)


def report(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="devrl report",
        description="Write a study's tables, figures and page again, from the seeds that have ended.",
    )
    parser.add_argument("folder", type=Path, metavar="DIR", help="the study's folder; it may still be running")
    parser.add_argument("--measure", choices=get_args(Measure), help="what the curves show (default: the study's)")
    parser.add_argument("--score", choices=get_args(Score), help="how a curve becomes a score (default: the study's)")
    parser.add_argument(
        "--lower-is-better", action=argparse.BooleanOptionalAction, help="default: the study's, for its own measure"
    )
    parser.add_argument("--at", type=_argument(Count), metavar="N", help="score the runs at this episode or step")
    return _guarded(parser.prog, partial(_report, parser.parse_args(argv)), "The seeds are untouched.")


def _study(flags: argparse.Namespace) -> int:
    path = catalogue.find(flags.study)
    overrides = Overrides(
        flags.seeds, flags.episodes, flags.steps, flags.first_seed, flags.test_every, flags.gym_packages
    )
    plan = load_plan(path, overrides)
    folder = Folder(flags.out or Path("results", path.stem))
    if flags.check:
        if flags.out:
            folder.check(plan)
        print(_described(plan), end="")
        return 0

    from devrl_sb3.study.report.writing import write_report
    from devrl_sb3.study.run.cluster import connect
    from devrl_sb3.study.run.runner import train

    with folder.claimed(plan):
        train(plan, folder, partial(connect, flags.scheduler, flags.workers))
        findings = write_report(folder)
    _print(findings, folder)
    return 0 if findings.tally["finished"] == plan.job_count else SEEDS_LOST


def _report(flags: argparse.Namespace) -> int:
    from devrl_sb3.study.report.writing import write_report

    folder = Folder(flags.folder)
    if flags.lower_is_better is None and flags.measure not in (None, folder.plan().measure):
        flags.lower_is_better = False  # Short episodes may be good, but low returns never are.
    choices = {
        name: value for name in ("measure", "score", "lower_is_better") if (value := vars(flags)[name]) is not None
    }
    _print(write_report(folder, flags.at, **choices), folder)
    return 0


def _list() -> int:
    studies = catalogue.shipped()
    for name, path in studies.items():
        print(f"{name:{max(map(len, studies))}}  {parse(read(path).data).title or ''}")
    return 0


def _described(plan: Plan) -> str:
    head = {"jobs": plan.job_count} | plan.model_dump(include={"measure", "score", "lower_is_better"})
    runs = {
        run.name: {"first_seed": run.first_seed, "seeds": run.seed_count} | run.recipe.identity for run in plan.runs
    }
    return yaml.safe_dump(head | {"runs": runs}, allow_unicode=True, sort_keys=False)


def _print(findings: "Findings", folder: Folder) -> None:
    from devrl_sb3.study.report.figures import measure_name, number

    print(f"Interquartile mean of the {findings.plan.score} {measure_name(findings.plan)}:")
    for result in findings.main:
        value, low, high = map(number, result.estimate)
        print(f"  {value:>8}  {result.label}" + (f" ({low} to {high})" if low != "–" else ""))
    for caution in findings.cautions:
        print(caution)
    print(f"Jobs: {', '.join(f'{count:,} {status}' for status, count in findings.tally.items() if count)}.")
    print(f"Report: {folder.path / 'report.html'}")


def _guarded(program: str, action: Callable[[], int], reassurance: str) -> int:
    try:
        return action()
    except StudyError as error:
        status, message = REFUSED, str(error)
    except (ClusterError, OSError) as error:
        status, message = STOPPED, f"stopped: {error}. {reassurance}"
    except KeyboardInterrupt:
        status, message = INTERRUPTED, f"interrupted. {reassurance}"
    print(f"{program}: {message}", file=sys.stderr)
    return status


def _argument(rule: Any) -> Callable[[str], int]:
    """Reads a flag's number as a study file would: ``10_000`` and ``1e6`` too."""

    def convert(text: str) -> int:
        try:
            return TypeAdapter(rule).validate_python(text)
        except ValidationError as error:
            raise argparse.ArgumentTypeError(f"{text} {explain(error)}") from None

    return convert
