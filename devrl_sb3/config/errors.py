"""A fault in what the user wrote, which is told in one line."""

#: The keys and indices that lead to a value.
Place = tuple[str | int, ...]


class ConfigError(Exception):
    """A file or a setting is refused. ``place`` says where the fault is, for whoever knows the file."""

    def __init__(self, message: str, *place: str | int) -> None:
        super().__init__(message)
        self.place: Place = place


def one_line(error: BaseException) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())[:500]
