"""Trains what a plan asks for and its folder lacks: the runs, the grids, their winners, and more seeds as needed."""

import sys
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import AbstractContextManager, ExitStack, closing
from functools import partial

from devrl_sb3.study.folder import Folder
from devrl_sb3.study.outcome import Leg, Outcome
from devrl_sb3.study.run.progress import Job, Progress
from devrl_sb3.study.run.seeding import next_look, next_round
from devrl_sb3.study.sharing import take_finished
from devrl_sb3.study.spec.plan import Plan, Run

Executor = Callable[[Iterable[Job], Sequence[str], Progress], Generator[tuple[Job, Outcome]]]


def train(
    plan: Plan,
    folder: Folder,
    connect: Callable[[int], AbstractContextManager[Executor]],
    sources: Sequence[Folder] = (),
) -> None:
    """The folder must be claimed. ``connect`` is given the number of jobs, and is called only if there is one.

    A seed that one of the ``sources`` has finished with the same settings is copied from there.
    """
    with ExitStack() as stack:
        executor: Executor | None = None
        tried: set[tuple[str, int]] = set()  # A seed that has failed waits for the next command.

        def complete(runs: list[Run], later: int = 0) -> None:
            nonlocal executor
            with folder.reporting():
                folder.save_plan(plan)
            take_finished(sources, runs, folder)
            if not (jobs := [job for job in missing_jobs(plan, runs, folder) if (job.run.name, job.seed) not in tried]):
                return
            tried.update((job.run.name, job.seed) for job in jobs)
            executor = executor or stack.enter_context(connect(len(jobs) + later + plan.most_jobs - plan.job_count))
            with closing(Progress(jobs, later)) as progress, closing(executor(jobs, plan.packages, progress)) as ended:
                for job, outcome in ended:
                    folder.save(job.run, job.seed, outcome)
                    progress.pause(job) if outcome.is_paused else progress.end(job, outcome.record.cpu_seconds)
                    if outcome.record.status != "finished":
                        progress.say(f"{job.run.name}, seed {job.seed} {outcome.record.status}: {outcome.record.error}")

        complete(plan.runs, later=sum(search.confirm_seeds for search in plan.searches))
        racing = plan.searches
        while racing:
            rounds = [(search, next_round(plan, search, folder)) for search in racing]
            racing = [search for search, cells in rounds if cells]
            complete([cell for _, cells in rounds for cell in cells])
        complete(plan.confirmations())
        while runs := next_look(plan, folder):
            complete(runs)


def missing_jobs(plan: Plan, runs: list[Run], folder: Folder) -> list[Job]:
    """Every run's first seed comes before any second one, so that a study half done already compares them."""
    jobs = []
    for run in runs:
        folder.refuse_mixed_revisions(run)
        for seed, damage in folder.unsettled(run).items():
            jobs.append(Job(run, seed, plan.criterion, partial(_next_leg, plan, folder, run, seed)))
            if damage:
                print(f"{run.name}, seed {seed} is trained again: {damage}", file=sys.stderr)
    return sorted(jobs, key=lambda job: job.seed)


def _next_leg(plan: Plan, folder: Folder, run: Run, seed: int) -> Leg:
    return Leg(folder.checkpoint(run, seed), 60 * plan.checkpoint_minutes, plan.keep_checkpoints)
