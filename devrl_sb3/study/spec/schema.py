"""The keys of a study file. A run's other keys are its algorithm's, and are checked in ``resolving``."""

import unicodedata
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from devrl_sb3.limits import LIMITS
from devrl_sb3.settings import Count, Whole, unknown
from devrl_sb3.study.errors import StudyError

Unit = Literal["episodes", "steps"]
Measure = Literal["test_return", "train_return", "test_length", "train_length"]
Score = Literal["final", "best", "mean"]
Base = Literal["zoo", "none"]

Length = Annotated[Count, Field(le=LIMITS["steps"])]

_CHOICES = {"measure": Measure, "score": Score, "base": Base}


def _printable(name: str) -> str:
    if any(unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp") for character in name):
        raise ValueError("should be one line of printable text")
    return name


Name = Annotated[str, Field(min_length=1, max_length=200), AfterValidator(_printable)]


class RunEntry(BaseModel):
    """One entry of ``runs``. Its extra keys are its settings."""

    model_config = ConfigDict(extra="allow")

    algo: str
    base: Base = "zoo"
    episodes: Length | None = None
    steps: Length | None = None
    seeds: Count | None = None
    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


class StudyFile(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    title: Name | None = None
    description: str = ""
    env: str
    env_kwargs: dict[str, Any] = {}
    episodes: Length | None = None
    steps: Length | None = None
    seeds: Count
    first_seed: Annotated[Whole, Field(le=10**9)] = 0
    confirm_seeds: Count | None = None
    test_every: Count = 1
    measure: Measure = "test_return"
    score: Score = "final"
    lower_is_better: bool = False
    base: Base = "zoo"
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
    try:
        return StudyFile.model_validate(_with_base_none(data))
    except ValidationError as error:
        # A misspelt key is also a missing one; the misspelling is the cause.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    *parents, key = place = [part for part in fault["loc"] if part != "[key]"]
    if fault["type"] == "extra_forbidden":
        raise StudyError(unknown("key", key, StudyFile.model_fields), *place)
    if fault["type"] == "missing":
        raise StudyError(f"`{key}` is missing; the keys here are: {', '.join(fault['input']) or 'none'}", *parents)
    if fault["type"] == "literal_error":
        raise StudyError(unknown(str(key), fault["input"], get_args(_CHOICES[str(key)])), *place)
    if fault["type"] == "model_type":
        raise StudyError(f"should be a mapping such as {{algo: nfac}}, not {fault['input']!r}", *place)
    demand = fault["msg"].removeprefix("Value error, ").removeprefix("Input ")
    raise StudyError(f"{demand}; got {fault['input']!r}", *place)


def _with_base_none(data: dict[str, Any]) -> dict[str, Any]:
    """``base: None`` and ``base: null`` can only mean ``base: none``."""
    runs = data.get("runs")
    for holder in (data, *(runs.values() if isinstance(runs, dict) else ())):
        if isinstance(holder, dict) and "base" in holder:
            holder["base"] = str(holder["base"]).lower()
    return data
