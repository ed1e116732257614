"""The progress bar, and its estimate of the time left."""

import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from tqdm import tqdm

from devrl_sb3.study.outcome import Leg
from devrl_sb3.study.spec.plan import Criterion, Run

#: Seconds between two drawings of the bar where it goes to a log, which keeps them all.
_LOG_INTERVAL = 30


class Job(NamedTuple):
    run: Run
    seed: int
    best_by: Criterion = Criterion()
    #: Reads its checkpoint, just before it starts.
    leg: Callable[[], Leg] = Leg


class Progress:
    """One run may cost fifty times another, so each has its own estimate, from the jobs that it has begun."""

    def __init__(self, jobs: Sequence[Job], later: int = 0) -> None:
        """``later`` counts the jobs that will follow these: a search's fresh seeds."""
        self.workers = 1
        self._later, self._ended = later, 0
        self._unfinished = Counter(job.run.name for job in jobs)
        self._running: dict[tuple[str, int], tuple[float, float]] = {}
        # For each run, the share of a job that has been timed, and the seconds that it took.
        self._timed: defaultdict[str, list[float]] = defaultdict(lambda: [0.0, 0.0])
        self._bar = tqdm(
            total=len(jobs),
            bar_format="{percentage:3.0f}%|{bar}| {elapsed} elapsed{postfix}",
            mininterval=0.5 if sys.stderr.isatty() else _LOG_INTERVAL,
            maxinterval=_LOG_INTERVAL,
            miniters=0,
            dynamic_ncols=True,
        )

    def advance(self, job: Job, share: float, seconds: float) -> None:
        earlier = self._running.get((job.run.name, job.seed), (0.0, 0.0))
        self._running[job.run.name, job.seed] = share, seconds
        self._timed[job.run.name][0] += share - earlier[0]
        self._timed[job.run.name][1] += seconds - earlier[1]

    def pause(self, job: Job) -> None:
        """Its next leg counts its seconds from 0."""
        if (key := (job.run.name, job.seed)) in self._running:
            self._running[key] = self._running[key][0], 0.0

    def end(self, job: Job, least_seconds: float) -> None:
        if (job.run.name, job.seed) not in self._running:  # It was too short to report its progress.
            self.advance(job, 1.0, least_seconds)
        del self._running[job.run.name, job.seed]
        self._unfinished[job.run.name] -= 1
        self._ended += 1
        self.draw()

    def seconds_left(self) -> float | None:
        costs = {name: seconds / share for name, (share, seconds) in self._timed.items() if share > 0}
        if not costs or not self.workers:
            return None
        usual = sum(costs.values()) / len(costs)
        work = sum(count * costs.get(name, usual) for name, count in self._unfinished.items()) + self._later * usual
        waiting = self._unfinished - Counter(name for name, _ in self._running)
        longest = max((costs.get(name, usual) for name in waiting), default=0.0)
        for (name, _), (share, _) in self._running.items():
            work -= share * costs.get(name, usual)
            longest = max(longest, (1 - share) * costs.get(name, usual))
        return max(work / self.workers, longest)  # One job can't be shared out.

    def draw(self) -> None:
        seconds = self.seconds_left()
        left = f"{'?' if seconds is None else tqdm.format_interval(seconds)} left" if self.workers else "no worker yet"
        self._bar.set_postfix_str(f"{left}, {self._ended}/{self._bar.total} jobs", refresh=False)
        done = self._ended + sum(share for share, _ in self._running.values())
        self._bar.update(min(done, self._bar.total) - self._bar.n)

    def say(self, line: str) -> None:
        tqdm.write(line, file=sys.stderr)

    def close(self) -> None:
        self._bar.close()
