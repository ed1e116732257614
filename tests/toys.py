"""Small environments, and every algorithm at a small size."""

import io

import gymnasium as gym
import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.vec_env import DummyVecEnv

import devrl_sb3
from devrl_sb3.settings import constructor_parameters

SEARCHES = ["CMAES", "RandomSearch"]
GRADIENT = ["NFAC", "PeNFAC", "NFACQ", "CACLA", "DeterministicAC", "StochasticAC", "ThesisDDPG", "LeanTD3"]
OURS = GRADIENT + SEARCHES
STOCK = ["DevDDPG", "DevTD3", "DevSAC", "DevPPO"]
ALL = OURS + STOCK
EPISODE = 5
CARTPOLE, CHEETAH = "devrl_envs:DevRL/CartPole-v0", "devrl_envs:DevRL/HalfCheetah-v0"


class Limbed(gym.Env):
    """Four random sensors and three motors with lopsided bounds. It records the actions that it receives."""

    def __init__(self, low=-1.0, high=0.7, length=EPISODE, dtype=np.float32, tail_sensor=None):
        self.observation_space = spaces.Box(-np.inf, np.inf, (4,), np.float32)
        self.action_space = spaces.Box(low, high, (3,), dtype)
        self.limbs = {"tail": {"observations": [3], "actions": [2]}, "arm": {"observations": [1], "actions": [0]}}
        self.length = length
        self.tail_sensor = tail_sensor
        self.received = []

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self._observe(), {}

    def step(self, action):
        self.received.append(np.array(action))
        self.time += 1
        reward = 1 - float(np.sum((action - 0.3 * self.state[:3]) ** 2))
        return self._observe(), reward, False, self.time >= self.length, {}

    def _observe(self):
        self.state = self.np_random.normal(0.5, 1, 4).astype(np.float32)
        if self.tail_sensor is not None:
            self.state[3] = self.tail_sensor(self.state[3])
        return self.state.copy()


class Spaced(gym.Env):
    """Random observations of any space."""

    def __init__(self, observation_space, action_space=None):
        self.observation_space = observation_space
        self.action_space = action_space or spaces.Box(-1, 1, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        self.time = 0
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.time += 1
        return self.observation_space.sample(), float(np.sum(action)), False, self.time >= EPISODE, {}


class OnStep(BaseCallback):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def _on_step(self):
        return self.function(self) is not False


def several(n, **kwargs):
    return DummyVecEnv([lambda: Limbed(**kwargs)] * n)


def small(name, env=None, policy="MlpPolicy", cls=None, **kwargs):
    """The named algorithm, set to learn something within a few dozen steps."""
    cls = cls or getattr(devrl_sb3, name)
    env = Limbed() if env is None else env
    settings = {
        "seed": 0,
        "device": "cpu",
        "batch_size": 5,
        "learning_starts": 5,
        "population_size": 4,
        "episodes_per_update": 2,
        "critic_iterations": 2,
        "n_epochs": 2,
    }
    if name in ("ThesisDDPG", "LeanTD3", "DevDDPG", "DevTD3", "DevSAC"):
        settings["buffer_size"] = 200
    if name in ("DevDDPG", "DevTD3"):
        settings["action_noise"] = NormalActionNoise(np.zeros(env.action_space.shape), 0.1)
    if kwargs.get("policy_kwargs", {}).get("output_activation") == "linear":
        settings["saturation_penalty"] = 0
    if name == "DevPPO":
        settings["n_steps"] = 2 * EPISODE
    settings = {key: value for key, value in settings.items() if key in constructor_parameters(cls)}
    kwargs["policy_kwargs"] = {"net_arch": [8]} | kwargs.get("policy_kwargs", {})
    return cls(policy, env, **settings | kwargs)


def received(model, env=0):
    return np.array(model.get_env().get_attr("received")[env])


def weights(model):
    return torch.nn.utils.parameters_to_vector(model.policy.parameters()).detach().cpu().numpy()


def reloaded(model, **kwargs):
    file = io.BytesIO()
    model.save(file)
    file.seek(0)
    return type(model).load(file, **{"device": "cpu"} | kwargs)


def probes(model, n=20):
    return np.random.default_rng(1).normal(0.5, 1, (n, *model.observation_space.shape)).astype(np.float32)


def acts(model, observations=None):
    return model.predict(probes(model) if observations is None else observations, deterministic=True)[0]
