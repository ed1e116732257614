"""Frames and windows. OpenGL is chosen once a process, so each scene is drawn in an interpreter of its own."""

import ctypes.util
import shutil
import sys

import numpy as np
import pytest

from tests.envs.helpers import BODIES, make, run_python

needs_osmesa = pytest.mark.skipif(not ctypes.util.find_library("OSMesa"), reason="needs libosmesa6")
NO_DISPLAY = {"DISPLAY": None, "WAYLAND_DISPLAY": None, "MUJOCO_GL": None, "PYOPENGL_PLATFORM": None}

FRAMES = f"""
import copy, gc
import gymnasium as gym, numpy as np

def make(body):
    env = gym.make(f"devrl_envs:DevRL/{{body}}-v0", render_mode="rgb_array", width=160, height=120)
    env.reset(seed=0)
    return env.unwrapped

frames = {{}}
for body in {BODIES}:
    env, unseen = make(body), make(body)
    frames[body, "start"] = env.render()
    for _ in range(8):
        frames[body, "observations"] = [each.step(np.ones(env.model.nu))[0] for each in (env, unseen)]
    frames[body, "stepped"] = env.render()
    env.set_state(env.data.qpos, env.data.qvel)
    frames[body, "refreshed"] = env.render()
    env.reset(seed=0)
    env.set_state(env.data.qpos + 300.5 * np.eye(env.model.nq)[0], env.data.qvel)
    frames[body, "far"] = env.render()
    env.close()

env = make("HalfCheetah")
env.render()
closed, dropped = make("CartPole"), make("CartPole")
closed.render(), dropped.render()
frames["beside", "another"] = env.render()
closed.close(), closed.close()
frames["beside", "closed"] = env.render()
del dropped
gc.collect()
frames["beside", "dropped"] = env.render()
frames["beside", "copy"] = copy.deepcopy(env).render()
env.close()
frames["beside", "reopened"] = env.render()
np.savez("frames.npz", **{{" ".join(key): frame for key, frame in frames.items()}})
"""


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    folder = tmp_path_factory.mktemp("frames")
    run_python(FRAMES, folder, **NO_DISPLAY)
    assert [path.name for path in folder.iterdir()] == ["frames.npz"]
    with np.load(folder / "frames.npz") as file:
        return dict(file)


def body_pixels(frame):
    """Each body has orange or red parts, and the scenery is all grey and blue."""
    return frame[..., 0].astype(int) > frame[..., 2].astype(int) + 20


@needs_osmesa
@pytest.mark.parametrize("body", BODIES)
def test_frames_show_the_body_as_it_is_now(frames, body):
    start, stepped = frames[f"{body} start"], frames[f"{body} stepped"]
    assert (start.shape, start.dtype) == ((120, 160, 3), np.uint8)
    assert body_pixels(start).any()
    assert not np.array_equal(body_pixels(start), body_pixels(stepped))
    assert np.array_equal(stepped, frames[f"{body} refreshed"])
    assert np.array_equal(*frames[f"{body} observations"])  # Drawing leaves the physics alone.


@needs_osmesa
@pytest.mark.parametrize("body", ["CartPole", "HalfCheetah", "Humanoid"])
def test_the_camera_follows_over_ground_that_shows_motion(frames, body):
    start, far = frames[f"{body} start"], frames[f"{body} far"]
    assert (body_pixels(start) & body_pixels(far)).sum() > 0.7 * body_pixels(start).sum()
    ground, far_ground = start[-20:].astype(float), far[-20:].astype(float)
    assert np.abs(ground - far_ground).mean() > 5
    assert far_ground.mean() == pytest.approx(ground.mean(), abs=15)


@needs_osmesa
@pytest.mark.parametrize("event", ["another", "closed", "dropped", "copy", "reopened"])
def test_environments_do_not_spoil_each_others_frames(frames, event):
    assert np.array_equal(frames[f"beside {event}"], frames["HalfCheetah start"])


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can be without a display")
def test_what_is_missing_is_named(tmp_path):
    code = """
import gymnasium as gym
for mode in ("rgb_array", "human"):
    try:
        gym.make("devrl_envs:DevRL/CartPole-v0", render_mode=mode).render()
    except gym.error.DependencyNotInstalled as error:
        print(error)
"""
    frame_error, window_error = run_python(code, tmp_path, **NO_DISPLAY | {"MUJOCO_GL": "glfw"}).splitlines()
    assert "libosmesa6" in frame_error
    assert "needs a display" in window_error
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("xvfb-run"), reason="needs xvfb")
def test_the_window_is_drawn_at_each_step_until_it_is_closed(tmp_path):
    code = f"""
import glfw, gymnasium as gym, numpy as np
draws, swap_buffers = [], glfw.swap_buffers
glfw.swap_buffers = lambda window: draws.append(swap_buffers(window))
for body in {BODIES}:
    draws.clear()
    env = gym.make(f"devrl_envs:DevRL/{{body}}-v0", render_mode="human", width=160, height=120)
    env.reset()
    for decision in range(5):
        if decision == 2:
            glfw.set_window_should_close(glfw.get_current_context(), True)
        env.step(np.zeros(env.action_space.shape))
    env.close()
    print(len(draws))
"""
    assert run_python(code, tmp_path, prefix=["xvfb-run", "-a"], **NO_DISPLAY).split() == ["3"] * len(BODIES)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("xvfb-run"), reason="needs xvfb")
def test_gymnasiums_checker_passes_in_every_render_mode(tmp_path):
    code = f"""
import warnings
import gymnasium as gym
from gymnasium.utils.env_checker import check_env
warnings.simplefilter("error")
warnings.filterwarnings("ignore", ".*Box observation space (minimum|maximum) value is -?infinity")
for body in {BODIES}:
    check_env(gym.make(f"devrl_envs:DevRL/{{body}}-v0", width=160, height=120).unwrapped)
    print(body)
"""
    assert run_python(code, tmp_path, prefix=["xvfb-run", "-a"], **NO_DISPLAY).split() == BODIES


def test_render_without_a_mode_warns():
    with pytest.warns(UserWarning, match="render_mode"):
        assert make("CartPole").render() is None
