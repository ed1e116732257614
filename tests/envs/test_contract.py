"""What holds for every body."""

import copy
import pickle
import warnings
from functools import partial

import gymnasium as gym
import mujoco
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from hypothesis import given
from hypothesis import strategies as st
from stable_baselines3.common.env_checker import check_env as sb3_check_env
from stable_baselines3.common.vec_env import SubprocVecEnv

from devrl_envs import ALL_ENV_IDS, ENV_IDS, DivergenceError
from tests.envs.helpers import BODIES, full_state, make, random_actions

every_body = pytest.mark.parametrize("body", BODIES)


def test_the_ids():
    assert len(ENV_IDS) == 4
    assert list(ALL_ENV_IDS) == [f"DevRL/{body}-v0" for body in BODIES]


@pytest.mark.parametrize(
    ("body", "observations", "actions", "physics_step", "frame_skip", "decisions", "fps"),
    [
        ("CartPole", 4, 1, 0.02, 1, 500, 50),
        ("Acrobot", 4, 1, 0.01, 20, 75, 5),
        ("HalfCheetah", 18, 6, 0.01, 5, 200, 20),
        ("Humanoid", 45, 17, 0.003, 5, 1000, 67),
        ("EarlyCartPole", 4, 1, 0.01, 1, 500, 100),
        ("EarlyAcrobot", 4, 1, 0.01, 35, 15, 3),
    ],
)
def test_sizes_and_clocks(body, observations, actions, physics_step, frame_skip, decisions, fps):
    env = make(body)
    assert env.action_space == gym.spaces.Box(-1, 1, (actions,), np.float32)
    assert (env.observation_space.shape, env.observation_space.dtype) == ((observations,), np.float64)
    assert (env.spec.max_episode_steps, env.metadata["render_fps"]) == (decisions, fps)
    assert env.unwrapped.model.opt.timestep == physics_step
    env.step(np.zeros(actions))
    assert env.unwrapped.data.time == pytest.approx(physics_step * frame_skip)
    assert env.unwrapped.dt == pytest.approx(physics_step * frame_skip)
    assert env.env is env.unwrapped  # Nothing but the time limit.


@every_body
def test_joints_are_ideal(body):
    model = make(body).unwrapped.model
    assert model.opt.gravity.tolist() == [0, 0, -9.81]
    for values in (model.jnt_stiffness, model.dof_damping, model.dof_frictionloss, model.dof_armature):
        assert not values.any()


@every_body
def test_solver_shortcuts_change_nothing(body):
    env, plain = make(body), make(body)
    options = plain.unwrapped.model.opt
    options.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    options.disableflags &= ~(int(mujoco.mjtDisableBit.mjDSBL_ISLAND) | int(mujoco.mjtDisableBit.mjDSBL_MIDPHASE))
    for action in random_actions(env, 40):
        plain.unwrapped.set_state(env.unwrapped.data.qpos, env.unwrapped.data.qvel)
        np.testing.assert_allclose(env.step(action)[0], plain.step(action)[0], atol=1e-5)


@every_body
@pytest.mark.parametrize("checker", [partial(check_env, skip_render_check=True), sb3_check_env], ids=["gym", "sb3"])
def test_checkers_pass(body, checker):
    with warnings.catch_warnings(action="error"):
        # Rates have no bound.
        warnings.filterwarnings("ignore", ".*Box observation space (minimum|maximum) value is -?infinity")
        checker(make(body).unwrapped)


@every_body
def test_a_seed_repeats_an_episode(body):
    fresh, used = make(body), make(body)
    for action in random_actions(used, 30, seed=1):
        used.step(action)
    assert data_equivalence(fresh.reset(seed=7), used.reset(seed=7), exact=True)
    for action in random_actions(fresh, 80):
        assert data_equivalence(fresh.step(action), used.step(action), exact=True)


@every_body
def test_only_the_cartpoles_start_at_random(body):
    env = make(body)
    assert np.array_equal(env.reset(seed=1)[0], env.reset(seed=2)[0]) == ("CartPole" not in body)


@every_body
def test_results_are_plain_and_terms_add_up(body):
    env = make(body)
    endings = 0
    for action in random_actions(env, 300):
        observation, reward, terminated, truncated, info = env.step(action)
        assert observation in env.observation_space
        assert (type(reward), type(terminated), type(truncated)) == (float, bool, bool)
        assert reward == pytest.approx(sum(value for key, value in info.items() if key.startswith("reward_")))
        if terminated or truncated:
            endings += 1
            env.reset()
    assert endings


@every_body
def test_results_are_not_overwritten(body):
    env = make(body)
    first, second = random_actions(env, 2)
    results = env.step(first)
    kept = copy.deepcopy(results)
    env.step(second)
    assert data_equivalence(results, kept, exact=True)


@pytest.fixture(scope="module", params=BODIES)
def twins(request):
    return make(request.param), make(request.param)


@given(values=st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=17, max_size=17))
def test_actions_are_clipped_for_physics_and_cost(twins, values):
    action = np.array(values[: twins[0].action_space.shape[0]])
    sent = action.copy()
    for env in twins:
        env.reset(seed=0)
    assert data_equivalence(twins[0].step(sent), twins[1].step(np.clip(action, -1, 1)), exact=True)
    assert np.array_equal(sent, action)


@pytest.mark.parametrize(
    "convert",
    [
        pytest.param(np.ndarray.tolist, id="list"),
        pytest.param(lambda action: action.astype(int), id="int"),
        pytest.param(lambda action: action.astype(np.float16), id="float16"),
        pytest.param(lambda action: action.astype(">f4"), id="big-endian"),
        pytest.param(lambda action: np.repeat(action, 2)[::2], id="strided"),
        pytest.param(lambda action: np.broadcast_to(action, action.shape), id="read-only"),
    ],
)
def test_any_array_of_numbers_is_an_action(twins, convert):
    action = np.resize(np.float32([1, -1, 0, 2]), twins[0].action_space.shape)
    for env in twins:
        env.reset(seed=0)
    assert data_equivalence(twins[0].step(action), twins[1].step(convert(action)), exact=True)


@every_body
def test_a_bad_action_is_refused_and_changes_nothing(body):
    env, untouched = make(body), make(body)
    size = env.action_space.shape[0]
    wrong_shapes = [0.5, None, [], np.zeros(size + 1), np.zeros(size - 1), np.zeros((1, size)), [[0], [0, 0]]]
    not_finite = [
        np.array([0.5] * (size - 1) + [value], dtype) for value in (np.nan, np.inf, -np.inf) for dtype in "fd"
    ]
    for action in random_actions(env, 80):
        assert data_equivalence(env.step(action), untouched.step(action), exact=True)
        for bad_actions, reason in ((wrong_shapes, "shape"), ([*not_finite, ["a"] * size], "finite")):
            for bad_action in bad_actions:
                with pytest.raises(ValueError, match=f"action must .*{reason}"):
                    env.step(bad_action)
        assert np.array_equal(full_state(env), full_state(untouched))


@every_body
def test_a_step_before_a_reset_is_refused(body):
    env = gym.make(f"DevRL/{body}-v0")
    before = full_state(env)
    with pytest.raises(gym.error.ResetNeeded):
        env.step(np.ones(env.action_space.shape))
    assert np.array_equal(full_state(env), before)


@every_body
def test_a_bad_state_is_refused_and_changes_nothing(body):
    env = make(body).unwrapped
    before = full_state(env)
    qpos, qvel = env.data.qpos + 0.1, env.data.qvel + 0.1
    for name, state in [("qpos", (qpos[1:], qvel)), ("qvel", (qpos, 0.0)), ("qvel", (qpos, qvel * np.nan))]:
        with pytest.raises(ValueError, match=name):
            env.set_state(*state)
    assert np.array_equal(full_state(env), before)


@every_body
def test_set_state_alone_decides_what_follows(body):
    idle, used = make(body), make(body)
    *warm_up, action = random_actions(used, 14)
    # Both take as many steps, since the episode's clock goes on.
    for earlier in warm_up:
        used.step(earlier)
        idle.step(0 * earlier)
    assert not np.array_equal(full_state(idle.unwrapped), full_state(used.unwrapped))
    state = used.unwrapped.data.qpos.copy(), used.unwrapped.data.qvel.copy()
    for env in (idle, used):
        env.unwrapped.set_state(*state)
    assert data_equivalence(idle.step(action), used.step(action), exact=True)


@every_body
@pytest.mark.parametrize("speed", [1e9, 1e200])
def test_divergence_is_reported(body, speed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    env = make(body)
    action = np.zeros(env.action_space.shape)
    env.unwrapped.set_state(env.unwrapped.data.qpos + 0.1, env.unwrapped.data.qvel + speed)
    with pytest.raises(DivergenceError, match=f"{body}.* diverged .*unstable"):
        env.step(action)
    assert not np.abs(env.unwrapped.data.qvel).max() < 1e6  # MuJoCo has not restarted it.
    with pytest.raises(gym.error.ResetNeeded):
        env.step(action)
    assert not list(tmp_path.iterdir())

    env.reset(seed=0)
    assert data_equivalence(env.step(action), make(body).step(action), exact=True)


@every_body
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))], ids=["copy", "pickle"])
def test_a_copy_goes_on_from_mid_episode(body, clone):
    env = make(body)
    for action in random_actions(env, 8):
        env.step(action)
    twin = clone(env)
    for action in random_actions(env, 200, seed=1):
        results = env.step(action)
        assert data_equivalence(twin.step(action), results, exact=True)
        if any(results[2:4]):
            assert data_equivalence(twin.reset(), env.reset(), exact=True)


@pytest.mark.parametrize(
    ("body", "name", "value"),
    [
        ("CartPole", "observe_rates", "no"),
        ("CartPole", "width", 0),
        ("CartPole", "height", 1.5),
        ("Acrobot", "frame_skip", 0),
        ("Acrobot", "frame_skip", True),
        ("HalfCheetah", "forward_reward_weight", np.nan),
        ("HalfCheetah", "ctrl_cost_weight", -0.1),
        ("HalfCheetah", "ctrl_cost_weight", "1e-3"),
        ("Humanoid", "healthy_reward", None),
        ("Humanoid", "forward_reward_weight", np.inf),
        ("Humanoid", "ctrl_cost_weight", -1),
        ("Humanoid", "forearm_mass", 0),
        ("Humanoid", "hand_mass", -1),
        ("Humanoid", "hip_torques", (40, 120)),
        ("Humanoid", "hip_torques", (40, -120, 40)),
    ],
)
def test_a_senseless_argument_is_refused_by_name(body, name, value):
    with pytest.raises(ValueError, match=f"^{name} must"):
        make(body, **{name: value})


@every_body
def test_unknown_arguments_are_refused_by_name(body):
    with pytest.raises(TypeError, match="unexpected keyword argument 'xml_file'"):
        make(body, xml_file="other.xml")
    with pytest.raises(ValueError, match=r"^render_mode must"), warnings.catch_warnings(action="ignore"):
        make(body, render_mode="depth_array")
    with pytest.raises(ValueError, match="low"):
        make(body).reset(options={"low": 0})


@pytest.mark.parametrize("body", ["CartPole", "Acrobot"])
def test_pendulums_have_no_limbs(body):
    assert make(body).unwrapped.limbs == {}


@every_body
@pytest.mark.parametrize("mode", ["sync", "async"])
def test_gymnasium_vector_env(body, mode):
    vector, single = gym.make_vec(f"DevRL/{body}-v0", 2, vectorization_mode=mode), make(body)
    assert np.array_equal(vector.reset(seed=3)[0][1], single.reset(seed=4)[0])
    for action in random_actions(single, 5):
        assert np.array_equal(vector.step(np.stack([-action, action]))[0][1], single.step(action)[0])
    vector.close()


@every_body
def test_sb3_subprocess_vector_env(body):
    # Forked, because each spawned worker would take seconds to import torch.
    vector, single = SubprocVecEnv([partial(gym.make, f"devrl_envs:DevRL/{body}-v0")] * 2, "fork"), make(body)
    vector.seed(3)
    assert np.array_equal(vector.reset()[1], single.reset(seed=4)[0])
    for action in random_actions(single, 5):
        assert np.array_equal(vector.step(np.stack([-action, action]))[0][1], single.step(action)[0])
    vector.close()


@pytest.mark.slow
@every_body
@pytest.mark.parametrize("kind", ["random", "saturated", "saturated and held"])
def test_100_000_decisions_stay_sound(body, kind):
    env = make(body)
    actions = random_actions(env, 100_000)
    if kind != "random":
        actions = np.sign(actions)
    if kind == "saturated and held":
        actions = np.repeat(actions[:10_000], 10, axis=0)
    warning_counts = env.unwrapped.data.warning.number
    for action in actions:
        observation, reward, terminated, truncated, _ = env.step(action)
        # MuJoCo warns only at 1e10, long after the numbers have stopped making sense.
        assert np.abs(observation).max() < 500
        assert np.isfinite(reward)
        assert not warning_counts.any()
        if terminated or truncated:
            env.reset()


@pytest.mark.parametrize("env_id", ALL_ENV_IDS)
@pytest.mark.parametrize("argument", ["frame_skip", "spec", "xml_file"])
def test_an_argument_that_a_body_does_not_take_is_named(env_id, argument):
    if (env_id, argument) == ("DevRL/Acrobot-v0", "frame_skip"):
        assert gym.make(env_id, frame_skip=2).unwrapped.frame_skip == 2
    else:
        with pytest.raises(TypeError, match=f"unexpected keyword argument '{argument}'"):
            gym.make(env_id, **{argument: 2})


@pytest.mark.parametrize("env_id", ALL_ENV_IDS)
def test_reset_noise_moves_the_whole_start_by_at_most_its_scale(env_id):
    plain, noisy = (gym.make(env_id, reset_noise_scale=scale).unwrapped for scale in (0, 0.05))
    offsets = []
    for seed in range(100):
        plain.reset(seed=seed)
        assert np.array_equal(noisy.reset(seed=seed)[0], noisy.reset(seed=seed)[0])
        moved = np.empty(noisy.model.nv)
        mujoco.mj_differentiatePos(noisy.model, moved, 1, plain.data.qpos, noisy.data.qpos)
        offsets.append([moved, noisy.data.qvel - plain.data.qvel])
    assert np.all((np.ptp(offsets, axis=0) > 0.09) & (np.abs(offsets).max(axis=0) <= 0.05))
    with pytest.raises(ValueError, match="reset_noise_scale"):
        gym.make(env_id, reset_noise_scale=-1)
