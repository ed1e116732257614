"""CartPole and Acrobot, against the author's simulators and against their equations of motion."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.envs.helpers import idle, make, play, recorded_episodes

G = 9.81


@pytest.mark.parametrize(
    ("body", "decisions", "position_tolerance", "rate_tolerance"),
    [("CartPole", 15, 0.005, 0.05), ("Acrobot", 25, 0.01, 0.03)],
)
def test_follows_the_original_simulator(body, decisions, position_tolerance, rate_tolerance):
    env, episodes = make(body), recorded_episodes(body)
    assert [len(each) for each in episodes] == [1 + decisions] * 6
    for start, *rows in episodes:
        env.reset()
        env.unwrapped.set_state(start[3::2], start[4::2])
        for row in rows:
            error = np.abs(env.step(row[2:3])[0] - row[3:])
            assert error[0::2].max() < position_tolerance
            assert error[1::2].max() < rate_tolerance


@pytest.fixture(scope="module")
def cartpole():
    return make("CartPole")


@given(state=st.tuples(*[st.floats(-2, 2)] * 4), action=st.floats(-1, 1))
def test_cartpole_obeys_lagranges_equations(cartpole, state, action):
    q, rate = np.array(state[:2]), np.array(state[2:])
    cartpole.reset()
    cartpole.unwrapped.set_state(q, rate)

    moment = 0.1 * 0.5
    inertia = [[1.1, moment * np.cos(q[1])], [moment * np.cos(q[1]), moment * 0.5]]
    forces = [10 * action + moment * np.sin(q[1]) * rate[1] ** 2, moment * G * np.sin(q[1])]
    rate = rate + 0.02 * np.linalg.solve(inertia, forces)
    q = q + 0.02 * rate
    np.testing.assert_allclose(cartpole.step([action])[0], [q[0], rate[0], q[1], rate[1]], atol=1e-6)


def test_cartpole_starts_uniformly_at_rest(cartpole):
    starts = np.array([cartpole.reset(seed=seed)[0] for seed in range(1000)])
    assert not starts[:, 1::2].any()
    scaled = starts[:, 0::2] / [0.5, np.pi / 18]
    assert np.abs(scaled).max() <= 1
    np.testing.assert_allclose(np.sort(scaled.T), [np.linspace(-1, 1, 1000)] * 2, atol=0.1)
    assert abs(np.corrcoef(scaled.T)[0, 1]) < 0.1


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("x", "degrees", "balance", "fall"),
    [
        (0.049, 2.95, 0, 0),
        (0.051, 0, -1, 0),
        (0, 3.01, -1, 0),
        (2.399, 29.7, -1, 0),
        (2.4, 0, 0, -998),
        (0, 29.9, 0, -998),  # It passes 30° during the decision.
    ],
)
def test_cartpole_rewards(cartpole, sign, x, degrees, balance, fall):
    cartpole.reset()
    cartpole.unwrapped.set_state([sign * x, sign * np.radians(degrees)], [0, 0])
    info = {"reward_balance": balance, "reward_fall": fall}
    assert cartpole.step([0])[1:] == (balance + fall, bool(fall), False, info)


def test_cartpole_fall_costs_the_decisions_left(cartpole):
    for seed in range(3):
        cartpole.reset(seed=seed)
        transitions = play(cartpole, idle(cartpole))
        assert transitions[-1][1:4] == (-2 * (500 - len(transitions)), True, False)


@pytest.mark.parametrize("time_limit", [None, 1000])
def test_cartpole_balanced_to_the_end(time_limit):
    env = make("CartPole", max_episode_steps=time_limit)
    transitions = play(env, lambda seen: [0 if seen is None else seen @ [0.2, 0.3, 3.5, 0.6]])
    assert len(transitions) == 500
    assert transitions[-1][1:4] == (0, False, True)


def test_cartpole_without_rates():
    env, whole = make("CartPole", observe_rates=False), make("CartPole")
    assert env.observation_space.shape == (2,)
    assert np.array_equal(env.step([1])[0], whole.step([1])[0][0::2])


def acrobot_physics_step(q, rate, action):
    """Spong's equations for unit links, by semi-implicit Euler. Return the new state and the tip's height."""
    cos, sin = np.cos(q[1]), np.sin(q[1])
    inertia = [[3.5 + cos, 1.25 + cos / 2], [1.25 + cos / 2, 1.25]]
    second_weight = G / 2 * np.sin(q[0] + q[1])
    forces = [
        sin * (rate[0] * rate[1] + rate[1] ** 2 / 2) - 1.5 * G * np.sin(q[0]) - second_weight,
        1.5 * action - sin * rate[0] ** 2 / 2 - second_weight,
    ]
    rate = rate + 0.01 * np.linalg.solve(inertia, forces)
    q = q + 0.01 * rate
    return q, rate, 0.5 - (np.cos(q[0]) + np.cos(q.sum())) / 4


def acrobot_observation(q, rate):
    return np.column_stack([np.angle(np.exp(1j * q)), rate]).ravel()


@pytest.mark.parametrize("frame_skip", [20, 10])
@pytest.mark.parametrize("time_limit", [None, 150])
def test_acrobot_pays_its_highest_physics_step_on_decision_75(frame_skip, time_limit):
    env = make("Acrobot", frame_skip=frame_skip, max_episode_steps=time_limit)
    env.unwrapped.set_state([2.5, 0], [0, 0])  # A higher episode, to be forgotten.
    env.step([0])
    assert not env.reset()[0].any()

    q, rate, heights = np.zeros(2), np.zeros(2), []
    for decision in range(1, 76):
        action = (-1.0 if rate[0] > 0 else 1.0) if decision < 35 else 0.0
        for _ in range(frame_skip):
            q, rate, height = acrobot_physics_step(q, rate, action)
            heights.append(height)
        observation, reward, terminated, truncated, info = env.step([action])
        np.testing.assert_allclose(observation, acrobot_observation(q, rate), atol=1e-8)
        assert reward == info["reward_height"] == (pytest.approx(max(heights), abs=1e-9) if decision == 75 else 0)
        assert (terminated, truncated, info["is_success"]) == (False, decision == 75, False)
    assert max(heights) > max(heights[frame_skip - 1 :: frame_skip]) + 1e-6  # The peak fell between decisions.


def test_acrobot_wraps_its_angles():
    env = make("Acrobot")
    q, rate = np.array([7.0, -10.0]), np.array([1.0, -2.0])
    env.unwrapped.set_state(q, rate)
    for _ in range(20):
        q, rate, _ = acrobot_physics_step(q, rate, 0.5)
    np.testing.assert_allclose(env.step([0.5])[0], acrobot_observation(q, rate), atol=1e-9)


@pytest.mark.parametrize("decisions_before", [0, 74])
def test_acrobot_stops_at_the_physics_step_that_reaches_the_goal(decisions_before):
    env = make("Acrobot")
    for _ in range(decisions_before):
        env.step([0])
    states = [(np.array([np.pi - 0.5, 0]), np.array([6.0, 0]), 0)]
    env.unwrapped.set_state(*states[0][:2])
    for _ in range(20):
        states.append(acrobot_physics_step(*states[-1][:2], 0))
    assert states[-1][2] < 0.99  # By the decision's end it would have swung past.
    q, rate, _ = next(state for state in states if state[2] > 0.99)

    # Unwrapped, since importing RL Zoo makes the time limit add a key of its own.
    observation, reward, terminated, _, info = env.unwrapped.step([0])
    np.testing.assert_allclose(observation, acrobot_observation(q, rate), atol=1e-9)
    assert (reward, terminated, info) == (1, True, {"reward_goal": 1, "reward_height": 0, "is_success": True})


def test_acrobot_can_be_pumped_to_the_goal():
    def pump(seen):
        return [1.0 if seen is None else 10 * (np.sin(seen[0]) - seen[1])]

    *earlier, (observation, reward, terminated, truncated, info) = play(make("Acrobot"), pump)
    assert (reward, terminated, truncated, info["is_success"]) == (1, True, False, True)
    assert np.cos(observation[0]) + np.cos(observation[0] + observation[2]) < -1.96
    assert not any(transition[1] for transition in earlier)
