"""Trains what a plan asks for and its folder lacks: the runs and the cells, then each winner on fresh seeds."""

import sys
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import AbstractContextManager, ExitStack, closing

from devrl_sb3.study.folder import Folder
from devrl_sb3.study.outcome import Outcome
from devrl_sb3.study.report.analysis import choose_winner
from devrl_sb3.study.run.progress import Job, Progress
from devrl_sb3.study.spec.plan import Plan, Run

Executor = Callable[[Iterable[Job], Sequence[str], Progress], Generator[tuple[Job, Outcome], None, None]]


def train(plan: Plan, folder: Folder, connect: Callable[[int], AbstractContextManager[Executor]]) -> None:
    """The folder must be claimed. ``connect`` is given the number of jobs, and is called only if there is one."""
    with ExitStack() as stack:
        executor: Executor | None = None

        def complete(runs: list[Run], later: int) -> None:
            nonlocal executor
            if not (jobs := missing_jobs(plan, runs, folder)):
                return
            executor = executor or stack.enter_context(connect(len(jobs) + later))
            with closing(Progress(jobs, later)) as progress, closing(executor(jobs, plan.packages, progress)) as ended:
                for job, outcome in ended:
                    folder.save(job.run, job.seed, outcome)
                    progress.end(job, outcome.record.cpu_seconds)
                    if outcome.record.status != "finished":
                        progress.say(f"{job.run.name}, seed {job.seed} {outcome.record.status}: {outcome.record.error}")

        complete(plan.runs, later=sum(search.confirm_seeds for search in plan.searches))
        if plan.searches:
            for search in plan.searches:
                search.winner = choose_winner(plan, search, folder)
            with folder.reporting():
                folder.save_plan(plan)
            complete(plan.confirmations(), later=0)


def missing_jobs(plan: Plan, runs: list[Run], folder: Folder) -> list[Job]:
    """Every run's first seed comes before any second one, so that a study half done already compares them."""
    jobs = []
    for run in runs:
        folder.refuse_mixed_revisions(run)
        for seed, damage in folder.unsettled(run).items():
            jobs.append(Job(run, seed, plan.criterion))
            if damage:
                print(f"{run.name}, seed {seed} is trained again: {damage}", file=sys.stderr)
    return sorted(jobs, key=lambda job: job.seed)
