"""What a fresh interpreter sees: imports, and installs that cannot be written to."""

import shutil
from pathlib import Path

import pytest

import devrl_envs
from tests.envs.helpers import make, run_python

STEP = """
import gymnasium as gym
env = gym.make("devrl_envs:DevRL/HalfCheetah-v0")
env.reset()
print(env.step([0.5] * 6)[1])
"""


def expected_reward():
    return make("HalfCheetah").step([0.5] * 6)[1]


def test_importing_only_registers(tmp_path):
    code = "import sys, devrl_envs; print(*sys.modules)"
    modules = set(run_python(code, tmp_path).split())
    assert "gymnasium" in modules
    assert not modules & {"mujoco", "numba", "torch", "stable_baselines3", "devrl_sb3"}


def test_make_needs_no_import_and_loads_no_learner(tmp_path):
    reward, *modules = run_python(STEP + "import sys; print(*sys.modules)", tmp_path).split()
    assert float(reward) == expected_reward()
    assert not set(modules) & {"torch", "stable_baselines3", "devrl_sb3", "devrl_envs.rendering"}
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("user_cache_is_writable", [True, False])
def test_read_only_install(tmp_path, user_cache_is_writable):
    package = tmp_path / "devrl_envs"
    shutil.copytree(Path(devrl_envs.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    # A file in a folder's place stops even root, whom permissions would not.
    (package / "__pycache__").touch()
    home = tmp_path / "home"
    if not user_cache_is_writable:
        home.touch()

    code = STEP + "import devrl_envs; print(devrl_envs.__file__)"
    reward, origin = run_python(code, tmp_path, HOME=home, XDG_CACHE_HOME=None, NUMBA_CACHE_DIR=None).splitlines()
    assert Path(origin).parent.samefile(package)
    assert float(reward) == expected_reward()
    assert bool(list(tmp_path.rglob("*.nbc"))) == user_cache_is_writable
