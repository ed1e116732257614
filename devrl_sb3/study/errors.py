"""What a study tells its user, without a traceback."""

#: The keys and indices that lead to a value in a study file.
Place = tuple[str | int, ...]


class StudyError(Exception):
    """The file, a flag or the folder is refused. Nothing has been trained or changed."""

    def __init__(self, message: str, *place: str | int) -> None:
        super().__init__(message)
        self.place: Place = place


class ClusterError(Exception):
    """The scheduler is out of reach. The finished seeds are safe."""
