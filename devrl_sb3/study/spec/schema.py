"""The keys of a study file. A run's other keys are its algorithm's, and are checked in ``resolving``."""

import re
import unicodedata
from itertools import chain
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PlainValidator,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from devrl_sb3.limits import LIMITS
from devrl_sb3.settings import Count, Fraction, Positive, Real, Whole, unknown
from devrl_sb3.study.errors import StudyError

Unit = Literal["episodes", "steps"]
#: Every curve has these.
PLAIN_MEASURES = ("test_return", "train_return", "test_length", "train_length")
#: Each with its plain counterpart.
DISCOUNTED = {"test_discounted_return": "test_return", "train_discounted_return": "train_return"}
#: How the numbers under a key of ``info`` become one for an episode, as in ``mean.x_velocity``.
REDUCTIONS = ("mean", "sum", "last")
Score = Literal["final", "best", "mean", "until_threshold"]
Base = Literal["zoo", "none"]
Expectation = Literal["better", "worse", "the same", "no better"]

Length = Annotated[Count, Field(le=LIMITS["steps"])]
FirstSeed = Annotated[Whole, Field(le=10**9)]

_CHOICES = {"score": Score, "base": Base, "expect": Expectation}
#: Of a figure, in inches.
WIDTHS = {"column": 3.3, "page": 6.8}


def _measure(name: str) -> str:
    reduction, _, key = name.partition(".")
    if name not in (*PLAIN_MEASURES, *DISCOUNTED) and not (reduction in REDUCTIONS and re.fullmatch(r"[\w./-]+", key)):
        known = (*PLAIN_MEASURES, *DISCOUNTED, *(f"{each}.KEY" for each in REDUCTIONS))
        raise ValueError(unknown("measure", name, known))
    return name


Measure = Annotated[str, AfterValidator(_measure)]


def _printable(name: str) -> str:
    if any(unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp") for character in name):
        raise ValueError("should be one line of printable text")
    return name


Name = Annotated[str, Field(min_length=1, max_length=200), AfterValidator(_printable)]


class SeedRange(BaseModel):
    """Seeds until the run's comparisons are settled."""

    model_config = ConfigDict(extra="forbid")

    min: Count
    max: Count


def _seeds(value: Any) -> int | SeedRange:
    """By hand, since a union's error would list both of its forms."""
    if not isinstance(value, dict):
        return _COUNT.validate_python(value)
    if value.keys() != {"min", "max"} or (seeds := SeedRange(**value)).min > seeds.max:
        raise ValueError("should be a number, or a range such as {min: 10, max: 50}")
    return seeds if seeds.min < seeds.max else seeds.max


def _comparisons(value: Any) -> str | list[tuple[str, str]]:
    if isinstance(value, str | int | float):
        return str(value)
    if not (
        value and isinstance(value, list) and all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in value)
    ):
        raise ValueError("should be a baseline's name, or pairs of names such as [[A, B], [A, C]]")
    return [(str(first), str(second)) for first, second in value]


def seed_limits(seeds: int | SeedRange) -> tuple[int, int]:
    return (seeds.min, seeds.max) if isinstance(seeds, SeedRange) else (seeds, seeds)


_COUNT: TypeAdapter[int] = TypeAdapter(Count)
Seeds = Annotated[int | SeedRange, PlainValidator(_seeds)]


class FigureChoices(BaseModel):
    """Of the figure for a paper."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    runs: Annotated[list[str], Field(min_length=1, max_length=12)] | None = None
    axis: Literal["episodes", "steps", "cpu_seconds"] | None = None
    curve: Literal["score", "best", "rolling", "smoothed"] = "score"
    smoothing: Count = 10
    log_x: bool = False
    log_y: bool = False
    width: Literal["column", "page"] | Annotated[Real, Field(ge=2, le=20)] = "column"

    @model_validator(mode="after")
    def _smooths_if_asked(self) -> Self:
        if "smoothing" in self.model_fields_set and "curve" not in self.model_fields_set:
            self.curve = "smoothed"
        return self


class Claim(BaseModel):
    """What one run is expected to be against another. What it leaves out is as in the study."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    run: str
    against: str
    expect: Expectation = "better"
    #: The episode or step at which both are scored, in the place of the end.
    at: Length | None = None
    measure: Measure | None = None
    lower_is_better: bool | None = None
    score: Score | None = None
    threshold: Real | None = None
    margin: Positive | None = None

    @property
    def scoring(self) -> dict[str, Any]:
        return self.model_dump(include={"measure", "lower_is_better", "score", "threshold"}, exclude_none=True)


def rescored(study: Any, choices: dict[str, Any]) -> dict[str, Any]:
    """``choices`` of how to score a study, and what they undo of the study's own."""
    if chose_measure := choices.get("measure", study.measure) != study.measure:
        choices = {"lower_is_better": False, "threshold": None} | choices  # Low returns are never good.
    if chose_measure or (choices.get("score", study.score) == "until_threshold") != (study.score == "until_threshold"):
        choices = choices | {"margin": None, "score_range": None}  # They are in the unit of the study's own score.
    return choices


class RunEntry(BaseModel):
    """One entry of ``runs``. Its extra keys are its settings."""

    model_config = ConfigDict(extra="allow")

    algo: str
    base: Base = "zoo"
    episodes: Length | None = None
    steps: Length | None = None
    seeds: Seeds | None = None
    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}
    race: bool = False

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


class StudyFile(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    title: Name | None = None
    description: str = ""
    env: str | Annotated[list[str], Field(min_length=1)]
    score_ranges: dict[str, tuple[Real, Real]] = {}
    env_kwargs: dict[str, Any] = {}
    episodes: Length | None = None
    steps: Length | None = None
    seeds: Seeds
    first_seed: FirstSeed = 0
    confirm_seeds: Seeds | None = None
    compare: Annotated[str | list[tuple[str, str]], PlainValidator(_comparisons)] | None = None
    claims: Annotated[dict[Name, Claim], Field(max_length=100)] = {}
    margin: Positive | None = None
    test_every: Count = 1
    test_episodes: Annotated[Count, Field(le=10_000)] = 1
    measure: Measure = "test_return"
    record: list[Measure] = []
    discount: Fraction = 0.99
    score: Score = "final"
    threshold: Real | None = None
    lower_is_better: bool = False
    base: Base = "zoo"
    checkpoint_minutes: Positive = 5.0
    keep_checkpoints: bool | Literal["small"] = "small"
    figure: FigureChoices = FigureChoices()
    anchors: Any = None
    runs: Annotated[dict[Name, RunEntry], Field(min_length=1)]

    @property
    def unit(self) -> Unit:
        return "steps" if self.episodes is None else "episodes"

    def budget(self, run: RunEntry | None = None) -> int:
        """How many episodes or steps a seed trains for."""
        return getattr(run, self.unit, None) or getattr(self, self.unit)

    def base_of(self, run: RunEntry) -> Base:
        return run.base if "base" in run.model_fields_set else self.base

    @property
    def env_ids(self) -> list[str]:
        return [self.env] if isinstance(self.env, str) else self.env

    @property
    def recorded(self) -> list[str]:
        """The measures that its curves have besides the plain ones."""
        claimed = (claim.measure for claim in self.claims.values() if claim.measure)
        return sorted({self.measure, *self.record, *claimed}.difference(PLAIN_MEASURES))

    @property
    def pairs(self) -> list[tuple[str, str]] | None:
        """Each run to be judged, with the one that it is judged against. None for every pair."""
        if isinstance(self.compare, str):
            return [(name, self.compare) for name in self.runs if name != self.compare]
        return self.compare

    @model_validator(mode="after")
    def _refers_to_what_is_there(self) -> Self:
        pairs = self.pairs or []
        for name in [self.compare] if isinstance(self.compare, str) else chain(*pairs):
            if name not in self.runs:
                raise StudyError(unknown("run", name, self.runs), "compare")
        for name in (name for name in self.figure.runs or () if name not in self.runs):
            raise StudyError(unknown("run", name, self.runs), "figure", "runs")
        if (self.score == "until_threshold") != (self.threshold is not None):
            raise StudyError("`score: until_threshold` and a `threshold` go together", "score")
        if len(set(self.env_ids)) < len(self.env_ids):
            raise StudyError("an environment is repeated", "env")
        if self.score_ranges and (isinstance(self.env, str) or self.score_ranges.keys() != set(self.env_ids)):
            raise StudyError("should have [worst, best] for each of a list of environments", "score_ranges")
        for env_id in (env_id for env_id, (worst, best) in self.score_ranges.items() if worst == best):
            raise StudyError("should have two different scores", "score_ranges", env_id)
        if any(first == second for first, second in pairs) or len(set(map(frozenset, pairs))) < len(pairs):
            raise StudyError("a run is compared with itself, or a pair is given twice", "compare")
        for name, run in self.runs.items():
            if run.race and not run.grid:
                raise StudyError("needs a `grid`, whose cells then race", "runs", name, "race")
        ranges = {seed_limits(each) for each in self._all_seeds() if isinstance(each, SeedRange)}
        if len(ranges) > 1:
            raise StudyError(f"a study has one range of seeds, not {' and '.join(map(str, sorted(ranges)))}", "seeds")
        return self

    @model_validator(mode="after")
    def _claims_can_be_judged(self) -> Self:
        for name, claim in self.claims.items():
            for key in (key for key in ("run", "against") if getattr(claim, key) not in self.runs):
                raise StudyError(unknown("run", getattr(claim, key), self.runs), "claims", name, key)
            if claim.run == claim.against:
                raise StudyError("a run is compared with itself", "claims", name, "against")
            if (claim.at or 0) > (end := min(self.budget(self.runs[each]) for each in (claim.run, claim.against))):
                raise StudyError(f"is past the end of its runs, at {end:,} {self.unit}", "claims", name, "at")
            scoring = vars(self) | rescored(self, claim.scoring)
            is_a_time = scoring["score"] == "until_threshold"
            if (is_a_time and scoring["threshold"] is None) or (claim.threshold is not None and not is_a_time):
                raise StudyError("`score: until_threshold` and a `threshold` go together", "claims", name)
            if claim.expect in ("the same", "no better") and not (claim.margin or scoring["margin"]):
                raise StudyError("needs a `margin`, in the unit of its score", "claims", name, "expect")
        return self

    @property
    def seed_range(self) -> SeedRange | None:
        return next((each for each in self._all_seeds() if isinstance(each, SeedRange)), None)

    def _all_seeds(self) -> list[int | SeedRange | None]:
        return [self.seeds, self.confirm_seeds, *(run.seeds for run in self.runs.values())]

    @model_validator(mode="after")
    def _one_unit(self) -> Self:
        if (self.episodes is None) == (self.steps is None):
            raise StudyError("give either `episodes` or `steps`" + (", not both" if self.steps else ""))
        other = "steps" if self.unit == "episodes" else "episodes"
        for name, run in self.runs.items():
            if getattr(run, other) is not None:
                raise StudyError(f"this study counts {self.unit}, and so must its runs", "runs", name, other)
        return self


def parse(data: dict[str, Any]) -> StudyFile:
    return validated(StudyFile, _with_base_none(data))


def validated[Keys: BaseModel](kind: type[Keys], data: Any) -> Keys:
    """Or else a `StudyError` with the place of the first fault."""
    try:
        return kind.model_validate(data)
    except ValidationError as error:
        # A misspelt key is also a missing one; the misspelling is the cause.
        fault, *_ = errors = sorted(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    faults = [each for each in errors if each["loc"][:-1] == fault["loc"][:-1]]
    place, holder, is_union = list[str | int](), data, False
    for part in (part for part in fault["loc"] if part != "[key]"):  # Pydantic also names the member of a union.
        is_there = isinstance(holder, dict) and (part in holder or str(part) in map(str, holder))
        if is_there or (isinstance(part, int) and isinstance(holder, list)) or fault["type"] == "missing":
            place.append(part)
            holder = holder.get(part) if isinstance(holder, dict) else None
        else:
            is_union = True
    *parents, key = place or [""]
    if fault["type"] == "extra_forbidden":
        holding = Claim if "claims" in parents else FigureChoices if parents else kind
        raise StudyError(unknown("key", key, holding.model_fields), *place)
    if fault["type"] == "missing":
        raise StudyError(f"`{key}` is missing; the keys here are: {', '.join(fault['input']) or 'none'}", *parents)
    if fault["type"] == "literal_error" and key in _CHOICES:
        raise StudyError(unknown(str(key), fault["input"], get_args(_CHOICES[str(key)])), *place)
    if fault["type"] == "model_type":
        example = {"runs": "{algo: nfac}", "claims": "{run: A, against: B}"}.get(str(place[0]), "{axis: steps}")
        raise StudyError(f"should be a mapping such as {example}, not {fault['input']!r}", *place)
    demands = (
        each["msg"].removeprefix("Value error, ").removeprefix("Input ") for each in faults if is_union or each is fault
    )
    demand = ", or ".join(dict.fromkeys(demands))
    raise StudyError(demand if demand.startswith("unknown") else f"{demand}; got {fault['input']!r}", *place)


def _with_base_none(data: dict[str, Any]) -> dict[str, Any]:
    """``base: None`` and ``base: null`` can only mean ``base: none``."""
    runs = data.get("runs")
    for holder in (data, *(runs.values() if isinstance(runs, dict) else ())):
        if isinstance(holder, dict) and "base" in holder:
            holder["base"] = str(holder["base"]).lower()
    return data
