"""The loop that all our own algorithms share: a collector fills a rollout, callbacks see it, and a feed takes it."""

import copy
import math
import time
from abc import abstractmethod
from dataclasses import field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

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

from devrl_common.compiling import no_garbage_collection
from devrl_common.errors import DivergenceError
from devrl_sb3.overrides import is_overridden
from devrl_sb3.policies.thesis import Backend, CnnPolicy, MlpPolicy, MultiInputPolicy, seeded_by_torch
from devrl_sb3.settings import Count, Whole, checked, constructor_parameters, unknown
from devrl_sb3.training.behaviour import Behaviour
from devrl_sb3.training.callbacks import quiet_steps, skip_steps
from devrl_sb3.training.collectors import LastStep, make_collector
from devrl_sb3.training.declared_settings import WithSettings
from devrl_sb3.training.developing import Developing, Development
from devrl_sb3.training.feeds.feed import Feed
from devrl_sb3.training.normalization import Normalization
from devrl_sb3.training.rollout import Rollout
from devrl_sb3.training.vec_env import LeanVecEnv

#: The policy's arguments that its algorithm sets.
SET_BY_THE_ALGORITHM = frozenset(
    {"observation_space", "action_space", "critic", "target_networks", "networks", "backend"}
)


class BaseAgent(WithSettings, Developing):
    """What `Agent` and `Search` share.

    :param policy: ``"MlpPolicy"``, ``"CnnPolicy"`` or ``"MultiInputPolicy"``, or a class derived from one.
    :param env: an environment with bounded Box actions, a VecEnv of them, or an id.
    :param development: the limbs that start locked, and when each opens.
    :param policy_kwargs: arguments of the policy, which override the algorithm's ``policy_defaults`` one by one.
    :param backend: what runs the networks. ``"auto"`` takes the compiled kernels wherever they apply.
    :param stats_window_size: how many episodes the logged means cover.
    :param device: ``"auto"`` stays on the CPU when the compiled kernels apply.
    """

    if TYPE_CHECKING:  # An editor makes the constructor's signature from these and the settings.
        policy: MlpPolicy | Any = field(kw_only=False)
        env: VecEnv | Any = field(kw_only=False)
        _last_step: LastStep | None = field(init=False)
        _normalization: Normalization | None = field(init=False)
        _networks: Any = field(init=False)
        _collector: Any = field(init=False)

    development: Development = None
    policy_kwargs: dict[str, Any] | None = None  # type: ignore[assignment]
    backend: Backend = "auto"
    stats_window_size: Count = 100
    tensorboard_log: str | Path | None = None  # type: ignore[assignment]
    verbose: int = 0
    seed: Whole | None = None
    device: torch.device | str = "auto"  # type: ignore[assignment]

    feed: ClassVar[Feed]
    policy_defaults: ClassVar[dict[str, Any]] = {}
    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {
        cls.__name__: cls for cls in (MlpPolicy, CnnPolicy, MultiInputPolicy)
    }
    reserved_names: ClassVar[frozenset[str]] = frozenset({"policy", "env", "n_envs", "num_timesteps", "rollout"})
    fixed_settings: ClassVar[frozenset[str]] = Developing.fixed_settings | {"backend"}

    def __init__(
        self,
        policy: str | type[MlpPolicy],
        env: GymEnv | str | None,
        *rates: Any,
        _init_setup_model: bool = True,
        **settings: Any,
    ) -> None:
        self._take_settings(rates, settings)
        self._requested_device, window = self.device, vars(self).pop("stats_window_size")
        own = {
            name: getattr(self, name) for name in ("development", "policy_kwargs", "tensorboard_log", "verbose", "seed")
        }
        super().__init__(
            policy,
            env,
            learning_rate=getattr(self, "learning_rate", 0.0),  # SB3 wants one, even of a search.
            stats_window_size=checked(type(self), "stats_window_size", window),
            device=self.device,
            support_multi_env=True,
            **own,
        )
        # Saved with the model, which thus keeps its networks when a later release has other defaults.
        self._policy_defaults = dict(self.policy_defaults)
        self.start_state()
        if _init_setup_model:
            self._setup_model()

    @property
    def active_backend(self) -> str:
        """``"compiled"`` or ``"autograd"``."""
        return "compiled" if self.policy.why_not_compiled() is None else "autograd"

    @property
    def is_fused(self) -> bool:
        """Whether the latest ``learn`` ran in one compiled loop with the physics, between its callbacks."""
        return getattr(self._collector, "group", None) is not None and self._longest_rollout > 1

    @property
    def replay_buffer(self) -> Any:
        """The memory if there is one, under the name that SB3's ``CheckpointCallback`` looks for."""
        return self._feed.memory

    def save_replay_buffer(self, path: Any) -> None:
        """The memory is not in the file that ``save`` writes."""
        self._feed.save_memory(path)

    def load_replay_buffer(self, path: Any, truncate_last_traj: bool = True) -> None:
        """``truncate_last_traj`` is RL Zoo's, and has no effect: a loaded trajectory never goes on."""
        self._feed.load_memory(path)

    def check_settings(self) -> None:
        """Raise a ``ValueError`` for settings that are valid one by one, but not together."""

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
        The first call after ``resume`` always does.
        """
        reset_num_timesteps = reset_num_timesteps and not self._is_resumed
        # BLAS threads only slow matrices this small, and their number would change the rounding.
        with self._learning(), _thread_pools().limit(limits=1, user_api="blas"):
            try:
                self.policy.check_binding()
                self._bind()
                if self._last_step is not None:
                    self._finish_step()
                if reset_num_timesteps or self._last_obs is None:
                    self._cut_episodes()
                total_timesteps, callback = self._setup_learn(
                    total_timesteps, callback, reset_num_timesteps, tb_log_name or type(self).__name__, progress_bar
                )
                callback.on_training_start(locals(), globals())
                while self.num_timesteps < total_timesteps:
                    if not self._collect_episode(callback, log_interval):
                        break
                else:
                    self._on_budget_spent()
            except BaseException as error:
                if self._last_step is None:  # A step may be half made, so the environments have to start again.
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

    def dump_logs(self) -> None:
        record = self.logger.record
        seconds = max(time.time_ns() - self.start_time, 1) / 1e9
        record("time/episodes", self._episode_num, exclude="tensorboard")
        record("time/fps", int((self.num_timesteps - self._num_timesteps_at_start) / seconds))
        record("time/time_elapsed", int(seconds), exclude="tensorboard")
        record("time/total_timesteps", self.num_timesteps, exclude="tensorboard")
        if self.ep_info_buffer:
            for name, key in (("ep_rew_mean", "r"), ("ep_len_mean", "l")):
                record(
                    f"rollout/{name}", sum(episode[key] for episode in self.ep_info_buffer) / len(self.ep_info_buffer)
                )
        if self.ep_success_buffer:
            record("rollout/success_rate", sum(self.ep_success_buffer) / len(self.ep_success_buffer))
        backend = type(self.policy.networks()["actor"]).__name__.removesuffix("Network").lower()
        record("train/backend", backend, exclude="tensorboard")
        record("train/n_updates", self._n_updates, exclude="tensorboard")
        self._record_development()
        self.logger.dump(step=self.num_timesteps)
        self._logged_at = self.num_timesteps

    def set_random_seed(self, seed: int | None = None) -> None:
        super().set_random_seed(seed)
        # Learning draws from this alone, so nothing that a callback or a test episode draws can change it.
        self._rng = seeded_by_torch()
        if hasattr(self, "policy"):
            self.policy.body.rng.bit_generator.state = self._rng.bit_generator.state
            self._rng = self.policy.body.rng

    def set_env(self, env: GymEnv, force_reset: bool = True) -> None:
        super().set_env(env, force_reset)
        self._networks = None
        if force_reset and self._last_step is not None:
            self._last_step = self._last_step._replace(new_obs=None)

    @abstractmethod
    def _make_behaviour(self) -> Behaviour: ...

    def _make_learning(self) -> Any:
        """What the feed trains."""

    def start_state(self) -> None:
        """Set the further attributes that a saved model holds."""

    def _policy_needs(self) -> dict[str, Any]:
        return {}

    def _before_rollout(self, steps: int) -> int:
        """Returns how many of these steps it may have."""
        return steps

    def _on_budget_spent(self) -> None:
        """Called when ``learn`` has made all of its steps."""

    def _bind(self) -> None:
        """Join the parts to the policy's networks and to the environment, as they are now."""
        assert self.env is not None
        self._networks, self._collector = self.policy.networks(), None
        earlier, keeps_raw = self._normalization, self._feed.memory is not None
        self._normalization = Normalization.of(self.env, self.policy.flattener, keeps_raw)
        if earlier and self._normalization:
            self._normalization.last_raw = earlier.last_raw
        self._learner, self._behaviour = self._make_learning(), self._make_behaviour()
        # Python code of the user's may look at the model between any two steps.
        is_watched = is_overridden(self, ["_learn_from", "_count_step", "explore"]) or self._needs_every_step()
        self._longest_rollout = 1 if is_watched else self.rollout.capacity

    def _needs_every_step(self) -> bool:
        return False

    def _setup_learn(self, *args: Any, **kwargs: Any) -> tuple[int, BaseCallback]:
        previous = self._last_obs
        result = super()._setup_learn(*args, **kwargs)
        if self._normalization and (self._last_obs is not previous or self._normalization.last_raw is None):
            self._normalization.start(self.policy.flattener.encode(self._last_obs))
        return result

    def _follow_changes(self, may_train: bool = True) -> None:
        """A callback may have loaded, moved, hooked or frozen parameters, or assigned a setting."""
        self._keep_body()
        if not may_train and self.policy.acts_by(self._networks):  # It is a quarter of the cost.
            return
        if self.policy.networks() is not self._networks:
            self._bind()

    def _collect_episode(self, callback: BaseCallback, log_interval: int | None) -> bool:
        """Step until an episode ends or the budget does, which SB3 calls a rollout. False if a callback stops it."""
        callback.on_rollout_start()
        self._follow_changes()
        while True:
            actions, new_obs, rewards, dones, infos = self._play(callback)
            is_last = True in dones.tolist() or self.num_timesteps >= self._total_timesteps
            callback.update_locals(locals())
            continue_training = callback.on_step()
            if is_last := is_last or not continue_training:
                callback.on_rollout_end()
            may_train = (
                is_last or self._schedule.needs_attention or not self._feed.only_gathers(self.rollout.length.item())
            )
            self._follow_changes(may_train)
            # The step is learned from even when a callback stops the run, so that a later call misses nothing.
            episodes = self._episode_num
            self._finish_step()
            self._follow_schedule()
            if is_last:
                if log_interval and self._episode_num // log_interval > episodes // log_interval:
                    self.dump_logs()
                return continue_training

    def _play(self, callback: BaseCallback) -> LastStep:
        """Fill the rollout, up to the next step that a callback, the schedule or the feed needs."""
        rollout, n_envs = self.rollout, self.n_envs
        steps = min(quiet_steps(callback) + 1, self._feed.prepare(), self._longest_rollout)
        if steps > 1:
            left = min(self._total_timesteps - self.num_timesteps, self._steps_to_next_change())
            steps = min(steps, math.ceil(left / n_envs))
        steps = self._before_rollout(max(int(steps), 1))
        if self._collector is None:
            assert self.env is not None
            parts = self._behaviour, rollout, self.policy.flattener, self._learner, self._normalization
            self._collector = make_collector(self.env, *parts)
        try:
            last = self._collector.collect(self._last_obs, steps)
        except BaseException:
            if self._feed.step is None and rollout.length.item():  # The steps before an error or a Ctrl-C still count.
                self._feed.add(self._learner, rollout)
            raise
        finally:
            made = rollout.length.item()
            step = self.num_timesteps + made * n_envs
            # Past `__setattr__`, since a callback may ask for this at every step.
            vars(self).update(num_timesteps=step, _current_progress_remaining=1 - step / self._total_timesteps)
            self._count_updates()
            self._count_step(rollout.raw_reward[:made].ravel(), rollout.done[made - 1].nonzero()[0].tolist())
        if made > 1:
            skip_steps(callback, made - 1)
        self._last_step = last
        return last

    def _finish_step(self) -> None:
        """As in SB3, callbacks see a step before it is learned from. A copy or a checkpoint made then finishes it."""
        last = self._last_step
        assert last is not None
        vars(self).update(_last_step=None, _last_obs=last.new_obs, _last_episode_starts=last.dones)
        if episodes := last.dones.tolist().count(True):
            self._update_info_buffer(last.infos, last.dones)
            self._episode_num += episodes
        self._learn_from(self.rollout)

    def _learn_from(self, rollout: Rollout) -> None:
        self._feed.add(self._learner, rollout)
        self._count_updates()

    def _count_updates(self) -> None:
        if self._learner is not None:
            vars(self)["_n_updates"] = self._learner.n_updates.item()

    def _cut_episodes(self) -> None:
        """Deal with the unfinished episodes, because the environments are about to be reset."""
        self._feed.cut(self._learner)
        self._count_updates()

    def _before_unlock(self) -> None:
        BaseAgent._cut_episodes(self)

    @property
    def _grows_between_updates(self) -> bool:  # type: ignore[override]
        return self._feed.step is None

    def _after_strength_changes(self, factors: np.ndarray) -> None:
        self._feed.rescale(factors)

    def forget(self) -> None:
        self._feed.clear()

    def _state_dict(self) -> dict[str, Any]:
        return super()._state_dict() | {
            "rng": self._rng.bit_generator.state,
            "feed": self._feed.state_dict(),
            "rollout": self.rollout.state_dict(),
            "last_step": self._last_step,
            "last_raw": self._normalization and self._normalization.last_raw,
        }

    def _load_state_dict(self, state: dict[str, Any], goes_on_in_episode: bool) -> None:
        super()._load_state_dict(state, goes_on_in_episode)
        self._rng.bit_generator.state = state["rng"]
        self._feed.load_state_dict(state["feed"])
        self.rollout.load_state_dict(state["rollout"])
        self._last_step = state["last_step"]
        if self._last_step is not None and not goes_on_in_episode:
            self._last_step = self._last_step._replace(new_obs=None)
        assert self.env is not None
        if normalization := Normalization.of(self.env, self.policy.flattener, self._feed.memory is not None):
            self._normalization, normalization.last_raw = normalization, state["last_raw"]

    def _is_fixed_setting(self, name: str) -> bool:
        return super()._is_fixed_setting(name) or name in self._feed.fixed_settings

    def apply_setting(self, name: str) -> None:
        vars(self)[name] = checked(type(self), name, getattr(self, name))
        self.check_settings()
        self._feed.check()
        super().apply_setting(name)

    def _setup_model(self) -> None:
        with self._building():
            # Here rather than in the constructor, because `load` overrides settings without calling that.
            for name in self.settings.keys() - {"device", "development", "stats_window_size"}:
                setattr(self, name, checked(type(self), name, getattr(self, name)))
            self.check_settings()
        vars(self).pop("policy", None)
        self._setup_lr_schedule()
        self._seed_as_continued()
        with no_garbage_collection():  # The first optimiser imports half of torch.
            self.policy = self._make_policy()
        self.policy.body.rng = self._rng
        if self.active_backend == "compiled" and str(self._requested_device) == "auto":
            self.device = torch.device("cpu")
        self.policy.to(self.device)
        self._setup_development()
        assert isinstance(self.action_space, gym.spaces.Box)
        self.rollout = Rollout(self.n_envs, self.policy.flattener, self.action_space)
        self._feed = copy.copy(self.feed)
        self._feed.start(self)
        self._last_step = self._normalization = None
        self._logged_at, self._longest_rollout = -1, 1
        vars(self).update(dict.fromkeys(_BOUND))
        if self.verbose >= 1:
            reason = self.policy.why_not_compiled()
            print(f"Using the autograd backend: {reason}" if reason else "Using the compiled backend, on the CPU")

    def _make_policy(self) -> MlpPolicy:
        if not issubclass(self.policy_class, MlpPolicy):
            raise ValueError(f"{type(self).__name__}: policy should derive from devrl_sb3.policies.thesis.MlpPolicy")
        known, given = constructor_parameters(self.policy_class).keys() - SET_BY_THE_ALGORITHM, self.policy_kwargs or {}
        for key in given.keys() - known:
            raise ValueError(f"{type(self).__name__}: {unknown('key in policy_kwargs', key, known)}")
        assert isinstance(self.action_space, gym.spaces.Box)
        settings = self._policy_defaults | given | self._policy_needs()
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

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | dict.fromkeys(_BOUND)

    def _excluded_save_params(self) -> list[str]:
        parts = ["rollout", "_feed", "_rng", "_last_step", "_normalization", "_logged_at", "_longest_rollout"]
        return [*super()._excluded_save_params(), "lr_schedule", *parts, *_BOUND]


#: What `_bind` makes. It holds addresses, so a copy makes its own.
_BOUND = ("_networks", "_learner", "_behaviour", "_collector")


@cache
def _thread_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  # The kernels call SciPy's BLAS, which must be loaded to be found.

    return ThreadpoolController()
