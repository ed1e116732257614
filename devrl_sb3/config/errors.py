"""A fault in what the user wrote, which is told in one line."""

from collections.abc import Iterator
from contextlib import contextmanager

#: The keys and indices that lead to a value.
Place = tuple[str | int, ...]


class ConfigError(Exception):
    """A file or a setting is refused. ``place`` says where the fault is, for whoever knows the file."""

    def __init__(self, message: str, *place: str | int) -> None:
        super().__init__(message)
        self.place: Place = place


def one_line(error: BaseException) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())[:500]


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
