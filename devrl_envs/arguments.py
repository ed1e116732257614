"""Checks that refuse a senseless argument by name."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray


def finite(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise ValueError(f"{name} must be a finite number, not {value!r}")
    return float(value)


def non_negative(name: str, value: Any) -> float:
    if finite(name, value) < 0:
        raise ValueError(f"{name} must be 0 or more, not {value!r}")
    return float(value)


def positive(name: str, value: Any) -> float:
    if finite(name, value) <= 0:
        raise ValueError(f"{name} must be more than 0, not {value!r}")
    return float(value)


def share(name: str, value: Any) -> float:
    if not 0 <= finite(name, value) <= 1:
        raise ValueError(f"{name} must be from 0 to 1, not {value!r}")
    return float(value)


def count(name: str, value: Any, limit: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not 1 <= int(value) <= limit:
        raise ValueError(f"{name} must be a whole number from 1 to {limit:,}, not {value!r}")
    return int(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def vector(name: str, value: Any, size: int) -> NDArray[np.float64]:
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} must have shape ({size},), not be ragged: {value!r}") from error
    if array.shape != (size,):
        raise ValueError(f"{name} must have shape ({size},), not {array.shape}")
    if array.dtype.kind not in "fiu" or not np.isfinite(array).all():
        raise ValueError(f"{name} must hold only finite numbers, not {value!r}")
    return array.astype(np.float64)
