import numpy as np
import pytest
from scipy.signal import lfilter

from devrl_sb3.maths.plateau import has_levelled_off

EPISODES = np.arange(5000)
RAMP = np.minimum(0.5 * EPISODES, 500)


@pytest.fixture(params=range(5))
def rng(request):
    return np.random.default_rng(request.param)


def first_verdict(returns):
    return next((n for n in range(100, len(returns), 10) if has_levelled_off(returns[:n])), None)


def wandering(rng, spread):
    """As a policy's level does: for about fifty episodes at a time."""
    return lfilter([np.sqrt(1 - 0.98**2)], [1, -0.98], rng.normal(0, spread, len(EPISODES)))


@pytest.mark.parametrize(
    "curve",
    [0 * EPISODES, 0.02 * EPISODES, 0.2 * EPISODES, 500 * np.exp(-EPISODES / 300)],
    ids=["flat", "slow rise", "steady rise", "fall"],
)
def test_what_is_no_plateau(curve, rng):
    assert first_verdict(rng.normal(curve, 50)) is None


def test_a_flat_start_that_wanders_is_no_plateau(rng):
    assert first_verdict(rng.normal(wandering(rng, 20), 50)) is None


def test_a_plateau_is_found_soon_after_it_starts(rng):
    assert 1000 < first_verdict(rng.normal(RAMP, 50)) < 1800


def test_rare_disasters_and_wandering_do_not_hide_a_plateau(rng):
    returns = rng.normal(RAMP + wandering(rng, 20), 50) - 1000 * (rng.random(len(RAMP)) < 0.1)
    assert 1000 < first_verdict(returns) < 2200


def test_a_plateau_is_found_in_successes_and_failures(rng):
    assert 1000 < first_verdict(1.0 * (rng.random(len(RAMP)) < 0.9 * RAMP / 500)) < 2000


def test_a_flat_start_is_waited_out(rng):
    assert 2500 < first_verdict(rng.normal(np.clip(0.5 * (EPISODES - 1500), 0, 500), 50)) < 4600


def test_a_pause_is_waited_out(rng):
    curve = np.interp(EPISODES, [0, 1000, 1400, 2000], [0, 250, 250, 500])
    assert 2000 < first_verdict(rng.normal(curve, 20)) < 4000


def test_noise_never_brings_an_early_verdict(rng):
    curve = 500 * (1 - np.exp(-EPISODES / 300))
    assert 900 < first_verdict(rng.normal(curve, 5)) < 1300
    assert all((first_verdict(rng.normal(curve, noise)) or np.inf) > 900 for noise in (50, 150, 300))


def test_the_unit_and_the_origin_of_the_returns_do_not_matter(rng):
    returns = rng.normal(RAMP, 50)
    assert first_verdict(returns / 1000 - 7) == first_verdict(returns)


def test_a_constant_or_a_short_curve_is_no_plateau():
    assert not has_levelled_off(np.full(300, 7.0))
    assert not has_levelled_off(np.array([0.0, 1, 1, 1, 1]))
