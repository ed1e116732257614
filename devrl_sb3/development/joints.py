"""Finds the actions and the observations of each joint of a MuJoCo environment, by playing a copy of it.

The copy's clock all but stands still. A step then shows only what the observation is as a function of the state, and
what the motors are told as a function of the action, through all of the wrappers.
"""

from collections import defaultdict
from typing import Any, TypedDict

import gymnasium as gym
import numpy as np

from devrl_common.wrappers import layers
from devrl_sb3.development.body import motor_count, sensor_count
from devrl_sb3.development.twin import physics_of, twin_of
from devrl_sb3.randomness import own_randomness

_STILL = 1e-12  # Seconds of a physics step.
_NUDGE, _NOTICED = 0.05, 1e-5


class Joint(TypedDict):
    actions: list[int]  # Those whose motors move it.
    observations: list[int]  # Those that depend on its position or rate, and on no other joint's.
    revealed_by: list[int]  # Those that depend on it and on others.


def joint_names(model: Any) -> list[str]:
    return [model.joint(index).name or f"joint_{index}" for index in range(model.njnt)]


def fingerprint(env: gym.Env) -> str:
    """Environments that agree in this have the same joints."""
    physics = physics_of(env)
    kinds = [type(each).__qualname__ for each in layers(env)]
    return repr((kinds, physics and (physics[0].names, physics[0].actuator_trnid.tolist())))


def find_joints(env: gym.Env) -> dict[str, Joint]:
    """In the model's order. The environment is left as it was."""
    if not physics_of(env):
        raise ValueError(f"{type(env.unwrapped).__name__} is not a MuJoCo environment, so it has no joints")
    try:
        with twin_of(env) as twin:
            probe = _Probe(twin)
            sensed, driven = probe.observations_of_joints(), probe.actions_of_joints()
    except Exception as error:
        raise ValueError(
            f"finding the joints means playing a copy of the environment, which failed ({type(error).__name__}:"
            f" {error}). Give observations and actions by index"
        ) from error
    is_shared = sensed.sum(axis=0) > 1
    return {
        name: {
            "actions": driven[index],
            "observations": np.flatnonzero(sensed[index] & ~is_shared).tolist(),
            "revealed_by": np.flatnonzero(sensed[index] & is_shared).tolist(),
        }
        for index, name in enumerate(joint_names(probe.model))
    }


class _Probe:
    def __init__(self, env: gym.Env) -> None:
        import mujoco

        self.mujoco, self.env, space = mujoco, env, env.action_space
        if not isinstance(space, gym.spaces.Box):
            raise ValueError(f"its actions are {space}, not a Box")
        low, high = np.nan_to_num(space.low, neginf=-1), np.nan_to_num(space.high, posinf=1)
        self.action, self.other_action = (np.asarray(low + share * (high - low), space.dtype) for share in (0.55, 0.7))
        self.model, self.data = physics_of(env)
        # Away from the start, whose symmetry may hide what depends on what. The rows are positions and rates.
        self.offsets = np.random.default_rng(0).uniform(_NUDGE / 2, _NUDGE, (2, self.model.nv))

    def play(self, offsets: np.ndarray, action: np.ndarray) -> np.ndarray:
        """The flat observation after one step from the start, moved by ``offsets``."""
        with own_randomness(0):
            self.env.reset(seed=0)
            self.model, self.data = model, data = physics_of(self.env)
            timestep, model.opt.timestep = model.opt.timestep, _STILL
            self.mujoco.mj_integratePos(model, data.qpos, offsets[0], 1)
            data.qvel[:] += offsets[1]
            self.mujoco.mj_forward(model, data)
            observation = self.env.step(action.copy())[0]
            model.opt.timestep = timestep
        space = self.env.observation_space
        parts = [observation[key] for key in space] if isinstance(space, gym.spaces.Dict) else [observation]
        return np.concatenate([np.ravel(part) for part in parts], dtype=float)[: sensor_count(space)]

    def observations_of_joints(self) -> np.ndarray:
        """For each joint and each observation, whether moving the one changes the other."""
        first, again = (self.play(self.offsets, self.action) for _ in range(2))
        sensed = np.zeros((self.model.njnt, len(first)), bool)
        for place in np.ndindex(self.offsets.shape):
            offsets = self.offsets.copy()
            offsets[place] += _NUDGE
            sensed[self.model.dof_jntid[place[1]]] |= np.abs(self.play(offsets, self.action) - first) > _NOTICED
        return sensed & (np.abs(again - first) <= _NOTICED)  # What changes by itself tells nothing.

    def actions_of_joints(self) -> dict[int, list[int]]:
        self.play(self.offsets, self.action)
        first, driven = self.data.ctrl.copy(), defaultdict[int, list[int]](list)
        for index in range(motor_count(self.env.action_space)):
            action = self.action.copy()
            action.flat[index] = self.other_action.flat[index]
            self.play(self.offsets, action)
            data, moments = self.data, np.zeros((self.model.nu, self.model.nv))
            sparse = data.actuator_moment, data.moment_rownnz, data.moment_rowadr, data.moment_colind
            self.mujoco.mju_sparse2dense(moments, *sparse)
            is_moved = moments[np.abs(data.ctrl - first) > _NOTICED].any(axis=0)
            for joint in np.unique(self.model.dof_jntid[is_moved]).tolist():
                driven[joint].append(index)
        return driven
