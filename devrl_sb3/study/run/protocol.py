"""The thesis's protocol: a test episode without noise after a training episode, in an environment of its own."""

import math
import pickle
import time
from array import array
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.utils import ConstantSchedule, FloatSchedule, LinearSchedule
from stable_baselines3.common.vec_env import VecEnv

from devrl_common.errors import DivergenceError
from devrl_sb3.study.outcome import COLUMNS, Leg
from devrl_sb3.study.run import resuming
from devrl_sb3.study.run.clock import TrainingClock
from devrl_sb3.study.run.tester import Tester
from devrl_sb3.study.spec.environments import Ended
from devrl_sb3.study.spec.models import model_files
from devrl_sb3.study.spec.plan import Criterion, Recipe
from devrl_sb3.training.episodes import EndlessEpisodeError, longest_episode, never_ends

#: The largest checkpoint that is kept at a seed's end unless the study asks for all, in bytes.
SMALL_CHECKPOINT = 10_000_000
#: What a checkpoint holds of the protocol.
_STATE = ["episodes", "n_calls", "growth", "best_by", "best_episode", "best_files", "cpu_seconds", "first_weights"]
_STATE += ["_best", "_last_end", "_waiting", "_rows"]


class _Stop(Exception):
    """Ends ``learn``. Returning False would not stop ARS, and can't be done between an update and the next step."""


class Protocol(BaseCallback):
    """Trains a model for its recipe's budget, and keeps a row for each training episode.

    SB3 calls ``on_step`` before it learns from that step. So an episode that ends there waits for the next hook,
    where the policy has had that episode's update and no other.
    """

    def __init__(
        self, recipe: Recipe, ended: Ended, on_progress: Callable[[float], None], best_by: Criterion, leg: Leg
    ) -> None:
        super().__init__()
        self.recipe, self.ended, self.on_progress, self.leg = recipe, ended, on_progress, leg
        self.columns = [*COLUMNS, *recipe.recorded]
        self.episodes, self.cpu_seconds, self.first_weights = 0, 0.0, b""
        #: The model as it was at its best test so far.
        self.best_by, self.best_episode, self.best_files = best_by, 0, dict[str, bytes]()
        self.growth: dict[str, list[tuple[int, int, float]]] = {}
        self.checkpoint: bytes | None = None
        self.is_paused = False
        self._best = -math.inf
        self._last_end = 0
        self._schedules: dict[str, Any] = {}
        self._waiting: Ended = []
        self._rows = array("d")
        self._noise: Any = None

    def resume(self, env: VecEnv) -> BaseAlgorithm | None:
        """The model of the leg's checkpoint, unless that is another run's or lies past the end."""
        try:
            lineage, made, state, content = pickle.loads(self.leg.checkpoint or b"")
        except pickle.UnpicklingError, EOFError:  # There is none, or it is damaged. Training again gives the same.
            return None
        if lineage != self.recipe.lineage or made > self.recipe.budget:
            return None
        model = resuming.thawed(self.recipe, content, env)
        self._noise = deepcopy(model.action_noise)
        vars(self).update(state)
        return model

    def train(self, model: BaseAlgorithm, test: Tester) -> None:
        assert model.env is not None
        self.model, self.test, self._longest_episode = model, test, longest_episode(model.env)
        self._clock = TrainingClock(self.cpu_seconds)
        self._can_go_on, self._pause_at = resuming.can_go_on_exactly(model), time.monotonic() + self.leg.seconds
        self._first_step, by_steps = model.num_timesteps, self.recipe.unit == "steps"
        if not by_steps:
            # Schedules, such as a falling learning rate, run over the episodes: nobody knows the number of steps.
            self._schedules = {
                name: each
                for name, each in vars(model).items()
                if isinstance(each, FloatSchedule | LinearSchedule)
                and not isinstance(getattr(each, "value_schedule", None), ConstantSchedule)
            }
            vars(model).update({name: partial(self._by_episodes, each) for name, each in self._schedules.items()})
        steps = max(self.recipe.budget - model.num_timesteps, 0) if by_steps else 2**62
        options = {"reset_num_timesteps": False} if model.num_timesteps else {}
        try:
            with suppress(_Stop), self._clock.running():
                model.learn(steps, callback=self, log_interval=None, **options)  # type: ignore[arg-type]
        finally:
            vars(model).update(self._as_if_ended())
        if by_steps and not self.is_paused:
            self._keep_last_checkpoint()
            if not self._waiting:
                # The budget cut this episode short. It has no return, but the final policy gets its test.
                self._waiting.append({"step": model.num_timesteps})
            self._settle(final=True)

    def _as_if_ended(self) -> dict[str, Any]:
        """The attributes that a saved model has in the place of those that count episodes."""
        ended = {"_total_timesteps": self.model.num_timesteps, "_current_progress_remaining": 0.0}
        return self._schedules | ended if self.recipe.unit == "episodes" else {}

    @contextmanager
    def _saveable(self) -> Iterator[None]:
        attributes, saved = vars(self.model), self._as_if_ended()
        running = {name: attributes[name] for name in saved}
        attributes.update(saved)
        try:
            yield
        finally:
            attributes.update(running)

    def _keep_if_best(self, episode: int, value: float) -> None:
        if (merit := -value if self.best_by.lower_is_better else value) > self._best:
            with self._saveable():
                self._best, self.best_episode, self.best_files = merit, episode, model_files(self.model)

    def _take_checkpoint(self) -> None:
        """Before the waiting episodes are tested, since a last one is tested where another might not be."""
        self.cpu_seconds = self._clock.seconds
        with self._saveable(), self._clock.stopped():
            content = resuming.frozen(self.model)
            self._can_go_on = content is not None
            made = self.model.num_timesteps if self.recipe.unit == "steps" else self.episodes + 1
            head = self.recipe.lineage, min(made, self.recipe.budget), {name: getattr(self, name) for name in _STATE}
            self.checkpoint = content and pickle.dumps((*head, content))

    def _keep_last_checkpoint(self) -> None:
        largest = SMALL_CHECKPOINT if self.leg.keeps == "small" else math.inf
        is_wanted = self.leg.keeps and not self.recipe.paced_by_length
        if is_wanted and self._can_go_on and resuming.memory_bytes(self.model) <= largest:
            self._take_checkpoint()
            self.checkpoint = self.checkpoint if len(self.checkpoint or b"") <= largest else None

    def _note_growth(self, step: int) -> None:
        """In whole hundredths, which keeps a record small."""
        for name, stage in getattr(self.model, "stage", {}).items():
            noted, rounded = self.growth.setdefault(name, []), math.floor(100 * stage + 1e-9) / 100
            if not noted or noted[-1][2] != rounded:
                noted.append((self.episodes, step, rounded))

    def curve(self) -> pd.DataFrame:
        frame = pd.DataFrame(np.array(self._rows).reshape(-1, len(self.columns)), columns=self.columns)
        counts = ["episode", "step", "train_length"] + ["test_length"] * (self.recipe.test_episodes == 1)
        return frame.astype(dict.fromkeys(counts, "Int64"))

    def quiet_steps(self) -> float:
        # Behind a wrapper, an episode may end without the learner seeing it.
        return 0 if self._waiting or self.recipe.setup["env_wrapper"] else self._longest_episode

    def _by_episodes(self, schedule: Callable[[float], float], _: float) -> float:
        return schedule(1 - self.episodes / self.recipe.budget)

    def _on_training_start(self) -> None:
        if self._noise is not None:  # SB3 has just reset it.
            vars(self.model)["action_noise"] = self._noise

    def _on_rollout_start(self) -> None:
        if self.recipe.unit == "episodes" and self.episodes + len(self._waiting) >= self.recipe.budget:
            self._keep_last_checkpoint()
        elif self._can_go_on and time.monotonic() >= self._pause_at and self.model.num_timesteps > self._first_step:
            self._take_checkpoint()
            if self.checkpoint is not None:
                self.is_paused = True
                raise _Stop
        if self._waiting:
            self._settle()

    def _on_step(self) -> bool:
        if self._waiting:
            self._settle()
        if self.ended:
            self._waiting = [episode | {"step": self.num_timesteps} for episode in self.ended]
            self.ended.clear()
            self._last_end = self.n_calls
        elif self.recipe.unit == "episodes" and (steps := self.n_calls - self._last_end) > self._longest_episode:
            raise EndlessEpisodeError(never_ends("this study counts episodes", steps))
        return True

    def _settle(self, final: bool = False) -> None:
        with self._clock.stopped():
            self._write_rows(final)

    def _write_rows(self, final: bool) -> None:
        """Those of the episodes that wait, each with its test if one is due."""
        budget, by_episodes = self.recipe.budget, self.recipe.unit == "episodes"
        cpu_seconds = round(self._clock.seconds, 4)
        while self._waiting:
            row, episode = self._waiting.pop(0), self.episodes + 1
            last = episode == budget if by_episodes else final and not self._waiting
            tested = last or episode % self.recipe.test_every == 0
            row |= {"episode": episode, "cpu_seconds": cpu_seconds} | (self.test(episode) if tested else {})
            for kind in ("train", "test"):
                if not math.isfinite(row.get(f"{kind}_return", 0)):
                    raise DivergenceError(f"a return of episode {episode} is {row[f'{kind}_return']}")
            self._rows.extend([row.get(name, math.nan) for name in self.columns])
            self.episodes = episode
            self._note_growth(int(row["step"]))
            self._keep_if_best(episode, row.get(self.best_by.measure, math.nan))
            if last and by_episodes:
                raise _Stop
        self.on_progress(min(1.0, (self.episodes if by_episodes else self.num_timesteps) / budget))
