"""A study with every setting resolved. These models are also what a folder stores, so their fields must last."""

import json
from itertools import combinations
from typing import Any, Literal

from pydantic import BaseModel, Field

from devrl_sb3.config.configuration import Configuration
from devrl_sb3.development.entries import parse_entries
from devrl_sb3.settings import Real
from devrl_sb3.study.spec.schema import DISCOUNTED, Claim, FigureChoices, Measure, Score, Unit, rescored

FORMAT = 2
#: A winner's fresh seeds start this far after the search's, which no study has enough seeds to reach.
FRESH_SEED_OFFSET = 1_000_000


class Recipe(Configuration):
    """All that decides a curve, but for the seed."""

    unit: Unit
    budget: int
    test_every: int
    test_episodes: int = 1
    #: The measures that a curve has besides the plain ones, and the discount if one of them has a use for it.
    recorded: list[str] = Field(default_factory=list)
    discount: float | None = None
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
        further = {"test_episodes": self.test_episodes > 1 and self.test_episodes, "recorded": self.recorded}
        protocol |= {name: value for name, value in further.items() if value}
        protocol |= {} if self.discount is None else {"discount": self.discount}
        # As a folder stores it, where every key is text.
        return json.loads(json.dumps(protocol | self.settings))

    @property
    def paced_by_length(self) -> list[str]:
        """The settings that go by the share of training that is done. With another length it would be another run."""
        return [
            name
            for name, value in self.settings.items()
            if (isinstance(value, str) and value.startswith("lin_"))
            or (isinstance(value, dict) and {"start", "end"} <= value.keys() and "end_step" not in value)
            or name == "exploration_fraction"
        ]

    @property
    def lineage(self) -> str:
        """Equal for two recipes of which the longer goes on from the shorter."""
        identity = self.identity | ({} if self.paced_by_length else {self.unit: None})
        return json.dumps([identity, self.revision, self.code], sort_keys=True)


class Criterion(BaseModel):
    """What makes one test better than another."""

    measure: Measure = "test_return"
    lower_is_better: bool = False


class Scoring(Criterion, extra="forbid"):
    """What a reader may choose otherwise than the study did."""

    score: Score = "final"
    threshold: Real | None = None
    figure: FigureChoices = FigureChoices()


class Run(BaseModel):
    name: str
    recipe: Recipe
    first_seed: int
    seed_count: int
    #: If the count may grow while its comparisons, or its race, are open: up to this.
    most_seeds: int | None = None
    #: For a cell of a grid: the name of its search, and its index along each axis.
    search: str | None = None
    cell: list[int] = []

    @property
    def entry(self) -> str:
        """Its name in the study's file."""
        return self.search or self.name

    @property
    def seeds(self) -> range:
        return range(self.first_seed, self.first_seed + self.seed_count)


class Search(BaseModel):
    name: str
    #: The values of each setting, as text.
    axes: dict[str, list[str]]
    left_out: int
    confirm_seeds: int
    most_confirm_seeds: int | None = None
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
    threshold: float | None = None
    figure: FigureChoices = FigureChoices()
    checkpoint_minutes: float = 5.0
    keep_checkpoints: bool | Literal["small"] = "small"
    #: In a study of several environments, the worst and the best score of this one.
    score_range: tuple[float, float] | None = None
    packages: list[str] = []
    versions: dict[str, str] = {}
    runs: list[Run]
    searches: list[Search] = []
    #: By the runs' names in the file. None for every pair.
    pairs: list[tuple[str, str]] | None = None
    claims: dict[str, Claim] = {}
    margin: float | None = None
    #: With open-ended seeds, the numbers of them at which a pair is judged.
    looks: list[int] = []

    def scored_by(self, choices: dict[str, Any]) -> Plan:
        """A copy with another measure or score."""
        return self.model_copy(update=rescored(self, choices))

    def cells(self, search: Search) -> list[Run]:
        return [run for run in self.runs if run.search == search.name]

    def confirmations(self) -> list[Run]:
        """Each winner again, on seeds that its search never saw."""
        return [
            run.model_copy(
                update={
                    "first_seed": run.first_seed + FRESH_SEED_OFFSET,
                    "seed_count": search.confirm_seeds,
                    "most_seeds": search.most_confirm_seeds,
                    "cell": [],
                }
            )
            for search in self.searches
            for run in self.cells(search)
            if run.name == search.winner
        ]

    @property
    def sign(self) -> int:
        """1 where more of the measure is better."""
        return -1 if self.lower_is_better else 1

    @property
    def score_sign(self) -> int:
        """1 where a higher score is better. A score that is a time is better the lower it is, whatever the measure."""
        return -1 if self.score == "until_threshold" else self.sign

    @property
    def curve_score(self) -> Score:
        """What the curves show: a time has no curve."""
        return "final" if self.score == "until_threshold" else self.score

    def compared(self) -> list[Run]:
        """The plain runs and the winners. A search's cells are never compared with these."""
        return [run for run in self.runs if run.search is None] + self.confirmations()

    def seed_limits(self) -> dict[str, int]:
        """The most seeds that each run of the file may be compared on."""
        plain = {run.name: run.most_seeds or run.seed_count for run in self.runs if run.search is None}
        return plain | {search.name: search.most_confirm_seeds or search.confirm_seeds for search in self.searches}

    def pairs_to_judge(self) -> list[tuple[str, str]]:
        return list(combinations(self.seed_limits(), 2)) if self.pairs is None else self.pairs

    def looks_of(self, pair: tuple[str, str]) -> list[tuple[int, ...]]:
        """At each look, how many seeds of each of the two count. A run with a fixed number gives all of them."""
        limits, open_ended = self.seed_limits(), {run.name for run in self.runs if run.most_seeds and not run.search}
        open_ended |= {search.name for search in self.searches if search.most_confirm_seeds}
        counts = (tuple(look if name in open_ended else limits[name] for name in pair) for look in self.looks or [0])
        return list(dict.fromkeys(counts))

    @property
    def most_jobs(self) -> int:
        cells = sum(run.most_seeds or run.seed_count for run in self.runs if run.search)
        return cells + sum(self.seed_limits().values())

    @property
    def criterion(self) -> Criterion:
        """For choosing each seed's best model. A training episode has no one model, so its test stands for it."""
        measure = self.measure
        if measure.startswith("train_"):
            measure = DISCOUNTED.get(measure, measure).replace("train_", "test_")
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
