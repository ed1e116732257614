"""Open-ended seeds and races, on made-up scores."""

import numpy as np
import pytest

from benchmarks import sequential as simulation
from devrl_sb3.study import Study, StudyError, read, sequential, write_report
from devrl_sb3.study.statistics import difference_estimate
from tests.study.helpers import CACLA, made_up, plan_of, study_file, trained

OPEN = {"min": 6, "max": 50}


def scoring(recipe, seed):
    """A run's level is its σ, and its seeds have a spread of 0.01."""
    level = recipe.arguments["sigma"]
    return made_up([level + np.random.default_rng([seed, int(1000 * level)]).normal(0, 0.01)] * 6)


def runs(**levels):
    return {name: CACLA | {"sigma": level} for name, level in levels.items()}


def verdicts(folder):
    table = read(folder.path).comparisons
    return {(row.run, row.other): (row.verdict, row.seeds, row.other_seeds) for row in table.itertuples()}


def test_only_the_runs_of_open_comparisons_get_more_seeds(tmp_path):
    levels = runs(Base=0.5, Far=0.6, Under=0.4, Twin=0.501)
    folder, jobs = trained(
        plan_of(tmp_path, levels, seeds=OPEN, compare="Base", margin=0.015), tmp_path / "out", scoring
    )
    found = verdicts(folder)
    assert (found["Far", "Base"], found["Under", "Base"]) == (("better", 10, 10), ("worse", 10, 10))
    verdict, seeds, _ = found["Twin", "Base"]
    assert (verdict, len(found), len(jobs)) == ("the same", 3, 20 + 2 * seeds)
    pair = write_report(folder.path).pairs[0]
    assert pair.difference.low < 0.1 < pair.difference.high < 0.13
    page = (folder.path / "report.html").read_text()
    assert all(each in page for each in ("A is better", "A is worse", "The same within 0.015"))


def test_without_a_margin_equal_runs_use_all_their_seeds_and_a_fixed_run_keeps_its_own(tmp_path):
    levels = runs(A=0.5, B=0.501)
    levels["B"]["seeds"] = 12
    folder, jobs = trained(
        plan_of(tmp_path, levels, seeds={"min": 6, "max": 20}, compare="B"), tmp_path / "out", scoring
    )
    assert (verdicts(folder), len(jobs)) == ({("A", "B"): ("too few seeds to tell", 20, 12)}, 32)


@pytest.mark.parametrize("stops", [(3, 40), (17, 61)])
def test_interruptions_change_nothing(tmp_path, stops):
    levels = runs(A=0.5, B=0.512) | {"Grid": CACLA | {"race": True, "grid": {"sigma": [0.3, 0.52, 0.521, 0.522]}}}
    whole, jobs = trained(plan_of(tmp_path, levels, seeds=OPEN, compare="A"), tmp_path / "whole", scoring)
    done = []

    def interrupted(recipe, seed):
        done.append(seed)
        if len(done) in stops:
            raise KeyboardInterrupt
        return scoring(recipe, seed)

    for _ in stops:
        with pytest.raises(KeyboardInterrupt):
            trained(plan_of(tmp_path, levels, seeds=OPEN, compare="A"), tmp_path / "out", interrupted)
        assert write_report(tmp_path / "out").tally["pending"]
    folder, _ = trained(plan_of(tmp_path, levels, seeds=OPEN, compare="A"), tmp_path / "out", interrupted)
    assert len(done) == len(jobs) + 2
    assert (folder.plan(), verdicts(folder)) == (whole.plan(), verdicts(whole))
    assert {verdict for verdict, *_ in verdicts(folder).values()} == {"better"}


def test_a_failed_seed_holds_its_pair_back_until_the_next_command(tmp_path):
    def failing(recipe, seed):
        return made_up([], "failed") if (recipe.arguments["sigma"], seed) == (0.5, 7) else scoring(recipe, seed)

    folder, jobs = trained(plan_of(tmp_path, runs(A=0.5, B=0.6), seeds=OPEN), tmp_path / "out", failing)
    assert (verdicts(folder)["B", "A"][0], len(jobs)) == ("seeds failed", 20)
    assert trained(plan_of(tmp_path, runs(A=0.5, B=0.6), seeds=OPEN), folder.path, scoring)[1] == [("A", 7)]
    assert verdicts(folder)["B", "A"][0] == "better"


def test_a_race_drops_the_cells_that_are_behind_and_confirms_its_winner_on_fresh_seeds(tmp_path):
    grid = {"Grid": CACLA | {"race": True, "grid": {"sigma": [0.1, 0.2, 0.5, 0.503, 0.3]}}}
    folder, jobs = trained(plan_of(tmp_path, grid, seeds=50, confirm_seeds=3), tmp_path / "out", scoring)
    plan = folder.plan()
    counts = [run.seed_count for run in plan.runs]
    assert counts[:2] + counts[4:] == [2, 2, 2]
    assert counts[2] == counts[3] > 2
    assert jobs[-3:] == [(plan.searches[0].winner, 1_000_000 + seed) for seed in range(3)]
    write_report(folder.path)
    assert f"{sum(counts)} jobs in the place of 250" in (folder.path / "report.html").read_text()


def test_the_difference_has_the_scores_own_sign(tmp_path):
    plan = plan_of(tmp_path, runs(A=0.5, B=0.6), seeds=10, lower_is_better=True)
    (row,) = read(trained(plan, tmp_path / "out", scoring)[0].path).comparisons.itertuples()
    assert (row.run, row.verdict) == ("A", "better")
    assert row.difference_low < row.difference < row.difference_high < -0.08


def test_the_interval_of_a_difference_holds_it():
    rng = np.random.default_rng(0)
    intervals = [difference_estimate(rng.normal(1, 3, 10), rng.normal(0, 1, 10)) for _ in range(300)]
    assert np.mean([low < 1 < high for _, low, high in intervals]) > 0.93


@pytest.mark.slow
def test_the_level_holds_over_the_looks_and_half_of_the_seeds_are_saved():
    assert simulation.share(simulation.studies(["normal × 10", "normal"], 200), "better", "worse") <= 0.05
    assert simulation.share(simulation.studies(["normal"] * 2, 100, 1.0, 1.0), "the same") <= 0.03
    assert np.mean([seeds for ((_, seeds),) in simulation.studies(["normal + 1", "normal"], 400)]) <= 25


def test_a_race_over_the_thesiss_schedules_takes_a_tenth_of_the_jobs():
    rng = np.random.default_rng(0)
    jobs, raced, full = np.mean([simulation.race(rng, 1.0) for _ in range(60)], axis=0)
    assert (len(simulation.SCHEDULES), jobs < 0.1, raced < full + 0.05) == (784, True, True)


@pytest.mark.parametrize(("least", "most"), [(6, 50), (2, 7), (30, 31)])
def test_the_looks_end_at_the_most(least, most):
    assert sequential.looks(least, most)[0] == min(max(least, 10), most)
    assert sequential.looks(least, most)[-1] == most


def test_a_check_says_the_cost_and_what_can_never_be_told(tmp_path):
    study = Study.load(study_file(tmp_path, runs(A=0.1, B=0.2, C=0.3), seeds={"min": 3, "max": 5}))
    assert study.cost() == {"jobs": {"least": 9, "most": 15}, "episodes": {"least": 54, "most": 90}}
    assert "too few seeds for a verdict: A and B; A and C; B and C" in study.cautions()[0]
    assert not Study.load(study_file(tmp_path, runs(A=0.1, B=0.2, C=0.3), seeds=5, compare=[["A", "B"]])).cautions()
    trained(study.plans[0].model_copy(deep=True), tmp_path / "out", lambda *_: made_up([1] * 3600))
    assert study.cost(tmp_path / "out")["cpu_hours"] == {"least": 0.9, "most": 1.5}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"seeds": {"min": 9, "max": 5}}, "seeds: should be a number, or a range"),
        ({"seeds": {"least": 3, "max": 5}}, "seeds: should be a number, or a range"),
        ({"seeds": {"min": 0, "max": 5}}, "seeds.*greater than or equal to 1"),
        ({"seeds": OPEN, "confirm_seeds": {"min": 5, "max": 9}}, "one range of seeds"),
        ({"compare": "a"}, "compare: unknown run 'a'"),
        ({"compare": ["A", "B"]}, "compare: should be a baseline's name, or pairs"),
        ({"compare": [["A", "B"], ["B", "A"]]}, "given twice"),
        ({"margin": 0}, "margin: should be greater than 0"),
        ({"runs": {"A": CACLA | {"race": True}}}, "runs.A.race: needs a `grid`"),
        ({"score": "until_threshold"}, "go together"),
        ({"measure": "speed"}, "unknown measure 'speed'"),
        ({"measure": "mean.speed"}, "unknown number in this environment's info 'speed'"),
        ({"test_episodes": 0}, "test_episodes"),
        ({"keep_checkpoints": "big"}, "keep_checkpoints: should be a valid boolean.*, or should be 'small'"),
        ({"figure": {"run": ["A"]}}, "figure.run: unknown key 'run'.*'runs'"),
        ({"figure": {"runs": ["C"]}}, "figure.runs: unknown run 'C'"),
        ({"figure": {"width": 100}}, "figure.width: should be 'column' or 'page', or should be less"),
        ({"env": ["Pendulum-v1"] * 2}, "repeated"),
        ({"score_ranges": {"Pendulum-v1": [0, 1]}}, "for each of a list of environments"),
    ],
)
def test_a_new_key_is_checked_before_training(tmp_path, keys, message):
    with pytest.raises(StudyError, match=message):
        Study.load(study_file(tmp_path, **{"runs": runs(A=0.1, B=0.2)} | keys))
