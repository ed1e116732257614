"""Seeds and the global generators, which SB3's learners and some environments draw from."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch


def continued_seed(seed: int, steps: int) -> int:
    """The seed of a run that goes on after ``steps`` steps. Its first seed would play the same numbers again."""
    # 31 bits leave room for the index that a VecEnv adds.
    return int(np.random.SeedSequence([seed, steps]).generate_state(1)[0] >> 1) if steps else seed


def global_states() -> tuple[Any, ...]:
    gpu_states = torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []
    return random.getstate(), np.random.get_state(), torch.default_generator.get_state(), gpu_states  # noqa: NPY002


def set_global_states(states: tuple[Any, ...]) -> None:
    random.setstate(states[0])
    np.random.set_state(states[1])  # noqa: NPY002
    torch.default_generator.set_state(states[2])
    torch.cuda.set_rng_state_all(states[3][: torch.cuda.device_count()] if states[3] else [])


@contextmanager
def own_randomness(seed: int | None = None) -> Iterator[None]:
    """Lend the global generators, seeded if asked, and afterwards put them back as they were."""
    states = global_states()
    if seed is not None:
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        torch.default_generator.manual_seed(seed)
    try:
        yield
    finally:
        set_global_states(states)
