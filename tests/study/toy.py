"""A user's package of environments: cheap ones, which can be told to go wrong."""

import multiprocessing
import os
import random
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import torch

ENV, ENDLESS, BRIDGED = "StudyToy-v0", "StudyEndless-v0", "StudyBridged-v0"


class Toy(gym.Env):
    """Bring two coordinates to 0. Episodes last three to six steps.

    ``fault`` strikes the training environment of seed ``victim``, at its third episode: "raise", "nan", "die" (the
    process) or "hang". With a ``fuse``, it strikes only while that file exists, and "die" removes the file.
    """

    def __init__(self, noisy=False, fault=None, victim=1, fuse=None):
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (2,), np.float32)
        self.action_space = gym.spaces.Box(-1, 1, (2,), np.float32)
        self.limbs = {
            name: {"observations": [index], "actions": [index]} for index, name in enumerate(("hand", "foot"))
        }
        self.noisy, self.fault, self.victim, self.fuse = noisy, fault, victim, fuse and Path(fuse)
        self.offset = self._noise()
        self.doomed, self.episodes = False, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.doomed |= seed == self.victim
        self.episodes += 1
        self.left = self.np_random.integers(3, 7)
        self.state = self.np_random.normal(2, 1, 2) + self.offset
        return self.state.astype(np.float32), {}

    def step(self, action):
        self.state = self.state + action + self._noise()
        self.left -= 1
        reward = -float(np.abs(self.state).sum())
        if self.doomed and self.episodes >= 3 and self._is_armed():
            if self.fault == "raise":
                raise RuntimeError("the <b>motor</b> burned")
            if self.fault == "nan":
                reward = float("nan")
            if self.fault == "die":
                if self.fuse:
                    self.fuse.unlink()
                os._exit(1)
            if self.fault == "hang":
                self.fuse.with_suffix(".struck").touch()
                time.sleep(0.05)
        return self.state.astype(np.float32), reward, bool(self.left == 0), False, {}

    def _is_armed(self):
        return not self.fuse or self.fuse.exists()

    def _noise(self):
        """From all three global generators, as a careless environment does."""
        return 0.1 * (random.random() + np.random.rand() + float(torch.rand(()))) if self.noisy else 0.0  # noqa: NPY002


class Endless(Toy):
    """After its first few episodes, none ends."""

    def __init__(self, endings=0):
        super().__init__()
        self.endings = endings

    def step(self, action):
        observation, reward, terminated, *rest = super().step(action)
        return observation, reward, terminated and self.episodes <= self.endings, *rest


class Bridged(Toy):
    """Starts a process, as one whose simulator is another program does."""

    def __init__(self):
        super().__init__()
        simulator = multiprocessing.Process(target=int)
        simulator.start()
        simulator.join()


if ENV not in gym.registry:
    gym.register(ENV, Toy, max_episode_steps=50, disable_env_checker=True)
    gym.register(ENDLESS, Endless, disable_env_checker=True)
    gym.register(BRIDGED, Bridged, max_episode_steps=50, disable_env_checker=True)
