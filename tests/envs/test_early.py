"""The two bodies of figure 4.5, against the author's simulators and their specification."""

import math

import gymnasium as gym
import numpy as np
import pytest

from tests.envs.helpers import idle, make, play, recorded_episodes


def replayed(body):
    """For each recorded episode, its rows and our transitions from the same start, under the same actions."""
    env = make(body)
    for start, *rows in recorded_episodes(body):
        env.reset()
        env.unwrapped.set_state(start[3::2], start[4::2])
        yield rows, [env.step(row[2:3]) for row in rows]


def assert_near(row, observation, tolerances):
    assert np.all(np.abs(observation - row[3:]) < tolerances)


def test_acrobot_follows_the_original_for_two_decisions():
    episodes = list(replayed("EarlyAcrobot"))
    assert len(episodes) == 34
    for rows, transitions in episodes:
        assert_near(rows[0], transitions[0][0], [0.012, 0.13] * 2)
        assert_near(rows[1], transitions[1][0], [0.2, 1.4] * 2)


def test_cartpole_follows_the_original_and_ends_with_it():
    env, episodes = make("EarlyCartPole"), list(replayed("EarlyCartPole"))
    assert len(episodes) == 5
    for rows, transitions in episodes:
        for row, (observation, *_) in zip(rows[:10], transitions, strict=False):
            assert_near(row, observation, [0.0005, 0.01, 0.05, 1])
        env.unwrapped.set_state(transitions[-1][0][::2], transitions[-1][0][1::2])
        ends = [terminated for _, _, terminated, *_ in transitions + [env.step([0]) for _ in range(2)]]
        assert ends.index(True) + 1 >= len(rows) - 2


@pytest.mark.parametrize(("body", "masses"), [("EarlyAcrobot", [0.12744] * 2), ("EarlyCartPole", [0.08496, 0.03776])])
def test_masses(body, masses):
    assert make(body).unwrapped.model.body_mass[1:] == pytest.approx(masses)


def random_episodes(body, count):
    """Whether each terminated, and its length."""
    envs, rng = gym.make_vec(f"DevRL/{body}-v0", 50, autoreset_mode="SameStep"), np.random.default_rng(0)
    envs.reset(seed=0)
    ended, lengths = [], np.zeros(50, int)
    while len(ended) < count:
        _, _, terminated, truncated, _ = envs.step(rng.uniform(-1, 1, (50, 1)))
        lengths += 1
        ended += [(terminated[index], lengths[index]) for index in np.flatnonzero(terminated | truncated)]
        lengths[terminated | truncated] = 0
    return np.transpose(ended)


def test_random_play_lasts_as_long_on_cartpole_as_in_the_original():
    assert np.median(random_episodes("EarlyCartPole", 2000)[1]) == pytest.approx(21, abs=1)


@pytest.mark.slow
def test_random_play_reaches_acrobots_goal_as_rarely_as_in_the_original():
    # The original's 0.12% would be 12. With no damping it is ten times that.
    assert 3 <= random_episodes("EarlyAcrobot", 10_000)[0].sum() <= 25


def test_cartpole_starts_pushed_either_way():
    env = make("EarlyCartPole")
    starts = np.array([env.reset(seed=seed)[0] for seed in range(500)])
    recorded = np.array([episode[0, 3:] for episode in recorded_episodes("EarlyCartPole")])
    assert np.mean(starts[:, 0] > 0) == pytest.approx(0.5, abs=0.08)
    assert np.abs(starts[:, 0]).max() / np.abs(starts[:, 0]).min() == pytest.approx(2, abs=0.03)
    for start in recorded:
        assert_near([0, 0, 0, *start], starts[np.argmin(np.abs(starts[:, 0] - start[0]))], [0.0005, 0.01, 0.005, 0.1])


@pytest.mark.parametrize(
    ("qpos", "qvel", "has_failed"),
    [([0.49, 0], [0, 0], False), ([0.495, 0], [1, 0], True), ([0, 1.63], [0, 5], False), ([0, -1.64], [0, 5], True)],
)
def test_cartpole_judges_the_cart_after_the_step_and_the_pole_before(qpos, qvel, has_failed):
    env = make("EarlyCartPole")
    env.unwrapped.set_state(qpos, qvel)
    assert env.step([0])[1:3] == (-1 if has_failed else 1, has_failed)


def test_cartpole_can_be_balanced_to_the_end():
    transitions = play(make("EarlyCartPole"), lambda seen: [0 if seen is None else seen @ [0.2, 0.25, 1.5, 0.15]])
    assert (sum(each[1] for each in transitions), *transitions[-1][2:4]) == (500, False, True)


def test_acrobots_last_decision_is_short_and_pays_nothing():
    env = make("EarlyAcrobot", max_episode_steps=100)
    transitions = play(env, idle(env))
    assert [info["physics_steps"] for *_, info in transitions] == [*range(35, 500, 35), 500]
    assert (sum(each[1] for each in transitions), *transitions[-1][2:4]) == (0, False, True)
    assert env.unwrapped.data.time == pytest.approx(5)


@pytest.mark.parametrize(("short_of_upright", "step"), [(0.05, 1), (0.33, 2), (0.43, 3)])
def test_acrobots_reward_shrinks_with_the_physics_step_of_success(short_of_upright, step):
    env = make("EarlyAcrobot").unwrapped
    env.set_state([math.pi - short_of_upright, 0], [10, 0])  # The goal starts 0.2 rad short.
    _, reward, terminated, _, info = env.step([0])
    assert (reward, terminated, info["physics_steps"]) == (pytest.approx(0.6 ** (step - 1)), True, step)
    assert info["is_success"] is True
