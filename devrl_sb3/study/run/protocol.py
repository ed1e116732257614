"""The thesis's protocol: a test episode without noise after a training episode, in an environment of its own."""

import math
import time
from array import array
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.utils import ConstantSchedule, FloatSchedule, LinearSchedule

from devrl_common.errors import DivergenceError
from devrl_sb3.randomness import own_randomness
from devrl_sb3.study.outcome import COLUMNS
from devrl_sb3.study.spec.environments import Ended, testing_env
from devrl_sb3.study.spec.models import model_files
from devrl_sb3.study.spec.plan import Criterion, Recipe
from devrl_sb3.training.collectors import EpisodePlayer, can_play_for
from devrl_sb3.training.developing import bring_to_stage
from devrl_sb3.training.episodes import EndlessEpisodeError, longest_episode, never_ends


class Tester:
    """Plays test episodes. Each has a seed of its own, so it is the same whichever others are played."""

    __test__ = False

    def __init__(self, recipe: Recipe, model: BaseAlgorithm, seed: int) -> None:
        self.model = model
        self.first_seed = int(np.random.SeedSequence(seed, spawn_key=(1,)).generate_state(1)[0])
        self.ended: Ended = []
        self._stage: dict[str, float] = {}
        with own_randomness(self.first_seed):
            self.env = testing_env(recipe, self.ended, model.get_vec_normalize_env())
        self._player = EpisodePlayer(model.policy, self.env) if can_play_for(model) else None

    def __call__(self, episode: int) -> tuple[float, int]:
        """The return and the length of the test that follows training episode ``episode``."""
        seed = (self.first_seed + episode) % 2**32
        with own_randomness(seed):
            if (stage := getattr(self.model, "stage", {})) != self._stage:
                bring_to_stage(self.model, self.env)
                self._stage = stage
            self.env.seed(seed)
            observation, state = self.env.reset(), None
            while not self.ended:
                if self._player:
                    observation = self._player.play(observation).new_obs
                else:
                    action, state = self.model.predict(observation, state, deterministic=True)  # type: ignore[arg-type]
                    observation = self.env.step(action)[0]
            return self.ended.pop()


class _BudgetSpent(Exception):
    """Ends ``learn``. Returning False would not stop ARS, and can't be done between an update and the next step."""


class Protocol(BaseCallback):
    """Trains a model for its recipe's budget, and keeps a row for each training episode.

    SB3 calls ``on_step`` before it learns from that step. So an episode that ends there waits for the next hook,
    where the policy has had that episode's update and no other.
    """

    def __init__(
        self, recipe: Recipe, ended: Ended, test: Tester, on_progress: Callable[[float], None], best_by: Criterion
    ) -> None:
        super().__init__()
        self.recipe, self.ended, self.test, self.on_progress = recipe, ended, test, on_progress
        self.episodes = 0
        #: The model as it was at its best test so far.
        self.best_by, self.best_episode, self.best_files = best_by, 0, dict[str, bytes]()
        self.growth: dict[str, list[tuple[int, int, float]]] = {}
        self._best = -math.inf
        self._last_end = 0
        self._schedules: dict[str, Any] = {}
        self._waiting: list[tuple[int, float, float]] = []
        self._rows = array("d")
        self._clock_origin = time.thread_time()

    def train(self, model: BaseAlgorithm) -> None:
        assert model.env is not None
        self.model, self._longest_episode = model, longest_episode(model.env)
        if self.recipe.unit == "steps":
            model.learn(self.recipe.budget, callback=self, log_interval=None)  # type: ignore[arg-type]
            if not self._waiting:
                # The budget cut this episode short. It has no return, but the final policy gets its test.
                self._waiting.append((model.num_timesteps, math.nan, math.nan))
            self._settle(final=True)
            return

        # Schedules, such as a falling learning rate, run over the episodes, since nobody knows the number of steps.
        self._schedules = schedules = {
            name: each
            for name, each in vars(model).items()
            if isinstance(each, FloatSchedule | LinearSchedule)
            and not isinstance(getattr(each, "value_schedule", None), ConstantSchedule)
        }
        vars(model).update({name: partial(self._by_episodes, schedule) for name, schedule in schedules.items()})
        try:
            with suppress(_BudgetSpent):
                model.learn(2**62, callback=self, log_interval=None)  # type: ignore[arg-type]
        finally:
            vars(model).update(self._as_if_ended())

    def _as_if_ended(self) -> dict[str, Any]:
        """The attributes that a saved model has in the place of those that count episodes."""
        ended = {"_total_timesteps": self.model.num_timesteps, "_current_progress_remaining": 0.0}
        return self._schedules | ended if self.recipe.unit == "episodes" else {}

    def _keep_if_best(self, episode: int, test_return: float, test_length: float) -> None:
        value = test_length if self.best_by.measure == "test_length" else test_return
        if (merit := -value if self.best_by.lower_is_better else value) > self._best:
            attributes, saved = vars(self.model), self._as_if_ended()
            running = {name: attributes[name] for name in saved}
            attributes.update(saved)
            try:
                self._best, self.best_episode, self.best_files = merit, episode, model_files(self.model)
            finally:
                attributes.update(running)

    def _note_growth(self, step: int) -> None:
        """In whole hundredths, which keeps a record small."""
        for name, stage in getattr(self.model, "stage", {}).items():
            noted, rounded = self.growth.setdefault(name, []), math.floor(100 * stage + 1e-9) / 100
            if not noted or noted[-1][2] != rounded:
                noted.append((self.episodes, step, rounded))

    def curve(self) -> pd.DataFrame:
        frame = pd.DataFrame(np.array(self._rows).reshape(-1, len(COLUMNS)), columns=COLUMNS)
        return frame.astype(dict.fromkeys(("episode", "step", "train_length", "test_length"), "Int64"))

    def quiet_steps(self) -> float:
        # Behind a wrapper, an episode may end without the learner seeing it.
        return 0 if self._waiting or self.recipe.setup["env_wrapper"] else self._longest_episode

    def _by_episodes(self, schedule: Callable[[float], float], _: float) -> float:
        return schedule(1 - self.episodes / self.recipe.budget)

    def _on_rollout_start(self) -> None:
        if self._waiting:
            self._settle()

    def _on_step(self) -> bool:
        if self._waiting:
            self._settle()
        if self.ended:
            self._waiting = [(self.num_timesteps, *episode) for episode in self.ended]
            self.ended.clear()
            self._last_end = self.n_calls
        elif self.recipe.unit == "episodes" and (steps := self.n_calls - self._last_end) > self._longest_episode:
            raise EndlessEpisodeError(never_ends("this study counts episodes", steps))
        return True

    def _settle(self, final: bool = False) -> None:
        """Test the episodes that wait, and write their rows."""
        budget, by_episodes = self.recipe.budget, self.recipe.unit == "episodes"
        paused = time.thread_time()
        cpu_seconds = round(paused - self._clock_origin, 4)
        while self._waiting:
            step, train_return, train_length = self._waiting.pop(0)
            episode = self.episodes + 1
            last = episode == budget if by_episodes else final and not self._waiting
            tested = last or episode % self.recipe.test_every == 0
            test_return, test_length = self.test(episode) if tested else (math.nan, math.nan)
            for value, length in ((train_return, train_length), (test_return, test_length)):
                if not math.isnan(length) and not math.isfinite(value):
                    raise DivergenceError(f"a return of episode {episode} is {value}")
            self._rows.extend((episode, step, test_return, train_return, train_length, test_length, cpu_seconds))
            self.episodes = episode
            self._note_growth(step)
            self._keep_if_best(episode, test_return, test_length)
            if last and by_episodes:
                raise _BudgetSpent
        self.on_progress(min(1.0, (self.episodes if by_episodes else self.num_timesteps) / budget))
        self._clock_origin += time.thread_time() - paused
