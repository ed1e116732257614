"""Small studies, trained in this process."""

import io
from contextlib import nullcontext

import pandas as pd
import yaml

from devrl_sb3.study.folder import Folder
from devrl_sb3.study.outcome import COLUMNS, Outcome, Record
from devrl_sb3.study.run.job import run_job
from devrl_sb3.study.run.runner import train
from devrl_sb3.study.spec.planning import Overrides, load_plan
from tests.study.toy import ENV

SMALL = {"policy_kwargs": {"net_arch": [4]}}
CACLA = {"algo": "cacla", "learning_rate": 0.01, **SMALL}


def study_file(folder, runs=None, **keys):
    data = {"env": ENV, "episodes": 6, "seeds": 2, "base": "none", "runs": runs or {"A": CACLA}} | keys
    path = folder / "study.yml"
    path.write_text(yaml.safe_dump(data, sort_keys=False), encoding="utf-8")
    return path


def plan_of(folder, runs=None, flags=None, **keys):
    return load_plan(study_file(folder, runs, **keys), Overrides(**flags or {}))


def recipe_of(folder, run, **keys):
    return plan_of(folder, {"A": run}, **keys).runs[0].recipe


def curve_of(outcome):
    return pd.read_csv(io.BytesIO(outcome.files[".csv"]), dtype=object).map(float).drop(columns="cpu_seconds")


class InProcess:
    """Stands in for the cluster, and remembers the jobs that it was given."""

    def __init__(self, work=run_job):
        self.work, self.jobs = work, []

    def __call__(self, jobs, packages, progress):
        for job in jobs:
            self.jobs.append((job.run.name, job.seed))
            if self.work is not run_job:
                yield job, self.work(job.run.recipe, job.seed)
                continue
            while (outcome := run_job(job.run.recipe, job.seed, best_by=job.best_by, leg=job.leg())).is_paused:
                yield job, outcome
            yield job, outcome

    def connect(self, *_):
        return nullcontext(self)


def trained(plan, path, work=run_job):
    """The folder, and the jobs that had to run."""
    folder, executor = Folder(path), InProcess(work)
    with folder.claimed(plan):
        train(plan, folder, executor.connect)
    return folder, executor.jobs


def made_up(returns, status="finished", length=10, **record):
    """The outcome of a seed with these test returns. Its training returns are twice as much."""
    rows = [(n, n * length, value, 2 * value, length, length, n / 10) for n, value in enumerate(returns, 1)]
    sizes = {"episodes": len(rows), "steps": len(rows) * length, "cpu_seconds": len(rows) / 10}
    files = {".csv": pd.DataFrame(rows, columns=COLUMNS).to_csv(index=False).encode()} if rows else {}
    return Outcome(Record(status=status, **sizes, **record), files)
