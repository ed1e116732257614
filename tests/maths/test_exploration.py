import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.stats import truncnorm

from devrl_sb3.maths.actions import inverted, to_bounds
from devrl_sb3.maths.exploration import epsilon_greedy, log_density, truncated_gaussian

means, sigmas = st.floats(-30, 30, width=32), st.floats(0.01, 5)


def reference(mean, sigma):
    return truncnorm((-1 - mean) / sigma, (1 - mean) / sigma, loc=mean, scale=sigma)


@given(means, sigmas)
@example(0.0, 0.1)
@example(-0.9375, 0.1)
@example(4.4375, 0.1)  # On either side of the far tail's threshold.
@example(4.5625, 0.1)
@example(200.0, 5.0)
def test_draws_are_scipys_quantiles(mean, sigma):
    levels = np.linspace(0.001, 0.999, 25)[None]
    drawn = truncated_gaussian(np.full(levels.shape, mean, np.float32), sigma, levels)
    assert drawn == pytest.approx(reference(mean, sigma).ppf(levels), abs=1e-6)


@given(means, sigmas, st.floats(-1, 1))
def test_the_density_is_scipys_and_counts_open_dimensions_only(mean, sigma, action):
    actions, proposed = np.full((1, 3), action), np.full((1, 3), mean, np.float32)
    density = log_density(actions, proposed, sigma, np.array([[True, False, True]]))
    assert density == pytest.approx(2 * reference(mean, sigma).logpdf(action), rel=1e-6, abs=1e-6)


@pytest.mark.parametrize("sigma", [1e-4, 0.1, 100.0])
def test_extreme_means_and_levels_stay_within_the_bounds(sigma):
    proposed = np.float32([[-1e30, -1e6, -1, 0, 1, 1e6, 1e30]]).repeat(3, axis=0)
    levels = np.array([[0], [0.5], [1 - 2**-53]]).repeat(7, axis=1)
    assert np.all(np.abs(truncated_gaussian(proposed, sigma, levels)) <= 1)


def test_epsilon_greedy_replaces_whole_actions_uniformly():
    rng = np.random.default_rng(0)
    actions = epsilon_greedy(
        np.tile(np.float32([0.25, 3]), (20_000, 1)), 0.2, rng.random(20_000), rng.random((20_000, 2))
    )
    greedy = np.all(actions == [0.25, 1], axis=1)
    assert greedy.mean() == pytest.approx(0.8, abs=0.01)
    assert np.quantile(actions[~greedy], [0.25, 0.5, 0.75]) == pytest.approx([-0.5, 0, 0.5], abs=0.04)


def test_inverting_gradients_slows_near_a_bound_and_turns_back_beyond_it():
    ascent, actions = np.array([2, -2, 2, -2]), np.array([0.5, 0.5, 1.5, -1.5])
    assert inverted(ascent, actions).tolist() == [0.5, -1.5, -0.5, 0.5]


def test_actions_are_mapped_clipped_and_then_locked():
    low, high = np.float32([0, -1, -1, -1]), np.float32([10, 1, 0.7, 1])
    sent = np.empty((1, 4), np.float32)
    to_bounds(np.float32([[0.5, 3, 0.2, 0.1]]), low, high, np.float32([[1, 1, 0, 1]]), np.zeros(4), np.ones(4), sent)
    assert sent.tolist() == np.float32([[7.5, 1, 0, 0.1]]).tolist()
