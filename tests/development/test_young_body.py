"""The physics that an environment really has, and the stage that its own `develop` is given."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv

from tests.toys import ALL, CHEETAH, GRADIENT, SEARCHES, Limbed, OnStep, reloaded, small, weights

BODY = {"stiffness": 100, "damping": 2, "range": 0.5, "mass": 0.5}
YOUNG = [{"name": "foot", "joints": "foot_joint", "grown": 80, "unit": "steps", "body": BODY}]
OWN = [{"name": "gravity", "grown": 60, "unit": "steps"}, {"limb": "tail", "control": 4}]


class Watched(gym.Wrapper):
    """Hopper in short episodes, each with the foot's stiffness at every step."""

    def __init__(self, length=7):
        super().__init__(gym.make("Hopper-v5", max_episode_steps=length, terminate_when_unhealthy=False))
        self.episodes = []

    def reset(self, **kwargs):
        self.episodes.append([])
        return super().reset(**kwargs)

    def step(self, action):
        self.episodes[-1].append(self.unwrapped.model.joint("foot_joint").stiffness.item())
        return super().step(action)


class Growing(Limbed):
    """Keeps the stage of each episode, and insists on being developed between them."""

    stage, is_playing = None, False

    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.played = []

    def develop(self, stage):
        assert not self.is_playing
        self.stage = stage

    def step(self, action):
        self.played += [self.stage] * (self.time == 0)
        *results, truncated, info = super().step(action)
        self.is_playing = not truncated
        return *results, truncated, info


def bits(env):
    return pickle.dumps(env.unwrapped.model)


@pytest.mark.parametrize("name", ALL)
def test_the_physics_grows_between_episodes_and_ends_bit_for_bit_adult(name):
    envs = [Watched(7), Watched(4)]
    model, stages = small(name, DummyVecEnv([lambda env=env: env for env in envs]), development=YOUNG), []
    model.learn(260, OnStep(lambda _: stages.append(model.stage["foot"])))
    for env, length in zip(envs, (7, 4), strict=True):
        played = [each for each in env.episodes if each]
        assert {len(set(each)) for each in played} == {1}
        assert [each[0] for each in played] == pytest.approx(100 * (1 - np.array(stages[::length])))
        assert len({each[0] for each in played}) > 2
        assert bits(env) == bits(Watched())


def test_each_key_of_a_body():
    env, adult = gym.make("HalfCheetah-v5"), gym.make("HalfCheetah-v5").unwrapped.model
    small("CACLA", env, development=[YOUNG[0] | {"joints": "bfoot"}]).learn(40).develop(env)
    model = env.unwrapped.model
    young, own = model.joint("bfoot"), adult.joint("bfoot")
    assert (young.stiffness - own.stiffness, young.damping - own.damping) == (50, 1)
    assert young.range == pytest.approx(0.75 * own.range)
    shares = np.where(np.arange(model.nbody) == model.body("bfoot").id, 0.75, 1)
    assert model.body_mass == pytest.approx(shares * adult.body_mass)
    assert model.body_inertia == pytest.approx(shares[:, None] * adult.body_inertia)
    assert model.body_subtreemass[0] == pytest.approx(model.body_mass.sum())


def test_a_spring_rests_within_the_range_where_the_models_pose_is_outside_it():
    env = gym.make("Ant-v5")
    small("NFAC", env, development=[{"joints": "ankle_1", "grown": "never", "body": BODY}])
    ankle = env.unwrapped.model.joint("ankle_1")
    assert np.degrees([*ankle.qpos_spring, *ankle.range]) == pytest.approx([30, 30, 50])


def ankle_swing(development):
    """In degrees, while the other joints take random actions."""
    env, angles = gym.make(CHEETAH), []
    model = small("LeanTD3", env, development=development, learning_starts=3000)
    model.learn(3000, OnStep(lambda _: angles.append(env.unwrapped.data.joint("back_ankle").qpos.item())))
    return np.degrees(np.ptp(angles)), np.degrees(np.abs(angles).max())


def test_a_stiff_ankle_stays_within_a_few_degrees_where_a_limp_one_swings():
    limp = {"limb": "ankles", "control": "never"}
    assert ankle_swing([limp])[0] > 65
    assert ankle_swing([limp | {"body": {"stiffness": 3000, "damping": 100}}])[1] < 5


@pytest.mark.parametrize("env_id", [CHEETAH, "Hopper-v5", "Ant-v5"])
def test_the_stiffness_that_a_refusal_offers_is_stable_and_not_far_under_the_limit(env_id):
    def stiff(stiffness):
        return [{"limb": "all", "grown": "never", "body": {"stiffness": stiffness}}]

    with pytest.raises(ValueError, match="diverge") as error:
        small("LeanTD3", gym.make(env_id), development=stiff(1e9))
    offered, env = float(str(error.value).rpartition(" ")[2].replace(",", "")), gym.make(env_id)
    speeds, model = [], small("LeanTD3", env, development=stiff(offered), learning_starts=1000)
    model.learn(1000, OnStep(lambda _: speeds.append(np.abs(env.unwrapped.data.qvel).max())))
    assert np.mean(speeds[500:]) < 2 * np.mean(speeds[:100]) < 200
    with pytest.raises(ValueError, match="diverge"):
        small("LeanTD3", gym.make(env_id), development=stiff(1.5 * offered))


@pytest.mark.parametrize("name", ALL)
def test_an_environments_own_develop_gets_every_stage_between_episodes(name):
    envs, tested, seen = [Growing(length=3), Growing(length=7)], Growing(), []
    after_test = OnStep(lambda callback: seen.append((tested.played[-1], callback.model.stage)))
    callback = EvalCallback(Monitor(tested), n_eval_episodes=1, eval_freq=9, verbose=0, callback_after_eval=after_test)
    small(name, DummyVecEnv([lambda env=env: env for env in envs]), development=OWN).learn(260, callback)
    for env in envs:
        gravity = [each["gravity"] for each in env.played]
        assert gravity == sorted(gravity)
        assert (env.played[0], env.played[-1]) == ({"gravity": 0, "tail": 0}, {"gravity": 1, "tail": 1})
    assert all(played == stage for played, stage in seen)
    assert len({stage["gravity"] for _, stage in seen}) > 1


def test_an_entry_with_none_of_these_keys_leaves_develop_alone():
    env = Growing()
    small("NFAC", env, development=[{"limb": "tail", "control": 1}]).learn(20)
    assert env.stage is None


@pytest.mark.parametrize("name", ["CACLA", "DevTD3"])
def test_every_environment_that_a_model_is_handed_is_at_its_stage(name):
    trained = Watched(length=30)
    model = small(name, trained, development=YOUNG).learn(40)
    assert trained.episodes[-1][-1] == 62.5
    loaded, given, developed = Watched(), Watched(), Watched()
    reloaded(model, env=loaded).set_env(given)
    model.develop(developed)
    for env in (trained, loaded, given, developed):
        evaluate_policy(model, env, n_eval_episodes=1, warn=False)
        assert set(env.episodes[-2]) == {50}
    model.develop(vector := gym.make_vec("Hopper-v5", 2, "sync"))
    assert vector.envs[1].unwrapped.model.joint("foot_joint").stiffness == 50


def test_another_model_finds_the_environment_adult():
    env, own = Watched(), Growing()
    small("CACLA", env, development=YOUNG).learn(10)
    small("CACLA", own, development=OWN).learn(10)
    assert np.array_equal(weights(small("CACLA", env).learn(20)), weights(small("CACLA", Watched()).learn(20)))
    assert small("CACLA", own).learn(5).stage == {}
    assert own.played[-1] == {"gravity": 1, "tail": 1}


def test_an_environment_that_awaits_a_stage_can_be_copied():
    env = gym.make(CHEETAH)
    small("CACLA", env, development=[YOUNG[0] | {"joints": "*ankle"}]).learn(10)
    for twin in (copy.deepcopy(env), pickle.loads(pickle.dumps(env))):
        assert twin.reset()[0][1] == 0.7
        assert env.unwrapped.data.time > 0 == twin.unwrapped.data.time


@pytest.mark.parametrize("name", ALL)
@pytest.mark.parametrize("env_id", ["Hopper-v5", CHEETAH])
def test_a_resumed_run_is_the_unbroken_one(name, env_id, tmp_path):
    constant = {"learning_rate": 1e-3} | ({"critic_learning_rate": 1e-3, "sigma": 0.2} if name in GRADIENT else {})
    settings = {"development": [{"limb": "all", "grown": 80, "unit": "steps", "body": BODY}]}
    model = small(name, gym.make(env_id, max_episode_steps=7), **settings, **constant if name not in SEARCHES else {})
    model.learn(40).checkpoint(tmp_path / "run")
    model.learn(80, reset_num_timesteps=False)
    resumed = type(model).resume(tmp_path / "run", env := gym.make(env_id, max_episode_steps=7), "cpu").learn(80)
    assert np.array_equal(weights(resumed), weights(model))
    assert bits(env) == bits(model.get_env().envs[0])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["CACLA", "DevPPO"])
def test_in_subprocesses(name):
    env = SubprocVecEnv([Watched] * 2, start_method="fork")
    model = small(name, env, development=YOUNG).learn(120)
    twin = small(name, DummyVecEnv([Watched] * 2), development=YOUNG).learn(120)
    assert env.get_attr("episodes") == twin.get_env().get_attr("episodes")
    assert np.array_equal(weights(model), weights(twin))
    env.close()


def test_a_rendered_body_shows_its_locked_and_its_weak_limbs_until_they_are_grown():
    limbs = [{"limb": "ankles", "control": 1}, {"limb": "knees", "strength": 0.5, "grown": 1}]
    model, env = small("CACLA", gym.make(CHEETAH), development=limbs), gym.make(CHEETAH, render_mode="rgb_array")
    body, before = env.unwrapped.model, bits(env)
    plain = body.geom_rgba.copy()
    model.develop(env)
    changed = {body.geom(index).name for index in np.flatnonzero((body.geom_rgba != plain).any(axis=1))}
    assert changed == {"back_foot", "front_foot", "back_shin", "front_shin"}
    assert body.geom("back_foot").rgba.tolist() != body.geom("back_shin").rgba.tolist()
    model.learn(250).develop(env)
    assert bits(env) == before


def test_an_agent_that_sees_itself_keeps_its_colours():
    env = gym.make(CHEETAH, render_mode="rgb_array")
    pictures = gym.wrappers.ReshapeObservation(env, (3, 6))
    before = bits(env)
    small("NFAC", pictures, development=[{"actions": [2], "control": 9}]).develop(pictures)
    assert bits(env) == before
