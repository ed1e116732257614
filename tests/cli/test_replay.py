from pathlib import Path

import imageio.v3 as imageio
import numpy as np
import pytest
import rl_zoo3

from tests.cli.probes import ACTIONS, CHEETAH, brief

WAGE = "Probe/Wage-v0"


def test_enjoy_scores_the_task_that_was_trained_on(devrl):
    Path("mine.yml").write_text(f"extends: nfac\n{WAGE}:\n  env_kwargs: {{wage: 2}}\n")
    devrl(f"train --algo nfac --env {WAGE} -n 10 --conf-file mine.yml")
    assert "Mean reward: 20.00" in devrl(f"enjoy --algo nfac --env {WAGE} -n 10 --no-render")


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
