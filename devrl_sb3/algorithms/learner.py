"""The collection loop that all our own algorithms share."""

import time
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Self

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import is_wrapped
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import GymEnv, MaybeCallback
from stable_baselines3.common.vec_env import VecEnv
from threadpoolctl import ThreadpoolController

from devrl_common.errors import DivergenceError
from devrl_sb3.algorithms.memory import Step
from devrl_sb3.algorithms.stretch import LONGEST_STRETCH, Stretch, can_stretch
from devrl_sb3.overrides import is_overridden
from devrl_sb3.policies.thesis import Backend, CnnPolicy, MlpPolicy, MultiInputPolicy, seeded_by_torch
from devrl_sb3.settings import Count, Whole, checked, constructor_parameters, unknown
from devrl_sb3.training.callbacks import quiet_steps, skip_steps
from devrl_sb3.training.developing import Developing, Development
from devrl_sb3.training.model import library_class
from devrl_sb3.training.normalization import Normalization
from devrl_sb3.vec_env import LeanVecEnv

#: A stretch does their work for many steps at once, so it is not used where one of them is the user's.
_BYPASSED_BY_STRETCH = ("_decide", "_explore", "_learn_from", "_take_in", "_reward_settings", "_count_step")
_CHECKED_ELSEWHERE = ("policy", "env", "device", "development", "stats_window_size", "_init_setup_model")
_SET_BY_THE_ALGORITHM = ("observation_space", "action_space", "critic", "target_networks", "backend")


class Learner(Developing):
    """Steps the environments, and leaves ``_decide`` and ``_learn_from`` to the learning rule.

    :param policy: ``"MlpPolicy"``, ``"CnnPolicy"`` or ``"MultiInputPolicy"``, or a class derived from one.
    :param env: an environment with bounded Box actions, a VecEnv of them, or an id.
    :param development: the limbs that start locked, and when each opens.
    :param policy_kwargs: arguments of the policy, which override the algorithm's ``policy_defaults`` one by one.
    :param backend: what runs the networks. ``"auto"`` takes the compiled kernels wherever they apply.
    :param stats_window_size: how many episodes the logged means cover.
    :param device: ``"auto"`` stays on the CPU when the compiled kernels apply.
    """

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {
        "MlpPolicy": MlpPolicy,
        "CnnPolicy": CnnPolicy,
        "MultiInputPolicy": MultiInputPolicy,
    }
    policy_defaults: ClassVar[dict[str, Any]] = {}
    fixed_settings = Developing.fixed_settings | {"backend"}
    learns_at_every_step: ClassVar[bool] = True
    policy: MlpPolicy
    learning_rate: Any = 0.0  # SB3 wants one, even of a search.
    _last_obs: Any
    _normalization: Normalization | None
    _last_raw: np.ndarray | None  # `_last_obs` as rows, before normalisation.

    def __init__(
        self,
        policy: str | type[MlpPolicy],
        env: GymEnv | str | None,
        *,
        development: Development = None,
        policy_kwargs: dict[str, Any] | None = None,
        backend: Backend = "auto",
        stats_window_size: Count = 100,
        tensorboard_log: str | Path | None = None,
        verbose: int = 0,
        seed: Whole | None = None,
        device: torch.device | str = "auto",
        _init_setup_model: bool = True,
    ) -> None:
        super().__init__(
            policy,
            env,
            learning_rate=self.learning_rate,
            development=development,
            policy_kwargs=policy_kwargs,
            stats_window_size=checked(Learner, "stats_window_size", stats_window_size),
            tensorboard_log=tensorboard_log,
            verbose=verbose,
            seed=seed,
            device=device,
            support_multi_env=True,
        )
        self.backend = backend
        self._requested_device = device
        # Saved with the model, which thus keeps its networks when a later release has other defaults.
        self._policy_defaults = dict(self.policy_defaults)
        if _init_setup_model:
            self._setup_model()

    @property
    def active_backend(self) -> str:
        """``"compiled"`` or ``"autograd"``."""
        return "compiled" if self.policy.why_not_compiled() is None else "autograd"

    def learn(
        self,
        total_timesteps: int,
        callback: MaybeCallback = None,
        log_interval: int | None = 10,
        tb_log_name: str | None = None,
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
    ) -> Self:
        """Train for ``total_timesteps`` more steps, logging every ``log_interval`` episodes and at the end.

        With ``reset_num_timesteps=False`` the episodes go on where they stopped, so several calls equal a long one.
        """
        with self._learning():
            self.policy.unbind()  # The user may have frozen a layer, or hooked one.
            self._bind()
            try:
                # BLAS threads only slow matrices this small, and their number would change the rounding.
                with _thread_pools().limit(limits=1, user_api="blas"):
                    if reset_num_timesteps or self._last_obs is None:
                        self._cut_episodes()
                    total_timesteps, callback = self._setup_learn(
                        total_timesteps, callback, reset_num_timesteps, tb_log_name or type(self).__name__, progress_bar
                    )
                    callback.on_training_start(locals(), globals())
                    while self.num_timesteps < total_timesteps:
                        if not self._collect_rollout(callback, log_interval):
                            break
                    else:
                        self._on_budget_spent()
            except BaseException as error:
                # A step may be half made, so that the environments are not where `_last_obs` says.
                self._last_obs = None
                if not isinstance(error, DivergenceError):
                    raise
                raise DivergenceError(
                    f"{type(self).__name__} stopped at step {self.num_timesteps}: {error}. That update was not applied."
                    " Check the rewards and observations, or lower the learning rates"
                ) from None
            if log_interval is not None and self._logged_at != self.num_timesteps:
                self.dump_logs()
        callback.on_training_end()
        return self

    def __getstate__(self) -> dict[str, Any]:
        # A callback runs in the middle of a step, which a copy made there can't finish. It starts new episodes.
        return vars(self) | ({"_last_obs": None} if self.is_learning else {})

    def dump_logs(self) -> None:
        record = self.logger.record
        seconds = max(time.time_ns() - self.start_time, 1) / 1e9
        record("time/episodes", self._episode_num, exclude="tensorboard")
        record("time/fps", int((self.num_timesteps - self._num_timesteps_at_start) / seconds))
        record("time/time_elapsed", int(seconds), exclude="tensorboard")
        record("time/total_timesteps", self.num_timesteps, exclude="tensorboard")
        if self.ep_info_buffer:
            record("rollout/ep_rew_mean", float(np.mean([episode["r"] for episode in self.ep_info_buffer])))
            record("rollout/ep_len_mean", float(np.mean([episode["l"] for episode in self.ep_info_buffer])))
        if self.ep_success_buffer:
            record("rollout/success_rate", float(np.mean(self.ep_success_buffer)))
        record("train/backend", type(self._actor).__name__.removesuffix("Network").lower(), exclude="tensorboard")
        record("train/n_updates", self._n_updates, exclude="tensorboard")
        self._record_development()
        self.logger.dump(step=self.num_timesteps)
        self._logged_at = self.num_timesteps

    def set_random_seed(self, seed: int | None = None) -> None:
        super().set_random_seed(seed)
        # Learning draws from this alone, so nothing that a callback or a test episode draws can change it.
        self._rng = seeded_by_torch()

    @abstractmethod
    def _decide(
        self, observations: np.ndarray, sensor_mask: np.ndarray, motor_mask: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The proposed and the taken actions."""

    @abstractmethod
    def _learn_from(self, step: Step) -> None: ...

    @abstractmethod
    def _stretch(self, observations: np.ndarray, length: int) -> Stretch | None:
        """What plays up to ``length`` steps as ``_decide`` would. Only the last may change how it decides."""

    def _cut_episodes(self) -> None:
        """Deal with the unfinished episodes, because the environments are about to be reset."""

    def _on_budget_spent(self) -> None:
        """Called when ``learn`` has made all of its steps."""

    def _check_settings(self) -> None:
        """Refuse settings that are valid one by one, but not together."""

    def _policy_needs(self) -> dict[str, Any]:
        return {}

    def _stays_in_bounds(self) -> bool:
        """Whether every taken action lies in [-1, 1]."""
        return True

    def _keeps_experience(self) -> bool:
        """Whether steps outlive VecNormalize's current statistics, and so must be handed over unnormalised."""
        return False

    def _apply_setting(self, name: str) -> None:
        vars(self)[name] = checked(library_class(type(self)), name, getattr(self, name))
        self._check_settings()
        super()._apply_setting(name)

    def _setup_learn(self, *args: Any, **kwargs: Any) -> tuple[int, BaseCallback]:
        previous = self._last_obs
        result = super()._setup_learn(*args, **kwargs)
        assert self.env is not None
        rows = self.policy.rows
        self._normalization = Normalization.of(self.env, rows)
        if self._normalization and (self._last_obs is not previous or self._last_raw is None):
            self._last_raw = self._normalization.latest_raw(rows.encode(self._last_obs), None, [])
        self._maps_actions_itself = is_overridden(self.policy, ["to_environment"])
        self._may_stretch = not (
            is_overridden(self, _BYPASSED_BY_STRETCH)
            or is_overridden(self.env, ["step", "step_wait"])
            or self._maps_actions_itself
        )
        return result

    def _bind(self) -> None:
        self._networks = self.policy.networks()
        self._actor = self._networks["actor"]
        self.policy.body.rng = self._rng

    def _collect_rollout(self, callback: BaseCallback, log_interval: int | None) -> bool:
        """Step until an episode ends or the budget does. False if a callback asked to stop."""
        env, policy, schedule = self.env, self.policy, self._schedule
        assert env is not None
        callback.on_rollout_start()
        self._keep_body()
        self._bind()
        encode, sensors, motors = policy.rows.encode, policy.body.sensors, policy.body.motors
        n_envs, total_timesteps, body = env.num_envs, self._total_timesteps, policy.body
        keeps_raw = self._normalization is not None and self._keeps_experience()
        observations, nowhere = encode(self._last_obs), np.zeros(n_envs, bool)
        needs_no_mapping = self._has_unit_actions and self._stays_in_bounds() and not self._maps_actions_itself
        lone = env if type(env) is LeanVecEnv and n_envs == 1 and self._may_stretch else None
        told = self.num_timesteps  # The callback has counted the steps up to here, and needs none before `due`.
        due = min(told + n_envs * (quiet_steps(callback) + 1), total_timesteps)
        while True:
            motor_mask = motors.draw_array(n_envs, self._rng) if motors.is_random else motors.expected_mask
            if lone and (stretch := self._next_stretch(observations, due)):
                new_obs, rewards, dones, infos = lone.step_wait(self._play(stretch, lone.envs[0]))
                observations, proposed, taken, actions = stretch.last_decision()
            else:
                sensor_mask = sensors.draw_array(n_envs, self._rng) if sensors.is_random else sensors.expected_mask
                proposed, taken = self._decide(observations, sensor_mask, motor_mask)
                actions = taken.copy() if needs_no_mapping else policy.to_environment(taken, motor_mask)
                new_obs, rewards, dones, infos = env.step(actions)
            self.num_timesteps += n_envs
            ended = dones.nonzero()[0].tolist() if True in dones.tolist() else []  # Far quicker than any().
            self._count_step(rewards, ended)

            is_last, continue_training = bool(ended) or self.num_timesteps >= total_timesteps, True
            if is_last or self.num_timesteps >= due:
                if skipped := (self.num_timesteps - told) // n_envs - 1:
                    skip_steps(callback, skipped)
                callback.update_locals(locals())
                continue_training = callback.on_step()
                told = self.num_timesteps
                due = min(told + n_envs * (quiet_steps(callback) + 1), total_timesteps)
                if is_last := is_last or not continue_training:
                    callback.on_rollout_end()
                if body.was_restored:
                    self._keep_body()
                if policy.networks() is not self._networks:  # It has loaded, moved or hooked parameters.
                    self._bind()

            # The step is learned from even when a callback stops the run, so that a later call misses nothing.
            following, earned = encode(new_obs), rewards.astype(np.float32)
            step = Step(observations, proposed, taken, motor_mask, earned, following, nowhere, dones, ended)
            if ended:
                step = self._with_last_observations(step, infos)
                self._update_info_buffer(infos, dones)
            if keeps_raw:
                step = self._unnormalized(step, following)
            self._last_obs, self._last_episode_starts, observations = new_obs, dones, following
            self._current_progress_remaining = 1 - self.num_timesteps / total_timesteps
            self._learn_from(step)
            if schedule.needs_attention:
                self._develop()

            if is_last:
                before, self._episode_num = self._episode_num, self._episode_num + len(ended)
                if log_interval and self._episode_num // log_interval > before // log_interval:
                    self.dump_logs()
                return continue_training

    def _next_stretch(self, observations: np.ndarray, due: float) -> Stretch | None:
        length = int(min(due - self.num_timesteps, self._schedule.steps_left(), LONGEST_STRETCH))
        return self._stretch(observations, length) if length > 1 and can_stretch(self.policy) else None

    def _play(self, stretch: Stretch, env: gym.Env) -> tuple[Any, ...]:
        """What ``env`` returned at the last step. The earlier ones are counted and learned from."""
        try:
            return stretch.play(env, self._learner_of(stretch))
        finally:  # After an error or a Ctrl-C too.
            if stretch.time:
                quiet = stretch.steps(0, stretch.time)
                self._count_step(quiet.rewards, quiet.ended)
                self._last_obs = quiet.next_observations[-1:]
                if not self.learns_at_every_step:
                    self._learn_quietly(quiet)

    def _learner_of(self, stretch: Stretch) -> Callable[[int], None] | None:
        """What learns from a step of the stretch, by its index, before the next is made."""
        return (lambda time: self._learn_quietly(stretch.steps(time, time + 1))) if self.learns_at_every_step else None

    def _learn_quietly(self, step: Step) -> None:
        self.num_timesteps += len(step.rewards)
        self._current_progress_remaining = 1 - self.num_timesteps / self._total_timesteps
        self._learn_from(step)

    def _with_last_observations(self, step: Step, infos: list[dict[str, Any]]) -> Step:
        """A VecEnv has already reset the environments that ended, and keeps what they last saw in their info."""
        next_observations, terminated = step.next_observations.copy(), step.terminated.copy()
        for index in step.ended:
            last = infos[index].get("terminal_observation")
            # Some game engines don't. The observation before is then nearer than the next episode's first.
            next_observations[index] = step.observations[index] if last is None else self.policy.rows.encode(last)[0]
            terminated[index] = not infos[index].get("TimeLimit.truncated", False)
        return replace(step, next_observations=next_observations, terminated=terminated)

    def _unnormalized(self, step: Step, seen: np.ndarray) -> Step:
        """``seen`` is what the environments show now, after any reset."""
        normalization, previous = self._normalization, self._last_raw
        assert normalization is not None
        assert previous is not None
        self._last_raw = normalization.latest_raw(seen, previous, step.ended)
        next_observations = self._last_raw.copy()
        for index in step.ended:
            last = step.next_observations[index, None]
            is_stand_in = np.array_equal(last[0], step.observations[index])
            next_observations[index] = previous[index] if is_stand_in else normalization.unnormalized(last)[0]
        rewards = normalization.normalizer.get_original_reward().astype(np.float32)
        return replace(step, observations=previous, rewards=rewards, next_observations=next_observations)

    def _setup_model(self) -> None:
        with self._building():
            # Here rather than in the constructor, because `load` overrides settings without calling that.
            ours = library_class(type(self))
            for name in constructor_parameters(ours):
                if name not in _CHECKED_ELSEWHERE:
                    setattr(self, name, checked(ours, name, getattr(self, name)))
            self._check_settings()
        self._setup_lr_schedule()
        self._seed_as_continued()
        self.policy = self._make_policy()
        if str(self._requested_device) == "auto" and self.active_backend == "compiled":
            self.device = torch.device("cpu")
        self.policy.to(self.device)
        self._setup_development()
        self._logged_at = -1
        self._normalization = self._last_raw = None
        # In these units a locked action's scaled neutral is the neutral itself.
        unit = gym.spaces.Box(-1, 1, (self.policy.body.motors.size,))
        self._has_unit_actions = self.action_space.dtype == unit.dtype and all(
            np.array_equal(getattr(self.action_space, bound), getattr(unit, bound)) for bound in ("low", "high")
        )
        reason = self.policy.why_not_compiled()
        if self.verbose >= 1:
            print(f"Using the autograd backend: {reason}" if reason else "Using the compiled backend, on the CPU")

    def _make_policy(self) -> MlpPolicy:
        if not issubclass(self.policy_class, MlpPolicy):
            raise ValueError(f"{type(self).__name__}: policy should derive from devrl_sb3.policies.thesis.MlpPolicy")
        known = constructor_parameters(self.policy_class).keys() - _SET_BY_THE_ALGORITHM
        for key in self.policy_kwargs:
            if key not in known:
                raise ValueError(f"{type(self).__name__}: {unknown('key in policy_kwargs', key, known)}")
        assert isinstance(self.action_space, gym.spaces.Box)
        settings = self._policy_defaults | self.policy_kwargs | self._policy_needs()
        return self.policy_class(self.observation_space, self.action_space, backend=self.backend, **settings)

    @classmethod
    def _wrap_env(cls, env: GymEnv, verbose: int = 0, monitor_wrapper: bool = True) -> VecEnv:
        space = env.single_action_space if isinstance(env, gym.vector.VectorEnv) else env.action_space
        if not (isinstance(space, gym.spaces.Box) and space.is_bounded() and space.dtype in (np.float32, np.float64)):
            raise ValueError(f"{cls.__name__} needs a bounded Box of floats as its action space, not {space}")
        if isinstance(env, gym.Env):
            monitored = Monitor(env) if monitor_wrapper and not is_wrapped(env, Monitor) else env
            env = LeanVecEnv([lambda: monitored])
        return super()._wrap_env(env, verbose, monitor_wrapper)

    def _excluded_save_params(self) -> list[str]:
        return [
            *super()._excluded_save_params(),
            "_normalization",
            "_last_raw",
            "_may_stretch",
            "_maps_actions_itself",
            "_rng",
            "_networks",
            "_actor",
            "_logged_at",
            "_has_unit_actions",
        ]


@cache
def _thread_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  # The kernels call SciPy's BLAS, which must be loaded to be found.

    return ThreadpoolController()
