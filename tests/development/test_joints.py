"""Joints become indices. The expected ones are from the tables in each environment's documentation."""

import json
import os
import subprocess
import sys

import gymnasium as gym
import mujoco
import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium.envs.mujoco.hopper_v5 import HopperEnv
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

import devrl_envs
from devrl_sb3.cli import main
from devrl_sb3.development.joints import find_joints
from tests.toys import ALL, Limbed, reloaded, small, weights

LEG = ["thigh", "leg", "foot"]
HUMANOID_LEG, HUMANOID_ARM = ["hip_x", "hip_z", "hip_y", "knee"], ["shoulder1", "shoulder2", "elbow"]
HUMANOID_LIMBS = [f"{side}_{j}" for part in (HUMANOID_LEG, HUMANOID_ARM) for side in ("right", "left") for j in part]
HUMANOID = ["abdomen_z", "abdomen_y", "abdomen_x", *HUMANOID_LIMBS]
ANT = [f"{joint}_{leg}" for leg in "1234" for joint in ("hip", "ankle")]
#: The joints in the order of the observations, the first angle's index and the first rate's, and the actions' order.
TABLES = {
    "Hopper-v5": ([f"{each}_joint" for each in LEG], 2, 8, None),
    "Walker2d-v5": ([f"{each}{side}_joint" for side in ("", "_left") for each in LEG], 2, 11, None),
    "HalfCheetah-v5": (["bthigh", "bshin", "bfoot", "fthigh", "fshin", "ffoot"], 2, 11, None),
    "Swimmer-v5": (["motor1_rot", "motor2_rot"], 1, 6, None),
    "Ant-v5": (ANT, 5, 19, ANT[6:] + ANT[:6]),
    "Humanoid-v5": (HUMANOID, 5, 28, ["abdomen_y", "abdomen_z", *HUMANOID[2:]]),
    "HumanoidStandup-v5": (HUMANOID, 5, 28, ["abdomen_y", "abdomen_z", *HUMANOID[2:]]),
}


@pytest.mark.parametrize("env_id", TABLES)
def test_gymnasiums_tasks(env_id):
    names, angle, rate, actions = TABLES[env_id]
    found = {name: joint for name, joint in find_joints(gym.make(env_id)).items() if joint["actions"]}
    assert {name: (joint["actions"], joint["observations"]) for name, joint in found.items()} == {
        name: ([(actions or names).index(name)], [angle + index, rate + index]) for index, name in enumerate(names)
    }
    if "Ant" not in env_id:  # Its contact forces depend on which feet are on the ground.
        assert {bool(joint["revealed_by"]) for joint in found.values()} == {"Humanoid" in env_id}


@pytest.mark.parametrize("env_id", devrl_envs.ENV_IDS)
def test_our_bodies_agree_with_their_own_limbs(env_id):
    env = gym.make(env_id)
    joints = find_joints(env).values()
    assert sorted(action for joint in joints for action in joint["actions"]) == list(range(*env.action_space.shape))
    for limb in env.unwrapped.limbs.values():
        own = [joint["observations"] for joint in joints if set(joint["actions"]) & set(limb["actions"])]
        assert sorted(np.concatenate(own)) == sorted(limb["observations"])


DM_CONTROL = """
import json, shimmy, devrl_sb3
from dm_control import suite

env = shimmy.DmControlCompatibilityV0(suite.load("cheetah", "run"))
late = [{"name": "feet", "joints": "*foot", "perceive": 1, "grown": 2, "body": {"stiffness": 100}}]
model = devrl_sb3.DevPPO("MultiInputPolicy", env, development=late, n_steps=8, batch_size=8, device="cpu").learn(8)
print(json.dumps([model.limbs["feet"], env.physics.named.model.jnt_stiffness["bfoot"]]))
"""


@pytest.mark.slow
def test_a_task_of_dm_control():
    """In a process of its own, since importing it installs callbacks in MuJoCo."""
    output = subprocess.check_output([sys.executable, "-c", DM_CONTROL], env=os.environ | {"MUJOCO_GL": "disable"})
    feet, stiffness = json.loads(output.splitlines()[-1])  # Shimmy may say first that it found no mazes.
    observations = {"position": [4, 7], "velocity": [5, 8]}
    assert feet == {"observations": observations, "actions": [2, 5], "joints": ["bfoot", "ffoot"]}
    assert stiffness == 120 + 100


def test_indices_are_those_that_the_agent_sees_through_wrappers():
    env = gym.make("Hopper-v5")
    env = gym.wrappers.TransformAction(env, lambda action: action[::-1], None)
    env = gym.wrappers.TransformObservation(gym.wrappers.NormalizeObservation(env), lambda each: each[::-1], None)
    assert find_joints(env)["foot_joint"] == {"actions": [0], "observations": [0, 6], "revealed_by": []}


class Finger(gym.Env):
    """Keeps views of its data, observes with noise, and has one tendon for two joints."""

    XML = """<mujoco><default><joint axis="0 1 0"/><geom size=".1" contype="0"/></default><worldbody>
        <body><joint name="base"/><geom/><body><joint name="middle"/><geom/><body><joint name="tip"/><geom/>
        </body></body></body></worldbody>
        <tendon><fixed name="flexor"><joint joint="middle" coef="1"/><joint joint="tip" coef="1"/></fixed></tendon>
        <actuator><motor tendon="flexor"/><general joint="base" dyntype="filter"/></actuator></mujoco>"""
    observation_space, action_space = spaces.Box(-np.inf, np.inf, (7,), float), spaces.Box(-1, 1, (2,))

    def __init__(self):
        self.m = mujoco.MjModel.from_xml_string(self.XML)
        self.d = mujoco.MjData(self.m)
        self.views, self.steps = {"angles": self.d.qpos[:], "base": self.d.joint("base")}, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        mujoco.mj_resetData(self.m, self.d)
        return np.zeros(7), {}

    def step(self, action):
        self.d.ctrl[:], self.steps = action, self.steps + 1
        mujoco.mj_step(self.m, self.d)
        angles = self.views["angles"]
        observation = np.r_[np.sin(angles), np.cos(angles), self.views["base"].qvel]
        return observation + self.np_random.normal(0, 0.1, 7), 0.0, False, False, {}


def test_a_robot_of_ones_own_is_found_and_left_in_the_middle_of_its_episode(tmp_path):
    env, untouched = Monitor(Finger(), str(tmp_path)), Finger()
    for each in (env, untouched):
        each.reset(seed=1)
        each.step(np.ones(2))
    found = {name: (joint["actions"], joint["observations"]) for name, joint in find_joints(env).items()}
    assert found == {"base": ([1], [0, 3, 6]), "middle": ([0], [1, 4]), "tip": ([0], [2, 5])}
    assert np.array_equal(env.step(np.ones(2))[0], untouched.step(np.ones(2))[0])
    assert env.unwrapped.steps == len(env.rewards) == 2
    env.close()


def test_a_subclass_with_a_constructor_of_its_own():
    class Mine(HopperEnv):
        def __init__(self):
            super().__init__(exclude_current_positions_from_observation=False)

    assert find_joints(Mine())["foot_joint"]["observations"] == [5, 11]


@pytest.mark.parametrize("name", ALL)
def test_naming_joints_is_giving_their_indices_and_disturbs_nothing(name):
    def run(limb):
        env = VecFrameStack(make_vec_env("Hopper-v5", 2), 2)
        env = env if name.startswith("Dev") else VecNormalize(env)
        return small(name, env, development=[limb | {"perceive": 20, "control": 40, "unit": "steps"}]).learn(80)

    model = run({"joints": ["f*", "leg_joint"]})
    assert np.array_equal(weights(model), weights(run({"observations": [3, 4, 9, 10], "actions": [1, 2]})))
    assert reloaded(model).limbs["entry_0"]["joints"] == ["leg_joint", "foot_joint"]


def keyed(env):
    space = spaces.Dict(angles=spaces.Box(-np.inf, np.inf, (5,), float), rates=spaces.Box(-np.inf, np.inf, (6,), float))
    return gym.wrappers.TransformObservation(env, lambda each: {"angles": each[:5], "rates": each[5:]}, space)


@pytest.mark.parametrize("name", ALL)
@pytest.mark.parametrize("limb", [{"joints": "foot*"}, {"observations": {"angles": [4], "rates": [5]}}])
def test_a_dict_is_addressed_by_key(name, limb):
    env = keyed(gym.make("Hopper-v5", max_episode_steps=10))
    model = small(name, env, "MultiInputPolicy", development=[limb | {"perceive": "never"}])
    resting = [each for each in model.policy.limb_weights() if each.layer is model.policy.body.sensors]
    before = [each.slices(each.parameter)[[4, 10]].clone() for each in resting]
    model.learn(60)
    assert model.limbs["entry_0"]["observations"] == {"angles": [4], "rates": [5]}
    assert 0 < max(each.abs().max() for each in before) < 0.01
    torch.testing.assert_close([each.slices(each.parameter)[[4, 10]] for each in resting], before)

    def action(key, index):
        observation = {"angles": np.zeros(5), "rates": np.zeros(6)}
        observation[key][index] = 1e3
        return reloaded(model).predict(observation, deterministic=True)[0].tolist()

    assert action("angles", 4) == action("rates", 5) != action("rates", 4)


def test_a_joint_that_others_reveal_is_hidden_once_they_are_too():
    revealing = find_joints(gym.make("Humanoid-v5"))["left_elbow"]["revealed_by"]
    model = small(
        "NFAC",
        gym.make("Humanoid-v5"),
        development=[{"joints": "left_elbow", "observations": revealing, "perceive": 5}],
    )
    assert np.flatnonzero(model.policy.body.sensors.shares == 0).tolist() == [21, 44, *revealing]


def blind():
    return gym.wrappers.TransformObservation(gym.make("Hopper-v5"), lambda each: 0 * each, None)


@pytest.mark.parametrize(
    ("env", "entry", "message"),
    [
        ("Hopper-v5", {"joints": ["*_knee"]}, r"unknown joint '\*_knee'.*foot_joint, leg_joint"),
        ("Hopper-v5", {"joints": ["root*"]}, "'rootx' has no motor"),
        (Finger, {"joints": "tip"}, "also moves the joint 'middle'"),
        ("Pendulum-v1", {"joints": ["a"]}, "not a MuJoCo environment"),
        (Limbed, {"limb": "tail", "control": 1, "body": {"damping": 1}}, "not a MuJoCo environment"),
        (
            "Humanoid-v5",
            {"joints": "*_knee", "perceive": 9},
            r"can't hide the joint 'right_knee': the observations \[4",
        ),
        (blind, {"joints": "foot_joint", "perceive": 9}, "no observation of it was found"),
        ("Hopper-v5", {"joints": "foot_joint", "actions": [1]}, "either a limb or joints"),
        ("Hopper-v5", {"observations": {"a": [0]}}, "need a Dict"),
        (lambda: keyed(gym.make("Hopper-v5")), {"observations": [0]}, "by key"),
        (lambda: keyed(gym.make("Hopper-v5")), {"observations": {"rate": [0]}}, "did you mean 'rates'"),
        (lambda: keyed(gym.make("Hopper-v5")), {"observations": {"rates": [6]}}, "out of range"),
        (Limbed, {"limb": "all", "strength": 0, "grown": 5}, "strength should be greater than 0"),
        (Limbed, {"limb": "all", "strength": 1.5, "grown": 5}, "strength should be less than or equal to 1"),
        (Limbed, {"limb": "all", "strength": 0.5}, "strength needs 'grown'"),
        (Limbed, {"observations": [0], "strength": 0.5, "grown": 5}, "no actions"),
        (lambda: Limbed(0.1, 1), {"limb": "all", "strength": 0.5, "grown": 5}, "exclude the neutral"),
        (Limbed, {"limb": "all", "control": 9, "grown": 5}, r"grown \(5\) before it is controlled \(9\)"),
        (Limbed, {"limb": "all", "control": "never", "grown": "auto"}, "before it is controlled"),
        (Limbed, {"limb": "all", "relock": [5, 5]}, "relock should be"),
        (Limbed, {"limb": "all", "control": 6, "relock": [5, 9]}, "relock should be"),
        (Limbed, {"limb": "all", "relock": [5]}, "relock"),
        (Limbed, {"name": "a.b", "limb": "all"}, "name"),
        (Limbed, {"name": "gravity", "grown": 5}, r"develop\(stage\)"),
        ("Hopper-v5", {"limb": "all", "body": {"stiffness": 5}}, "body needs 'grown'"),
        ("Hopper-v5", {"limb": "all", "grown": 5, "body": {"stifness": 5}}, "did you mean 'stiffness'"),
        ("Hopper-v5", {"limb": "all", "grown": 5, "body": {"mass": 2}}, "body mass should be less"),
        ("Hopper-v5", {"limb": "all", "grown": 5, "body": {"range": 0}}, "body range should be greater"),
        ("Reacher-v5", {"limb": "all", "grown": 5, "body": {"range": 0.5}}, "'joint0' has no range"),
        ("Hopper-v5", {"limb": "all", "grown": 5, "body": {"stiffness": 1e8}}, "would diverge.*takes a stiffness of"),
        ("Hopper-v5", {"limb": "all", "grown": 5, "body": {"damping": 1e30}}, "would diverge.*takes a damping of"),
    ],
)
def test_bad_input_is_refused_in_a_line_that_names_the_entry(env, entry, message):
    env = gym.make(env) if isinstance(env, str) else env()
    policy = "MultiInputPolicy" if isinstance(env.observation_space, spaces.Dict) else "MlpPolicy"
    with pytest.raises(ValueError, match=rf"^development\[0\] = .*{message}") as error:
        small("NFAC", env, policy, development=[entry])
    assert "\n" not in str(error.value)


def test_two_entries_cannot_share_a_name():
    with pytest.raises(ValueError, match="is named 'tail' too"):
        small("NFAC", development=[{"limb": "tail"}, {"name": "tail", "limb": "arm"}])


def test_an_environment_whose_joints_lie_elsewhere_is_refused():
    model = small("NFAC", gym.make("Hopper-v5"), development=[{"joints": "foot_joint", "control": 5}])
    with pytest.raises(ValueError, match="the joint 'thigh_joint' is"):
        model.set_env(gym.wrappers.TransformAction(gym.make("Hopper-v5"), lambda action: action[::-1], None))


def test_the_command_prints_each_joint(capsys):
    assert main(["limbs", "Ant-v5", "--env-kwargs", "include_cfrc_ext_in_observation:False"]) == 0
    assert ["hip_1", "2", "5,", "19", "-"] in [line.split() for line in capsys.readouterr().out.splitlines()]
    assert main(["limbs", "DevRL/HalfCheetah-v0"]) == 0
    assert "ankles  2, 5" in capsys.readouterr().out
    assert main(["limbs", "Pendulum-v1"]) == 1
    assert "not a MuJoCo environment" in capsys.readouterr().err
