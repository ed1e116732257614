"""Test episodes: without noise, in an environment of their own."""

from typing import Any

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm

from devrl_sb3.randomness import own_randomness
from devrl_sb3.study.spec.environments import Ended, testing_env
from devrl_sb3.study.spec.plan import Recipe
from devrl_sb3.training.collectors import EpisodePlayer, can_play_for
from devrl_sb3.training.developing import bring_to_stage


class Tester:
    """Each episode has a seed of its own, so it is the same whichever others are played."""

    __test__ = False

    def __init__(self, recipe: Recipe, model: BaseAlgorithm, seed: int) -> None:
        self.model, self.episodes = model, recipe.test_episodes
        self.first_seed = int(np.random.SeedSequence(seed, spawn_key=(1,)).generate_state(1)[0])
        self.ended: Ended = []
        self._stage: dict[str, float] = {}
        with own_randomness(self.first_seed):
            self.env = testing_env(recipe, self.ended, model.get_vec_normalize_env())
        self._player = EpisodePlayer(model.policy, self.env) if can_play_for(model) else None

    def __call__(self, episode: int) -> dict[str, float]:
        """The measures of the test that follows training episode ``episode``, as means over its own episodes."""
        first = self.first_seed + episode * self.episodes
        played = [self._play(seed % 2**32) for seed in range(first, first + self.episodes)]
        return {name: sum(each[name] for each in played) / self.episodes for name in played[0]}

    def _play(self, seed: int) -> dict[str, float]:
        with own_randomness(seed):
            if (stage := getattr(self.model, "stage", {})) != self._stage:
                bring_to_stage(self.model, self.env)
                self._stage = stage
            self.env.seed(seed)
            observation: Any = self.env.reset()
            state = None
            while not self.ended:
                if self._player:
                    observation = self._player.play(observation).new_obs
                else:
                    action, state = self.model.predict(observation, state, deterministic=True)
                    observation = self.env.step(action)[0]
        return self.ended.pop()
