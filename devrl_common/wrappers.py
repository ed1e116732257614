"""The walk through an environment's wrappers."""

from typing import Any

import gymnasium as gym


def layers(env: gym.Env) -> list[Any]:
    """From the outermost wrapper to the bare environment."""
    return [env, *layers(env.env)] if isinstance(env, gym.Wrapper) else [env]
