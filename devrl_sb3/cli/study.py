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
from devrl_sb3.settings import Count, explain
from devrl_sb3.study import ClusterError, Study, StudyError, combine, write_report
from devrl_sb3.study.spec import catalogue
from devrl_sb3.study.spec.schema import FirstSeed, Length, Score, parse

if TYPE_CHECKING:
    from devrl_sb3.study.report.claims import Ruling
    from devrl_sb3.study.report.findings import Findings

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
    parser.add_argument(
        "--reuse", type=Path, nargs="+", default=[], metavar="DIR", help="take finished seeds from these studies"
    )
    size = parser.add_argument_group("another size").add_argument
    size("--seeds", type=count, metavar="N", help="seeds for each run")
    size("--episodes", type=count, metavar="N", help="episodes for each seed; development points move in proportion")
    size("--steps", type=count, metavar="N", help="the same, for a study that counts steps")
    size("--test-every", type=count, metavar="N", help="training episodes from one test to the next")
    size("--first-seed", type=_argument(FirstSeed), metavar="N", help="the first seed")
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
    parser.add_argument("folders", type=Path, nargs="+", metavar="DIR", help="a study's folder; it may be running")
    parser.add_argument("--out", type=Path, metavar="DIR", help="for several studies, a folder for them together")
    parser.add_argument("--measure", help="what the curves show, such as train_return (default: the study's)")
    parser.add_argument("--threshold", type=float, metavar="X", help="for --score until_threshold")
    parser.add_argument("--figure", metavar="YAML", help="figures/paper.pdf, such as '{axis: steps, width: page}'")
    parser.add_argument("--score", choices=get_args(Score), help="how a curve becomes a score (default: the study's)")
    parser.add_argument(
        "--lower-is-better", action=argparse.BooleanOptionalAction, help="default: the study's, for its own measure"
    )
    parser.add_argument("--at", type=_argument(Count), metavar="N", help="score the runs at this episode or step")
    return _guarded(parser.prog, partial(_report, parser.parse_args(argv)), "The seeds are untouched.")


def _study(flags: argparse.Namespace) -> int:
    sizes = {name: vars(flags)[name] for name in ("seeds", "episodes", "steps", "first_seed", "test_every")}
    study = Study.load(flags.study, packages=flags.gym_packages, **sizes)
    if flags.check:
        if flags.out:
            study.check(flags.out)
        print(_described(study, flags.out), end="")
        return 0
    findings = study.run(flags.out, flags.workers, flags.scheduler, flags.reuse)
    _print(findings)
    return 0 if findings.tally["finished"] == findings.tally.total() else SEEDS_LOST


def _report(flags: argparse.Namespace) -> int:
    names = ("measure", "score", "threshold", "lower_is_better")
    choices = {name: value for name in names if (value := vars(flags)[name]) is not None}
    if flags.figure is not None:
        from devrl_sb3.config.python_text import python_or_yaml

        choices["figure"] = python_or_yaml(flags.figure)
    (folder, *others), together = (
        flags.folders,
        Path("results", "-and-".join(each.resolve().name for each in flags.folders)),
    )
    if others or flags.out:
        combine(flags.folders, folder := flags.out or together)
    _print(write_report(folder, flags.at, **choices))
    return 0


def _list() -> int:
    studies = catalogue.shipped()
    for name, path in studies.items():
        print(f"{name:{max(map(len, studies))}}  {parse(read(path).data).title or ''}")
    return 0


def _described(study: Study, out: Path | None) -> str:
    plan, *others = study.plans
    head = study.cost(out) | ({"cautions": cautions} if (cautions := study.cautions()) else {})
    head |= plan.model_dump(include={"measure", "score", "lower_is_better"})
    head |= plan.model_dump(mode="json", include={"pairs", "margin", "looks", "claims"}, exclude_defaults=True)
    runs = {
        f"{run.name} on {each.env}" if others else run.name: {"first_seed": run.first_seed, "seeds": run.seed_count}
        | ({"most_seeds": run.most_seeds} if run.most_seeds else {})
        | run.recipe.identity
        for each in study.plans
        for run in each.runs
    }
    return yaml.safe_dump(head | {"runs": runs}, allow_unicode=True, sort_keys=False)


def _print(findings: Any) -> None:
    if is_across := hasattr(findings, "tasks"):
        for env_id, task in findings.tasks.items():
            print(f"{env_id}. ", end="")
            _print_scores(task)
        print("Across them, on a scale from 0 to 1:")
        for run, *estimate in findings.aggregate.itertuples(index=False):
            print("  {:>8}  {}{}".format(*_parts(estimate, run)))
    else:
        _print_scores(findings)
    for caution in findings.cautions:
        print(caution)
    print(f"Jobs: {', '.join(f'{count:,} {status}' for status, count in findings.tally.items() if count)}.")
    print(f"Report: {(findings if is_across else findings.folder).path / 'report.html'}")


def _print_scores(findings: Findings) -> None:
    from devrl_sb3.study.report.figures import score_name

    plan = findings.plan
    print(f"Interquartile mean of the {score_name(plan)}:")
    for result in findings.main:
        print("  {:>8}  {}{}".format(*_parts(result.estimate, result.label)))
    for pair in findings.pairs if plan.pairs or (plan.looks and not plan.claims) else ():
        verdict = f"the same within {plan.margin:g}" if pair.verdict == "the same" else pair.verdict
        value, _, interval = _parts(pair.difference, "")
        print(f"{pair.first.label} against {pair.second.label}: {verdict}. The difference is {value}{interval}.")
    if findings.rulings:
        print("Claims:")
    for ruling in findings.rulings:
        print(f"  {ruling.name}: {ruling.verdict}.{_evidence(ruling)}")


def _evidence(ruling: Ruling) -> str:
    from devrl_sb3.study.report.figures import number

    if (pair := ruling.pair) is None:
        return ""
    scores, plain = (" against ".join(map(number, each.centres)) if each else "" for each in (pair, ruling.plain))
    value, _, interval = _parts(pair.difference, "")
    seeds = " and ".join(map(str, dict.fromkeys(pair.seeds)))
    return f" {scores} on {seeds} seeds, a difference of {value}{interval}{f'; {plain} undiscounted' * bool(plain)}."


def _parts(estimate: Any, label: str) -> tuple[str, str, str]:
    from devrl_sb3.study.report.figures import number

    value, low, high = map(number, estimate)
    return value, label, f" ({low} to {high})" if low != "–" else ""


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
