"""Finds a user's code in the places that a fast path would skip."""

from collections.abc import Iterable

_LIBRARIES = ("devrl_sb3.", "stable_baselines3.")


def is_overridden(owner: object, methods: Iterable[str]) -> bool:
    """Whether a subclass, or a patch on the object or on its class, replaces any of these methods."""
    for name in methods:
        if (method := getattr(owner, name, None)) is None:
            continue
        # Not `__module__`, which a decorator copies from the function that it wraps.
        if not getattr(method, "__globals__", {}).get("__name__", "").startswith(_LIBRARIES):
            return True
    return False
