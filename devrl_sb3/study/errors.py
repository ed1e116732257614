"""What a study tells its user, without a traceback."""

from devrl_sb3.config.errors import ConfigError


class StudyError(ConfigError):
    """The file, a flag or the folder is refused. Nothing has been trained or changed."""


class ClusterError(Exception):
    """The scheduler is out of reach. The finished seeds are safe."""
