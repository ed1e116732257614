"""What one job gives back."""

import math
import platform
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from typing import Literal, NamedTuple

from pydantic import BaseModel

from devrl_sb3.study.spec.plan import Criterion

#: A seed's curve has one row for each training episode. Its recipe's further measures follow these columns.
COLUMNS = ("episode", "step", "test_return", "train_return", "train_length", "test_length", "cpu_seconds")

_DISTRIBUTIONS = "devrl stable-baselines3 sb3-contrib rl_zoo3 gymnasium mujoco torch numpy numba cma"

#: Divergence is a result, and would repeat. A failure may be an accident, so the next command tries again.
Status = Literal["finished", "diverged", "failed"]


class Unlock(BaseModel):
    limb: str
    kind: str
    episode: int
    step: int


class Record(BaseModel):
    """How a seed ended."""

    status: Status
    error: str = ""
    traceback: str = ""
    #: The episodes or steps that it was given. Format 1 has them only in its run's settings.
    budget: int | None = None
    episodes: int = 0
    steps: int = 0
    cpu_seconds: float = 0.0
    #: False where the weights ended as they began, as in a study shorter than its `learning_starts`.
    learned: bool = True
    unlocks: list[Unlock] = []
    #: For each limb of a run that grows, the episode and the step at which it was first so grown, from 0 to 1.
    growth: dict[str, list[tuple[int, int, float]]] = {}
    versions: dict[str, str] = {}
    #: What the model of the best test was chosen by, and the episode of that test. Format 1 has no such model.
    best_by: Criterion | None = None
    best_episode: int = 0
    #: The SHA-256 of each of the models' files, by suffix. Format 1 has none.
    checksums: dict[str, str] | None = None


@dataclass
class Outcome:
    record: Record
    #: The seed's files by suffix. They travel as bytes, since a worker may not see the study's folder.
    files: dict[str, bytes] = field(default_factory=dict)
    #: All that another job needs to go on from here.
    checkpoint: bytes | None = None
    #: Whether it stopped only to hand in that checkpoint.
    is_paused: bool = False


class Leg(NamedTuple):
    """A job trains in legs, since its checkpoints travel as its outcome does."""

    checkpoint: bytes | None = None
    seconds: float = math.inf
    #: Whether the last leg hands in a checkpoint too.
    keeps: bool | Literal["small"] = False


@cache
def package_versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for name in _DISTRIBUTIONS.split():
        try:
            versions[name] = version(name)
        except PackageNotFoundError:  # Run from a checkout.
            versions[name] = "not installed"
    return versions
