"""Faults that are reported in one line."""

from collections.abc import Iterator
from contextlib import contextmanager

from devrl_sb3.config.errors import ConfigError


class CommandError(Exception):
    """A command cannot go on. Its message is all that the user is shown."""


@contextmanager
def blaming_input() -> Iterator[None]:
    """Around code that acts on what the user typed, where RL Zoo and SB3 refuse things with any kind of error."""
    try:
        yield
    except CommandError:
        raise
    except Exception as error:
        speaks_for_itself = (
            isinstance(error, ConfigError | ValueError | TypeError | AssertionError) or type(error) is LookupError
        )
        raise CommandError(
            str(error) if speaks_for_itself and str(error) else f"{type(error).__name__}: {error}"
        ) from error
