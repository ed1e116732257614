"""Checked settings. A study's folder stores them, so their fields must last."""

from typing import Any

from pydantic import BaseModel


class Configuration(BaseModel):
    """All that makes a model and its environments, but for the seed."""

    algo: str
    class_path: str
    env: str
    #: The Zoo's keys, such as ``normalize``, which say how the environment and the action noise are made.
    setup: dict[str, Any]
    #: What the constructor is given.
    arguments: dict[str, Any]
