import re
from pathlib import Path

import gymnasium as gym
import imageio.v3 as imageio
import numpy as np
import pandas as pd
import pytest
from stable_baselines3.common.callbacks import EvalCallback

from devrl_envs.rendering import _OffScreenViewer
from devrl_sb3.cli import demo
from devrl_sb3.config.entries import zoo_settings
from devrl_sb3.study.spec.planning import load_plan

RUN = Path("demo", demo.ALGORITHM, "DevRL-HalfCheetah-v0_1")


@pytest.fixture
def without_opengl(monkeypatch):
    def fail(*args):
        raise AttributeError("'NoneType' object has no attribute 'glGetError'")

    monkeypatch.setattr(_OffScreenViewer, "_get_opengl_backend", fail)


@pytest.mark.usefixtures("without_opengl")
def test_without_opengl_it_leaves_a_model_and_its_curve(devrl):
    out = devrl("demo --steps 2400 --seed 1")
    assert "libosmesa6" in out
    assert not (RUN / "clip.mp4").exists()
    assert imageio.imread(RUN / "learning_curve.png").std() > 0

    curve = pd.read_csv(RUN / "learning_curve.csv")
    assert curve["step"].tolist() == [1000, 2000, 2400]
    final = curve["test_return"].iloc[-1]
    assert f"Final test return: {final:.1f} " in out
    replayed = devrl(f"enjoy --algo {demo.ALGORITHM} --env {demo.ENV_ID} -f demo -n 200 --no-render")
    assert float(re.search(r"Mean reward: (\S+)", replayed)[1]) == pytest.approx(final, abs=0.01)


@pytest.mark.usefixtures("without_opengl")
def test_the_curve_shows_the_strength_that_the_agent_had(devrl, monkeypatch):
    stages, test = [], EvalCallback._on_step

    def noting_the_stage(self):
        if self.n_calls % self.eval_freq == 0:
            stages.append(self.model.stage["all"])
        return test(self)

    monkeypatch.setattr(EvalCallback, "_on_step", noting_the_stage)
    assert "by step 3,000" in devrl("demo --steps 20000")
    strengths = pd.read_csv(RUN / "learning_curve.csv")["strength"]
    assert strengths[:4].tolist() == [0.733, 0.867, 1, 1]
    # NFAC grows between its episodes, which last up to 200 steps.
    assert strengths.tolist() == pytest.approx([0.6 + 0.4 * stage for stage in stages], abs=0.4 * 200 / 3000 + 1e-3)


def test_the_study_behind_its_published_figure_is_the_demo():
    (run,) = load_plan(Path(__file__).parents[2] / "benchmarks" / "demo.yml").runs
    assert (run.recipe.algo, run.recipe.env) == (demo.ALGORITHM, demo.ENV_ID)
    assert run.recipe.budget == zoo_settings(demo.ALGORITHM, demo.ENV_ID)["n_timesteps"]
    assert run.recipe.arguments["development"] == [demo.growth(run.recipe.budget)]


@pytest.mark.usefixtures("without_opengl")
def test_a_second_demo_leaves_the_first_alone(devrl):
    devrl("demo --steps 200")
    first = {path: path.read_bytes() for path in RUN.rglob("*.*")}
    assert "DevRL-HalfCheetah-v0_2" in devrl("demo --steps 200 --seed 1")
    assert {path: path.read_bytes() for path in RUN.rglob("*.*")} == first


@pytest.mark.slow
def test_the_clip_shows_the_episode_with_no_display(devrl, monkeypatch):
    for variable in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(variable, raising=False)
    assert "Clip:" in devrl("demo --steps 200 --out 'my results'")
    frames = imageio.imread(next(Path("my results").rglob("clip.mp4")))
    assert frames.shape == (gym.spec(demo.ENV_ID).max_episode_steps - 1, 480, 640, 3)
    assert frames[0].std() > 10
    assert np.abs(frames[0].astype(int) - frames[-1]).max() > 50


@pytest.mark.parametrize(
    ("flags", "cause"), [("--steps 0", "--steps"), ("--seed -1", "--seed"), ("--step5 1", "'--steps'")]
)
def test_a_mistake_gets_one_line(devrl, flags, cause):
    assert cause in devrl.refuses(f"demo {flags}")
    assert list(Path().iterdir()) == []


def test_an_output_folder_that_cannot_be_made_is_refused_before_training(devrl):
    Path("taken").write_text("mine")
    assert "taken" in devrl.refuses("demo --out taken")
    assert Path("taken").read_text() == "mine"
