"""Gymnasium's MuJoCo viewers, made safe to open and close beside each other."""

import os
import time
import warnings
import weakref
from typing import Any

import glfw
import gymnasium as gym
import mujoco
import numpy as np
from gymnasium.envs.mujoco.mujoco_rendering import OffScreenViewer, WindowViewer
from numpy.typing import NDArray

_OPENGL_ADVICE = (
    "Rendering needs OpenGL. Without a display, install OSMesa (on Debian or Ubuntu: apt install libosmesa6), "
    "or set MUJOCO_GL=egl on a machine with a GPU."
)


class Renderer:
    """Draws a body through its model's `follow` camera, into frames or into a window."""

    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData, mode: str, dt: float) -> None:
        self._model, self._data, self._dt = model, data, dt
        size = model.vis.global_.offwidth, model.vis.global_.offheight
        self._viewer: Any = _open_window(model, data, *size) if mode == "human" else _open_offscreen(model, data, *size)
        self._viewer.cam.type = mujoco.mjtCamera.mjCAMERA_FIXED
        self._viewer.cam.fixedcamid = model.camera("follow").id
        self._last_frame_time = -np.inf
        self._last_drawn = -np.inf  # In the simulation's time.
        # This also runs for an environment that is dropped without `close`.
        self.close = weakref.finalize(self, _release, self._viewer)

    def render(self) -> NDArray[np.uint8] | None:
        if not self.close.alive:  # The user has closed the window.
            return None
        # `mj_step` leaves these one physics step behind.
        for refresh in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_camlight):
            refresh(self._model, self._data)
        # The endless ground is laid out around the scene's camera, which would still be the last frame's.
        mujoco.mjv_updateCamera(self._model, self._data, self._viewer.cam, self._viewer.scn)
        # Another environment may have drawn or closed since.
        self._viewer.make_context_current()
        if isinstance(self._viewer, OffScreenViewer):
            return np.ascontiguousarray(self._viewer.render("rgb_array"))

        if glfw.window_should_close(self._viewer.window):
            self.close()
        else:
            # The viewer would show a decision at every refresh of the screen, whatever its length.
            # A state drawn twice, by `step` and then by its caller, waits only once.
            if self._data.time != self._last_drawn:
                time.sleep(max(0.0, self._last_frame_time + self._dt - time.monotonic()))
                self._last_frame_time, self._last_drawn = time.monotonic(), self._data.time
            self._viewer.render()
        return None


class _OffScreenViewer(OffScreenViewer):
    def _get_opengl_backend(self, width: int, height: int) -> None:
        # Left to choose, Gymnasium settles on GLFW even with no display, where it cannot draw.
        if "MUJOCO_GL" in os.environ or _has_display():
            super()._get_opengl_backend(width, height)
        else:
            from mujoco.osmesa import GLContext

            self.opengl_context = GLContext(width, height)

    def free(self) -> None:
        # The destructor calls this even when no context could be made.
        if hasattr(self, "opengl_context"):
            super().free()


def _open_offscreen(model: mujoco.MjModel, data: mujoco.MjData, width: int, height: int) -> OffScreenViewer:
    try:
        return _OffScreenViewer(model, data, width, height)
    except Exception as error:  # Each OpenGL backend fails in a way of its own.
        raise gym.error.DependencyNotInstalled(_OPENGL_ADVICE) from error


def _open_window(model: mujoco.MjModel, data: mujoco.MjData, width: int, height: int) -> WindowViewer:
    # Without a screen the viewer would crash the interpreter.
    if not _has_display():
        raise gym.error.DependencyNotInstalled("render_mode='human' needs a display; 'rgb_array' does without")
    viewer = WindowViewer(model, data, width, height)
    viewer._hide_menu = True  # It would cover the body. The H key brings it back.
    return viewer


def _has_display() -> bool:
    with warnings.catch_warnings(action="ignore", category=glfw.GLFWError):
        return bool(glfw.init() and glfw.get_primary_monitor())


def _release(viewer: Any) -> None:
    """Free one viewer. Its own `close` would shut down GLFW, and every other viewer with it."""
    # MuJoCo frees its textures and buffers in whichever context is current, which blackens another's frames.
    viewer.make_context_current()
    viewer.con.free()
    viewer.free()
