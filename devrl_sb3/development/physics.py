"""A young limb in a MuJoCo model: stiffer, more damped, shorter in its range, or lighter."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager

import mujoco
import numpy as np

from devrl_sb3.development.entries import YoungBody
from devrl_sb3.development.joints import joint_names

#: For each array of a model that was changed: where, and the values that it had there.
Changes = dict[str, tuple[np.ndarray, np.ndarray]]
#: Joints, how they start, and how grown they are.
YoungLimb = tuple[list[str], YoungBody, float]

LOCKED_COLOUR, YOUNG_COLOUR = (0.15, 0.15, 0.15), (0.3, 0.95, 0.3)
#: The arrays that we change, and those that MuJoCo derives from the masses.
_PREFIXES = ("body_", "dof_", "jnt_", "qpos", "geom_rgba", "tendon_", "actuator_", "cam_", "light_", "eq_", "flexedge_")
_ALONG_ONE_AXIS = (int(mujoco.mjtJoint.mjJNT_HINGE), int(mujoco.mjtJoint.mjJNT_SLIDE))
_STATISTICS = ("meaninertia", "meanmass", "meansize", "extent", "center")
# A trial of stability starts from poses at rest with small random speeds, and fails if those become large.
_POSES, _TRIAL_STEPS, _SMALL, _LARGE, _MARGIN = 5, 300, 1e-3, 200.0, 1.2


@contextmanager
def recording(model: mujoco.MjModel, changes: Changes) -> Iterator[None]:
    """Put into ``changes`` what the block changes, so that `undo` gives the same bits back."""
    arrays = {name: getattr(model, name) for name in dir(model) if name.startswith(_PREFIXES)}
    before = {name: each.copy() for name, each in arrays.items() if isinstance(each, np.ndarray)}
    yield
    for name, old in before.items():
        if (changed := old != arrays[name]).any():
            changes[name] = changed, old[changed]


def undo(model: mujoco.MjModel, changes: Changes) -> None:
    while changes:
        name, (changed, old) = changes.popitem()
        getattr(model, name)[changed] = old


def make_young(model: mujoco.MjModel, limbs: list[YoungLimb]) -> None:
    """Of an adult model."""
    names, is_lighter = joint_names(model), False
    for joints, body, stage in limbs:
        indices, youth = [names.index(name) for name in joints], 1 - stage
        for joint in indices:
            _stiffen(model, joint, youth * body.stiffness, youth * body.damping, 1 - youth * (1 - body.range))
        if (share := 1 - youth * (1 - body.mass)) < 1:
            links, is_lighter = _links(model, indices), True
            model.body_mass[links] *= share
            model.body_inertia[links] *= share
    if is_lighter:
        statistics = {name: copy.copy(getattr(model.stat, name)) for name in _STATISTICS}
        mujoco.mj_setConst(model, mujoco.MjData(model))
        for name, value in statistics.items():  # An MJCF file may have set them, and the cameras go by them.
            setattr(model.stat, name, value)


def tint(model: mujoco.MjModel, joints: list[int], colour: tuple[float, ...], share: float) -> None:
    """Blend the colour of the links that these joints move towards ``colour``."""
    for geom in np.flatnonzero(_links(model, joints)[model.geom_bodyid]):
        material, own = model.geom_matid[geom], model.geom_rgba[geom]
        # MuJoCo shows the material's colour where the geom's own is the default one.
        shown = model.mat_rgba[material] if material >= 0 and own.tolist() == [0.5, 0.5, 0.5, 1] else own
        own[:] = [*((1 - share) * shown[:3] + share * np.array(colour)), shown[3]]


def check(model: mujoco.MjModel, others: list[YoungLimb], joints: list[str], body: YoungBody) -> None:
    """Refuse a young body that these joints can't have, beside the ``others``."""
    for name in joints:
        joint = joint_names(model).index(name)
        if model.jnt_type[joint] not in _ALONG_ONE_AXIS:
            raise ValueError(f"body needs hinges or slides, and the joint {name!r} is neither")
        if body.range < 1 and not model.jnt_limited[joint]:
            raise ValueError(f"the joint {name!r} has no range to take a share of")

    def is_stable(share: float) -> bool:
        scaled = body.model_copy(update={key: _MARGIN * share * getattr(body, key) for key in ("stiffness", "damping")})
        return _is_stable(model, [*others, (joints, scaled, 0.0)])

    if is_stable(1) or not _is_stable(model, others):  # The trial says nothing of a body that fails it anyway.
        return
    fault = f"the physics would diverge, with its steps of {model.opt.timestep:g} s"
    if not is_stable(0):
        raise ValueError(f"{fault}: the limb is too light")
    share = next(share for share in 0.7 ** np.arange(1, 3000) if is_stable(share))
    stable = {key: value for key in ("stiffness", "damping") if (value := share * getattr(body, key))}
    raise ValueError(f"{fault}; it takes {' and '.join(f'a {key} of {value:,.0f}' for key, value in stable.items())}")


def _stiffen(model: mujoco.MjModel, joint: int, stiffness: float, damping: float, range_share: float) -> None:
    position, limits = model.jnt_qposadr[joint], model.jnt_range[joint]
    rest = np.clip(model.qpos0[position], *limits) if model.jnt_limited[joint] else model.qpos0[position]
    if stiffness:  # With the joint's own spring, it makes one spring whose rest lies between theirs.
        model.jnt_stiffness[joint] += stiffness
        model.qpos_spring[position] += stiffness / model.jnt_stiffness[joint] * (rest - model.qpos_spring[position])
    model.dof_damping[model.jnt_dofadr[joint]] += damping
    if range_share < 1:
        limits[:] = rest + range_share * (limits - rest)


def _links(model: mujoco.MjModel, joints: list[int]) -> np.ndarray:
    """For each body, whether it is one that these joints are on, or is welded to one."""
    return np.isin(model.body_weldid, model.jnt_bodyid[joints])


def _is_stable(adult: mujoco.MjModel, limbs: list[YoungLimb]) -> bool:
    """By MuJoCo's own integrator, with nothing acting but the springs and the dampers."""
    model, rng, off = copy.copy(adult), np.random.default_rng(0), mujoco.mjtDisableBit
    make_young(model, limbs)
    model.opt.disableflags |= int(off.mjDSBL_CONSTRAINT) | int(off.mjDSBL_GRAVITY) | int(off.mjDSBL_ACTUATION)
    data, limited = mujoco.MjData(model), (model.jnt_limited > 0) & np.isin(model.jnt_type, _ALONG_ONE_AXIS)
    for _ in range(_POSES):
        mujoco.mj_resetData(model, data)
        data.qpos[model.jnt_qposadr[limited]] = rng.uniform(*model.jnt_range[limited].T)
        model.qpos_spring[:], data.qvel[:] = data.qpos, rng.uniform(-_SMALL, _SMALL, model.nv)
        for _ in range(_TRIAL_STEPS):
            mujoco.mj_forward(model, data)  # A step would meet a huge value first, and print a warning.
            if not np.abs([data.qvel, data.qacc * model.opt.timestep / 1e4]).max() < _LARGE:
                return False
            mujoco.mj_step(model, data)
    return True
