"""Nothing is trained twice: a seed goes on from its checkpoint, and a study takes another's seeds."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from devrl_sb3.cli import main
from devrl_sb3.study import Study, StudyError, read
from devrl_sb3.study.outcome import Leg
from devrl_sb3.study.run.job import run_job
from tests.study import toy
from tests.study.helpers import CACLA, SMALL, InProcess, curve_of, made_up, plan_of, recipe_of, study_file, trained

OFF_POLICY = {"learning_starts": 8, "batch_size": 4, "buffer_size": 100} | SMALL
RUNS = {
    "cacla": CACLA | {"n_envs": 2, "normalize": True},
    "nfac": {"algo": "nfac", "development": [{"limb": "foot", "strength": 0.5, "grown": 9}]} | SMALL,
    "lean_td3": {"algo": "lean_td3"} | OFF_POLICY,
    "cmaes": {"algo": "cmaes", "population_size": 4} | SMALL,
    "td3": {"algo": "td3", "noise_type": "ornstein-uhlenbeck", "noise_std": 0.3} | OFF_POLICY,
    "dev_sac": {"algo": "dev_sac", "development": [{"limb": "foot", "control": 4}]} | OFF_POLICY,
    "ppo": {"algo": "ppo", "n_steps": 8, "batch_size": 8, "n_epochs": 2, "normalize": True} | SMALL,
}
LENGTHS = {"episodes": {"episodes": 12}, "steps": {"episodes": None, "steps": 56}}
NOISY = {"env_kwargs": {"noisy": True}, "test_every": 4}


@pytest.fixture(autouse=True)
def _in_process(monkeypatch):
    monkeypatch.setattr("devrl_sb3.study.run.cluster.connect", InProcess().connect)


@pytest.fixture
def steps_made(monkeypatch):
    made, step = [], toy.Toy.step
    monkeypatch.setattr(toy.Toy, "step", lambda self, action: (made.append(1), step(self, action))[1])
    return made


@pytest.mark.parametrize("unit", LENGTHS)
@pytest.mark.parametrize("name", RUNS)
def test_a_seed_in_legs_has_the_curve_of_an_unbroken_one(tmp_path, name, unit):
    paced = {} if name == "cmaes" else {"learning_rate": "lin_0.01"}
    recipe = recipe_of(tmp_path, RUNS[name] | paced, **LENGTHS[unit], **NOISY)
    whole, outcome = run_job(recipe, seed=1), None
    for _ in range(3):
        outcome = run_job(recipe, seed=1, leg=Leg(outcome and outcome.checkpoint, seconds=0))
        assert outcome.is_paused, outcome.record.traceback
    outcome = run_job(recipe, seed=1, leg=Leg(outcome.checkpoint))
    pd.testing.assert_frame_equal(curve_of(outcome), curve_of(whole), check_exact=True)
    same = {"status", "unlocks", "growth", "best_episode", "learned"}
    assert outcome.record.model_dump(include=same) == whole.record.model_dump(include=same)


@pytest.mark.parametrize("unit", LENGTHS)
@pytest.mark.parametrize("name", RUNS)
def test_a_study_that_is_made_longer_goes_on_from_its_end(tmp_path, name, unit, steps_made):
    def run(out, length):
        plan = plan_of(tmp_path, {"A": RUNS[name]}, seeds=1, **LENGTHS[unit] | {unit: length}, **NOISY)
        steps_made.clear()
        return read(trained(plan, tmp_path / out)[0].path).curves.drop(columns="cpu_seconds"), len(steps_made)

    length = LENGTHS[unit][unit]
    (whole, all_steps), _, (longer, more_steps) = (
        run("whole", length),
        run("out", length * 3 // 4 + 1),
        run("out", length),
    )
    pd.testing.assert_frame_equal(longer, whole, check_exact=True)
    # By episodes, PPO ends in the middle of a rollout, where it has no checkpoint.
    assert more_steps < all_steps / 2 or (name, unit) == ("ppo", "episodes")


def test_a_checkpoint_is_stored_as_it_comes_and_a_large_last_one_is_not_kept_unasked(tmp_path, steps_made, monkeypatch):
    def plan(**keys):
        return plan_of(tmp_path, {"A": RUNS["lean_td3"] | {"buffer_size": 500_000}}, seeds=1, **keys)

    def checkpoints():
        return list((tmp_path / "out").glob("runs/*/*.checkpoint"))

    with monkeypatch.context() as patch:
        patch.setattr("devrl_sb3.study.run.progress.Progress.pause", lambda *_: 1 / (len(steps_made) < 30))
        with pytest.raises(ZeroDivisionError):
            trained(plan(checkpoint_minutes=1e-9), tmp_path / "out")
    assert checkpoints()
    before = len(steps_made)
    curve = read(trained(plan(), tmp_path / "out")[0].path).curves
    assert len(steps_made) - before < curve["train_length"].sum() + curve["test_length"].sum() - 20
    assert not checkpoints()
    trained(plan(episodes=7, keep_checkpoints=True), tmp_path / "out")
    assert checkpoints()


@pytest.mark.parametrize("damage", ["other settings", "cut"])
def test_a_checkpoint_that_is_not_this_runs_is_passed_over(tmp_path, damage):
    recipe, other = (recipe_of(tmp_path, CACLA | {"sigma": sigma}) for sigma in (0.1, 0.3))
    checkpoint = run_job(other if damage == "other settings" else recipe, 0, leg=Leg(seconds=0)).checkpoint
    outcome = run_job(recipe, 0, leg=Leg(checkpoint[:999] if damage == "cut" else checkpoint))
    pd.testing.assert_frame_equal(curve_of(outcome), curve_of(run_job(recipe, 0)))


@pytest.mark.parametrize(
    ("run", "episodes", "message"),
    [
        (CACLA | {"learning_rate": "lin_0.01"}, 9, "learning_rate would follow another schedule"),
        (CACLA | {"sigma": {"start": 0.3, "end": 0.1}}, 9, "sigma would follow another schedule"),
        (CACLA, 3, "can't be shortened from 6 episodes"),
    ],
)
def test_another_length_is_refused_where_it_would_be_another_run(tmp_path, run, episodes, message):
    trained(plan_of(tmp_path, {"A": run}), tmp_path / "out", lambda *_: made_up([1] * 6))
    with pytest.raises(StudyError, match=message):
        trained(plan_of(tmp_path, {"A": run}, episodes=episodes), tmp_path / "out")


def test_a_length_that_was_raised_by_mistake_loses_nothing(tmp_path):
    folder, _ = trained(plan_of(tmp_path), tmp_path / "out")
    before = read(folder.path).curves
    trained(plan_of(tmp_path, episodes=6000), folder.path, lambda *_: made_up([], "failed"))
    assert trained(plan_of(tmp_path), folder.path)[1] == []
    pd.testing.assert_frame_equal(read(folder.path).curves, before)


def test_a_folder_of_format_1_can_be_read_and_drawn_with_another(tmp_path):
    old = shutil.copytree(Path(__file__).parent / "format-1", tmp_path / "old")
    again = shutil.copytree(old, tmp_path / "again")
    assert main(["report", str(old), str(again), "--out", str(tmp_path / "both")]) == 0
    scores = read(old).summary.query("role != 'search'")["iqm"].tolist()
    assert read(tmp_path / "both").summary["iqm"].tolist() == scores * 2


def test_finished_seeds_of_the_same_settings_are_taken_from_another_folder(tmp_path, steps_made):
    first = Study.load(study_file(tmp_path, {"A": CACLA, "B": CACLA | {"sigma": 0.4}})).run(tmp_path / "first")
    steps_made.clear()
    second = Study.load(study_file(tmp_path, {"Renamed": CACLA})).run(tmp_path / "second", reuse=[tmp_path / "first"])
    assert not steps_made
    assert second.seeds["score"].tolist() == first.seeds["score"].tolist()[:2]
    assert second.model("Renamed", 1, best=True).num_timesteps
    other = study_file(tmp_path, {"A": CACLA | {"sigma": 0.41}}, seeds=1)
    assert main(["study", str(other), "--out", str(tmp_path / "third"), "--reuse", str(tmp_path / "first")]) == 0
    assert steps_made


def test_enjoy_and_train_open_a_seeds_last_and_best_model(tmp_path, capsys):
    found = Study.load(study_file(tmp_path, {"A": RUNS["cacla"]}, seeds=1)).run(tmp_path / "out")
    for path in found.seeds.loc[0, ["last_model", "best_model"]]:
        model = str(tmp_path / "out" / path)
        assert main(["enjoy", "--model", model, "--no-render", "--episodes", "2"]) == 0
        assert capsys.readouterr().out.count(f"{toy.ENV}: return") == 2
        flags = ["--algo", "cacla", "--env", toy.ENV, "-n", "20", "-f", str(tmp_path), "--eval-freq", "-1"]
        assert main(["train", "-i", model, *flags]) == 0
    assert main(["enjoy", "--model", str(tmp_path / "out" / "report.html")]) == 1
