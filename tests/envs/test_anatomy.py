"""The legged bodies' compiled models, against tables in world coordinates and textbook inertias."""

import itertools
from typing import NamedTuple

import mujoco
import numpy as np
import pytest

from tests.envs.helpers import make, random_actions


class Solid(NamedTuple):
    """A capsule between two points; a sphere if they are the same."""

    start: np.ndarray
    end: np.ndarray
    radius: float
    mass: float


class Joint(NamedTuple):
    anchor: tuple
    axis: tuple
    limits: tuple
    torque: float


def cheetah_capsule(centre, axis, length):
    centre, axis = np.insert(centre, 1, 0), np.insert(axis, 1, 0) / np.hypot(*axis)
    volume = np.pi * 0.046**2 * (length + 4 / 3 * 0.046)
    return Solid(centre - axis * length / 2, centre + axis * length / 2, 0.046, 660.9 * volume)


# link: (rotor inertia, solids)
CHEETAH_LINKS = {
    "torso": (0.1, [cheetah_capsule((0, 0.7), (1, 0), 1), cheetah_capsule((0.6, 0.8), (0.7643, 0.6448), 0.3)]),
    "back_thigh": (0.1, [cheetah_capsule((-0.4, 0.57), (0.6119, -0.7910), 0.29)]),
    "back_shin": (0.1, [cheetah_capsule((-0.48, 0.38), (0.8964, 0.4432), 0.3)]),
    "back_foot": (0.1, [cheetah_capsule((-0.59, 0.213), (-0.2667, 0.9638), 0.188)]),
    "front_thigh": (0.1, [cheetah_capsule((0.43, 0.58), (0.4969, 0.8678), 0.266)]),
    "front_shin": (0.1, [cheetah_capsule((0.425, 0.37), (-0.5646, 0.8253), 0.212)]),
    "front_foot": (0.1, [cheetah_capsule((0.535, 0.21), (-0.5646, 0.8253), 0.14)]),
}
CHEETAH_JOINTS = [
    Joint((-0.5, 0, 0.7), (0, 1, 0), (-0.52, 1.05), 120),
    Joint((-0.34, 0, 0.45), (0, 1, 0), (-0.785, 0.785), 90),
    Joint((-0.62, 0, 0.31), (0, 1, 0), (-0.4, 0.785), 60),
    Joint((0.5, 0, 0.7), (0, 1, 0), (-1, 0.7), 90),
    Joint((0.36, 0, 0.46), (0, 1, 0), (-1.2, 0.87), 60),
    Joint((0.49, 0, 0.28), (0, 1, 0), (-0.5, 0.5), 30),
]


def capsule(start, end, radius, mass):
    return Solid(np.array(start), np.array(end), radius, mass)


def sphere(centre, radius, mass):
    return capsule(centre, centre, radius, mass)


def humanoid_links(forearm_mass=0.937, hand_mass=0.261):
    thorax = capsule((0, -0.07, 1.4), (0, 0.07, 1.4), 0.07, 2.853)
    lower_thorax = capsule((-0.01, -0.06, 1.28), (-0.01, 0.06, 1.28), 0.06, 2.114)
    shin = capsule((-0.01, -0.09, 0.532), (-0.01, -0.09, 0.232), 0.049, 2.632)
    forearm = capsule((0.19, -0.34, 1.29), (0.35, -0.18, 1.45), 0.031, forearm_mass)
    links = {
        "torso": (0, [thorax, sphere((0, 0, 1.59), 0.09, 3.355), lower_thorax]),
        "abdomen": (0.02, [capsule((-0.01, -0.06, 1.14), (-0.01, 0.06, 1.14), 0.06, 2.036)]),
        "pelvis": (0.02, [capsule((-0.03, -0.07, 0.975), (-0.03, 0.07, 0.975), 0.09, 5.853)]),
    }
    right = {
        "thigh": (0.01, [capsule((-0.01, -0.1, 0.935), (-0.01, -0.09, 0.595), 0.06, 4.526)]),
        "shin": (0.006, [shin, sphere((-0.01, -0.09, 0.182), 0.075, 1.767)]),
        "upper_arm": (0.0068, [capsule((0, -0.17, 1.46), (0.16, -0.33, 1.3), 0.04, 1.594)]),
        "forearm": (0.0028, [forearm, sphere((0.34, -0.19, 1.46), 0.04, hand_mass)]),
    }
    for name, (rotor, solids) in right.items():
        links[f"right_{name}"] = rotor, solids
        links[f"left_{name}"] = rotor, [s._replace(start=s.start * [1, -1, 1], end=s.end * [1, -1, 1]) for s in solids]
    return links


HUMANOID_JOINTS = [
    Joint(anchor, axis, np.radians(degrees), torque)
    for anchor, axis, degrees, torque in [
        ((-0.01, 0, 1.205), (0, 0, 1), (-45, 45), 40),
        ((-0.01, 0, 1.205), (0, 1, 0), (-75, 30), 40),
        ((-0.01, 0, 1.075), (1, 0, 0), (-35, 35), 40),
        ((-0.01, -0.1, 0.935), (0, 1, 0), (-110, 20), 120),
        ((-0.01, -0.1, 0.935), (0, 0, 1), (-60, 35), 40),
        ((-0.01, -0.1, 0.935), (1, 0, 0), (-25, 5), 40),
        ((-0.01, -0.09, 0.552), (0, -1, 0), (-160, -2), 80),
        ((-0.01, 0.1, 0.935), (0, 1, 0), (-110, 20), 120),
        ((-0.01, 0.1, 0.935), (0, 0, -1), (-60, 35), 40),
        ((-0.01, 0.1, 0.935), (-1, 0, 0), (-25, 5), 40),
        ((-0.01, 0.09, 0.552), (0, -1, 0), (-160, -2), 80),
        ((0, -0.17, 1.46), (2, 1, 1), (-85, 85), 10),
        ((0, -0.17, 1.46), (0, -1, 1), (-85, 85), 10),
        ((0.18, -0.35, 1.28), (0, -1, 1), (-90, 50), 10),
        ((0, 0.17, 1.46), (2, -1, 1), (-85, 85), 10),
        ((0, 0.17, 1.46), (0, 1, 1), (-85, 85), 10),
        ((0.18, 0.35, 1.28), (0, -1, -1), (-90, 50), 10),
    ]
]


def inertia_about(point, solid):
    """The tensor of a uniform cylinder and its two hemispheres, moved by the parallel-axis theorem."""
    span, r = solid.end - solid.start, solid.radius
    length = np.linalg.norm(span)
    cylinder = solid.mass * length / (length + 4 / 3 * r)
    caps = solid.mass - cylinder
    along = cylinder * r**2 / 2 + caps * 2 / 5 * r**2
    across = cylinder * (r**2 / 4 + length**2 / 12) + caps * (2 / 5 * r**2 + length**2 / 4 + 3 / 8 * length * r)
    axis = span / length if length else span
    offset = (solid.start + solid.end) / 2 - point
    own = across * np.eye(3) + (along - across) * np.outer(axis, axis)
    return own + solid.mass * (offset @ offset * np.eye(3) - np.outer(offset, offset))


LIGHT_ARMS = {"forearm_mass": 0.877, "hand_mass": 0.244}
every_anatomy = pytest.mark.parametrize(
    ("body", "kwargs", "links"),
    [
        ("HalfCheetah", {}, CHEETAH_LINKS),
        ("Humanoid", {}, humanoid_links()),
        ("Humanoid", LIGHT_ARMS, humanoid_links(**LIGHT_ARMS)),
    ],
)


@pytest.mark.parametrize(("body", "mass"), [("HalfCheetah", 14), ("Humanoid", 39.645)])
def test_total_mass(body, mass):
    assert make(body).unwrapped.model.body_mass.sum() == pytest.approx(mass, abs=5e-4)


@every_anatomy
def test_shapes(body, kwargs, links):
    env = make(body, **kwargs).unwrapped
    assert env.model.nbody == 1 + len(links)
    for name, (_, solids) in links.items():
        for geom, solid in zip(np.flatnonzero(env.model.geom_bodyid == env.model.body(name).id), solids, strict=True):
            span = solid.end - solid.start
            kind = mujoco.mjtGeom.mjGEOM_CAPSULE if span.any() else mujoco.mjtGeom.mjGEOM_SPHERE
            assert env.model.geom_type[geom] == int(kind)
            np.testing.assert_allclose(env.model.geom_size[geom, :2], [solid.radius, np.linalg.norm(span) / 2])
            np.testing.assert_allclose(env.data.geom_xpos[geom], solid.start + span / 2, atol=1e-12)
            np.testing.assert_allclose(np.cross(env.data.geom_xmat[geom, 2::3], span), 0, atol=1e-12)


@every_anatomy
def test_masses_and_inertias(body, kwargs, links):
    env = make(body, **kwargs).unwrapped
    root = env.data.body("torso").xpos
    pitch_inertia = 0
    for name, (rotor, solids) in links.items():
        masses = [solid.mass for solid in solids]
        centre = np.average([(solid.start + solid.end) / 2 for solid in solids], axis=0, weights=masses)
        axes = env.data.body(name).ximat.reshape(3, 3)
        assert env.model.body(name).mass[0] == pytest.approx(sum(masses))
        np.testing.assert_allclose(env.data.body(name).xipos, centre, atol=1e-12)
        expected = sum(inertia_about(centre, solid) for solid in solids) + rotor * np.eye(3)
        np.testing.assert_allclose(axes * env.model.body(name).inertia @ axes.T, expected, atol=1e-7)
        pitch_inertia += rotor + sum(inertia_about(root, solid)[1, 1] for solid in solids)

    # The rotors have reached the dynamics, and the constants from which the solver scales its contacts.
    pitch = 2 if body == "HalfCheetah" else 4
    momentum = np.empty(env.model.nv)
    mujoco.mj_mulM(env.model, env.data, momentum, np.eye(env.model.nv)[pitch])
    assert momentum[pitch] == pytest.approx(pitch_inertia)
    assert env.model.dof_M0[pitch] == pytest.approx(pitch_inertia)


@pytest.mark.parametrize(("body", "joints"), [("HalfCheetah", CHEETAH_JOINTS), ("Humanoid", HUMANOID_JOINTS)])
def test_joints_and_motors_in_action_order(body, joints):
    env = make(body).unwrapped
    model, data, count = env.model, env.data, len(joints)
    anchors, axes, limits, torques = (np.array(column) for column in zip(*joints, strict=True))
    np.testing.assert_allclose(data.xanchor[-count:], anchors, atol=1e-12)
    np.testing.assert_allclose(data.xaxis[-count:], axes / np.linalg.norm(axes, axis=1, keepdims=True), atol=1e-12)
    np.testing.assert_allclose(model.jnt_range[-count:], limits)
    assert model.jnt_limited.tolist() == [False] * (model.njnt - count) + [True] * count
    assert (model.jnt_solref[-count:] == [2 * model.opt.timestep, 1]).all()
    assert (model.jnt_solimp[-count:, :3] == [0.99, 0.999, 0.001]).all()

    action = random_actions(env, 1)[0]
    env.step(action)
    np.testing.assert_allclose(data.qfrc_actuator, np.r_[np.zeros(model.nv - count), torques * action.astype(float)])


def test_the_other_reading_of_the_hips():
    env = make("Humanoid", hip_torques=[40, 120, 30]).unwrapped
    env.step(np.ones(17))
    assert env.data.qfrc_actuator[9:17].tolist() == [40, 120, 30, 80] * 2


@pytest.mark.parametrize(("body", "sliding", "self_contacts"), [("HalfCheetah", 0.4, False), ("Humanoid", 1, True)])
def test_contacts(body, sliding, self_contacts):
    """Tangle the body at random, half in the ground, and look at every contact that MuJoCo makes."""
    env = make(body).unwrapped
    model, rng = env.model, np.random.default_rng(0)
    ground, pairs = model.geom("ground").id, set()
    for _ in range(100):
        qpos = rng.uniform(-3, 3, model.nq)
        qpos[1 if body == "HalfCheetah" else 2] = 0.2
        env.set_state(qpos, np.zeros(model.nv))
        for contact in env.data.contact:
            pairs.add(frozenset(model.geom_bodyid[contact.geom]))
            assert contact.solref.tolist() == [2 * model.opt.timestep, 1]
            assert contact.solimp[:3].tolist() == [0.99, 0.999, 0.001]
            assert contact.dim == (6 if ground in contact.geom else 1)
            if ground in contact.geom:  # MuJoCo raises a friction of 0 to 1e-5.
                assert contact.friction.tolist() == [sliding, sliding, 1e-5, 0.1, 0.1]

    links = range(1, model.nbody)
    assert all({0, link} in pairs for link in links)
    assert not any({link, model.body_parentid[link]} in pairs for link in links[1:])
    assert any(set(pair) in pairs for pair in itertools.combinations(links, 2)) == self_contacts


@pytest.mark.parametrize(
    ("body", "first_angle", "first_rate", "words"),
    [
        ("HalfCheetah", 3, 12, {"hips": ["hip"], "knees": ["knee"], "ankles": ["ankle"]}),
        (
            "Humanoid",
            5,
            28,
            {
                "abdomen": ["abdomen", "pelvis"],
                "hips": ["hip"],
                "knees": ["knee"],
                "shoulders": ["shoulder"],
                "elbows": ["elbow"],
                "arms": ["shoulder", "elbow"],
            },
        ),
    ],
)
def test_limbs_point_at_their_joints(body, first_angle, first_rate, words):
    env = make(body).unwrapped
    observation = env.step(random_actions(env, 1)[0])[0]
    driven = [env.data.joint(int(joint)) for joint in env.model.actuator_trnid[:, 0]]
    assert list(env.limbs) == list(words)
    for name, limb in env.limbs.items():
        actions = [i for i, joint in enumerate(driven) if set(words[name]) & set(joint.name.split("_"))]
        observations = [first_angle + i for i in actions] + [first_rate + i for i in actions]
        assert limb == {"observations": observations, "actions": actions}
        sensed = [driven[i].qpos[0] for i in actions] + [driven[i].qvel[0] for i in actions]
        assert observation[observations].tolist() == sensed
