"""What the four bodies share: the model, the checks on a step, copying, and the way to the renderer."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import gymnasium as gym
import mujoco
import numpy as np
from numpy.typing import ArrayLike, NDArray

from devrl_common.errors import DivergenceError
from devrl_envs import arguments
from devrl_envs.engine import disable_log_file, disable_timers
from devrl_envs.jit import compiled

if TYPE_CHECKING:
    from devrl_envs.rendering import Renderer

Vector = NDArray[np.float64]
Observation = Vector
Transition = tuple[Observation, float, bool, bool, dict[str, Any]]
Limbs = dict[str, dict[str, list[int]]]

#: The default size of a frame, and the limit of either side, in pixels.
WIDTH, HEIGHT, LARGEST_FRAME = 640, 480, 16_384

_ASSETS = Path(__file__).parent / "assets"
_NO_WARNINGS = np.zeros(int(mujoco.mjtWarning.mjNWARNING), np.intc).tobytes()


def load_spec(file_name: str) -> mujoco.MjSpec:
    """Parse one of the package's MJCF files."""
    return mujoco.MjSpec.from_file(str(_ASSETS / file_name))


def describe_limbs(actions: Mapping[str, Sequence[int]], first_angle: int, first_rate: int) -> Limbs:
    """Pair each limb's actions with what senses them: the joints' angles, then their rates."""
    return {
        name: {
            "observations": [first + joint for first in (first_angle, first_rate) for joint in joints],
            "actions": list(joints),
        }
        for name, joints in actions.items()
    }


class BodyEnv(gym.Env[Observation, ArrayLike], ABC):
    """A MuJoCo body driven by actions in [-1, 1], each held for `frame_skip` physics steps.

    A subclass writes `_observe`, and `step` from `_apply` and `_simulate`.

    Attributes:
        model, data: MuJoCo's structures. Move the body with `set_state`, not by writing to `data.qpos`.
        dt: Seconds a decision.
        limbs: For each limb's name, the indices of its `"observations"` and of its `"actions"`.
    """

    metadata: dict[str, Any] = {"render_modes": ["human", "rgb_array"]}  # noqa: RUF012 (Gymnasium's declaration)

    # Attributes that `_bind_views` sets. A copy of a view would be cut off from the copy of `data`.
    _VIEWS: ClassVar[tuple[str, ...]] = ("_qpos", "_qvel", "_ctrl", "_warning_counts")

    def __init__(
        self,
        spec: mujoco.MjSpec,
        frame_skip: int,
        render_mode: str | None,
        width: int,
        height: int,
    ) -> None:
        if render_mode is not None and render_mode not in self.metadata["render_modes"]:
            raise ValueError(f"render_mode must be None, 'human' or 'rgb_array', not {render_mode!r}")
        self.render_mode = render_mode
        self.frame_skip = frame_skip
        self.limbs: Limbs = {}

        spec.visual.global_.offwidth = arguments.count("width", width, LARGEST_FRAME)
        spec.visual.global_.offheight = arguments.count("height", height, LARGEST_FRAME)
        disable_log_file()
        self.model = _build_model(spec)
        self.data = mujoco.MjData(self.model)
        disable_timers()
        self._bind_views()
        self._needs_reset = True
        self._renderer: Renderer | None = None

        self.metadata = {**self.metadata, "render_fps": max(1, round(1 / self.dt))}
        self.action_space = gym.spaces.Box(-1.0, 1.0, (self.model.nu,), np.float32)
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, self._observe().shape, np.float64)

    @property
    def dt(self) -> float:
        return self.model.opt.timestep * self.frame_skip

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        if options:
            raise ValueError(f"reset takes no options, but got {list(options)}; use set_state to choose a start")
        super().reset(seed=seed)
        mujoco.mj_resetData(self.model, self.data)
        self._start_episode()
        mujoco.mj_forward(self.model, self.data)
        self._needs_reset = False
        if self.render_mode == "human":
            self.render()
        return self._observe(), {}

    def set_state(self, qpos: ArrayLike, qvel: ArrayLike) -> None:
        """Move the body within the current episode, whose count of decisions goes on."""
        self._qpos[:], self._qvel[:] = (
            arguments.vector("qpos", qpos, self.model.nq),
            arguments.vector("qvel", qvel, self.model.nv),
        )
        # The solver's first guess would make what follows depend, in its last digits, on what came before.
        self.data.qacc_warmstart[:] = 0
        mujoco.mj_forward(self.model, self.data)

    def render(self) -> Any:
        """Return a frame of shape (height, width, 3) in `rgb_array` mode, or draw in the window in `human` mode."""
        if self.render_mode is None:
            gym.logger.warn("render() draws nothing unless the environment is made with a render_mode")
            return None
        if self._renderer is None:
            from devrl_envs.rendering import Renderer  # Training needs no OpenGL.

            self._renderer = Renderer(self.model, self.data, self.render_mode, self.dt)
        return self._renderer.render()

    def close(self) -> None:
        if self._renderer is not None:
            self._renderer.close()
            self._renderer = None

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if name not in self._VIEWS}
        return state | {"_renderer": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        disable_log_file()  # This may be another process.
        disable_timers()
        self._bind_views()

    def _bind_views(self) -> None:
        """Keep the arrays that a step uses: each look-up on `data` would build a new view."""
        self._qpos, self._qvel, self._ctrl = self.data.qpos, self.data.qvel, self.data.ctrl
        self._warning_counts = self.data.warning.number.data

    def _start_episode(self) -> None:
        """Change the start from the MJCF file's pose at rest, and clear what the last episode counted."""

    @abstractmethod
    def _observe(self) -> Observation:
        """Return a new array that describes the current state."""

    def _apply(self, action: ArrayLike) -> float:
        """Check the action, clip it and send it to the motors. Return Σ aᵢ² of the clipped action."""
        if self._needs_reset:
            raise gym.error.ResetNeeded("Call reset() before the first step(), and after a divergence")
        try:
            effort = _clip_into(self._ctrl, action)
        except (TypeError, ValueError, AttributeError):  # The last is that of a list, where Numba is switched off.
            effort = -1.0
        if effort < 0.0:  # Not a plain array of finite floats: convert it, or say what is wrong with it.
            effort = _clip_into(self._ctrl, arguments.vector("action", action, self._ctrl.size))
        return effort

    def _simulate(self, physics_steps: int) -> None:
        mujoco.mj_step(self.model, self.data, physics_steps)
        # MuJoCo only counts its failures, and carries on.
        if self._warning_counts.tobytes() != _NO_WARNINGS:
            self._needs_reset = True
            causes = [
                mujoco.mju_warningText(kind, warning.lastinfo)
                for kind, warning in enumerate(self.data.warning)
                if warning.number
            ]
            raise DivergenceError(f"{type(self).__name__} diverged by t = {self.data.time:.3f} s. {' '.join(causes)}")


@compiled("(f8[::1], f4[::1])", "(f8[::1], f8[::1])")
def _clip_into(ctrl: Vector, action: Any) -> float:
    """Write the clipped action to `ctrl` and return Σ aᵢ². If it is unfit, write nothing and return -1."""
    if action.size != ctrl.size:
        return -1.0
    for value in action:
        if not math.isfinite(value):
            return -1.0
    effort = 0.0
    for i in range(ctrl.size):
        ctrl[i] = min(max(action[i], -1.0), 1.0)
        effort += ctrl[i] ** 2
    return effort


def _build_model(spec: mujoco.MjSpec) -> mujoco.MjModel:
    """Compile a body, and add each link's rotor inertia (its `user` number in the MJCF file) about all three axes.

    MJCF cannot say this: its `armature` resists only the turning of a joint, not that of the link as a whole.
    """
    model = spec.compile()
    if model.nuser_body:
        model.body_inertia[:] += model.body_user
        mujoco.mj_setConst(model, mujoco.MjData(model))
    return model
