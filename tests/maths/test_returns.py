import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from devrl_sb3.maths.returns import bootstrap, following, gae, loss_gradient, track_returns

seeds, lengths, gammas = st.integers(0, 2**32), st.integers(1, 12), st.floats(0, 1)


def episode(seed, length, terminated, gamma):
    rng = np.random.default_rng(seed)
    rewards, values = rng.normal(size=(2, length)).astype(np.float32)
    last = rng.normal(size=1).astype(np.float32)
    ends = np.arange(length) == length - 1
    deltas = bootstrap(rewards, following(values, ends, last), ends & terminated, gamma) - values
    return rewards, values, last[0], ends, deltas


@given(seeds, lengths, st.booleans(), gammas)
def test_lambda_0_is_td_0(seed, length, terminated, gamma):
    rewards, values, last, ends, deltas = episode(seed, length, terminated, gamma)
    targets = values + gae(deltas, np.zeros(length), ends, gamma)
    assert targets == pytest.approx(rewards + gamma * np.append(values[1:], 0 if terminated else last), abs=1e-5)


@given(seeds, lengths, st.booleans(), gammas)
def test_lambda_1_is_monte_carlo(seed, length, terminated, gamma):
    rewards, values, last, ends, deltas = episode(seed, length, terminated, gamma)
    stream = np.append(rewards, 0 if terminated else last)
    expected = [sum(gamma**k * reward for k, reward in enumerate(stream[t:])) for t in range(length)]
    assert values + gae(deltas, np.ones(length), ends, gamma) == pytest.approx(expected, abs=1e-4)


def test_a_trace_uses_the_next_steps_coefficient_and_stops_at_every_end():
    deltas, ends = np.array([1, 2, 4, 8], np.float32), np.array([False, True, False, True])
    assert gae(deltas, np.array([9, 0.5, 9, 0.25]), ends, 0.5).tolist() == [1.5, 2, 5, 8]


def test_each_trajectory_ends_on_its_own_last_value():
    values, ends = np.array([1, 2, 3, 4], np.float32), np.array([False, True, False, True])
    assert following(values, ends, np.array([10, 20], np.float32)).tolist() == [2, 10, 4, 20]


def test_the_reward_scale_is_the_inverse_rms_of_the_discounted_returns():
    returns, moments = np.zeros(1), np.zeros(2)
    steps = [(0, False), (2, False), (2, True), (1, False)]  # The returns are 0, 2, 3 and 1.
    scales = [track_returns(returns, moments, np.float32([r]), np.array([done]), 0.5) for r, done in steps]
    assert scales == pytest.approx([1, (2 / 4) ** 0.5, (3 / 13) ** 0.5, (4 / 14) ** 0.5])


def test_only_errors_far_beyond_the_typical_one_are_clipped_whatever_their_unit():
    errors = np.float32([1, -1] * 49 + [-2601, 4])  # The mean root is 1.51.
    expected = np.array([1, -1] * 49 + [-6 * 1.51**2, 4]) / 100
    for unit in np.float32([1e-6, 1, 1e6]):
        np.testing.assert_allclose(loss_gradient(unit * errors, 6.0), unit * expected, rtol=1e-5)
    np.testing.assert_allclose(loss_gradient(errors, None), errors / 100, rtol=1e-6)


def test_clipping_hides_no_error_that_is_not_finite():
    for fault in (np.nan, np.inf):
        assert not np.isfinite(loss_gradient(np.float32([1, 2, fault]), 6.0)).all()
