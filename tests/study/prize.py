"""An environment of one step, which pays its own stage."""

import gymnasium as gym

from tests.toys import Limbed


class Prize(Limbed):
    prize = -1.0

    def develop(self, stage):
        self.prize = stage["prize"]

    def step(self, action):
        return super().step(action)[0], self.prize, True, False, {}


gym.register("Prize-v0", Prize, max_episode_steps=5)
