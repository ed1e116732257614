"""The ``development`` argument: what can be checked without an environment."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from devrl_sb3.settings import Count, NonNegative, PositiveFraction, Real, Whole, unknown

Point = Whole | Literal["never", "auto"]
#: As a limb's name, every dimension that no other entry has.
ALL = "all"


class PointsOutOfOrder(ValueError):
    """A limb would move before the agent can sense it, or be grown or locked again before it moves."""


class YoungBody(BaseModel):
    """How a limb's joints differ from the model's own, before it grows."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    stiffness: NonNegative = 0.0
    damping: NonNegative = 0.0
    range: PositiveFraction = 1.0
    mass: PositiveFraction = 1.0


class Entry(BaseModel):
    """One limb: when it is perceived and controlled, and how it grows."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: Annotated[str, Field(pattern=r"^[\w-]+$")] | None = None  # It is part of dotted paths and of log keys.
    limb: str | None = None
    joints: list[str] | str = []
    observations: list[Whole] | dict[str, list[Whole] | Literal["all"]] = []
    actions: list[Whole] = []
    perceive: Point = 0
    control: Point | None = None
    unit: Literal["episodes", "steps"] = "episodes"
    neutral: Real | list[Real] | None = None
    stochastic: bool = False
    reset: bool = False
    strength: PositiveFraction = 1.0
    grown: Point | None = None
    relock: Annotated[list[Whole | Literal["never"]], Field(min_length=2, max_length=2)] | None = None
    body: YoungBody | None = None
    min_episodes: Count = 500
    max_episodes: Count = 5000

    @property
    def control_point(self) -> Point:
        return self.perceive if self.control is None else self.control

    @property
    def grown_point(self) -> Point | None:
        """None where the limb is adult as soon as it is controlled."""
        return None if self.grown == self.control_point != "auto" else self.grown

    @property
    def patterns(self) -> list[str]:
        return [self.joints] if isinstance(self.joints, str) else self.joints

    @property
    def has_dimensions(self) -> bool:
        """If not, it is only a stage, for the environment's ``develop``."""
        return bool(self.limb is not None or self.joints or self.observations or self.actions)

    @property
    def grows(self) -> bool:
        return self.grown is not None or self.body is not None

    @property
    def changes_anything(self) -> bool:
        is_young = self.strength < 1 or self.body not in (None, YoungBody()) or not self.has_dimensions
        return bool(self.perceive or self.control or self.relock or (self.grown and is_young))

    def label(self, position: int) -> str:
        return self.name or self.limb or f"entry_{position}"

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        given, automatic = self.model_fields_set, "auto" in (self.perceive, self.control)
        by_index, is_stage = bool(self.observations or self.actions), self.name is not None and self.grown is not None
        ways = (self.limb is not None) + bool(self.joints) + bool(self.actions or (by_index and not self.joints))
        faults = {
            "give either a limb or joints or indices (observations, actions)": ways > 1 or not (ways or is_stage),
            "it has a control point but no actions": (
                by_index and not (self.actions or self.joints) and self.control_point != self.perceive
            ),
            "an 'auto' point can't be stochastic, since ϑ grows towards a known point": automatic and self.stochastic,
            "reset needs a deterministic point": self.reset and self.stochastic,
            "strength needs 'grown', the point at which it is whole, or 'never'": (
                self.strength < 1 and self.grown is None
            ),
            "body needs 'grown' or 'control', the point at which it is the model's own, or 'never'": (
                self.body is not None and self.grown is None and self.control is None and "perceive" not in given
            ),
            "min_episodes and max_episodes are for 'auto' points": (
                not (automatic or self.grown == "auto") and bool({"min_episodes", "max_episodes"} & given)
            ),
            f"min_episodes ({self.min_episodes}) is above max_episodes ({self.max_episodes})": (
                self.min_episodes > self.max_episodes
            ),
        }
        for message, applies in faults.items():
            if applies:
                raise ValueError(message)
        return self


def describe(position: int, entry: Any) -> str:
    """How messages name an entry."""
    shown = entry.model_dump(exclude_unset=True) if isinstance(entry, Entry) else entry
    return f"development[{position}] = {shown!r}"


def parse_entries(development: Any) -> list[Entry]:
    if development is None:
        return []
    if not isinstance(development, list | tuple):
        raise ValueError(
            f"development should be a list such as [{{'limb': 'ankles', 'control': 4000}}], not {development!r}"
        )
    entries = [_parse(position, data) for position, data in enumerate(development)]
    labels = [entry.label(position) for position, entry in enumerate(entries)]
    for position, entry in enumerate(entries):
        # A limb that is named twice is refused by its dimensions.
        if (first := labels.index(labels[position])) < position and (entry.name or entries[first].name):
            raise ValueError(f"{describe(position, entry)}: development[{first}] is named {labels[first]!r} too")
    return entries


@contextmanager
def blaming(position: int, entry: Entry) -> Iterator[None]:
    """Name the entry in any ``ValueError``."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{describe(position, entry)}: {error}") from None


def _parse(position: int, data: Any) -> Entry:
    name = describe(position, data)
    if not isinstance(data, Mapping):
        raise ValueError(f"{name}: an entry should be a mapping, such as {{'limb': 'ankles', 'control': 4000}}")
    for key in data:
        if key not in Entry.model_fields:
            raise ValueError(f"{name}: {unknown('key', key, Entry.model_fields)}")
    for key in data["body"] if isinstance(data.get("body"), Mapping) else ():
        if key not in YoungBody.model_fields:
            raise ValueError(f"{name}: {unknown('key of body', key, YoungBody.model_fields)}")
    try:
        entry = Entry.model_validate(data)
    except ValidationError as error:
        raise ValueError(f"{name}: {_first_fault(error)}") from None
    if fault := _disorder(entry):
        raise PointsOutOfOrder(f"{name}: {fault}")
    return entry


def _first_fault(error: ValidationError) -> str:
    place = error.errors()[0]["loc"]
    key = place[:2] if place[:1] == ("body",) else place[:1]
    faults = (fault for fault in error.errors() if fault["loc"][: len(key)] == key)
    demands = (fault["msg"].removeprefix("Value error, ").removeprefix("Input ") for fault in faults)
    return " ".join([*map(str, key), ", or ".join(dict.fromkeys(demands))])


def _disorder(entry: Entry) -> str | None:
    control = entry.control_point
    if _may_control_first(entry.perceive, control):
        return f"a limb can't be controlled ({control}) before it is perceived ({entry.perceive})"
    earliest = 0 if control == "auto" else as_count(control)
    if entry.grown not in (None, "never") and (control == "never" or as_count(entry.grown) < earliest):
        return f"a limb can't be grown ({entry.grown}) before it is controlled ({control})"
    if entry.relock and not earliest < as_count(entry.relock[0]) < as_count(entry.relock[1]):
        return f"relock should be [from, until], in that order and after the limb is controlled ({control})"
    return None


def as_count(point: Point | None) -> float:
    """Infinite for ``"never"`` and ``"auto"``, which no count reaches."""
    return point if isinstance(point, int) else math.inf


def _may_control_first(perceive: Point, control: Point) -> bool:
    if control == "never":
        return False
    if control == "auto":  # It waits for the limb to be perceived.
        return perceive == "never"
    return control < as_count(perceive)
