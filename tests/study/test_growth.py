"""Growth in a study: its grids, its scaling, its tests and its report."""

import json

import pandas as pd
import pytest
import yaml

from devrl_sb3.cli import main
from devrl_sb3.study.spec.planning import Overrides, load_plan
from tests.study.helpers import InProcess

FOOT = {"name": "foot", "joints": ["foot_joint"], "control": 10, "grown": 40, "relock": [60, 80], "strength": 0.5}


def study(tmp_path, run, **top):
    content = {"env": "Hopper-v5", "episodes": 100, "seeds": 2, "base": "none", "runs": {"A": {"algo": "cacla"} | run}}
    (tmp_path / "study.yml").write_text(yaml.safe_dump(content | top, sort_keys=False))
    return tmp_path / "study.yml"


def test_a_grid_searches_each_key_by_the_entrys_name_and_leaves_out_points_that_are_out_of_order(tmp_path):
    grid = {
        "grown": [5, 40, "auto"],
        "strength": [0.5, 1],
        "body.stiffness": [0, 50],
        "relock": [[8, 9], [60, "never"]],
    }
    grid = {f"development.foot.{key}": values for key, values in grid.items()}
    plan = load_plan(study(tmp_path, {"development": [FOOT], "grid": grid}))
    entries = [run.recipe.arguments["development"] for run in plan.runs]
    assert (len(entries), plan.searches[0].left_out) == (8, 16)
    assert entries[-1] == [FOOT | {"grown": "auto", "strength": 1, "body": {"stiffness": 50}, "relock": [60, "never"]}]


def test_scaling_moves_the_points_and_nothing_else(tmp_path):
    rest = {"limb": "all", "strength": 0.5, "grown": "auto", "body": {"stiffness": 50}}
    run = {"development": [FOOT, rest], "grid": {"development.foot.grown": [40, 100]}}
    foot, scaled = load_plan(study(tmp_path, run), Overrides(episodes=10)).runs[1].recipe.arguments["development"]
    assert foot == FOOT | {"control": 1, "grown": 10, "relock": [6, 8]}
    assert scaled == rest | {"min_episodes": 50, "max_episodes": 500}


@pytest.mark.slow
def test_a_test_is_on_the_models_stage_and_the_report_shows_it(tmp_path, monkeypatch):
    monkeypatch.setattr("devrl_sb3.study.run.cluster.connect", InProcess().connect)
    path = study(tmp_path, {"development": [{"name": "prize", "grown": 8}]}, env="Prize-v0", episodes=10)
    assert main(["study", str(path), "--out", str(tmp_path / "out"), "--gym-packages", "tests.study.prize"]) == 0
    (home,) = (tmp_path / "out" / "runs").iterdir()
    assert pd.read_csv(home / "seed-0.csv")["test_return"].tolist() == [min(each / 8, 1) for each in range(1, 11)]
    assert json.loads((home / "seed-0.json").read_text())["growth"]["prize"][-2:] == [[7, 7, 0.87], [8, 8, 1]]
    assert "growth: prize" in (tmp_path / "out" / "figures" / "steps.svg").read_text()


@pytest.mark.slow
def test_a_replay_is_on_the_models_stage(tmp_path, capsys):
    common = ["--algo", "cacla", "--env", "Prize-v0", "-f", str(tmp_path), "--gym-packages", "tests.study.prize"]
    young = "development:[{name: prize, grown: 40}]"
    assert main(["train", *common, "-n", "10", "--eval-freq", "5", "--eval-episodes", "1", "-params", young]) == 0
    assert main(["enjoy", *common, "-n", "2", "--no-render"]) == 0
    assert "Mean reward: 0.25" in capsys.readouterr().out
