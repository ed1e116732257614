import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import imageio.v3 as imageio
import numpy as np
import pytest
import torch

from devrl_envs import ENV_IDS
from devrl_sb3 import pretrained
from devrl_sb3.cli.pretrained import play
from tests.toys import acts, small

ACROBOT = "DevRL/Acrobot-v0"


def episodes(env_id, count=9):
    """From slightly different speeds: on another processor rounding differs, and a chaotic body makes that grow."""
    policy, rng = pretrained.load_agent(env_id)[0], np.random.default_rng(0)

    class Nudged(gym.Wrapper):
        def reset(self, **kwargs):
            result, body = self.env.reset(**kwargs), self.unwrapped
            body.set_state(body.data.qpos.copy(), rng.normal(0, 1e-7, body.model.nv))
            return result

    env = Nudged(gym.make(env_id))
    return [list(play(policy, env, seed)) for seed in range(count)]


@pytest.mark.parametrize(("env_id", "least"), list(zip(ENV_IDS, (-150, 1, 500, 670), strict=True)))
def test_each_shipped_agent_does_its_task(env_id, least):
    assert np.median([sum(rewards) for rewards in episodes(env_id)]) >= least
    assert pretrained.agent_file(env_id).stat().st_size < 50_000


@pytest.mark.parametrize("name", ["ThesisDDPG", "PeNFAC", "CMAES"])
def test_a_saved_agent_acts_as_its_model_does_and_loading_draws_nothing(name, tmp_path, monkeypatch):
    monkeypatch.setattr(pretrained, "agent_file", lambda _: tmp_path / "agent.pt")
    env_id, settings = "DevRL/HalfCheetah-v0", {"activation_fn": "tanh", "output_activation": "linear"}
    model = small(name, env_id, policy_kwargs=settings, development=[{"limb": "ankles", "control": "never"}])
    pretrained.save_agent(model.learn(450).policy, tmp_path / "agent.pt", {"steps": 450})
    state = torch.get_rng_state()
    policy, training = pretrained.load_agent(env_id)
    assert torch.equal(torch.get_rng_state(), state)
    assert training == {"steps": 450}
    assert np.array_equal(acts(policy), acts(model))


def test_a_file_that_holds_code_is_not_opened(tmp_path, monkeypatch):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    monkeypatch.setattr(pretrained, "agent_file", lambda _: tmp_path / "agent.pt")
    torch.save(Trap(), tmp_path / "agent.pt")
    with pytest.raises(pickle.UnpicklingError):
        pretrained.load_agent(ACROBOT)
    assert not (tmp_path / "ran").exists()


def test_the_command_plays_each_body_and_writes_nothing(devrl):
    lines = devrl("enjoy --pretrained --no-render").splitlines()
    assert [line.partition(":")[0] for line in lines] == list(ENV_IDS)
    assert "in 500 decisions (CMAES" in lines[0]
    assert not list(Path().iterdir())


@pytest.mark.slow
def test_the_command_films_an_episode(devrl):
    decisions = int(devrl(f"enjoy --pretrained --env {ACROBOT} --video clips").split(" in ")[1].split()[0])
    frames = imageio.imread("clips/Acrobot-v0.mp4")
    assert len(frames) == decisions
    assert not np.array_equal(frames[0], frames[-1])


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("xvfb-run"), reason="needs xvfb")
def test_the_command_opens_a_window_where_there_is_a_display_and_says_what_to_do_elsewhere(monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "MUJOCO_GL"):
        monkeypatch.delenv(name, raising=False)
    command = [sys.executable, "-m", "devrl_sb3.cli", "enjoy", "--pretrained", "--env", "DevRL/Humanoid-v0"]
    assert "return" in subprocess.check_output(["xvfb-run", "-a", *command], text=True)
    blind = subprocess.run(command, capture_output=True, text=True)
    assert blind.returncode == 1
    assert "--video" in blind.stderr


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--env DevRL/Acrobat-v0", f"did you mean '{ACROBOT}'"),
        ("--algo nfac", "unknown flag '--algo'"),
        ("--seed -1", "--seed"),
        ("--video clips --no-render", "not allowed with"),
    ],
)
def test_a_mistake_gets_one_line(devrl, flags, cause):
    assert cause in devrl.refuses(f"enjoy --pretrained {flags}")
