import numpy as np
import pytest

from devrl_sb3.study import curves
from devrl_sb3.study.statistics import holm, interquartile_estimate, probability_of_beating, rank_test


def test_the_two_forms():
    values = np.array([1.0, 5, *[2] * 10, 3])
    assert curves.form(values, "best").tolist() == [1, *[5] * 12]
    assert curves.form(values, "rolling").tolist() == [1, *[5] * 10, 2, 3]


def test_sampling_never_looks_ahead():
    sampled = curves.sample(np.array([10, 20]), np.array([1.0, 2.0]), np.array([9, 10, 19, 25]))
    np.testing.assert_array_equal(sampled, [np.nan, 1, 1, 2])


def test_scores():
    x, values = np.array([10, 90, 95, 100]), np.array([0.0, 10, 2, 4])
    assert [curves.score(x, values, 100, name) for name in ("final", "best", "mean")] == [3, 10, 8.3]
    assert curves.score(x, values, 80, "final") == 0
    assert np.isnan(curves.score(x, values, 5, "best"))


def test_the_interquartile_mean_ignores_the_extremes():
    assert interquartile_estimate(np.array([-1000.0, 0, 1, 2, 3, 6, 7, 1000])).value == 3
    assert np.isnan(interquartile_estimate(np.arange(4.0)).low)


def test_the_bootstrap_interval_has_the_width_that_theory_gives():
    # A normal sample's interquartile mean has a variance of 1.195 / n.
    _, low, high = interquartile_estimate(np.random.default_rng(0).normal(size=1000))
    assert high - low == pytest.approx(2 * 1.96 * np.sqrt(1.195 / 1000), rel=0.1)


def test_the_probability_counts_pairs_and_half_of_the_ties():
    assert probability_of_beating(np.array([1, 3]), np.array([0, 1, 5])).value == 3.5 / 6
    value, low, high = probability_of_beating(np.array([4, 5, 6]), np.array([1, 2, 3]))
    assert (value, high) == (1, 1)
    assert 0.3 < low < 0.6


def test_the_probabilitys_interval_covers_the_truth():
    rng, truth = np.random.default_rng(0), 0.76025  # Φ(1 / √2)
    estimates = [probability_of_beating(rng.normal(1, 1, 8), rng.normal(0, 1, 8)) for _ in range(400)]
    assert 0.93 <= np.mean([low <= truth <= high for _, low, high in estimates]) <= 0.99


def test_three_seeds_each_can_never_tell():
    assert rank_test(np.ones(3), np.zeros(3)) == pytest.approx(0.1)
    assert rank_test(np.ones(30), np.ones(30)) == 1


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.9]).tolist() == pytest.approx([0.09, 0.04, 0.09, 0.9])
