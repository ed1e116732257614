"""Whether a learning curve has levelled off."""

import numpy as np

RISE_ERRORS = 4.0  # The test is repeated as the curve grows, so a rise must be far beyond chance.
TREND_ERRORS = 2.0
TOLERANCE = 0.1


def has_levelled_off(returns: np.ndarray) -> bool:
    """True if the returns have clearly risen, and their latest trend is clearly small beside that rise.

    The rise runs from the first tenth of the curve to its last third. The trend is what a line fitted to the last
    third gains over that third, and at least 0. With two standard errors added, it must be under a tenth of the rise.
    So a curve too noisy to show such a trend is never taken for a plateau, even where it dips by chance.
    """
    start, recent = returns[: len(returns) // 10], returns[-(len(returns) // 3) :]
    if len(start) < 3:
        return False
    time = np.linspace(-0.5, 0.5, len(recent))
    trend = time @ recent / (time @ time)
    spread = np.std(recent - trend * time, ddof=2)
    rise = recent.mean() - start.mean()
    # So few returns can look steadier than they are.
    rise_error = np.sqrt(max(start.var(ddof=1), spread**2) / len(start) + spread**2 / len(recent))
    trend_error = spread / np.sqrt(time @ time)
    return bool(rise > RISE_ERRORS * rise_error and max(trend, 0) + TREND_ERRORS * trend_error < TOLERANCE * rise)
