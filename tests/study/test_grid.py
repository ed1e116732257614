import pytest

from devrl_sb3.study.errors import StudyError
from devrl_sb3.study.report.writing import write_report
from devrl_sb3.study.spec.grid import Grid
from devrl_sb3.study.spec.plan import FRESH_SEED_OFFSET
from tests.study.helpers import CACLA, made_up, plan_of, trained


def test_any_setting_can_be_on_the_grid(tmp_path):
    grid = {"sigma": [0.1, 0.2], "policy_kwargs.net_arch": [[2], [3, 3]], "env_kwargs.noisy": [True]}
    runs = plan_of(tmp_path, {"A": CACLA | {"grid": grid}}).runs
    settings = [run.recipe.settings for run in runs]
    found = [(each["sigma"], each["policy_kwargs"]["net_arch"], each["env_kwargs"]) for each in settings]
    assert found == [(sigma, arch, {"noisy": True}) for sigma in (0.1, 0.2) for arch in ([2], [3, 3])]
    assert runs[1].name == "A [sigma=0.1, net_arch=[3, 3], env_kwargs.noisy=true]"


def test_schedules_that_control_first_are_left_out(tmp_path):
    grid = {"development.hand.perceive": [0, 2, "never"], "sigma": [0.1], "development.hand.control": [0, 2, "never"]}
    plan = plan_of(tmp_path, {"A": CACLA | {"grid": grid}})
    entries = [run.recipe.settings["development"][0] for run in plan.runs]
    expected = [(0, 0), (0, 2), (0, "never"), (2, 2), (2, "never"), ("never", "never")]
    assert [(entry["perceive"], entry["control"]) for entry in entries] == expected
    assert plan.searches[0].left_out == 3


def test_the_count_is_that_of_the_cells():
    points = [0, 500, 1000, 1500, 2500, 4000, 10_000]
    grid = Grid({}, {f"development.{limb}.{kind}": points for kind in ("perceive", "control") for limb in "ab"})
    assert grid.count() == len(list(grid.cells())) == (7 * 8 // 2) ** 2


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"sigm": [0.1]}, r"runs.A.grid.sigm: .*did you mean 'sigma'"),
        ({"sigma": [0.1, -1]}, r"runs.A.grid.sigma: .*greater than 0"),
        ({"sigma": [1, 1.0]}, "a value is repeated"),
        ({"algo": ["nfac", "cacla"]}, "write a run for each value"),
        ({"sigma": []}, "at least 1 item"),
        ({"learning_rate.x": [1]}, "has no parts"),
        ({"development.control": [1]}, "development.ankles.control"),
        ({"development.hand.perceive": [5], "development.hand.control": [1]}, "every cell controls"),
        ({f"key{n}": list(range(10)) for n in range(12)}, "has 2,000,000,000,002 jobs"),
    ],
)
def test_a_bad_grid_is_refused(tmp_path, grid, message):
    with pytest.raises(StudyError, match=message):
        plan_of(tmp_path, {"A": CACLA | {"grid": grid}})


def test_the_limit_on_jobs(tmp_path):
    assert plan_of(tmp_path, seeds=100_000).job_count == 100_000
    with pytest.raises(StudyError, match="has 100,001 jobs"):
        plan_of(tmp_path, seeds=100_001)


def test_the_winner_is_confirmed_on_fresh_seeds(tmp_path):
    def lucky(recipe, seed):
        is_middle = recipe.arguments["sigma"] == 0.2
        return made_up([7.0 if seed >= FRESH_SEED_OFFSET else 50.0 if is_middle else 10.0] * 6)

    runs = {"A": CACLA | {"grid": {"sigma": [0.1, 0.2, 0.3]}}}
    folder, jobs = trained(plan_of(tmp_path, runs, confirm_seeds=3), tmp_path / "out", lucky)
    assert jobs[6:] == [("A [sigma=0.2]", FRESH_SEED_OFFSET + index) for index in range(3)]

    (shown,) = write_report(folder).main
    assert (shown.role, shown.estimate.value) == ("confirmation", 7.0)
    page = (folder.path / "report.html").read_text()
    assert "scored 50.0 in the search" in page
    assert "On 3 fresh seeds it scores 7.00" in page
    (heat_map,) = folder.path.glob("figures/grid-A-*.svg")
    assert heat_map.read_text().count(">10.0<") == 2
    assert trained(plan_of(tmp_path, runs, confirm_seeds=3), folder.path, lucky)[1] == []


@pytest.mark.parametrize("best_point", [0, 2])
def test_a_winner_with_no_development_is_no_win_for_development(tmp_path, best_point):
    def work(recipe, seed):
        return made_up([float(recipe.arguments["development"][0]["control"] == best_point)] * 6)

    runs = {"Late": CACLA | {"grid": {"development.foot.control": [0, 2]}}}
    folder, _ = trained(plan_of(tmp_path, runs), tmp_path / "out", work)
    (winner,) = write_report(folder).main
    assert winner.label == ("Late (winner)" if best_point else "Late (winner, with no development)")
    assert ("no win for development" in (folder.path / "report.html").read_text()) == (best_point == 0)
