"""A study from Python. What is slow to import waits until it is needed, since the command comes through here too."""

import json
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from devrl_common.files import write
from devrl_sb3.settings import copy_containers
from devrl_sb3.study import sharing
from devrl_sb3.study.errors import StudyError
from devrl_sb3.study.folder import Folder, file_name
from devrl_sb3.study.spec import catalogue
from devrl_sb3.study.spec.plan import Plan
from devrl_sb3.study.spec.planning import Overrides, load_plans, make_plans

if TYPE_CHECKING:
    from distributed import Client

#: In the folder of a study of several environments, their ids.
_TASKS = "tasks.json"


class Study:
    """A study whose every setting has been checked. A fault raises `StudyError`.

    :param content: what a study file holds.
    :param overrides: ``seeds``, ``episodes``, ``steps``, ``first_seed``, ``test_every`` and ``packages``, as the flags.
    """

    def __init__(self, content: Mapping[str, Any], **overrides: Any) -> None:
        self.name = "study"
        #: One for each environment.
        self.plans: list[Plan] = make_plans(copy_containers(dict(content)), Overrides(**overrides), self.name, _dotted)

    @classmethod
    def load(cls, path: str | Path, **overrides: Any) -> Self:
        """From a file, or by the name of one that comes with devrl."""
        study, path = object.__new__(cls), catalogue.find(str(path))
        study.name, study.plans = path.stem, load_plans(path, Overrides(**overrides))
        return study

    def check(self, out: str | Path) -> None:
        """Refuse a folder whose results this study can't add to."""
        for plan, folder in zip(self.plans, self._folders(Path(out)), strict=True):
            folder.check(plan)

    def cautions(self) -> list[str]:
        """The comparisons that could never get a verdict."""
        from devrl_sb3.study.sequential import can_tell

        plan = self.plans[0]
        pairs = [(claim.run, claim.against) for claim in plan.claims.values()] or plan.pairs_to_judge()
        looks = {pair: plan.looks_of(pair) for pair in pairs}
        # Under Holm's correction too, the first pair to be told apart has its share of the level and no more.
        cases = {(*each[-1], len(each) * len(pairs)) for each in looks.values()}
        hopeless = {case for case in cases if not can_tell(*case)}
        named = [" and ".join(pair) for pair, each in looks.items() if (*each[-1], len(each) * len(pairs)) in hopeless]
        if not named:
            return []
        listed = "; ".join(named[:5]) + "; and others" * (len(named) > 5)
        advice = "Give them more" + ", or name the pairs that matter in `compare`" * (
            len(pairs) > 1 and not plan.claims
        )
        return [f"However far apart they are, these have too few seeds for a verdict: {listed}. {advice}."]

    def cost(self, out: str | Path | None = None) -> dict[str, Any]:
        """The least and the most jobs, and episodes or steps. CPU hours too, once every run has a seed in ``out``."""
        folders = self._folders(Path(out)) if out else [None] * len(self.plans)
        costs = [_cost(plan, folder) for plan, folder in zip(self.plans, folders, strict=True)]
        names = (name for name in costs[0] if all(name in each for each in costs))
        totals = {name: [round(sum(each[name][end] for each in costs), 2) for end in (0, 1)] for name in names}
        return {name: low if low == high else {"least": low, "most": high} for name, (low, high) in totals.items()}

    def run(
        self,
        out: str | Path | None = None,
        workers: int | None = None,
        client: Client | str | None = None,
        reuse: Sequence[str | Path] = (),
    ) -> Any:
        """Train what the folder ``out`` lacks, write its report, and return what `read` would.

        :param out: by default ``results/NAME``.
        :param workers: how many local processes; by default one for each core.
        :param client: a Dask client of your own, or a scheduler's address, in their place.
        :param reuse: other studies' folders, whose finished seeds of the same settings are copied.
        """
        from devrl_sb3.study.run import cluster, runner

        if workers is not None and (workers < 1 or client is not None):
            raise ValueError(f"workers={workers} should be at least 1, and can't go with a client")
        out, plans = Path(out or Path("results", self.name)), [plan.model_copy(deep=True) for plan in self.plans]
        paths = [reuse] if isinstance(reuse, str | Path) else reuse
        sources = [each for path in paths for each in _stored_folders(Path(path))]
        for source in sources:
            source.plan()
        self.check(out)
        with ExitStack() as stack:
            folders = self._folders(out)
            for plan, folder in zip(plans, folders, strict=True):
                stack.enter_context(folder.claimed(plan))
            if len(plans) > 1:
                write(out / _TASKS, json.dumps([plan.env for plan in plans]).encode())
            for plan, folder in zip(plans, folders, strict=True):
                runner.train(plan, folder, partial(cluster.connect, client, workers), sources)
            return write_report(out)

    def _folders(self, out: Path) -> list[Folder]:
        is_across = (out / _TASKS).exists()
        if len(self.plans) == 1 and not is_across:
            return [Folder(out)]
        if len(self.plans) == 1 or (not is_across and (out / "report.html").exists()) or (out / "study.json").exists():
            held = "a study of several environments" if is_across else "another report"
            raise StudyError(f"{out} holds {held}; choose another --out, and take its seeds with --reuse {out}")
        return [_task_folder(out, plan.env) for plan in self.plans]


def read(out: str | Path, at: int | None = None, **choices: Any) -> Any:
    """The `Findings` in a study's folder, even a running one. With several environments, `FindingsAcrossTasks`."""
    from devrl_sb3.study.report.findings import Findings

    return _gathered(Path(out), [Findings(folder, at, **choices) for folder in _stored_folders(Path(out))])


def write_report(out: str | Path, at: int | None = None, **choices: Any) -> Any:
    """As `read`, and writes the folder's tables, figures and page again."""
    from devrl_sb3.study.report import writing

    found = _gathered(Path(out), [writing.write_report(folder, at, **choices) for folder in _stored_folders(Path(out))])
    if hasattr(found, "tasks"):
        found.write()
    return found


def combine(folders: Sequence[str | Path], out: str | Path) -> None:
    """Copy the runs and the winners of several studies into ``out``, which can then be read or reported as one."""
    sharing.combine([Folder(Path(each)) for each in folders], Folder(Path(out)))


def _gathered(out: Path, findings: list[Any]) -> Any:
    from devrl_sb3.study.report.tasks import FindingsAcrossTasks

    is_across = (out / _TASKS).exists()
    return FindingsAcrossTasks(out, {each.plan.env: each for each in findings}) if is_across else findings[0]


def _stored_folders(out: Path) -> list[Folder]:
    if not (out / _TASKS).exists():
        return [Folder(out)]
    return [_task_folder(out, env_id) for env_id in json.loads((out / _TASKS).read_bytes())]


def _task_folder(out: Path, env_id: str) -> Folder:
    return Folder(out / "tasks" / file_name(env_id))


def _cost(plan: Plan, folder: Folder | None) -> dict[str, tuple[float, float]]:
    """A search's first cell stands for its winner."""
    counts = [(run, run.seed_count, run.most_seeds) for run in plan.runs]
    counts += [(plan.cells(each)[0], each.confirm_seeds, each.most_confirm_seeds) for each in plan.searches]
    prices: dict[str, list[float]] = {"jobs": [1] * len(counts), plan.unit: [run.recipe.budget for run, *_ in counts]}
    timed = [[each.cpu_seconds for each in folder.records(run).values()] for run, *_ in counts] if folder else []
    if timed and all(timed):
        prices["cpu_hours"] = [sum(each) / len(each) / 3600 for each in timed]
    return {
        name: (
            sum(price * least for price, (_, least, _) in zip(each, counts, strict=True)),
            sum(price * (most or least) for price, (_, least, most) in zip(each, counts, strict=True)),
        )
        for name, each in prices.items()
    }


def _dotted(place: Any) -> str:
    return ".".join(map(str, place)) or "the study"
