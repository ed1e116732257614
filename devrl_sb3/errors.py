"""Errors of our own."""


class DivergenceError(FloatingPointError):
    """Learning met a number that is not finite."""
