"""Development, as every algorithm has it: ours and SB3's."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.type_aliases import GymEnv
from stable_baselines3.common.vec_env import VecEnv

from devrl_sb3.development.anatomy import Anatomy, read_anatomy
from devrl_sb3.development.entries import parse_entries
from devrl_sb3.development.gates import make_gates
from devrl_sb3.development.schedule import Progress, Schedule, Unlock
from devrl_sb3.development.wrappers import watch_next_step
from devrl_sb3.maths.returns import add_rewards
from devrl_sb3.policies.developing import DevelopingPolicy
from devrl_sb3.training.episodes import EndlessEpisodeError, longest_episode, never_ends
from devrl_sb3.training.model import Model

Development = Sequence[Mapping[str, Any]] | None


class Developing(Model):
    """Keeps a schedule and applies it to the policy's body.

    A subclass calls ``_setup_development`` once it has a policy, ``_count_step`` after every training step, and
    ``_develop`` wherever its body may change.
    """

    policy: DevelopingPolicy

    def __init__(self, *args: Any, development: Development = None, **kwargs: Any) -> None:
        self.development = deepcopy(development)
        #: Unlike SB3's counters, these go on through every ``learn`` and ``load``.
        self.development_progress: Progress = {"episodes": 0, "steps": 0, "unlocks": [], "stage_returns": []}
        self._anatomy: Anatomy = {"limbs": {}, "frames": 1}
        super().__init__(*args, **kwargs)

    @property
    def unlocks(self) -> list[Unlock]:
        """The episode and step at which each limb became wholly perceived or controlled."""
        return self.development_progress["unlocks"]

    def set_env(self, env: GymEnv, force_reset: bool = True) -> None:
        env = self._wrap_env(env, self.verbose)
        anatomy = self._read_anatomy(env)
        super().set_env(env, force_reset)
        self._anatomy = anatomy

    def set_parameters(self, *args: Any, **kwargs: Any) -> None:
        """As SB3's. The parameters bring the body that they had, but during ``learn`` the schedule's stays."""
        super().set_parameters(*args, **kwargs)
        if self.is_learning:
            self._keep_body()

    def _keep_body(self) -> None:
        """Undo what restoring earlier weights has done to the body. Called after every callback."""
        body = self._body
        if body.was_restored:
            body.was_restored = False
            body.set_neutral(self._neutral)
            self.policy.grow(*self._openness())

    def _steps_ever_made(self) -> int:
        return self.development_progress["steps"]

    @property
    def awaits_episodes(self) -> str | None:
        """What can't go on unless episodes end."""
        return "development counts episodes" if self._schedule.awaits_episodes else None

    def _before_unlock(self) -> None:
        """Called before the body changes at a deterministic point."""

    def forget(self) -> None:
        """The reset operator."""

    def _setup_development(self) -> None:
        if not isinstance(self.policy, DevelopingPolicy):
            known = ", ".join(f"{cls.__module__}.{cls.__name__}" for cls in self.policy_aliases.values())
            raise ValueError(f"{type(self).__name__}: policy should be, or derive from, one of {known}")
        if self.env is not None:
            self._anatomy = self._read_anatomy(self.env)
        entries = parse_entries(self.development)
        if any(entry.limb is not None and entry.limb not in self._anatomy["limbs"] for entry in entries):
            raise ValueError("development names a limb that the saved model doesn't know: load it with an env")
        gates, self._neutral = make_gates(entries, self._anatomy, self.observation_space, self.action_space)
        self._schedule = Schedule(gates, self.development_progress)
        self._episode_returns = np.zeros(self.n_envs)
        self._steps_without_end, self._body = 0, self.policy.body
        self.policy.body.set_neutral(self._neutral)
        self.policy.body.set_openness(*self._openness())
        self.policy.prepare_locked_weights()

    def _read_anatomy(self, env: VecEnv) -> Anatomy:
        anatomy = read_anatomy(env, parse_entries(self.development))
        known = self._anatomy["limbs"]
        for name, limb in anatomy["limbs"].items():
            if known.get(name, limb) != limb:
                raise ValueError(f"development: {name!r} is {limb} in this environment, but was {known[name]}")
        if self.development and hasattr(self, "_schedule") and anatomy["frames"] != self._anatomy["frames"]:
            raise ValueError("development: this environment stacks another number of frames than the model's")
        return anatomy

    def _setup_learn(self, *args: Any, **kwargs: Any) -> tuple[int, BaseCallback]:
        assert self.env is not None
        previous = self._last_obs
        total_timesteps, callback = super()._setup_learn(*args, **kwargs)
        if self._last_obs is not previous:  # The environments were reset.
            self._episode_returns[:] = 0
            self._steps_without_end = 0
        if self._anatomy["limbs"]:
            watch_next_step(self.env)
        # Loaded parameters bring the body that they had, and the schedule has the last word.
        self.policy.body.was_restored = False
        self.policy.body.set_neutral(self._neutral)
        self._develop() if self._schedule.needs_attention else self.policy.grow(*self._openness())
        self._episode_limit = longest_episode(self.env) * self.n_envs
        return total_timesteps, callback

    def _count_step(self, rewards: np.ndarray, ended: list[int]) -> None:
        """Count a step for each raw reward; ``ended`` lists the environments whose episode the last of them ended."""
        schedule = self._schedule
        schedule.count(len(rewards), len(ended))
        self._steps_without_end = steps = 0 if ended else self._steps_without_end + len(rewards)
        if steps > self._episode_limit and (waiting := self.awaits_episodes):
            raise EndlessEpisodeError(f"{type(self).__name__}: {never_ends(waiting, steps // self.n_envs)}")
        if schedule.awaited:
            add_rewards(self._episode_returns, rewards)
            if ended:
                self.development_progress["stage_returns"] += self._episode_returns[ended].tolist()
                self._episode_returns[ended] = 0

    def _develop(self) -> None:
        due = self._schedule.due()
        if any(not gate.entry.stochastic for gate in due):
            self._before_unlock()
        self._schedule.unlock(due)
        self.policy.grow(*self._openness())
        if any(gate.entry.reset for gate in due):
            self.forget()
        self._record_development()

    def _openness(self) -> tuple[np.ndarray, np.ndarray]:
        body, openness = self.policy.body, self._schedule.openness
        return openness("perceive", body.sensors.size), openness("control", body.motors.size)

    def _record_development(self) -> None:
        for gate in self._schedule.gates:
            self.logger.record(f"development/{gate.limb}_{gate.kind}", self._schedule.share(gate))
        for unlock in self.unlocks:
            self.logger.record(f"unlock_episode/{unlock['limb']}_{unlock['kind']}", unlock["episode"])

    def _state_dict(self) -> dict[str, Any]:
        return super()._state_dict() | {"development": (self._schedule.state_dict(), self._episode_returns)}

    def _load_state_dict(self, state: dict[str, Any], goes_on_in_episode: bool) -> None:
        super()._load_state_dict(state, goes_on_in_episode)
        schedule, self._episode_returns = state["development"]
        self._schedule.load_state_dict(schedule)

    def _excluded_save_params(self) -> list[str]:
        transient = ["_schedule", "_body", "_neutral", "_episode_returns", "_steps_without_end", "_episode_limit"]
        return [*super()._excluded_save_params(), *transient]
