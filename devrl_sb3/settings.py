"""What a constructor's arguments may be. Their annotations are the rules."""

import difflib
import inspect
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from typing import Annotated, Any, Literal, NotRequired, TypedDict

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError, with_config

from devrl_sb3.limits import check_limit


def _as_number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("Input should be a number")
    if isinstance(value, str):  # YAML 1.1 reads 1e-3 as text.
        with suppress(ValueError):
            return float(value)
    return value


_NUMBER = BeforeValidator(_as_number)

Real = Annotated[float, Field(allow_inf_nan=False), _NUMBER]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False), _NUMBER]
Fraction = Annotated[float, Field(ge=0, le=1), _NUMBER]
PositiveFraction = Annotated[float, Field(gt=0, le=1), _NUMBER]
Whole = Annotated[int, Field(ge=0), _NUMBER]
Count = Annotated[int, Field(ge=1), _NUMBER]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False), _NUMBER]
FractionUnderOne = Annotated[Fraction, Field(lt=1)]
Limit = Positive | Literal["auto"] | None


@with_config(extra="forbid")
class Linear[Value](TypedDict):
    """A schedule as plain data: ``start`` until one point, then straight to ``end`` at another.

    The points are shares of a call to ``learn``, or else counts of all the steps that the model has ever made.
    """

    start: Value
    end: Value
    start_fraction: NotRequired[Fraction]
    end_fraction: NotRequired[Fraction]
    start_step: NotRequired[Whole]
    end_step: NotRequired[Whole]


def _in_order(schedule: Linear[Any]) -> Linear[Any]:
    if schedule.keys() & {"start_step", "end_step"}:
        if schedule.keys() & {"start_fraction", "end_fraction"}:
            raise ValueError("Input should have its points as steps or as fractions, not as both")
        if schedule.get("start_step", 0) >= schedule.get("end_step", 0):
            raise ValueError("Input should have an end_step after its start_step")
    if schedule.get("start_fraction", 0) >= schedule.get("end_fraction", 1):
        raise ValueError("Input should have its start_fraction before its end_fraction")
    return schedule


_IN_ORDER = AfterValidator(_in_order)
_Spread = Positive | list[Positive]

Rate = NonNegative | Annotated[Linear[NonNegative], _IN_ORDER] | Callable[[float], float]
Sigma = _Spread | Annotated[Linear[_Spread], _IN_ORDER] | Callable[[float], Any]

#: As in RL Zoo, these may be ``lin_0.001``: from that value down to 0 at the end of training.
SCHEDULES = ("learning_rate", "critic_learning_rate", "clip_range", "clip_range_vf", "delta_std")


def constructor_parameters(cls: type) -> dict[str, inspect.Parameter]:
    """Every keyword that ``cls`` takes, following ``**kwargs`` up to the parents that receive it."""
    found: dict[str, inspect.Parameter] = {}
    for parent in cls.__mro__:
        if "__init__" not in vars(parent):
            continue
        _, *parameters = inspect.signature(vars(parent)["__init__"]).parameters.values()
        for parameter in parameters:
            if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                found.setdefault(parameter.name, parameter)
        if all(parameter.kind != parameter.VAR_KEYWORD for parameter in parameters):
            break
    return found


def checked(cls: type, name: str, value: Any) -> Any:
    """``value`` as the type that setting ``name`` of ``cls`` is annotated with, or a one-line error."""
    try:
        typed = _rule(cls, name).validate_python(value)
    except ValidationError as error:
        raise ValueError(f"{cls.__name__}: {name}={value!r} {explain(error)}") from None
    check_limit(name, typed)
    return typed


def explain(error: ValidationError) -> str:
    """What the value should have been, in one line that starts with "should"."""
    demands = (fault["msg"].removeprefix("Value error, ").removeprefix("Input ") for fault in error.errors())
    return ", or ".join(dict.fromkeys(demands))


def unknown(kind: str, name: Any, known: Iterable[str]) -> str:
    """The message for a name that is not among the ``known`` ones."""
    names = sorted(known)
    nearest = difflib.get_close_matches(str(name), names, n=1)
    hint = f" (did you mean {nearest[0]!r}?)" if nearest else ""
    return f"unknown {kind} {name!r}{hint}; known: {', '.join(names) or 'none'}"


def copy_containers(value: Any) -> Any:
    """Unlike ``deepcopy``, this shares what they hold, such as a trained network."""
    if type(value) is dict:
        return {key: copy_containers(item) for key, item in value.items()}
    return [copy_containers(item) for item in value] if type(value) is list else value


@cache
def _rule(cls: type, name: str) -> TypeAdapter[Any]:
    declared = getattr(cls, "settings", {})
    annotation = declared[name] if name in declared else constructor_parameters(cls)[name].annotation
    rule = Any if annotation is inspect.Parameter.empty else annotation
    return TypeAdapter(rule, config=ConfigDict(arbitrary_types_allowed=True))
