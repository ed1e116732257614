"""The masks of developmental layers. A mask has a row for each sample, one for all, or none if nothing is locked."""

import numpy as np

from devrl_sb3.jit import either_way, jit

#: What a layer's ϑ are: all 1; all 0 or 1; or some in between, so that each sample draws its own mask.
OPEN, FIXED, RANDOM = range(3)


@either_way
def expected_mask(shares: np.ndarray, kind: int) -> np.ndarray:
    return np.expand_dims(shares, 0)[: 0 if kind == OPEN else 1]


@either_way
def draw_mask(shares: np.ndarray, kind: int, rows: int, rng: np.random.Generator) -> np.ndarray:
    """Each input is let through with its probability ϑ, which ``shares`` holds."""
    return _draw(shares, rows, rng) if kind == RANDOM else expected_mask(shares, kind)


@jit
def _draw(shares: np.ndarray, rows: int, rng: np.random.Generator) -> np.ndarray:
    mask = np.empty((rows, len(shares)), np.float32)
    for row in range(rows):
        for i in range(len(shares)):
            mask[row, i] = rng.random() < shares[i]
    return mask
