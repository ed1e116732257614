"""Runs jobs on Dask: local processes, or the workers of a scheduler that is already there."""

import gc
import itertools
import logging
import multiprocessing
import queue
import signal
import threading
import time
import uuid
import warnings
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, nullcontext
from multiprocessing import resource_tracker

import dask
from dask.system import CPU_COUNT
from distributed import Client, Future, KilledWorker, LocalCluster, Reschedule, Worker, get_worker

from devrl_sb3.config.errors import one_line
from devrl_sb3.study.errors import ClusterError
from devrl_sb3.study.outcome import Leg, Outcome, Record
from devrl_sb3.study.run.progress import Job, Progress
from devrl_sb3.study.spec.plan import Criterion, Recipe

#: Seconds between two reports of a job's progress, and between two counts of the workers.
PULSE = 1.0
CONNECT_SECONDS = 20

_LOCAL_CONFIG = {
    # These watch the workers a hundred times a second, and each time a job has to give up the interpreter.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.tick.limit": "1h",
    # Dask's value makes the allocator go to the kernel for every array of some size.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
    # A local worker's death is seen by its nanny. Silence only means that the laptop slept.
    "distributed.scheduler.worker-ttl": None,
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}


class _Abandoned(BaseException):
    """Gets past the job, which records an ordinary exception as a failed seed."""


class Cluster:
    """Jobs in, outcomes out, in the order that they end."""

    def __init__(self, client: Client) -> None:
        self.client = client
        self._processes, self._counted = 0, -PULSE
        self._warned = False

    def __call__(
        self, jobs: Iterable[Job], packages: Sequence[str], progress: Progress
    ) -> Generator[tuple[Job, Outcome]]:
        topic = f"devrl-{uuid.uuid4().hex}"
        waiting, numbers = deque(jobs), itertools.count()
        running: dict[object, tuple[Future, Job]] = {}
        news: queue.SimpleQueue[Future | tuple[str, float, float]] = queue.SimpleQueue()

        def feed() -> None:
            # No more jobs than workers: Dask blames a worker's death on every job that was queued there.
            progress.workers = self._count_workers(progress)
            while waiting and len(running) < max(1, progress.workers):
                job, key = waiting.popleft(), f"{topic}-{next(numbers)}"
                with warnings.catch_warnings():
                    warnings.filterwarnings("ignore", "Sending large graph")  # A checkpoint may hold a memory.
                    arguments = job.run.recipe, job.seed, job.best_by, job.leg(), packages, topic
                    future = self.client.submit(work, *arguments, key=key)
                running[future.key] = future, job
                future.add_done_callback(news.put)

        try:
            self.client.subscribe_topic(topic, lambda event: news.put(event[1]))
            feed()
            while running:
                try:
                    item = news.get(timeout=PULSE)
                except queue.Empty:
                    item = None
                if isinstance(item, Future):
                    job, outcome = running.pop(item.key)[1], _outcome(item)
                    item.release()
                    if not outcome.is_paused:
                        feed()
                    yield job, outcome
                    if outcome.is_paused:  # Its checkpoint has been stored by now.
                        waiting.appendleft(job)
                        feed()
                    continue
                if item is not None and item[0] in running:
                    progress.advance(running[item[0]][1], *item[1:])
                feed()
                progress.draw()
        except OSError as error:
            raise ClusterError(f"lost the scheduler ({one_line(error)})") from None
        finally:
            for future, _ in running.values():
                future.release()

    def _count_workers(self, progress: Progress) -> int:
        if self.client.status != "running":
            raise ClusterError("lost the scheduler")
        if time.monotonic() - self._counted >= PULSE:
            threads = self.client.nthreads()
            self._processes, self._counted = len(threads), time.monotonic()
            if max(threads.values(), default=1) > 1 and not self._warned:
                self._warned = True
                progress.say("A process runs one job at a time: start workers with one thread each to use every core.")
        return self._processes


@contextmanager
def connect(address: str | Client | None, workers: int | None, job_count: int) -> Iterator[Cluster]:
    """The scheduler at ``address``, or else local processes that listen on loopback only. A client is left open."""
    if isinstance(address, Client):
        yield Cluster(address)
        return
    with ExitStack() as stack:
        try:
            with nullcontext() if address else _holding_ctrl_c():
                target = address or stack.enter_context(_local_cluster(min(workers or CPU_COUNT, job_count)))
            client = stack.enter_context(Client(target, timeout=CONNECT_SECONDS, set_as_default=False))
        except (OSError, RuntimeError, ValueError) as error:
            what = f"reach the scheduler at {address}" if address else "start the workers"
            raise ClusterError(f"can't {what} ({one_line(error)})") from None
        yield Cluster(client)


@contextmanager
def _holding_ctrl_c() -> Iterator[None]:
    """Put Ctrl-C off until the block ends. Processes that start within it never see one, not even as they import."""
    if not hasattr(signal, "pthread_sigmask") or threading.current_thread() is not threading.main_thread():
        yield
        return
    resource_tracker.ensure_running()  # Starting it later would let the signal through again.
    pressed: list[int] = []
    handler = signal.signal(signal.SIGINT, lambda number, _: pressed.append(number))
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        signal.signal(signal.SIGINT, handler)
    if pressed:
        signal.raise_signal(signal.SIGINT)


@contextmanager
def _local_cluster(workers: int) -> Iterator[LocalCluster]:
    with (
        dask.config.set(_LOCAL_CONFIG),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            # Even without a dashboard, the scheduler would serve HTTP on port 8787.
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            memory_limit=0,
            silence_logs=logging.CRITICAL,
            preload=[__name__],
        ) as cluster,
    ):
        yield cluster


def dask_setup(worker: Worker) -> None:
    """Dask calls this in each local worker. Ctrl-C reaches them all, but it is the command that stops them."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def work(recipe: Recipe, seed: int, best_by: Criterion, leg: Leg, packages: Sequence[str], topic: str) -> Outcome:
    """What a worker runs."""
    from devrl_sb3.study.run.job import run_job  # The scheduler imports this module too, and has no use for torch.

    # Dask's workers are daemons, which Python forbids to have children. An environment's simulator may be one.
    multiprocessing.current_process().daemon = False
    worker = get_worker()
    key = worker.get_current_task()
    started = reported = time.monotonic()

    def on_progress(share: float) -> None:
        nonlocal reported
        if (now := time.monotonic()) - reported < PULSE:
            return
        reported = now
        # Dask can't interrupt a task, so the job of a command that is gone would hold its worker for hours.
        if worker.status.name.startswith("clos") or getattr(worker.state.tasks.get(key), "state", None) == "cancelled":
            raise _Abandoned
        worker.log_event(topic, (key, share, now - started))

    try:
        return run_job(recipe, seed, packages, on_progress, best_by, leg)
    except _Abandoned:
        raise Reschedule from None  # If the study still wants this job, another worker takes it.
    finally:
        gc.collect()  # A model and its callback refer to each other, and the next job needs their memory.


def _outcome(future: Future) -> Outcome:
    try:
        return future.result()
    except CancelledError:
        raise ClusterError("lost the scheduler, or it cancelled the jobs") from None
    except KilledWorker:
        cause = "its worker died every time that it ran: a crash, or no memory left"
    except Exception as error:
        if future.status != "error":  # The job is fine; fetching its result was not.
            raise
        cause = f"the worker could not start the job: {one_line(error)}"
    return Outcome(Record(status="failed", error=cause))
