"""A study's folder. A seed counts once its record is there, which is written last; no file is ever half written."""

import hashlib
import io
import json
import pickletools
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import BaseModel

from devrl_common.files import PARTIAL, write
from devrl_sb3.study.errors import StudyError
from devrl_sb3.study.outcome import COLUMNS, Outcome, Record
from devrl_sb3.study.spec.plan import FORMAT, Plan, Recipe, Run
from devrl_sb3.training.migrations import ONCE_FIXED

_TABLES = ("curves", "summary", "seeds", "comparisons", "claims")
_OUR_NAMES = ("runs", "figures", "tasks", "report.html", *(f"{name}.csv" for name in _TABLES))
_CHECKPOINT = ".checkpoint"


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
        """The records of those of the run's seeds that have ended. One that finished a shorter length has not."""
        paths = {seed: self.seed_file(run, seed, ".json") for seed in run.seeds}
        records = {seed: _load(Record, path) for seed, path in paths.items() if path.exists()}
        budgets = (None, run.recipe.budget)
        return {seed: each for seed, each in records.items() if each.budget in budgets or each.status == "diverged"}

    def checkpoint(self, run: Run, seed: int) -> bytes | None:
        path = self.seed_file(run, seed, _CHECKPOINT)
        return path.read_bytes() if path.exists() else None

    def record_count(self) -> int:
        """How many seeds have ended, with those that the present plan no longer asks for."""
        return sum(1 for _ in self.path.glob("runs/*/seed-*.json"))

    def curve(self, run: Run, seed: int, record: Record) -> bytes:
        """A seed's CSV file, or a ``ValueError`` that says how it differs from what its record describes."""
        try:
            content = self.seed_file(run, seed, ".csv").read_bytes()
        except FileNotFoundError:
            raise ValueError("it is missing") from None
        rows = content.rstrip().splitlines()[1:]
        # A failed seed's curve is replaced when it is tried again, which may be happening now.
        if record.status == "failed":
            return content
        if len(rows) != record.episodes:
            raise ValueError(f"{len(rows)} rows for {record.episodes} episodes")
        fields, further = rows[-1].split(b","), run.recipe.recorded
        is_whole = len(fields) == len(COLUMNS) + len(further) and (content.endswith(b"\n") or not further)
        if not is_whole or float(fields[COLUMNS.index("cpu_seconds")] or "nan") != record.cpu_seconds:
            raise ValueError("its last row is cut")
        return content

    def damaged_models(self, run: Run, records: dict[int, Record]) -> dict[int, str]:
        """The finished seeds whose models are not as they were written, with what is wrong."""
        finished = {seed: record for seed, record in records.items() if record.status == "finished"}
        # Format 1 does not say which files it wrote, and its folders are also passed on without any model.
        has_models = any(self.seed_file(run, seed, ".zip").exists() for seed in finished)
        expected = dict.fromkeys([".zip", *[".vecnormalize.pkl"] * bool(run.recipe.setup["normalize"])] * has_models)
        damaged = {}
        for seed, record in finished.items():
            for suffix, checksum in (expected if record.checksums is None else record.checksums).items():
                path = self.seed_file(run, seed, suffix)
                if not (path.exists() and _is_whole(path.read_bytes(), suffix, checksum)):
                    damaged[seed] = f"{path.name} is {'damaged' if path.exists() else 'missing'}"
        return damaged

    def unsettled(self, run: Run) -> dict[int, str]:
        """The run's seeds that have to be trained, with the reason where their files had been lost or damaged."""
        records = {seed: record for seed, record in self.records(run).items() if record.status != "failed"}
        # Another revision would give another curve, and the score is worth more than the model.
        reasons = self.damaged_models(run, records) if self._is_same_revision(run) else {}
        for seed, record in records.items():
            try:
                if record.episodes:
                    self.curve(run, seed, record)
            except ValueError as error:
                reasons[seed] = f"{self.seed_file(run, seed, '.csv').name} is damaged ({error})"
        return {seed: reasons.get(seed, "") for seed in run.seeds if seed in reasons or seed not in records}

    def save(self, run: Run, seed: int, outcome: Outcome) -> None:
        if not (settings := self._home(run) / "settings.json").exists():
            write(settings, _dump(run.recipe))
        marker, checkpoint = (self.seed_file(run, seed, suffix) for suffix in (".json", _CHECKPOINT))
        if outcome.checkpoint is not None:
            write(checkpoint, outcome.checkpoint)
        has_failed = outcome.record.status == "failed"
        is_shorter = marker.exists() and _load(Record, marker).budget not in (None, run.recipe.budget)
        if outcome.is_paused or (has_failed and is_shorter):  # A crash doesn't take the place of a shorter result.
            return
        checksums = {suffix: _checksum(content) for suffix, content in outcome.files.items() if suffix != ".csv"}
        record = outcome.record.model_copy(update={"checksums": checksums, "budget": run.recipe.budget})
        for suffix, content in (outcome.files | {".json": _dump(record)}).items():
            write(self.seed_file(run, seed, suffix), content)
        if outcome.checkpoint is None and not has_failed:
            checkpoint.unlink(missing_ok=True)

    def holds(self, run: Run, recipe: Recipe) -> bool:
        """Whether its seeds of this run are what ``recipe`` would give."""
        stored = self._stored_recipe(run) or run.recipe
        is_same_code = (stored.revision, stored.code) == (recipe.revision, recipe.code)
        return is_same_code and not _change(stored.identity, recipe.identity)

    def check_origin(self, run: Run) -> None:
        """Refuse to report as this run's the seeds that other settings made."""
        if (stored := self._stored_recipe(run)) and (change := _change(stored.identity, run.recipe.identity)):
            raise StudyError(f"{self._home(run)} holds results of other settings than {run.name!r} has ({change})")

    def refuse_mixed_revisions(self, run: Run) -> None:
        if not self._is_same_revision(run) and self.unsettled(run):
            raise StudyError(
                f"{self.path} holds results of {run.name!r} from another release's {run.recipe.algo}, which gave other"
                " runs with the same settings. They stay readable, but can't be added to: give the run another name,"
                " or choose another --out"
            )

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
            for path in self.path.glob(f"runs/*/.*{PARTIAL}"):
                path.unlink()
            # The plan that is about to be replaced may be the last word on what made a run's seeds.
            for run in self.plan().runs if self._manifest.exists() else ():
                if self._stored_recipe(run) is None and _has_results(self._home(run)):
                    write(self._home(run) / "settings.json", _dump(run.recipe))
            with self.reporting():
                for run in plan.runs:
                    self._take_length(run)
                self.save_plan(plan)
            yield
        finally:
            lock.release()

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Wait for any other report, so that the tables, the figures and the page are of one moment."""
        with FileLock(self.path / ".report.lock"):
            for path in (*self.path.glob(f".*{PARTIAL}"), *self.path.glob(f"figures/.*{PARTIAL}")):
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
        changed, planned = [], {run.name: run.recipe for run in earlier.runs}
        for run in plan.runs:
            stored, has_results = self._stored_recipe(run), partial(_has_results, self._home(run))
            if stored is None and has_results() and (stored := planned.get(run.name)) is None:
                raise StudyError(
                    f"{self._home(run)} holds results but no settings.json, so nothing says what made them; "
                    f"give {run.name!r} another name, or choose another --out"
                )
            if stored is None:
                continue
            edited = [
                part for part in stored.code.keys() & run.recipe.code if stored.code[part] != run.recipe.code[part]
            ]
            change = _change(stored.identity | {plan.unit: run.recipe.budget}, run.recipe.identity)
            cause = (
                f"other settings ({change})" if change else f"another version of your {' and '.join(sorted(edited))}"
            )
            if not has_results():
                changed += [run] * (stored.lineage != run.recipe.lineage)
            elif change or edited:
                raise StudyError(
                    f"{self.path} holds results of {run.name!r} made with {cause}; "
                    "give the run another name, or choose another --out"
                )
            elif stored.revision != run.recipe.revision:
                self.refuse_mixed_revisions(run)
            if has_results() and stored.budget != run.recipe.budget:
                self._check_length(run, stored)
        return changed

    def _check_length(self, run: Run, stored: Recipe) -> None:
        unit, budget = run.recipe.unit, run.recipe.budget
        longest = max(record.budget or stored.budget for record in self._all_records(run).values())
        if longest > budget:
            cause = f"can't be shortened from {longest:,} {unit}, but `devrl report --at {budget}` scores it there"
        elif paced := run.recipe.paced_by_length:
            cause = f"can't go on to {budget:,} {unit}: its {' and '.join(paced)} would follow another schedule"
        elif stored.revision != run.recipe.revision:
            cause = f"is from another release's {run.recipe.algo}, and can't be made longer"
        else:
            return
        raise StudyError(f"{run.name!r} in {self.path} {cause}. Give the run another name, or choose another --out")

    def _take_length(self, run: Run) -> None:
        """Of a run that is to be longer. Each seed's record has to say how far it got, before the settings change."""
        if (stored := self._stored_recipe(run)) and stored.budget != run.recipe.budget:
            for path, record in self._all_records(run).items():
                write(path, _dump(record.model_copy(update={"budget": record.budget or stored.budget})))
            write(self._home(run) / "settings.json", _dump(stored.model_copy(update={"budget": run.recipe.budget})))

    def _all_records(self, run: Run) -> dict[Path, Record]:
        return {path: _load(Record, path) for path in self._home(run).glob("seed-*.json")}

    def _stored_recipe(self, run: Run) -> Recipe | None:
        path = self._home(run) / "settings.json"
        return _load(Recipe, path) if path.exists() else None

    def _is_same_revision(self, run: Run) -> bool:
        stored = self._stored_recipe(run)
        return stored is None or stored.revision == run.recipe.revision

    def _home(self, run: Run) -> Path:
        return self.path / "runs" / file_name(run.name)


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _is_whole(content: bytes, suffix: str, checksum: str | None) -> bool:
    if checksum is not None:
        return _checksum(content) == checksum
    with suppress(Exception):  # Either format has its own way to fail at every byte.
        if suffix == ".zip":
            return zipfile.ZipFile(io.BytesIO(content)).testzip() is None
        return bool(list(pickletools.genops(content)))
    return False


def _has_results(folder: Path, below: str = "") -> bool:
    return any(_load(Record, path).status != "failed" for path in folder.glob(f"{below}seed-*.json"))


def _change(before: dict[str, Any], after: dict[str, Any], is_setting: bool = True) -> str:
    changes = []
    for key in before | after:
        if_absent = ONCE_FIXED.get(key, "not set") if is_setting else "not set"
        old, new = before.get(key, if_absent), after.get(key, if_absent)
        if isinstance(old, dict) and isinstance(new, dict):
            changes += [f"{key}: {inner}"] if (inner := _change(old, new, key == "policy_kwargs")) else []
        elif old != new:
            changes.append(f"{key} was {old}, is now {new}")
    return "; ".join(changes)


def _dump(model: BaseModel) -> bytes:
    # Unlike pydantic's, this JSON keeps an infinite setting a number.
    return json.dumps(model.model_dump(), indent=1, ensure_ascii=False).encode() + b"\n"


def _load[Model: BaseModel](kind: type[Model], path: Path) -> Model:
    try:
        data = json.loads(path.read_bytes())
        if kind is Plan and data["format"] > FORMAT:
            raise StudyError(f"{path.parent} has format {data['format']}, from a later devrl; this one reads {FORMAT}")
        return kind.model_validate(data)
    except (ValueError, LookupError, TypeError) as error:
        advice = "; delete it to train that seed again" if kind is Record else ""
        raise StudyError(f"{path} is damaged, or is not a study's ({type(error).__name__}){advice}") from None
