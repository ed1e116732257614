"""A study's folder. A seed counts once its record is there, which is written last; no file is ever half written."""

import hashlib
import json
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from filelock import FileLock, Timeout
from pydantic import BaseModel

from devrl_sb3.study.errors import StudyError
from devrl_sb3.study.outcome import Outcome, Record
from devrl_sb3.study.plan import FORMAT, Plan, Recipe, Run

_PARTIAL = ".partial"
_OUR_NAMES = ("runs", "figures", "report.html", "curves.csv", "summary.csv", "seeds.csv", "comparisons.csv")

Model = TypeVar("Model", bound=BaseModel)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of ``path`` once it is whole and on the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}{_PARTIAL}")
    try:
        with partial.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write(path: Path, content: bytes) -> None:
    with replacing(path) as stream:
        stream.write(content)


def file_name(name: str) -> str:
    """A name that is safe on any file system. The digest keeps apart ``a/b`` and ``a:b``, or ``a`` and ``A``."""
    readable = re.sub(r"[^\w.=-]+", "_", name).strip("._-")[:50]
    return f"{readable or 'run'}-{hashlib.sha256(name.encode()).hexdigest()[:10]}"


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._manifest = path / "study.json"

    def plan(self) -> Plan:
        if not self._manifest.is_file():
            raise StudyError(f"{self.path} is not a study's folder: it has no study.json")
        return _load(Plan, self._manifest)

    def save_plan(self, plan: Plan) -> None:
        write(self._manifest, _dump(plan))

    def seed_file(self, run: Run, seed: int, suffix: str) -> Path:
        return self._home(run) / f"seed-{seed}{suffix}"

    def records(self, run: Run) -> dict[int, Record]:
        """The records of those of the run's seeds that have ended."""
        paths = {seed: self.seed_file(run, seed, ".json") for seed in run.seeds}
        return {seed: _load(Record, path) for seed, path in paths.items() if path.exists()}

    def record_count(self) -> int:
        """How many seeds have ended, with those that the present plan no longer asks for."""
        return sum(1 for _ in self.path.glob("runs/*/seed-*.json"))

    def save(self, run: Run, seed: int, outcome: Outcome) -> None:
        if not (settings := self._home(run) / "settings.json").exists():
            write(settings, _dump(run.recipe))
        for suffix, content in (outcome.files | {".json": _dump(outcome.record)}).items():
            write(self.seed_file(run, seed, suffix), content)

    @contextmanager
    def claimed(self, plan: Plan) -> Iterator[None]:
        """Hold the folder for ``plan``, unless another command has it or its results were made otherwise."""
        self.check(plan)
        self.path.mkdir(parents=True, exist_ok=True)
        # The system lets go of this lock when its process dies, however it dies.
        lock = FileLock(self.path / ".study.lock", blocking=False)
        try:
            lock.acquire()
        except Timeout:
            raise StudyError(f"another `devrl study` is running in {self.path}") from None
        try:
            # Now that nobody else writes, what is checked stays true.
            for run in self.check(plan):
                for path in sorted(self._home(run).iterdir(), key=lambda path: path.name == "settings.json"):
                    if path.name == "settings.json" or path.name.startswith("seed-"):
                        path.unlink()
            for path in self.path.glob(f"runs/*/.*{_PARTIAL}"):
                path.unlink()
            with self.reporting():
                self.save_plan(plan)
            yield
        finally:
            lock.release()

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Wait for any other report, so that the tables, the figures and the page are of one moment."""
        with FileLock(self.path / ".report.lock"):
            for path in (*self.path.glob(f".*{_PARTIAL}"), *self.path.glob(f"figures/.*{_PARTIAL}")):
                path.unlink()
            yield

    def check(self, plan: Plan) -> list[Run]:
        """Refuse a plan at odds with the results here. Return its runs that changed but have only ever failed."""
        if not self._manifest.exists():
            if taken := [name for name in _OUR_NAMES if (self.path / name).exists()]:
                raise StudyError(
                    f"{self.path} is not a study's folder, and has its own {taken[0]}; choose another --out"
                )
            return []
        earlier = self.plan()
        if (earlier.env, earlier.unit) != (plan.env, plan.unit) and _has_results(self.path, "runs/*/"):
            raise StudyError(f"{self.path} holds a study of {earlier.env} by {earlier.unit}; choose another --out")
        changed = []
        for run in plan.runs:
            settings = self._home(run) / "settings.json"
            if settings.exists() and (change := _change(_load(Recipe, settings).identity, run.recipe.identity)):
                if _has_results(self._home(run)):
                    raise StudyError(
                        f"{self.path} holds results of {run.name!r} made with other settings ({change}); "
                        "give the run another name, or choose another --out"
                    )
                changed.append(run)
        return changed

    def _home(self, run: Run) -> Path:
        return self.path / "runs" / file_name(run.name)


def _has_results(folder: Path, below: str = "") -> bool:
    return any(_load(Record, path).status != "failed" for path in folder.glob(f"{below}seed-*.json"))


def _change(before: dict[str, Any], after: dict[str, Any]) -> str:
    changes = []
    for key in before | after:
        old, new = before.get(key, "not set"), after.get(key, "not set")
        if old != new and isinstance(old, dict) and isinstance(new, dict):
            changes.append(f"{key}: {_change(old, new)}")
        elif old != new:
            changes.append(f"{key} was {old}, is now {new}")
    return "; ".join(changes)


def _dump(model: BaseModel) -> bytes:
    # Unlike pydantic's, this JSON keeps an infinite setting a number.
    return json.dumps(model.model_dump(), indent=1, ensure_ascii=False).encode() + b"\n"


def _load(kind: type[Model], path: Path) -> Model:
    try:
        data = json.loads(path.read_bytes())
        if kind is Plan and data["format"] > FORMAT:
            raise StudyError(f"{path.parent} has format {data['format']}, from a later devrl; this one reads {FORMAT}")
        return kind.model_validate(data)
    except (ValueError, LookupError, TypeError) as error:
        advice = "; delete it to train that seed again" if kind is Record else ""
        raise StudyError(f"{path} is damaged, or is not a study's ({type(error).__name__}){advice}") from None
