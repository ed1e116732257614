"""The ``development`` argument: what can be checked without an environment."""

import math
from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from devrl_sb3.settings import Count, Real, Whole, unknown

Point = Whole | Literal["never", "auto"]


class ControlBeforePerception(ValueError):
    """A limb would move before the agent can sense it."""


class Entry(BaseModel):
    """One limb, and when it is perceived and controlled."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    limb: str | None = None
    observations: list[Whole] = []
    actions: list[Whole] = []
    perceive: Point = 0
    control: Point | None = None
    unit: Literal["episodes", "steps"] = "episodes"
    neutral: Real | list[Real] | None = None
    stochastic: bool = False
    reset: bool = False
    min_episodes: Count = 500
    max_episodes: Count = 5000

    @property
    def control_point(self) -> Point:
        return self.perceive if self.control is None else self.control

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        automatic = "auto" in (self.perceive, self.control)
        by_index = bool(self.observations or self.actions)
        faults = {
            "give either a limb or indices (observations, actions)": by_index == (self.limb is not None),
            "it has a control point but no actions": (
                by_index and not self.actions and self.control_point != self.perceive
            ),
            "an 'auto' point can't be stochastic, since ϑ grows towards a known point": automatic and self.stochastic,
            "reset needs a deterministic point": self.reset and self.stochastic,
            "min_episodes and max_episodes are for 'auto' points": (
                not automatic and bool({"min_episodes", "max_episodes"} & self.model_fields_set)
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
    return [_parse(position, data) for position, data in enumerate(development)]


def _parse(position: int, data: Any) -> Entry:
    name = describe(position, data)
    if not isinstance(data, Mapping):
        raise ValueError(f"{name}: an entry should be a mapping, such as {{'limb': 'ankles', 'control': 4000}}")
    for key in data:
        if key not in Entry.model_fields:
            raise ValueError(f"{name}: {unknown('key', key, Entry.model_fields)}")
    try:
        entry = Entry.model_validate(data)
    except ValidationError as error:
        raise ValueError(f"{name}: {_first_fault(error)}") from None
    if _may_control_first(entry.perceive, entry.control_point):
        raise ControlBeforePerception(
            f"{name}: a limb can't be controlled ({entry.control_point}) before it is perceived ({entry.perceive})"
        )
    return entry


def _first_fault(error: ValidationError) -> str:
    key = error.errors()[0]["loc"][:1]
    demands = (fault["msg"].removeprefix("Value error, ") for fault in error.errors() if fault["loc"][:1] == key)
    return " ".join([*map(str, key), ", or ".join(dict.fromkeys(text.removeprefix("Input ") for text in demands))])


def _may_control_first(perceive: Point, control: Point) -> bool:
    if control == "never":
        return False
    if control == "auto":  # It waits for the limb to be perceived.
        return perceive == "never"
    return control < (math.inf if isinstance(perceive, str) else perceive)
