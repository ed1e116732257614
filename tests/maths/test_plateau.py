import numpy as np
import pytest

from devrl_sb3.maths.plateau import has_levelled_off

EPISODES = np.arange(5000)


def first_verdict(curve, noise, seed):
    returns = curve + np.random.default_rng(seed).normal(0, noise, len(curve))
    return next((n for n in range(100, len(returns), 10) if has_levelled_off(returns[:n])), None)


@pytest.mark.parametrize("seed", range(5))
class TestMadeUpCurves:
    def test_noise_alone_is_no_plateau(self, seed):
        assert first_verdict(np.zeros(5000), 50, seed) is None

    def test_a_slow_rise_is_no_plateau(self, seed):
        assert first_verdict(0.02 * EPISODES, 50, seed) is None

    def test_a_fall_is_no_plateau(self, seed):
        assert first_verdict(500 * np.exp(-EPISODES / 300), 50, seed) is None

    def test_a_plateau_is_found_soon_after_it_starts(self, seed):
        assert 1000 < first_verdict(np.minimum(0.5 * EPISODES, 500), 50, seed) < 1600

    def test_a_flat_start_is_waited_out(self, seed):
        assert 2500 < first_verdict(np.clip(0.5 * (EPISODES - 1500), 0, 500), 50, seed) < 3800

    def test_noise_never_brings_an_early_verdict(self, seed):
        curve = 500 * (1 - np.exp(-EPISODES / 300))
        assert 900 < first_verdict(curve, 5, seed) < 1100
        assert all((first_verdict(curve, noise, seed) or np.inf) > 900 for noise in (50, 150, 300))


def test_a_constant_or_a_short_curve_is_no_plateau():
    assert not has_levelled_off(np.full(300, 7.0))
    assert not has_levelled_off(np.array([0.0, 1, 1, 1, 1]))
