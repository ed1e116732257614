"""Whether a learning curve has levelled off."""

import numpy as np

BLOCKS = 30
RISE_SPREADS = 1.5
TREND_ERRORS = 3.0  # Above the usual 2, since the test is repeated as the curve grows.
TOLERANCE = 0.2


def has_levelled_off(returns: np.ndarray) -> bool:
    """True if the returns have clearly risen, and their latest trend is clearly small beside that rise.

    The curve is cut into blocks, and each counts as its interquartile mean. So a rare disaster moves nothing, and a
    policy that wanders shows as scatter among the blocks, which single returns would take for a trend.
    """
    size = len(returns) // BLOCKS
    if not size:
        return False
    firsts = np.linspace(0, len(returns) - size, BLOCKS, dtype=int)
    middles = np.sort(returns[firsts[:, None] + np.arange(size)])[:, size // 4 : size - size // 4]
    levels = middles.mean(axis=1)
    # The better of two, so that recovering from an early bad patch is no rise.
    start, recent = levels[:2].max(), levels[BLOCKS // 2 :]
    spread = np.median(np.ptp(middles[BLOCKS // 2 :], axis=1))

    time = np.linspace(-0.5, 0.5, len(recent))
    trend = time @ recent / (time @ time)
    trend_error = np.std(recent - trend * time, ddof=2) / np.sqrt(time @ time)
    # A falling line counts by its end: what has been lost again is no rise.
    rise = recent.mean() + min(trend, 0) / 2 - start
    return bool(rise > RISE_SPREADS * spread and max(trend, 0) + TREND_ERRORS * trend_error < TOLERANCE * rise)
