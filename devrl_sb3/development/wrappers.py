"""Finds Gymnasium wrappers behind which a limb's indices would mean something else."""

import inspect
import pickle
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecEnv

_KEEP_INDICES = (
    Monitor,
    gym.RewardWrapper,
    gym.wrappers.DtypeObservation,
    gym.wrappers.NormalizeObservation,
    gym.wrappers.RescaleObservation,
    gym.wrappers.TimeLimit,
)


def refusal(wrapper: str) -> str:
    return (
        f"the wrapper {wrapper} may change what a limb's indices mean. Give observations and actions by index, as the"
        " agent sees them, or give that wrapper a `limbs` attribute that is true of its own spaces"
    )


def declares_limbs(wrapper: object) -> bool:
    """Whether it has limbs of its own, rather than those that a ``__getattr__`` passes on."""
    return inspect.getattr_static(wrapper, "limbs", None) is not None


def index_changing_wrapper(env: VecEnv) -> str | None:
    """The name of a wrapper that, by its kind or its spaces, changes observations or actions."""
    return next(filter(None, visit(env, [_inspect] * env.num_envs)), None)


def watch_next_step(env: VecEnv) -> None:
    """Make the next step fail if any other wrapper alters the action or the observation on its way through."""
    visit(env, [_watch] * env.num_envs)


def visit(env: VecEnv, functions: Sequence[Callable[[gym.Env], Any]]) -> list[Any]:
    """Call each function on its own environment, wherever that runs. None is called where they are out of reach."""
    inner = env.unwrapped
    if isinstance(inner, DummyVecEnv):
        return [function(each) for function, each in zip(functions, inner.envs, strict=True)]
    if not isinstance(inner, SubprocVecEnv):
        return []
    for index, function in enumerate(functions):
        inner.set_attr("_visitor", function, index)
    if not all(inner.env_is_wrapped(_Visit)):
        return []
    results = [pickle.loads(each) for each in inner.get_attr("_visitor")]
    inner.set_attr("_visitor", None)
    for error in (each for each in results if isinstance(each, Exception)):
        raise error
    return results


class _Visitor(type):
    """``env_is_wrapped`` is the one call of a ``SubprocVecEnv`` that hands our code an environment, in its process."""

    def __instancecheck__(cls, outermost: Any) -> bool:
        try:
            result = vars(outermost).pop("_visitor")(outermost)
        except Exception as error:  # It would end the process.
            result = error
        vars(outermost)["_visitor"] = pickle.dumps(result)
        return True


class _Visit(gym.Wrapper, metaclass=_Visitor):
    pass


def _inspect(outermost: gym.Env) -> str | None:
    return next((type(wrapper).__name__ for wrapper in _unvouched(outermost) if _transforms(wrapper)), None)


def _watch(outermost: gym.Env) -> None:
    for wrapper in _unvouched(outermost):
        vars(wrapper)["step"] = partial(_watched_step, wrapper)


def _unvouched(env: gym.Env) -> Iterator[gym.Wrapper]:
    """The unknown wrappers between the agent and the object that declares the limbs."""
    while isinstance(env, gym.Wrapper) and not declares_limbs(env):
        if not isinstance(env, _KEEP_INDICES):
            yield env
        env = env.env


def _transforms(wrapper: gym.Wrapper) -> bool:
    return (
        isinstance(wrapper, gym.ObservationWrapper | gym.ActionWrapper)
        or wrapper.observation_space.shape != wrapper.env.observation_space.shape
        or wrapper.action_space != wrapper.env.action_space
    )


class _Tap(gym.Wrapper):
    """Remembers the last action and observation that passed."""

    passed: tuple[Any, Any] | None = None

    def step(self, action: Any) -> Any:
        received = deepcopy(action)
        result = self.env.step(action)
        self.passed = (received, deepcopy(result[0]))
        return result

    def __getattr__(self, name: str) -> Any:
        return getattr(self.env, name)


def _flat(space: gym.Space, value: Any) -> np.ndarray:
    return np.asarray(gym.spaces.flatten(space, value))


def _watched_step(wrapper: gym.Wrapper, action: Any) -> Any:
    del vars(wrapper)["step"]
    sent, inner = deepcopy(action), wrapper.env
    wrapper.env = tap = _Tap(inner)
    try:
        result = wrapper.step(action)
    finally:
        wrapper.env = inner
    spaces = (wrapper.action_space, wrapper.observation_space)
    if tap.passed is None or not all(
        np.allclose(_flat(space, outside), _flat(space, inside), equal_nan=True)
        for space, outside, inside in zip(spaces, (sent, result[0]), tap.passed, strict=True)
    ):
        raise ValueError(f"development: {refusal(type(wrapper).__name__)}")
    return result
