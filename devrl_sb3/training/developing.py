"""Development, as every algorithm has it: ours and SB3's."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.type_aliases import GymEnv
from stable_baselines3.common.vec_env import VecEnv

from devrl_sb3.development import staging
from devrl_sb3.development.anatomy import Anatomy, read_anatomy
from devrl_sb3.development.entries import parse_entries
from devrl_sb3.development.gates import make_gates
from devrl_sb3.development.growth import Growth
from devrl_sb3.development.limbs import make_limbs, name_sensors, neutral_action
from devrl_sb3.development.schedule import Progress, Schedule, Unlock
from devrl_sb3.development.wrappers import watch_next_step
from devrl_sb3.maths.returns import add_rewards
from devrl_sb3.policies.developing import DevelopingPolicy
from devrl_sb3.training.callbacks import evaluation_envs
from devrl_sb3.training.episodes import EndlessEpisodeError, longest_episode, never_ends
from devrl_sb3.training.model import Model

Development = Sequence[Mapping[str, Any]] | None


class Developing(Model):
    """Keeps a schedule and applies it to the policy's body.

    A subclass calls ``_setup_development`` once it has a policy, ``_count_step`` after every training step, and
    ``_follow_schedule`` wherever its body may change.
    """

    policy: DevelopingPolicy
    #: Whether all the steps of a batch should come from one stage.
    _grows_between_updates = True

    def __init__(self, *args: Any, development: Development = None, **kwargs: Any) -> None:
        self.development = deepcopy(development)
        #: Unlike SB3's counters, these go on through every ``learn`` and ``load``.
        self.development_progress: Progress = {"episodes": 0, "steps": 0, "unlocks": [], "stage_returns": []}
        self._anatomy: Anatomy = {"limbs": {}, "frames": 1}
        super().__init__(*args, **kwargs)

    @property
    def unlocks(self) -> list[Unlock]:
        """The episode and step at which each limb became wholly perceived or controlled, or was relocked."""
        return self.development_progress["unlocks"]

    @property
    def limbs(self) -> dict[str, dict[str, Any]]:
        """The observations, actions and joints that were found for each entry."""
        return {
            limb.name: {
                "observations": name_sensors(limb.observations, self.observation_space),
                "actions": limb.actions,
                "joints": limb.joints,
            }
            for limb in self._growth.limbs
        }

    @property
    def stage(self) -> dict[str, float]:
        """How grown each entry is, from 0 to 1. It is empty unless some entry has ``grown`` or ``body``."""
        return dict(self.policy.body.stage)

    def develop(self, env: staging.AnyEnv) -> None:
        """Bring an environment to this model's stage, before its next reset. If it renders, colour the young limbs."""
        shares = self.policy.body.motors.shares
        locked = [limb.name for limb in self._growth.limbs if limb.actions and not shares[limb.actions].any()]
        space = self.observation_space
        parts = space.values() if isinstance(space, spaces.Dict) else [space]
        may_see_itself = any(len(part.shape or ()) > 1 for part in parts)  # Colours would change its pictures.
        staging.stage_now(env, staging.Stage(self._growth.limbs, self.stage, None if may_see_itself else locked))

    def set_env(self, env: GymEnv, force_reset: bool = True) -> None:
        env = self._wrap_env(env, self.verbose)
        anatomy = self._read_anatomy(env)
        staging.check_environments(env, self._growth.limbs)
        super().set_env(env, force_reset)
        self._anatomy = anatomy
        self._stage_environments(at_once=force_reset)

    def set_parameters(self, *args: Any, **kwargs: Any) -> None:
        """As SB3's. The parameters bring the body that they had, but during ``learn`` the schedule's stays."""
        super().set_parameters(*args, **kwargs)
        if self.is_learning:
            self._keep_body()
        else:
            self._stage_environments(at_once=self._last_obs is None)

    def _keep_body(self) -> None:
        """Undo what restoring earlier weights has done to the body. Called after every callback."""
        body = self._body
        if body.was_restored:
            body.was_restored = False
            body.set_neutral(self._neutral)
            self.policy.grow(*self._openness())
            self._show_growth()

    def _steps_ever_made(self) -> int:
        return self.development_progress["steps"]

    @property
    def awaits_episodes(self) -> str | None:
        """What can't go on unless episodes end."""
        return "development counts episodes" if self._schedule.awaits_episodes or self._growth.awaits_episodes else None

    def _before_unlock(self) -> None:
        """Called before the body changes at a deterministic point."""

    def _after_strength_changes(self, factors: np.ndarray) -> None:
        """With the old strengths over the new."""

    def forget(self) -> None:
        """The reset operator."""

    def _setup_development(self) -> None:
        if not isinstance(self.policy, DevelopingPolicy):
            known = ", ".join(f"{cls.__module__}.{cls.__name__}" for cls in self.policy_aliases.values())
            raise ValueError(f"{type(self).__name__}: policy should be, or derive from, one of {known}")
        if self.env is not None:
            self._anatomy = self._read_anatomy(self.env)
        limbs = make_limbs(parse_entries(self.development), self._anatomy, self.observation_space, self.action_space)
        self._neutral, frames = neutral_action(limbs, self.action_space), self._anatomy["frames"]
        gates = make_gates(limbs, frames, self.policy.body.sensors.size // frames)
        self._schedule = Schedule(gates, self.development_progress)
        self._growth = Growth(limbs, self._schedule)
        self._episode_returns = np.zeros(self.n_envs)
        self._steps_without_end, self._body = 0, self.policy.body
        self.policy.body.set_neutral(self._neutral)
        self.policy.body.set_openness(*self._openness())
        self.policy.prepare_locked_weights()
        self._show_growth()
        if self.env is not None:
            staging.check_environments(self.env, limbs)
            self._stage_environments(at_once=True)
        for name, found in self.limbs.items() if self.verbose >= 1 else ():
            print(f"Limb {name}: {found}")

    def _read_anatomy(self, env: VecEnv) -> Anatomy:
        anatomy = read_anatomy(env, parse_entries(self.development))
        known = self._anatomy["limbs"]
        for name, limb in anatomy["limbs"].items():
            if known.get(name, limb) != limb:
                raise ValueError(f"development: {name!r} is {limb} in this environment, but was {known[name]}")
        before, found = self._anatomy.get("joints", {}), anatomy.get("joints", {})
        for name in [*before, *found] if before and found else ():
            was, now = (
                {key: each[name][key] for key in ("actions", "observations")} if name in each else "missing"
                for each in (before, found)
            )
            if was != now:
                raise ValueError(f"development: the joint {name!r} is {now} in this environment, but was {was}")
        if self.development and hasattr(self, "_schedule") and anatomy["frames"] != self._anatomy["frames"]:
            raise ValueError("development: this environment stacks another number of frames than the model's")
        return anatomy

    def _setup_learn(self, *args: Any, **kwargs: Any) -> tuple[int, BaseCallback]:
        assert self.env is not None
        previous = self._last_obs
        # Before the reset, since parameters may have been loaded, or another model may have had these environments.
        self._show_growth()
        self._stage_environments()
        total_timesteps, callback = super()._setup_learn(*args, **kwargs)
        if self._last_obs is not previous:  # The environments were reset.
            self._episode_returns[:] = 0
            self._steps_without_end = 0
        if self._anatomy["limbs"]:
            watch_next_step(self.env)
        # Loaded parameters bring the body that they had, and the schedule has the last word.
        self.policy.body.was_restored = False
        self.policy.body.set_neutral(self._neutral)
        self.policy.grow(*self._openness())
        self._follow_schedule()
        self._stage_environments()  # Now with those of the callbacks.
        self._episode_limit = longest_episode(self.env) * self.n_envs
        return total_timesteps, callback

    def _count_step(self, rewards: np.ndarray, ended: list[int]) -> None:
        """Count a step for each raw reward; ``ended`` lists the environments whose episode the last of them ended."""
        schedule = self._schedule
        schedule.count(len(rewards), len(ended))
        self._steps_without_end = steps = 0 if ended else self._steps_without_end + len(rewards)
        if steps > self._episode_limit and (waiting := self.awaits_episodes):
            raise EndlessEpisodeError(f"{type(self).__name__}: {never_ends(waiting, steps // self.n_envs)}")
        if (is_paced := self._growth.reads_returns) or schedule.awaited:
            add_rewards(self._episode_returns, rewards, discounts=np.ones(self.n_envs), gamma=1.0)
            if ended:
                returns = self._episode_returns[ended].tolist()
                self.development_progress["stage_returns"] += returns if schedule.awaited else []
                self._growth.state["returns"] += returns if is_paced else []
                self._episode_returns[ended] = 0

    def _steps_to_next_change(self) -> float:
        """If no episode ends before."""
        left = self._schedule.steps_left()
        return (
            min(left, self._growth.steps_left()) if self._growth.growing and not self._grows_between_updates else left
        )

    def _follow_schedule(self) -> None:
        if self._schedule.needs_attention:
            self._develop()
        growth = self._growth
        if growth.growing and not (self._grows_between_updates and growth.state["updates"] == self._n_updates):
            self._grow()

    def _grow(self) -> None:
        self._growth.advance(self._n_updates)
        if self._growth.stage != (body := self._body).stage:
            earlier = body.strength.copy()
            self._show_growth()
            if not np.array_equal(earlier, body.strength):
                self._after_strength_changes(earlier / body.strength)
            if self._changes_environments:
                self._stage_environments()

    def _show_growth(self) -> None:
        """To the policy."""
        self._body.stage = self._growth.stage
        self._body.set_strength(self._growth.strength(len(self._body.strength)))

    def _stage_environments(self, at_once: bool = False) -> None:
        """Its own, and those that its callbacks evaluate on."""
        stage = staging.Stage(self._growth.limbs, self.stage)
        has_body = any(each.entry.body for each in stage.limbs)
        self._changes_environments = False
        for env in [self.env, *evaluation_envs(self.running_callback)] if self.env is not None else ():
            if has_body or (stage.grown and env.has_attr("develop")) or staging.is_staged(env):
                self._changes_environments = True
                (staging.stage_now if at_once else staging.stage_between_episodes)(env, stage)

    def _develop(self) -> None:
        due = self._schedule.due()
        if is_abrupt := any(not gate.is_stochastic for gate in due):
            self._before_unlock()
        self._schedule.unlock(due)
        self.policy.grow(*self._openness())
        if is_abrupt and self._growth.growing:
            self._grow()
        if any(gate.entry.reset for gate in due):
            self.forget()
        self._record_development()

    def _openness(self) -> tuple[np.ndarray, np.ndarray]:
        body, openness = self.policy.body, self._schedule.openness
        return openness("perceive", body.sensors.size), openness("control", body.motors.size)

    def _record_development(self) -> None:
        for gate in self._schedule.gates:
            if gate.kind in ("perceive", "control"):
                self.logger.record(f"development/{gate.limb}_{gate.kind}", self._schedule.share(gate))
        for limb in self._growth.growing:
            self.logger.record(f"development/{limb.name}_grown", self._body.stage[limb.name])
            if limb.entry.strength < 1:
                self.logger.record(f"development/{limb.name}_strength", self._body.strength.item(limb.actions[0]))
        for unlock in self.unlocks:
            self.logger.record(f"unlock_episode/{unlock['limb']}_{unlock['kind']}", unlock["episode"])

    def _state_dict(self) -> dict[str, Any]:
        return super()._state_dict() | {"development": (self._schedule.state_dict(), self._episode_returns)}

    def _load_state_dict(self, state: dict[str, Any], goes_on_in_episode: bool) -> None:
        super()._load_state_dict(state, goes_on_in_episode)
        schedule, self._episode_returns = state["development"]
        self._schedule.load_state_dict(schedule)
        self._stage_environments()

    def _excluded_save_params(self) -> list[str]:
        transient = ["_schedule", "_body", "_neutral", "_episode_returns", "_steps_without_end", "_episode_limit"]
        return [*super()._excluded_save_params(), *transient, "_growth", "_changes_environments"]


def bring_to_stage(model: Any, env: staging.AnyEnv) -> None:
    """For a model of any class."""
    if isinstance(model, Developing):
        model.develop(env)
