"""What our bodies share: the model, Gymnasium's `step`, copying, and the way to the renderer."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import gymnasium as gym
import mujoco
import numpy as np
from numpy.typing import ArrayLike, NDArray

from devrl_common.errors import DivergenceError
from devrl_common.kernel_cache import JIT_IS_DISABLED
from devrl_common.structs import Kernel
from devrl_envs import arguments
from devrl_envs.physics import body_struct, disable_log_file, disable_timers, explain_divergence, has_python_callbacks

if TYPE_CHECKING:
    from devrl_envs.rendering import Renderer

Vector = NDArray[np.float64]
Observation = Vector
Transition = tuple[Observation, float, bool, bool, dict[str, Any]]
#: A decision's reward, whether it terminated the episode, and whether it truncated it.
Outcome = tuple[float, bool, bool]
Limbs = dict[str, dict[str, list[int]]]

#: The default size of a frame, and the limit of either side, in pixels.
WIDTH, HEIGHT, LARGEST_FRAME = 640, 480, 16_384

_ASSETS = Path(__file__).parent / "assets"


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


class BodyEnv(gym.Env[Observation, ArrayLike]):
    """A MuJoCo body driven by actions in [-1, 1], each held for `frame_skip` physics steps.

    A body is two compiled functions of its `struct`. `observe` writes the observation. `advance` makes one decision,
    writes the terms of `info`, and returns the outcome. `step`, the vector environment and the learners' fused loop all
    call these, so that a reward stands once.

    Attributes:
        model, data: MuJoCo's structures. Move the body with `set_state`, not by writing to `data.qpos`.
        dt: Seconds a decision.
        limbs: For each limb's name, the indices of its `"observations"` and of its `"actions"`.
    """

    metadata: dict[str, Any] = {"render_modes": ["human", "rgb_array"]}  # noqa: RUF012 (Gymnasium's declaration)

    advance: ClassVar[Callable[[Any, Vector, Vector], Outcome]]
    observe: ClassVar[Callable[[Any, Observation], None]]
    _reset_noise_scale = 0.0
    #: The keys of `info`, and their types.
    info_layout: ClassVar[tuple[tuple[str, ...], tuple[type, ...]]]
    # Attributes that `_bind` sets. A copy of one would be cut off from the copy of `data`.
    _BOUND: ClassVar[tuple[str, ...]] = ("struct", "compiled_advance", "compiled_observe", "_advance")

    def __init__(
        self,
        spec: mujoco.MjSpec,
        frame_skip: int,
        observation_size: int,
        reset_noise_scale: float,
        render_mode: str | None,
        width: int,
        height: int,
    ) -> None:
        if render_mode is not None and render_mode not in self.metadata["render_modes"]:
            raise ValueError(f"render_mode must be None, 'human' or 'rgb_array', not {render_mode!r}")
        self.render_mode = render_mode
        self._frame_skip = frame_skip
        self._reset_noise_scale = arguments.share("reset_noise_scale", reset_noise_scale)
        self.limbs: Limbs = {}

        spec.visual.global_.offwidth = arguments.count("width", width, LARGEST_FRAME)
        spec.visual.global_.offheight = arguments.count("height", height, LARGEST_FRAME)
        disable_log_file()
        self.model = _build_model(spec)
        self.data = mujoco.MjData(self.model)
        disable_timers()
        self._action, self._terms = np.zeros(self.model.nu), np.zeros(len(self.info_layout[0]))
        #: What the task counts during an episode.
        self._tally = np.zeros(2)
        self._observation_size = observation_size
        self._made: tuple[Outcome, Vector] | None = None
        self._bind()
        self._needs_reset = True
        self._renderer: Renderer | None = None

        self.metadata = {**self.metadata, "render_fps": max(1, round(1 / self.dt))}
        self.action_space = gym.spaces.Box(-1.0, 1.0, (self.model.nu,), np.float32)
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (observation_size,), np.float64)

    @property
    def frame_skip(self) -> int:
        return self._frame_skip

    @property
    def can_advance_compiled(self) -> bool:
        """Whether a compiled loop may take the place of `step`, since that would do nothing more."""
        is_own = (
            type(self).step is _STEP and type(self).observation is _OBSERVATION and _PATCHABLE.isdisjoint(vars(self))
        )
        return (
            is_own
            and self._advance is self.compiled_advance.call
            and not (self._needs_reset or self.render_mode == "human")
        )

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
        self._tally.fill(0)
        self._made = None
        self._choose_advance()
        self._start_episode()
        if scale := self._reset_noise_scale:
            rates, offsets = self.np_random.uniform(-scale, scale, (2, self.model.nv))
            self.data.qvel += rates
            mujoco.mj_integratePos(self.model, self.data.qpos, offsets, 1)  # A sum would not keep a quaternion one.
        mujoco.mj_forward(self.model, self.data)
        self._needs_reset = False
        if self.render_mode == "human":
            self.render()
        return self.observation(), {}

    def step(self, action: ArrayLike) -> Transition:
        if self._made is not None:
            ((reward, terminated, truncated), self._terms[:]), self._made = self._made, None
        else:
            if self._needs_reset:
                raise gym.error.ResetNeeded("Call reset() before the first step(), and after a divergence")
            is_plain = type(action) is np.ndarray and action.shape == self._action.shape and action.dtype.kind == "f"
            self._action[:] = action if is_plain else arguments.vector("action", action, len(self._action))
            try:
                reward, terminated, truncated = self._advance(self.struct, self._action, self._terms)
            except DivergenceError:
                raise self.divergence_error() from None
            if self.render_mode == "human":
                self.render()
        return self.observation(), reward, terminated, truncated, self.info()

    def report_next(self, outcome: Outcome, terms: Vector) -> None:
        """Make the next `step` only report a decision that a compiled loop has made, so that the wrappers see it."""
        self._made = outcome, terms

    def observation(self) -> Observation:
        """Return a new array that describes the current state."""
        observation = np.empty(self._observation_size)
        self.compiled_observe.call(self.struct, observation)
        return observation

    def info(self) -> dict[str, Any]:
        """The terms of the latest reward."""
        return dict(zip(self.info_layout[0], self._terms.tolist(), strict=False))

    def divergence_error(self) -> DivergenceError:
        """For a caller that has seen `advance` diverge. The episode is lost."""
        self._needs_reset = True
        cause = explain_divergence(self.data)
        return DivergenceError(f"{type(self).__name__} diverged by t = {self.data.time:.3f} s. {cause}")

    def set_state(self, qpos: ArrayLike, qvel: ArrayLike) -> None:
        """Move the body within the current episode, whose count of decisions goes on."""
        self.data.qpos[:], self.data.qvel[:] = (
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

    def state_dict(self) -> dict[str, Any]:
        """Where its episode stands, for `load_state_dict` of another that was made alike."""
        attributes = {name: value for name, value in self.__getstate__().items() if name not in _NOT_STATE}
        return deepcopy(attributes)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.close()  # The renderer shows the data that is about to be replaced.
        self.__setstate__(deepcopy(state))

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if name not in self._BOUND}
        return state | {"_renderer": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        disable_log_file()  # This may be another process.
        disable_timers()
        self._bind()

    def _bind(self) -> None:
        self.struct = body_struct(self.model, self.data, frame_skip=self.frame_skip, tally=self._tally, **self._task())
        self.compiled_advance = Kernel(type(self).advance, self.struct, self._action, self._terms)
        self.compiled_observe = Kernel(type(self).observe, self.struct, self._action)
        self._choose_advance()

    def _choose_advance(self) -> None:
        is_interpreted = JIT_IS_DISABLED or has_python_callbacks()
        self._advance = partial(_interpreted, type(self).advance) if is_interpreted else self.compiled_advance.call

    def _task(self) -> dict[str, Any]:
        """The further fields of `struct`: the task's constants, and views of what it reads in `model` and `data`."""
        return {}

    def _start_episode(self) -> None:
        """Change the start from the MJCF file's pose at rest."""


_NOT_STATE = ("spec", "metadata", "render_mode", "action_space", "observation_space", "reset")
_STEP, _OBSERVATION, _PATCHABLE = BodyEnv.step, BodyEnv.observation, frozenset({"step", "observation"})


def _interpreted(advance: Any, *arguments: Any) -> Outcome:
    reward, terminated, truncated = getattr(advance, "py_func", advance)(*arguments)
    return float(reward), bool(terminated), bool(truncated)


def _build_model(spec: mujoco.MjSpec) -> mujoco.MjModel:
    """Compile a body, and add each link's rotor inertia (its `user` number in the MJCF file) about all three axes.

    MJCF cannot say this: its `armature` resists only the turning of a joint, not that of the link as a whole.
    """
    model = spec.compile()
    if model.nuser_body:
        model.body_inertia[:] += model.body_user
        mujoco.mj_setConst(model, mujoco.MjData(model))
    return model
