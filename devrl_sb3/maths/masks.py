"""The masks of developmental layers. A mask has a row for each sample, one for all, or none if nothing is locked."""

import numpy as np

from devrl_sb3.jit import either_way

#: What a layer's ϑ are: all 1; all 0 or 1; or some in between, so that each sample draws its own mask.
OPEN, FIXED, RANDOM = range(3)


@either_way
def expected_mask(shares: np.ndarray, kind: int) -> np.ndarray:
    return shares.reshape(1, len(shares))[: 0 if kind == OPEN else 1]


@either_way
def draw_mask(shares: np.ndarray, kind: int, rows: int, rng: np.random.Generator) -> np.ndarray:
    """Each input is let through with its probability ϑ, which ``shares`` holds."""
    if kind != RANDOM:
        return expected_mask(shares, kind)
    return (rng.random((rows, len(shares))) < shares).astype(np.float32)
