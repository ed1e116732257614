"""Small environments, and ways to see what a command did. It is also a package for ``--gym-packages``."""

import shlex
from pathlib import Path

import gymnasium as gym
import numpy as np
import rl_zoo3
from stable_baselines3.common.save_util import load_from_zip_file

from devrl_sb3 import ALGORITHM_NAMES
from devrl_sb3.cli.registry import register
from devrl_sb3.settings import constructor_parameters

CHEETAH = "DevRL/HalfCheetah-v0"
OWN_LEARNERS = [algo for algo in ALGORITHM_NAMES if not algo.startswith("dev_")]
PARENTS = ["ddpg", "td3", "sac", "ppo"]

#: Every action that an environment under ``RecordActions`` has received.
ACTIONS = []


class RecordActions(gym.Wrapper):
    def step(self, action):
        ACTIONS.append(np.array(action))
        return super().step(action)


class Wage(gym.Env):
    """Pays ``wage`` at every step, so that a return tells which keyword arguments made the environment."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}

    def __init__(self, wage=1.0, as_dict=False, fail_after=None, render_mode=None):
        self.wage, self.as_dict, self.steps_left, self.render_mode = wage, as_dict, fail_after, render_mode
        box = gym.spaces.Box(-1, 1, (2,), np.float32)
        self.action_space = box
        self.observation_space = gym.spaces.Dict({"position": box}) if as_dict else box

    def _observe(self):
        position = self.np_random.uniform(-1, 1, 2).astype(np.float32)
        return {"position": position} if self.as_dict else position

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self._observe(), {}

    def step(self, action):
        if self.steps_left is not None:
            self.steps_left -= 1
        broken = self.steps_left is not None and self.steps_left < 0
        return self._observe(), float("nan") if broken else self.wage, False, False, {}

    def render(self):
        return np.full((16, 16, 3), 10 * self.wage, np.uint8)


gym.register("Probe/Wage-v0", Wage, max_episode_steps=10, disable_env_checker=True)
gym.register("Probe/DictWage-v0", Wage, max_episode_steps=10, disable_env_checker=True, kwargs={"as_dict": True})


def brief(algo):
    """Pairs for ``--hyperparams`` with which a few dozen steps reach an update, cheaply."""
    pairs = {
        "policy_kwargs": "{net_arch: [4]}",
        "invert_gradients": False,  # It would need the output that `policy_kwargs` chose.
        "learning_starts": 15,
        "train_freq": 5,
        "episodes_per_update": 2,
        "population_size": 4,
    }
    if algo.endswith("ppo"):
        pairs |= {"n_steps": 10, "batch_size": 10, "n_epochs": 1}
    elif algo.endswith(("ddpg", "td3", "sac")):
        pairs |= {"batch_size": 8, "buffer_size": 500}
    register()
    taken = constructor_parameters(rl_zoo3.ALGOS[algo])
    return shlex.join(f"{key}:{value}" for key, value in pairs.items() if key in taken)


def run_folder(algo, env_id, number=1):
    return Path("logs", algo, f"{env_id.replace('/', '-')}_{number}")


def model_file(algo, env_id, number=1):
    return run_folder(algo, env_id, number) / f"{env_id.replace('/', '-')}.zip"


def load(algo, env_id, number=1):
    return rl_zoo3.ALGOS[algo].load(model_file(algo, env_id, number))


def weights(algo, env_id, number=1):
    return load_from_zip_file(model_file(algo, env_id, number))[1]["policy"]
