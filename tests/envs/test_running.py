"""HalfCheetah's and Humanoid's observations, rewards and endings, against plain MuJoCo stepped beside them."""

from collections import Counter

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from tests.envs.helpers import idle, make, play, poses_ahead, random_actions


def head_clearance(data):
    head = data.geom("head")
    return head.xpos[2] - 0.15 * abs(head.xmat[8]) - 0.046


@pytest.mark.parametrize(
    ("kwargs", "forward_weight", "ctrl_weight"),
    [({}, 1, 0.1), ({"forward_reward_weight": 20, "ctrl_cost_weight": 0.6}, 20, 0.6)],
)
def test_cheetah_decisions(kwargs, forward_weight, ctrl_weight):
    env = make("HalfCheetah", **kwargs)
    falls = 0
    for action in random_actions(env, 600, scale=1.5):
        poses = [
            (data.geom("spine").xpos.copy(), head_clearance(data), np.r_[data.qpos, data.qvel])
            for data in poses_ahead(env, action, 5)
        ]
        centres, clearances, states = zip(*poses, strict=True)
        fallen = min(clearances[1:]) <= 0
        expected = {
            "reward_forward": 0 if fallen else forward_weight * (centres[5][0] - centres[0][0]) / 0.05,
            "reward_ctrl": 0 if fallen else -ctrl_weight * np.sum(np.clip(action, -1, 1) ** 2),
            "reward_fall": -1000 if fallen else 0,
        }
        observation, reward, terminated, truncated, info = env.step(action)
        np.testing.assert_allclose(observation, states[5], atol=1e-9)
        np.testing.assert_allclose(observation[:2], centres[5][::2], atol=1e-9)
        assert (terminated, info) == (fallen, pytest.approx(expected))
        assert reward == pytest.approx(sum(expected.values()), abs=1e-5)
        falls += terminated
        if terminated or truncated:
            env.reset()
    assert falls


def test_cheetah_head_is_watched_at_every_physics_step():
    """Swing the head past the ground, upside down so that the legs stay out of it."""
    env, rng = make("HalfCheetah"), np.random.default_rng(0)
    body, seen = env.unwrapped, Counter()
    for _ in range(1000):
        env.reset()
        qpos, qvel = np.r_[0, 2, rng.uniform(1, 3), np.zeros(6)], np.zeros(9)
        body.set_state(qpos, qvel)
        qpos[1] += rng.uniform(0.001, 0.03) - head_clearance(body.data)
        qvel[1:3] = rng.uniform(-1, 1), rng.uniform(-8, 8)
        body.set_state(qpos, qvel)
        touches = [head_clearance(data) <= 0 for data in poses_ahead(env, np.zeros(6), 5)]
        assert env.step(np.zeros(6))[2] == any(touches)
        assert body.data.time == pytest.approx(0.05)
        seen[any(touches[:5]), touches[5]] += 1
    # Never; only in the last pose; throughout; and clear again by the last.
    assert len(seen) == 4


def test_cheetah_starts_in_the_air_and_lies_down_unharmed():
    env = make("HalfCheetah")
    assert env.reset()[0].tolist() == [0, 0.7] + [0] * 16
    assert env.unwrapped.data.ncon == 0
    transitions = play(env, idle(env))
    observation, _, terminated, truncated, _ = transitions[-1]
    assert (len(transitions), terminated, truncated) == (200, False, True)
    assert observation[1] < 0.4
    assert sum(transition[1] for transition in transitions) == pytest.approx(observation[0] / 0.05)


@pytest.mark.parametrize(
    ("kwargs", "weights"),
    [
        ({}, (3, 25, 0.05)),
        ({"healthy_reward": 1, "forward_reward_weight": 5 / 0.003, "ctrl_cost_weight": 0.85}, (1, 5 / 0.003, 0.85)),
    ],
)
def test_humanoid_decisions(kwargs, weights):
    env = make("Humanoid", **kwargs)
    masses, falls = env.unwrapped.model.body_mass, 0
    for action in random_actions(env, 150, scale=1.5):
        poses = [
            (masses @ data.xipos[:, 0] / 39.645, data.geom("thorax").xpos[2], data.qpos.copy(), data.qvel.copy())
            for data in poses_ahead(env, action, 5)
        ]
        x, height, qpos, qvel = poses[5]
        fallen = height < 0.8
        terms = [1, (x - poses[0][0]) / 0.015, -np.sum(np.clip(action, -1, 1).astype(float) ** 2)]
        expected = np.multiply(weights, terms) * (not fallen)
        spin = Rotation.from_quat(qpos[3:7], scalar_first=True).apply(qvel[3:6])

        observation, reward, terminated, _, info = env.step(action)
        np.testing.assert_allclose(observation, np.r_[height, qpos[3:], qvel[:3], spin, qvel[6:]], atol=1e-9)
        assert [info[f"reward_{term}"] for term in ("survive", "forward", "ctrl")] == pytest.approx(expected, abs=1e-8)
        assert (terminated, reward) == (fallen, pytest.approx(expected.sum()))
        falls += terminated
        if terminated:
            env.reset()
    assert falls


def test_humanoid_spin_is_in_world_axes():
    env = make("Humanoid")
    turned_left = [np.sqrt(0.5), 0, 0, np.sqrt(0.5)]
    qpos, qvel = np.r_[0, 0, 5, turned_left, np.zeros(17)], np.zeros(23)
    qpos[[13, 17]] = -0.1  # The knees, off their limits.
    qvel[3] = 0.1  # A roll about the thorax's x, which now lies along the world's y.
    env.unwrapped.set_state(qpos, qvel)
    np.testing.assert_allclose(env.step(np.zeros(17))[0][25:28], [0, 0.1, 0], atol=0.005)


def test_humanoid_earns_nothing_for_being_moved():
    env = make("Humanoid")
    assert env.reset()[0].tolist() == [1.4, 1] + [0] * 43
    assert env.unwrapped.data.ncon == 0
    env.unwrapped.set_state(env.unwrapped.data.qpos + 100 * np.eye(24)[0], 2 * np.eye(23)[0])
    assert env.step(np.zeros(17))[4]["reward_forward"] == pytest.approx(25 * 2, abs=0.01)


def test_humanoid_is_truncated_if_it_never_falls():
    env = make("Humanoid")
    env.unwrapped.set_state(env.unwrapped.data.qpos + 2000 * np.eye(24)[2], np.zeros(23))  # 15 s of free fall.
    transitions = play(env, idle(env))
    assert (len(transitions), *transitions[-1][2:4]) == (1000, False, True)


def test_humanoid_falls_about_as_soon_as_the_original():
    env, lengths = make("Humanoid"), []
    env.action_space.seed(0)
    for _ in range(150):
        env.reset()
        lengths.append(len(play(env, lambda _: env.action_space.sample())))
    assert np.median(lengths) == pytest.approx(22, abs=2)
