from pathlib import Path

import imageio.v3 as imageio
import numpy as np
import pytest
import rl_zoo3

from tests.cli.probes import ACTIONS, CHEETAH, brief, run_folder

WAGE = "Probe/Wage-v0"


def test_enjoy_scores_the_task_that_was_trained_on(devrl):
    Path("mine.yml").write_text(f"extends: nfac\n{WAGE}:\n  env_kwargs: {{wage: 2}}\n")
    devrl(f"train --algo nfac --env {WAGE} -n 10 --conf-file mine.yml")
    assert "Mean reward: 20.00" in devrl(f"enjoy --algo nfac --env {WAGE} -n 10 --no-render")


def test_each_saved_model_replays_the_score_of_its_own_evaluation(devrl):
    agent = f"--algo cacla --env {CHEETAH}"
    flags = "-n 200 --seed 0 --eval-freq 20 --save-freq 20 --eval-episodes 1 --env-kwargs max_episode_steps:20"
    devrl(f"train {agent} {flags} -params normalize:true learning_rate:0.05")
    scores = np.load(run_folder("cacla", CHEETAH) / "evaluations.npz")["results"].ravel()
    assert scores.argmax() < 9
    for which, score in (("--load-best", scores.max()), ("--load-checkpoint 40", scores[1])):
        assert f"Episode Reward: {score:.2f}" in devrl(f"enjoy {agent} {which} -n 20 --no-render")


def test_a_best_model_without_statistics_of_its_own_is_replayed_with_a_word(devrl):
    devrl(f"train --algo nfac --env {WAGE} -n 10 --eval-freq 10 -params normalize:true")
    (run_folder("nfac", WAGE) / "best_model_vecnormalize.pkl").unlink()
    outcome = devrl.run(f"enjoy --algo nfac --env {WAGE} --load-best -n 10 --no-render")
    assert (outcome.status, "has no statistics of its own" in outcome.err) == (0, True)


@pytest.mark.parametrize(
    "pairs", ["normalize:{}", "normalize:false frame_stack:null env_kwargs:null", "frame_stack:2e0"]
)
def test_enjoy_opens_whatever_train_accepted(devrl, pairs):
    devrl(f"train --algo nfac --env {WAGE} -n 10 -params {pairs}")
    out = devrl(f"enjoy --algo nfac --env {WAGE} -n 10 --no-render")
    assert ("Loading running average" in out, "Mean reward: 10.00" in out) == (pairs == "normalize:{}", True)


def test_enjoy_keeps_a_limb_locked(devrl):
    devrl(
        f"train --algo cacla --env {CHEETAH} -n 10"
        " -params env_wrapper:tests.cli.probes.RecordActions 'development:[{limb: ankles, control: 9}]'"
    )
    ACTIONS.clear()
    devrl(f"enjoy --algo cacla --env {CHEETAH} -f logs -n 5 --no-render --stochastic")
    assert np.array(ACTIONS).any(axis=0).tolist() == [True, True, False, True, True, False]


@pytest.mark.parametrize("algo", ["dev_td3", "thesis_ddpg"])
def test_enjoy_allocates_no_replay_memory(devrl, monkeypatch, algo):
    devrl(f"train --algo {algo} --env {WAGE} -n 1 -params {brief(algo)}")
    sizes = []
    predict = rl_zoo3.ALGOS[algo].predict

    def spy(model, *args, **kwargs):
        sizes.append(model.buffer_size)
        return predict(model, *args, **kwargs)

    monkeypatch.setattr(rl_zoo3.ALGOS[algo], "predict", spy)
    devrl(f"enjoy --algo {algo} --env {WAGE} -n 1 --no-render")
    assert sizes == [1]


@pytest.mark.parametrize("command", ["enjoy", "record_video"])
@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--algo nfca", "did you mean 'nfac'"),
        ("--algo nfac --env DevRL-HalfCheetah-v0", f"did you mean '{CHEETAH}'"),
        (f"--algo nfac --env {CHEETAH}", "logs/nfac"),
    ],
)
def test_a_mistake_gets_one_line(devrl, command, flags, cause):
    assert cause in devrl.refuses(f"{command} {flags}")


def test_record_video_films_the_task_that_was_trained_on(devrl):
    Path("mine.yml").write_text(f"extends: nfac\n{WAGE}:\n  env_kwargs: {{wage: 20}}\n")
    devrl(f"train --algo nfac --env {WAGE} -n 10 --conf-file mine.yml")
    devrl(f"record_video --algo nfac --env {WAGE} --gym-packages tests.cli.probes -n 4 -o videos")
    frames = imageio.imread(next(Path("videos").glob("*.mp4")))
    assert frames.shape == (5, 16, 16, 3)
    assert frames.mean() == pytest.approx(200, abs=3)
