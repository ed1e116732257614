"""A study with every setting resolved. These models are also what a folder stores, so their fields must last."""

import json
from typing import Any

from pydantic import BaseModel, Field

from devrl_sb3.config.configuration import Configuration
from devrl_sb3.development.entries import parse_entries
from devrl_sb3.study.spec.schema import Measure, Score, Unit

FORMAT = 2
#: A winner's fresh seeds start this far after the search's, which no study has enough seeds to reach.
FRESH_SEED_OFFSET = 1_000_000


class Recipe(Configuration):
    """All that decides a curve, but for the seed."""

    unit: Unit
    budget: int
    test_every: int
    #: What the constructor takes for the arguments that it is not given.
    defaults: dict[str, Any]
    #: Of the algorithm's class, which raises it when the same settings come to give other runs.
    revision: int = 1
    #: Digests of the user's own algorithm and environment. Format 1 has none.
    code: dict[str, str] = Field(default_factory=dict)

    @property
    def settings(self) -> dict[str, Any]:
        """Every setting, whether it was given or is a default."""
        return merged(self.defaults, self.arguments) | self.setup

    @property
    def develops(self) -> bool:
        """Whether any limb starts locked or young. With every point at 0, a run is that with no development."""
        entries = self.settings.get("development") or []
        return any(entry.changes_anything for entry in parse_entries(entries))

    @property
    def identity(self) -> dict[str, Any]:
        """Two recipes give the same curves if this is equal."""
        protocol = {"algo": self.algo, "env": self.env, self.unit: self.budget, "test_every": self.test_every}
        # As a folder stores it, where every key is text.
        return json.loads(json.dumps(protocol | self.settings))


class Criterion(BaseModel):
    """What makes one test better than another."""

    measure: Measure = "test_return"
    lower_is_better: bool = False


class Run(BaseModel):
    name: str
    recipe: Recipe
    first_seed: int
    seed_count: int
    #: For a cell of a grid: the name of its search, and its index along each axis.
    search: str | None = None
    cell: list[int] = []

    @property
    def seeds(self) -> range:
        return range(self.first_seed, self.first_seed + self.seed_count)


class Search(BaseModel):
    name: str
    #: The values of each setting, as text.
    axes: dict[str, list[str]]
    left_out: int
    confirm_seeds: int
    #: The best cell, once they have all run.
    winner: str | None = None


class Plan(BaseModel):
    format: int = FORMAT
    title: str
    description: str = ""
    env: str
    unit: Unit
    measure: Measure = "test_return"
    score: Score = "final"
    lower_is_better: bool = False
    packages: list[str] = []
    versions: dict[str, str] = {}
    runs: list[Run]
    searches: list[Search] = []

    def cells(self, search: Search) -> list[Run]:
        return [run for run in self.runs if run.search == search.name]

    def confirmations(self) -> list[Run]:
        """Each winner again, on seeds that its search never saw."""
        return [
            run.model_copy(
                update={
                    "first_seed": run.first_seed + FRESH_SEED_OFFSET,
                    "seed_count": search.confirm_seeds,
                    "cell": [],
                }
            )
            for search in self.searches
            for run in self.cells(search)
            if run.name == search.winner
        ]

    @property
    def criterion(self) -> Criterion:
        """For choosing each seed's best model. A training episode has no one model, so its test stands for it."""
        measure: Measure = "test_length" if self.measure.endswith("length") else "test_return"
        return Criterion(measure=measure, lower_is_better=self.lower_is_better)

    @property
    def job_count(self) -> int:
        return sum(run.seed_count for run in self.runs) + sum(search.confirm_seeds for search in self.searches)


def merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """``changes`` over ``base``, nested mappings key by key. Lists are replaced whole."""
    return base | {
        key: merged(base[key], value) if isinstance(value, dict) and isinstance(base.get(key), dict) else value
        for key, value in changes.items()
    }
