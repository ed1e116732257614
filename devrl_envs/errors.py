"""Exceptions that callers may want to catch, importable without loading MuJoCo."""


class DivergenceError(RuntimeError):
    """The simulation produced numbers that mean nothing. The episode is lost; `reset` starts a new one."""
