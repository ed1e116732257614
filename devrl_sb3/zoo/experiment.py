"""RL Zoo's experiment manager, with its flags and folders, on our configurations and our way to a model."""

import inspect
import math
import shlex
import shutil
import sys
import time
from collections import OrderedDict
from contextlib import closing, suppress
from copy import deepcopy
from functools import partial
from itertools import count
from pathlib import Path
from pprint import pprint
from typing import Any
from unittest.mock import patch

import gymnasium as gym
import optuna
from rl_zoo3 import ALGOS, get_latest_run_id
from rl_zoo3.exp_manager import ExperimentManager
from rl_zoo3.hyperparams_opt import HYPERPARAMS_SAMPLER
from rl_zoo3.utils import get_callback_list
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback, CheckpointCallback, EvalCallback
from stable_baselines3.common.logger import HumanOutputFormat
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.utils import configure_logger
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv

from devrl_common.errors import DivergenceError
from devrl_sb3.config import building, checking, python_text
from devrl_sb3.config.entries import Entry, find_entry, locate
from devrl_sb3.config.environments import make_env, share_statistics
from devrl_sb3.config.errors import ConfigError
from devrl_sb3.config.registry import is_ours
from devrl_sb3.randomness import continued_seed
from devrl_sb3.settings import constructor_parameters
from devrl_sb3.training.base_agent import BaseAgent
from devrl_sb3.training.callbacks import steps_before_multiple
from devrl_sb3.training.migrations import stored_attributes
from devrl_sb3.training.model import Model, check_finite
from devrl_sb3.training.vec_env import LeanVecEnv
from devrl_sb3.zoo import run_folder

Settings = dict[str, Any]

STEPS_BETWEEN_LOGS = 10_000
SECONDS_BETWEEN_TABLES = 5.0
_FLAGS = ("env", "seed", "verbose", "device", "tensorboard_log")


class Experiment(ExperimentManager):
    """One run of ``devrl train``. It takes the arguments of the Zoo's ``ExperimentManager``."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.conf_file: str | None = kwargs.get("config")
        self.run_folder: Path | None = None
        self.new_parents: list[Path] = []
        if self.vec_env_class is DummyVecEnv:
            self.vec_env_class = LeanVecEnv

    def setup_experiment(self) -> tuple[BaseAlgorithm, Settings] | None:
        """The model and its settings as they were written, or None if it is to be tuned."""
        result = None
        try:
            settings = self._configure()
            self.create_log_folder()
            self.create_callbacks()
            # ARS makes its other environments itself.
            env = self.create_envs(1 if self.algo == "ars" else self.n_envs, no_log=self.optimize_hyperparameters)
            self._hyperparams = building.constructor_arguments(self.configuration, env)
            self.n_actions = env.action_space.shape[0] if isinstance(env.action_space, gym.spaces.Box) else 0
            flags = {name: getattr(self, name) for name in _FLAGS if name != "env"}
            if self.optimize_hyperparameters:
                with closing(env):  # Refuse a bad setting now, not in every trial.
                    building.build_model(self.configuration, env, device=self.device)
                return None
            make = (
                self._continued_model if self.continue_training else partial(building.build_model, self.configuration)
            )
            model = make(env, **flags)
            self._save_config(settings)
            result = model, settings
        finally:
            if result is None:  # `enjoy` would take a folder without a model for the latest run.
                self._remove_log_folder()
        return result

    def _configure(self) -> Settings:
        """Check the settings, and give the Zoo's attributes their values. Returns what ``config.yml`` is to hold."""
        env_id, settings = self.env_name.gym_id, self._gather_settings()
        try:
            for key in (key for key in _FLAGS if key in settings):
                raise ConfigError(f"is not a setting of the configuration; use --{key.replace('_', '-')}", key)
            self.configuration = checking.check(self.algo, env_id, python_text.evaluated(settings))
        except ConfigError as error:
            is_flag = error.place[:1] and error.place[0] in (self.custom_hyperparams or {})
            line = locate(self.conf_file, env_id, error.place) if self.conf_file and not is_flag else None
            raise ConfigError(f"{line or '.'.join(map(str, error.place))}: {error}") from None
        for key in (key for key in ("policy", "n_timesteps") if key not in settings):
            raise ConfigError(
                f"the configuration has no {key}; write it, or start the file with `extends: {self.algo}`"
            )

        setup = self.configuration.setup
        self.n_timesteps, self.n_envs, self.normalize = setup["n_timesteps"], setup["n_envs"], bool(setup["normalize"])
        self.n_evaluations = self.n_evaluations or max(1, self.n_timesteps // 100_000)
        self.specified_callbacks = setup.get("callback") or []
        self.callbacks = get_callback_list(setup)
        self.monitor_kwargs = setup.get("monitor_kwargs") or {}
        if not self.monitor_kwargs and (self.is_robotics_env(env_id) or "parking-v0" in env_id):
            self.monitor_kwargs = {"info_keywords": ("is_success",)}
        self.env_kwargs = setup["env_kwargs"]
        self.args.env_kwargs = self.env_kwargs or None  # The Zoo's `record_video` looks only there.
        self.eval_env_kwargs = self._eval_env_kwargs_args or self.env_kwargs
        checking.check_env_kwargs(env_id, self.eval_env_kwargs)

        return _as_the_zoo_reads(settings, setup)

    def _gather_settings(self) -> Settings:
        """The entries of the files, with the flags laid over them."""
        env_id = self.env_name.gym_id
        earlier = self._earlier_run() if self.continue_training else None
        entries = [earlier] if earlier else []
        if self.conf_file or not earlier:
            entries.append(find_entry(self.algo, env_id, self.conf_file))
        settings = {key: deepcopy(value) for entry in entries for key, value in entry.settings.items()}
        if self.trial_id is not None:
            if not (self.storage and self.study_name):
                raise ConfigError("--trial-id needs --storage and --study-name")
            settings = _tuned(settings, self.load_trial(self.storage, self.study_name, self.trial_id))
        settings |= self.custom_hyperparams or {}
        if self.env_kwargs:
            settings["env_kwargs"] = self.env_kwargs
        if self.n_timesteps > 0:
            settings["n_timesteps"] = self.n_timesteps
        elif earlier and "n_timesteps" not in settings:  # A study's seed.
            settings["n_timesteps"] = find_entry(self.algo, env_id).settings["n_timesteps"]
        if earlier:
            _keep_networks(settings, earlier.settings)
        if self.verbose:
            print(f"Settings from {' and '.join(entry.origin for entry in entries)}:")
            pprint(settings)
        return settings

    def _earlier_run(self) -> Entry:
        """The settings that the agent given to ``-i`` was trained with."""
        path, env_id = Path(self.trained_agent), self.env_name.gym_id
        if earlier := run_folder.earlier_settings(path, env_id):
            return earlier
        # A model that lies alone has its own settings in it. The shipped entry only says how to make the environment.
        arguments = {*constructor_parameters(ALGOS[self.algo]), "noise_type", "noise_std"} - {"policy"}
        shipped = find_entry(self.algo, env_id, self.conf_file)
        settings = {key: value for key, value in shipped.settings.items() if key not in arguments}
        stored = stored_attributes(path)
        settings["normalize"] = stored.get("_last_original_obs") is not None and (settings.get("normalize") or True)
        return Entry(settings, f"{path} and {shipped.origin}")

    def _continued_model(self, env: VecEnv, **flags: Any) -> BaseAlgorithm:
        path = Path(self.trained_agent)
        arguments = {key: value for key, value in self._hyperparams.items() if key not in ("policy", "policy_kwargs")}
        model = ALGOS[self.algo].load(path, env=env, **flags, **arguments)
        for key, value in self._hyperparams.get("policy_kwargs", {}).items():
            if (had := model.policy_kwargs.get(key)) != value:
                raise ConfigError(f"-i cannot change policy_kwargs: the agent has {key}={had!r}, not {value!r}")
        if not isinstance(model, Model):  # Ours see to this themselves.
            model.set_random_seed(continued_seed(self.seed, model.num_timesteps + model._n_updates))
        if memory := run_folder.memory_of(path):
            if not hasattr(model, "load_replay_buffer"):
                raise ConfigError(f"{self.algo} has no memory to load {memory} into")
            print("Loading replay buffer")
            model.load_replay_buffer(memory, truncate_last_traj=self.truncate_last_trajectory)
        return model

    def create_envs(self, n_envs: int, eval_env: bool = False, no_log: bool = False) -> VecEnv:
        setup = self.configuration.setup | {"env_kwargs": self.eval_env_kwargs if eval_env else self.env_kwargs}
        configuration = self.configuration.model_copy(update={"setup": setup})
        folder = None if eval_env or no_log else self.save_path
        monitor = partial(_monitored, folder, self.seed, self.monitor_kwargs)
        env = make_env(configuration, n_envs, monitor, not eval_env, self.vec_env_class)
        env.seed(self.seed)
        if self.continue_training and self.normalize:
            share_statistics(env, run_folder.statistics_of(Path(self.trained_agent)))
        return env

    def create_log_folder(self) -> None:
        """Claim the next run number. In the Zoo, runs that start together write over each other."""
        self.new_parents = [folder for folder in Path(self.save_path).parents if not folder.exists()]
        Path(self.log_path).mkdir(parents=True, exist_ok=True)
        uuid = Path(self.save_path).name.removeprefix(f"{self.env_name}_").lstrip("0123456789")
        for number in count(get_latest_run_id(self.log_path, self.env_name) + 1):
            folder = Path(self.log_path, f"{self.env_name}_{number}{uuid}")
            with suppress(FileExistsError):
                folder.mkdir()
                break
        self.run_folder, self.save_path, self.params_path = folder, str(folder), str(folder / self.env_name)
        super().create_log_folder()

    def _remove_log_folder(self) -> None:
        if self.run_folder is not None:
            shutil.rmtree(self.run_folder)
        with suppress(OSError):  # Another run has moved in.
            for folder in self.new_parents:
                folder.rmdir()

    def create_callbacks(self) -> None:
        """The Zoo's, but each saved model keeps its own statistics, which the final ones would overwrite."""
        configured = len(self.callbacks)
        super().create_callbacks()
        for position, callback in list(enumerate(self.callbacks))[configured:]:
            if isinstance(callback, EvalCallback):
                callback.callback_on_new_best = _SaveBestStatistics(Path(self.save_path), Path(self.params_path))
            elif isinstance(callback, CheckpointCallback):
                callback.save_vecnormalize = True
                self.callbacks.insert(position, _StopIfDiverged(self.save_freq))

    def _save_config(self, saved_hyperparams: Settings) -> None:
        super()._save_config(saved_hyperparams)
        # The Zoo drops the quotes, and then the command means something else.
        Path(self.params_path, "command.txt").write_text(shlex.join(sys.orig_argv), encoding="utf-8")

    def learn(self, model: BaseAlgorithm) -> None:
        if self.log_interval == -1 and is_ours(self.algo, self.env_name.gym_id):
            self._log_sparingly(model)
        try:
            super().learn(model)
        finally:  # SB3's algorithms carry on with NaN weights, or fail on one of their effects.
            check_finite(model)

    def _log_sparingly(self, model: BaseAlgorithm) -> None:
        """Our episodes take milliseconds, so that SB3's habits would print hundreds of tables a second."""
        if isinstance(model, BaseAgent):
            episode_length = gym.spec(self.env_name.gym_id).max_episode_steps or 1000
            self.log_interval = math.ceil(STEPS_BETWEEN_LOGS / max(episode_length, 100))
        name = inspect.signature(model.learn).parameters["tb_log_name"].default or type(model).__name__
        logger = configure_logger(self.verbose, self.tensorboard_log, name)
        logger.output_formats = [
            _OccasionalTable(sys.stdout) if isinstance(output, HumanOutputFormat) else output
            for output in logger.output_formats
        ]
        model.set_logger(logger)

    def hyperparameters_optimization(self) -> None:
        sample = HYPERPARAMS_SAMPLER.get(self.algo)
        if sample is None:
            raise ConfigError(f"RL Zoo has no search space for {self.algo}")

        def sample_over_configuration(trial: optuna.Trial, *arguments: Any) -> Settings:
            settings = _tuned(self._hyperparams, sample(trial, *arguments))
            if trial.params.get("noise_type", "unsampled") is None:  # The Zoo would keep the configured noise.
                settings["action_noise"] = None
            return settings

        with patch.dict(HYPERPARAMS_SAMPLER, {self.algo: sample_over_configuration}):
            super().hyperparameters_optimization()

    def objective(self, trial: optuna.Trial) -> float:
        try:
            return super().objective(trial)
        except DivergenceError as error:
            raise optuna.TrialPruned(f"It diverged: {error}") from error


def _monitored(folder: str | None, seed: int, options: Settings, env: gym.Env, index: int) -> gym.Env:
    env.action_space.seed(seed + index)
    return Monitor(env, folder and str(Path(folder, str(index))), **options)


def _as_the_zoo_reads(settings: Settings, setup: Settings) -> Settings:
    """For ``config.yml``. The Zoo's ``enjoy`` fails on a null, and takes any text and no empty mapping for true."""
    stored = settings | {key: setup[key] for key in ("n_timesteps", "n_envs", "frame_stack") if key in settings}
    stored["normalize"] = settings.get("normalize") is True or setup["normalize"]
    may_be_left_out = ("normalize", "frame_stack", "env_kwargs", "vec_env_wrapper", "replay_buffer_class")
    return OrderedDict(sorted(pair for pair in stored.items() if pair[1] or pair[0] not in may_be_left_out))


def _tuned(settings: Settings, sampled: Settings) -> Settings:
    """Lay a trial's values over a configuration. The Zoo would replace ``policy_kwargs`` whole."""
    if "policy_kwargs" not in sampled:
        return settings | sampled
    configured = python_text.evaluated(settings).get("policy_kwargs") or {}
    return settings | sampled | {"policy_kwargs": configured | sampled["policy_kwargs"]}


def _keep_networks(settings: Settings, earlier: Settings) -> None:
    """A loaded agent keeps its networks and their inputs. The Zoo ignores other ones, yet records them as the run's."""
    for key in ("policy", "policy_kwargs", "normalize"):
        # Where the earlier settings have no `policy_kwargs`, the loaded model's are looked at instead.
        if key in earlier and (settings[key] or None) != (earlier[key] or None):
            raise ConfigError(f"-i cannot change {key}: the agent has {earlier[key]!r}, not {settings[key]!r}")


class _SaveBestStatistics(BaseCallback):
    def __init__(self, run: Path, params: Path) -> None:
        super().__init__()
        # The second is the Zoo's, which serves until the run ends.
        self.paths = run / run_folder.BEST_STATISTICS, params / "vecnormalize.pkl"

    def _on_step(self) -> bool:
        if (statistics := self.model.get_vec_normalize_env()) is not None:
            for path in self.paths:
                statistics.save(str(path))
        return True


class _StopIfDiverged(BaseCallback):
    def __init__(self, period: int) -> None:
        super().__init__()
        self.period = period

    def quiet_steps(self) -> int:
        return steps_before_multiple(self, self.period)

    def _on_step(self) -> bool:
        if self.n_calls % self.period == 0:
            check_finite(self.model)
        return True


class _OccasionalTable(HumanOutputFormat):
    """Prints a table every few seconds at most. TensorBoard still gets them all."""

    next_time = -math.inf

    def write(self, *args: Any, **kwargs: Any) -> None:
        if time.monotonic() >= self.next_time:
            self.next_time = time.monotonic() + SECONDS_BETWEEN_TABLES
            super().write(*args, **kwargs)
