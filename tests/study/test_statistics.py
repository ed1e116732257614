import numpy as np
import pytest
from scipy import stats

from benchmarks import statistics as simulation
from devrl_sb3.study.report import curves
from devrl_sb3.study.statistics import holm, interquartile_estimate, median_estimate, probability_of_beating, rank_test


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


def test_episodes_that_end_on_the_same_step_share_it():
    x, values = np.array([10, 10, 10, 10, 40]), np.array([0.0, 100, 100, 100, 0])
    assert [curves.score(x, values, 10, name) for name in ("mean", "final")] == [75, 75]
    assert curves.score(x, values, 30, "final") == 75
    assert curves.score(x, values, 40, "mean") == 75 / 4


def test_the_interquartile_mean_ignores_the_extremes():
    assert interquartile_estimate(np.array([-1000.0, 0, 1, 2, 3, 6, 7, 1000])).value == 3
    assert np.isnan(interquartile_estimate(np.arange(9.0)).low)


def test_the_bootstrap_interval_has_the_width_that_theory_gives():
    # A normal sample's interquartile mean has a variance of 1.195 / n.
    _, low, high = interquartile_estimate(np.random.default_rng(0).normal(size=1000))
    assert high - low == pytest.approx(2 * 1.96 * np.sqrt(1.195 / 1000), rel=0.1)


def test_the_probability_counts_pairs_and_half_of_the_ties():
    assert probability_of_beating(np.array([1, 3]), np.array([0, 1, 5])).value == 3.5 / 6
    assert np.isnan(probability_of_beating(np.arange(4, 8), np.arange(4)).low)
    # Five wins of five tosses.
    assert probability_of_beating(np.arange(5, 10), np.arange(5)) == pytest.approx((1, 0.025 ** (1 / 5), 1))


@pytest.mark.parametrize(("seeds", "solved"), [(25, 18), (10, 5), (40, 33)])
def test_on_a_task_that_is_solved_or_not_the_test_is_fishers(seeds, solved):
    fishers = stats.fisher_exact([[seeds, 0], [solved, seeds - solved]]).pvalue
    assert rank_test(np.ones(seeds), (np.arange(seeds) < solved) * 1.0) == pytest.approx(fishers)


@pytest.mark.parametrize("seeds", [(5, 20), (20, 5), (10, 10)], ids=str)
@pytest.mark.parametrize("title", simulation.EQUAL)
def test_a_false_better_is_rare(title, seeds):
    pairs = simulation.EQUAL[title]
    rates = [simulation.verdict_rate(list(zip(kinds, seeds, strict=True)), 1500 // len(pairs)) for kinds in pairs]
    assert np.mean(rates) <= simulation.MOST_FALSE_VERDICTS


def test_a_true_better_is_found():
    assert simulation.verdict_rate([("normal + 1", 20), ("normal", 20)], 200) > 0.75
    assert simulation.verdict_rate([("normal + 3", 5), ("normal", 5)], 200) > 0.8


@pytest.mark.parametrize("kind", simulation.SHAPES)
def test_intervals_hold_their_level_at_the_fewest_seeds_that_get_one(kind):
    assert simulation.coverage(interquartile_estimate, kind, 10, 400) >= simulation.LEAST_COVERAGE
    assert simulation.coverage(median_estimate, kind, 6, 400) >= simulation.LEAST_COVERAGE


@pytest.mark.parametrize("kinds", [*simulation.EQUAL["spreads of 10 to 1"], *simulation.UNEQUAL], ids=str)
def test_the_probabilitys_interval_holds_its_level(kinds):
    assert simulation.probability_coverage(kinds, (5, 20), 500) >= simulation.LEAST_COVERAGE


def test_three_seeds_each_can_never_tell():
    assert rank_test(np.ones(3), np.zeros(3)) >= 0.1
    assert rank_test(np.ones(30), np.ones(30)) == 1


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.9]).tolist() == pytest.approx([0.09, 0.04, 0.09, 0.9])
