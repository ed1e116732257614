import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import truncnorm

from devrl_sb3.maths.exploration import log_density
from devrl_sb3.maths.traces import weights_and_traces


def weigh(trace, taken, proposed, current, sigma=0.3, is_open=None):
    is_open = np.ones(taken.shape, bool) if is_open is None else is_open
    behaviour = log_density(taken, proposed, sigma, is_open)
    return weights_and_traces(
        trace, 0.6, current=current, sigma=sigma, taken=taken, proposed=proposed, behaviour=behaviour, is_open=is_open
    )


def density(action, mean):
    return truncnorm.pdf(action, (-1 - mean) / 0.3, (1 - mean) / 0.3, mean, 0.3).prod(axis=1)


@given(st.integers(0, 2**32))
@pytest.mark.parametrize(
    ("trace", "expected"), [("retrace", 0.6), ("q_lambda", 0.6), ("l2_distance", 0.6), ("importance_sampling", 1)]
)
def test_on_policy_a_trace_is_td_lambda(trace, expected, seed):
    taken, proposed = np.random.default_rng(seed).uniform(-1, 1, (2, 6, 3))
    weights, traces = weigh(trace, taken, proposed, proposed)
    assert weights == pytest.approx(1)
    assert traces == pytest.approx(expected)


@given(st.integers(0, 2**32))
def test_the_density_traces_follow_their_definitions(seed):
    taken, proposed, current = np.random.default_rng(seed).uniform(-1, 1, (3, 6, 2))
    now, ratio = density(taken, current), density(taken, current) / density(taken, proposed)
    assert weigh("importance_sampling", taken, proposed, current)[1] == pytest.approx(ratio)
    assert weigh("retrace", taken, proposed, current)[1] == pytest.approx(0.6 * np.minimum(ratio, 1))
    assert weigh("tree_backup", taken, proposed, current)[1] == pytest.approx(0.6 * now / now.max())


def test_the_l2_distance_takes_the_nearer_action_over_the_open_dimensions():
    taken, proposed = np.array([[0.3, 0.4, 1], [0.6, 0.8, 1]]), np.array([[0.6, 0.8, 1], [0, 0.2, 1]])
    weights, _ = weigh("l2_distance", taken, proposed, np.zeros((2, 3)), is_open=np.array([[True, True, False]] * 2))
    assert weights == pytest.approx([1 - 0.5 / 4, 1 - 0.2 / 4])


@pytest.mark.parametrize("trace", ["tree_backup", "retrace", "l2_distance"])
def test_traces_stay_within_0_and_lambda_on_17_narrow_dimensions(trace):
    taken, proposed = np.random.default_rng(0).uniform(-1, 1, (2, 50, 17))
    _, traces = weigh(trace, taken, proposed, np.linspace(-30, 30, 50)[:, None] + taken, sigma=1e-3)
    assert np.all((traces >= 0) & (traces <= 0.6))
