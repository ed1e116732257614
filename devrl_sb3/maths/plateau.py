"""Whether a learning curve has levelled off, and whether it keeps up with a growing body."""

import numpy as np

BLOCKS = 30
RISE_SPREADS = 1.5
TREND_ERRORS = 3.0  # Above the usual 2, since the test is repeated as the curve grows.
TOLERANCE = 0.2
REMEMBERED_BLOCKS, LEVEL_ERRORS, SETBACK = 10, 3.0, 0.05


def has_levelled_off(returns: np.ndarray) -> bool:
    """True if the returns have clearly risen, and their latest trend is clearly small beside that rise.

    The curve is cut into blocks, and each counts as its interquartile mean. So a rare disaster moves nothing, and a
    policy that wanders shows as scatter among the blocks, which single returns would take for a trend.
    """
    size = len(returns) // BLOCKS
    if not size:
        return False
    firsts = np.linspace(0, len(returns) - size, BLOCKS, dtype=int)
    middles = _middle_halves(returns[firsts[:, None] + np.arange(size)])
    levels = middles.mean(axis=1)
    # The better of two, so that recovering from an early bad patch is no rise.
    start, recent = levels[:2].max(), levels[BLOCKS // 2 :]
    spread = np.median(np.ptp(middles[BLOCKS // 2 :], axis=1))

    time = np.linspace(-0.5, 0.5, len(recent))
    trend = float(time @ recent / (time @ time))
    trend_error = np.std(recent - trend * time, ddof=2) / np.sqrt(time @ time)
    # A falling line counts by its end: what has been lost again is no rise.
    rise = recent.mean() + min(trend, 0) / 2 - start
    return bool(rise > RISE_SPREADS * spread and max(trend, 0) + TREND_ERRORS * trend_error < TOLERANCE * rise)


def keeps_up(returns: np.ndarray, size: int) -> bool:
    """True if the latest block of ``size`` returns is clearly above the first, and not clearly under a recent one.

    Only recent ones count, since a stronger body may never earn again what a weak one did.
    """
    blocks = min(len(returns) // size - 1, REMEMBERED_BLOCKS)
    if blocks < 1:
        return False
    middles = _middle_halves(np.concatenate([returns[:size], returns[-blocks * size :]]).reshape(-1, size))
    start, *recent = middles.mean(axis=1)
    # The interquartile range is 1.35 σ, and an interquartile mean's error 1.1 σ / √n.
    errors = 0.8 * np.ptp(middles, axis=1) / np.sqrt(size)
    error, rise = np.median(errors[1:]), recent[-1] - start
    has_risen = rise > LEVEL_ERRORS * np.hypot(errors[0], error)
    return bool(has_risen and max(recent) - recent[-1] <= LEVEL_ERRORS * error + SETBACK * rise)


def _middle_halves(blocks: np.ndarray) -> np.ndarray:
    size = blocks.shape[1]
    return np.sort(blocks)[:, size // 4 : size - size // 4]
