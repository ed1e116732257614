"""Further measures, several environments, the figure for a paper, and all of it from Python."""

from itertools import combinations

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from distributed import Client

from benchmarks.statistics import stratified_coverage
from devrl_sb3.cli import main
from devrl_sb3.study import Study, StudyError, read, write_report
from devrl_sb3.study.outcome import Unlock
from devrl_sb3.study.report import figures
from devrl_sb3.study.run.job import run_job
from devrl_sb3.study.run.tester import Tester
from devrl_sb3.study.statistics import stratified_estimate
from tests.study import toy
from tests.study.helpers import CACLA, InProcess, curve_of, made_up, recipe_of
from tests.study.test_job import model_of
from tests.study.test_report import filled

CONTENT = {"env": toy.ENV, "episodes": 6, "seeds": 2, "base": "none", "runs": {"=A": CACLA, "B": CACLA | {"sigma": 1}}}


@pytest.mark.parametrize("env_id", ["DevRL/Acrobot-v0", "Hopper-v5"])
def test_further_measures_are_those_of_the_test_episodes(tmp_path, env_id):
    key = "is_success" if "Acrobot" in env_id else "x_velocity"
    names = ["test_discounted_return", f"mean.{key}", f"last.{key}", f"sum.{key}"]
    recipe = recipe_of(tmp_path, CACLA, env=env_id, episodes=2, test_episodes=3, record=names, discount=0.9)
    outcome, env, expected = run_job(recipe, seed=0), gym.make(env_id), []
    model = model_of(recipe, outcome)
    for seed in range(first := Tester(recipe, model, 0).first_seed + 6, first + 3):
        (observation, _), rewards, values, ended = env.reset(seed=seed), [], [], []
        while not any(ended):
            observation, reward, *ended, info = env.step(model.predict(observation, deterministic=True)[0])
            rewards, values = [*rewards, reward], [*values, float(info[key])]
        discounted = sum(0.9**time * reward for time, reward in enumerate(rewards))
        expected.append([sum(rewards), len(rewards), discounted, np.mean(values), values[-1], sum(values)])
    found = curve_of(outcome).iloc[-1][["test_return", "test_length", *names]]
    assert found.tolist() == pytest.approx(np.mean(expected, axis=0))


def test_a_seed_that_never_reaches_the_threshold_is_counted_as_such(tmp_path):
    slow = [made_up([0, 0, 0, 9]), made_up([0, 1, 2, 3]), made_up([0, 7], "diverged"), made_up([0], "diverged")]
    quick = [made_up([first, 6, 0, 0]) for first in (5, 0, 0)]
    folder, _ = filled(tmp_path, {"Slow": slow, "Quick": quick}, score="until_threshold", threshold=5)
    found = write_report(folder.path)
    assert found.seeds["score"].tolist() == [4, 4, 2, 4, 1, 2, 2]
    assert (found.summary["never"].tolist(), found.ranked[0].label) == ([2, 0], "Quick")
    assert "never reached the threshold" in found.cautions[0]
    assert "Slow (2 of 4)" in found.cautions[0]
    assert "episodes until the test return reaches 5" in (folder.path / "report.html").read_text()
    assert read(folder.path, threshold=7).summary["never"].tolist() == [2, 3]
    with pytest.raises(StudyError, match=r"did not record mean\.speed"):
        read(folder.path, measure="mean.speed", score="final")


def test_several_environments_are_aggregated_on_one_scale(tmp_path, monkeypatch, capsys):
    def work(recipe, seed):
        scale = 100 if recipe.env == "Pendulum-v1" else 1
        return made_up([scale * (seed % 5 + 10 * ("sigma" in recipe.arguments))] * 6)

    monkeypatch.setattr("devrl_sb3.study.run.cluster.connect", InProcess(work).connect)
    content = CONTENT | {"env": [toy.ENV, "Pendulum-v1"], "seeds": 10}
    found = Study(content).run(tmp_path / "out")
    assert found.aggregate["iqm"].tolist() == pytest.approx([2 / 14, 12 / 14])
    assert (found.aggregate["iqm_low"] < found.aggregate["iqm"]).all()
    assert found.summary[["env", "iqm"]].to_numpy().tolist()[1:3] == [[toy.ENV, 12], ["Pendulum-v1", 200]]
    assert found.figure().axes[0].lines[1].get_ydata()[[0, 4, 5, -1]].tolist() == [1, 1, 0.8, 0]
    ranged = Study(content | {"score_ranges": {toy.ENV: [0, 20], "Pendulum-v1": [0, 2000]}}).run(tmp_path / "out")
    assert ranged.aggregate["iqm"].tolist() == pytest.approx([0.1, 0.6])
    assert main(["report", str(tmp_path / "out")]) == 0
    assert "Across them" in capsys.readouterr().out
    assert (tmp_path / "out" / "aggregate.csv").read_text().splitlines()[1].startswith("'=A,0.1")
    with pytest.raises(StudyError, match="several environments"):
        Study(CONTENT).run(tmp_path / "out")


def test_a_task_with_more_seeds_weighs_no_more_and_the_stratified_interval_holds():
    assert stratified_estimate([np.zeros(5), np.ones(50)]).value == pytest.approx(0.5)
    assert np.isnan(stratified_estimate([np.arange(9.0), np.arange(50.0)]).low)
    assert stratified_coverage("3 in 10 never learn", 10, trials=100) >= 0.93


@pytest.mark.parametrize("count", [2, 12])
@pytest.mark.parametrize("name", ["paper", "episodes"])
def test_no_label_overprints_another_or_a_curve(tmp_path, count, name):
    def seeds(run):
        unlocks = [Unlock(limb=f"limb {run}", kind="control", episode=4 + 3 * run, step=40 + 30 * run)]
        return [made_up(np.linspace(0, 100 + run + seed, 40), unlocks=unlocks) for seed in range(2)]

    folder, _ = filled(tmp_path, {f"A run with a rather long name, number {run}": seeds(run) for run in range(count)})
    figure = read(folder.path).figure(name)
    with figures.style():
        figure.draw_without_rendering()
    texts = [*figure.legends[0].texts, *(each for axes in figure.axes for each in (*axes.texts, axes.xaxis.label))]
    boxes = [each.get_window_extent() for each in (*texts, figure.axes[0].yaxis.label)]
    assert figure.axes[0].texts
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))
    assert all(figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max) for box in boxes)
    for axes in figure.axes:
        highest = max(line.get_window_extent().y1 for line in axes.lines)
        assert all(each.get_window_extent().y0 >= highest for each in axes.texts)


def test_the_figure_for_a_paper_is_as_chosen(tmp_path):
    outcomes = {"A": [made_up([1, 3, 8, 4])], "B": [made_up([-1, 2, 2, 2])], "C": [made_up([5] * 4)]}
    folder, _ = filled(tmp_path, outcomes, figure={"runs": ["C", "A"], "smoothing": 2, "log_y": True})
    figure = read(folder.path).figure()
    (axes,) = figure.axes
    assert [line.get_ydata().tolist() for line in axes.lines] == [[5] * 4, [1, 2, 5.5, 6]]
    assert (figure.get_figwidth(), axes.get_yscale(), axes.get_xlabel()) == (3.3, "log", "training episodes")
    assert main(["report", str(folder.path), "--figure", "{axis: steps, curve: best, log_x: true, width: page}"]) == 0
    assert "best so far" in (folder.path / "figures" / "paper.svg").read_text()
    assert main(["report", str(folder.path), "--figure", "{log_y: true}"]) == 2


def test_a_dict_is_checked_with_the_place_of_its_fault():
    with pytest.raises(StudyError, match=r"^runs\.B\.sigm: unknown"):
        Study(CONTENT | {"runs": {"B": {"algo": "cacla", "sigm": 1}}})
    with pytest.raises(ValueError, match="seeds"):
        Study(CONTENT, seeds=0)


@pytest.mark.slow
def test_from_python_with_a_client_of_ones_own_and_checkpoints_that_travel(tmp_path):
    with Client(processes=False, n_workers=1, threads_per_worker=1, dashboard_address=None) as client:
        found = Study(CONTENT | {"checkpoint_minutes": 1e-9}).run(tmp_path / "out", client=client)
        assert client.status == "running"
    assert found.summary["run"].tolist() == ["=A", "B"]
    stored = pd.read_csv(tmp_path / "out" / "curves.csv")
    pd.testing.assert_frame_equal(found.curves.drop(columns="run"), stored.drop(columns="run"))
    whole = curve_of(run_job(found.plan.runs[1].recipe, seed=1))
    assert found.curves.query("run == 'B' and seed == 1")["test_return"].tolist() == pytest.approx(whole["test_return"])
    assert found.model("B", 1).num_timesteps == whole["step"].iloc[-1]
    with pytest.raises(StudyError, match="its seeds are 0 to 1"):
        found.model("B", 5)
    files = {path: path.stat().st_mtime_ns for path in (tmp_path / "out").rglob("*")}
    assert read(tmp_path / "out", at=3).figure("scores").axes
    assert files == {path: path.stat().st_mtime_ns for path in (tmp_path / "out").rglob("*")}
