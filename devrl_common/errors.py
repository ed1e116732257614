"""Exceptions that callers may want to catch, importable without loading MuJoCo or torch."""


class DivergenceError(FloatingPointError, RuntimeError):
    """A simulation or a learning rule produced numbers that mean nothing."""
