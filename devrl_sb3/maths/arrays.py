"""Operations on arrays whose NumPy forms take Numba seconds to compile, or are not there."""

import numpy as np

from devrl_sb3.jit import jit, jit_in_place


@jit_in_place
def copy_into(target: np.ndarray, source: np.ndarray) -> None:
    """``target[:] = source`` for contiguous arrays of one size."""
    to, values = target.flat, source.flat
    for i in range(target.size):
        to[i] = values[i]


@jit
def rows_where(rows: np.ndarray, is_kept: np.ndarray) -> np.ndarray:
    """``rows[is_kept]``, of shape (B, d)."""
    kept, count = np.empty((is_kept.sum(), rows.shape[1]), rows.dtype), 0
    for row in range(len(is_kept)):
        if is_kept[row]:
            for i in range(rows.shape[1]):
                kept[count, i] = rows[row, i]
            count += 1
    return kept


@jit
def select_rows(is_first: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Each row from ``first`` or from ``second``."""
    selected = second.copy()
    target, source = selected.reshape(len(is_first), -1), first.reshape(len(is_first), -1)
    for row in range(len(is_first)):
        for i in range(source.shape[1] if is_first[row] else 0):
            target[row, i] = source[row, i]
    return selected


@jit
def repeat_rows(rows: np.ndarray, times: int) -> np.ndarray:
    repeated = np.empty((len(rows) * times, rows.shape[1]), rows.dtype)
    for row in range(len(repeated)):
        source = rows[row // times]
        for i in range(len(source)):
            repeated[row, i] = source[i]
    return repeated


@jit
def mean_of_draws(values: np.ndarray, draws: int) -> np.ndarray:
    """The mean of each ``draws`` consecutive values."""
    means = np.empty(len(values) // draws, np.float32)
    for row in range(len(means)):
        total = 0.0
        for draw in range(draws):
            total += values[row * draws + draw]
        means[row] = total / draws
    return means


@jit
def aligned(size: int) -> np.ndarray:
    """An empty float32 vector that starts on a cache line. A vector register's load across two lines costs double."""
    room = np.empty(size + 16, np.float32)
    start = -np.intp(room.ctypes.data) % 64 // 4
    return room[start : start + size]
