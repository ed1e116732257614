"""RL Zoo's experiment manager, with our configurations and with its silent faults mended."""

import inspect
import math
import shlex
import shutil
import sys
import time
from collections import OrderedDict
from contextlib import closing, suppress
from copy import deepcopy
from itertools import count
from pathlib import Path
from pprint import pprint
from typing import Any
from unittest.mock import patch

import gymnasium as gym
import optuna
from rl_zoo3 import ALGOS, get_latest_run_id, get_saved_hyperparams
from rl_zoo3.exp_manager import ExperimentManager
from rl_zoo3.hyperparams_opt import HYPERPARAMS_SAMPLER
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import HumanOutputFormat
from stable_baselines3.common.utils import configure_logger
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv

from devrl_common.errors import DivergenceError
from devrl_sb3.cli import hyperparams
from devrl_sb3.cli.configs import Entry, find_entry
from devrl_sb3.cli.errors import CommandError, blaming_input
from devrl_sb3.cli.registry import is_ours
from devrl_sb3.training.callbacks import steps_before_multiple
from devrl_sb3.vec_env import LeanVecEnv

Settings = dict[str, Any]

STEPS_BETWEEN_LOGS = 10_000
SECONDS_BETWEEN_TABLES = 5.0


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
        result = None
        try:
            with blaming_input():
                result = super().setup_experiment()
                if self.optimize_hyperparameters:  # Refuse a bad setting now, not in every trial.
                    with closing(self.create_envs(self.n_envs, no_log=True)) as env:
                        ALGOS[self.algo](env=env, device=self.device, **self._hyperparams)
        finally:
            if result is None:  # `enjoy` would take a folder without a model for the latest run.
                self._remove_log_folder()
        return result

    def read_hyperparameters(self) -> tuple[Settings, Settings]:
        earlier = self._earlier_run()
        entries = [earlier] if earlier else []
        if self.conf_file or not earlier:
            entries.append(find_entry(self.algo, self.env_name.gym_id, self.conf_file))
        settings = {key: deepcopy(value) for entry in entries for key, value in entry.settings.items()}
        if self.trial_id is not None:
            if not (self.storage and self.study_name):
                raise CommandError("--trial-id needs --storage and --study-name")
            settings = _tuned(settings, self.load_trial(self.storage, self.study_name, self.trial_id))
        settings |= self.custom_hyperparams or {}
        if self.env_kwargs:
            settings["env_kwargs"] = self.env_kwargs
        if self.n_timesteps > 0:
            settings["n_timesteps"] = self.n_timesteps
        if earlier:
            _keep_networks(settings, earlier.settings)
        settings = hyperparams.check_entry(self.algo, settings)

        # The Zoo's evaluation and `record_video` look only at what came from the command line.
        self.args.env_kwargs = settings.get("env_kwargs")
        self.eval_env_kwargs = self._eval_env_kwargs_args or settings.get("env_kwargs", {})
        for env_kwargs in (settings.get("env_kwargs", {}), self.eval_env_kwargs):
            hyperparams.check_env_kwargs(self.env_name.gym_id, env_kwargs)
        if self.verbose:
            print(f"Settings from {' and '.join(entry.origin for entry in entries)}:")
            pprint(settings)
        return settings, OrderedDict(sorted(deepcopy(settings).items()))

    def _earlier_run(self) -> Entry | None:
        """The settings that the agent given to ``-i`` was trained with, if they lie beside it."""
        folder = Path(self.trained_agent).parent / self.env_name
        if not (self.continue_training and (folder / "config.yml").exists()):
            return None
        settings, _ = get_saved_hyperparams(str(folder))
        settings.pop("normalize_kwargs", None)
        return Entry(dict(settings), str(folder / "config.yml"))

    def _preprocess_schedules(self, settings: Settings) -> Settings:  # type: ignore[override]
        # The Zoo wraps numbers in functions too, which would hide a bad one from our constructors.
        if hyperparams.is_own_learner(self.algo):
            return hyperparams.with_schedules(settings)
        return super()._preprocess_schedules(settings)

    def _preprocess_action_noise(self, settings: Settings, saved: Settings, env: VecEnv) -> Settings:
        """The Zoo's last step before the constructor, and the first that knows the spaces."""
        aliases = ALGOS[self.algo].policy_aliases
        needs_dict_policy = isinstance(env.observation_space, gym.spaces.Dict) and "MultiInputPolicy" in aliases
        if needs_dict_policy and settings["policy"] == "MlpPolicy":
            settings["policy"] = "MultiInputPolicy"
        policy_class = hyperparams.policy_class(self.algo, settings["policy"])
        if settings.get("policy_kwargs") and not hyperparams.is_own_learner(self.algo):
            settings["policy_kwargs"] = hyperparams.sb3_policy_kwargs(policy_class, settings["policy_kwargs"])
        return super()._preprocess_action_noise(settings, saved, env)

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
        position = len(self.callbacks) + self.show_progress
        super().create_callbacks()
        if self.save_freq > 0:  # Just before the checkpoints.
            self.callbacks.insert(position, _StopIfDiverged(self.save_freq))

    def _save_config(self, saved_hyperparams: Settings) -> None:
        super()._save_config(saved_hyperparams)
        # The Zoo drops the quotes, and then the command means something else.
        Path(self.params_path, "command.txt").write_text(shlex.join(sys.orig_argv), encoding="utf-8")

    def learn(self, model: BaseAlgorithm) -> None:
        if self.log_interval == -1 and is_ours(self.algo, self.env_name.gym_id):
            self._log_sparingly(model)
        try:
            try:
                super().learn(model)
            finally:  # SB3's algorithms carry on with NaN weights, or fail on one of their effects.
                _check_finite(model)
        except DivergenceError as error:
            raise CommandError(
                f"training diverged by step {model.num_timesteps}, and its model was not saved: {error}"
            ) from error

    def _log_sparingly(self, model: BaseAlgorithm) -> None:
        """Our episodes take milliseconds, so that SB3's habits would print hundreds of tables a second."""
        if hyperparams.is_own_learner(self.algo):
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
            raise CommandError(f"RL Zoo has no search space for {self.algo}")

        def sample_over_configuration(trial: optuna.Trial, *arguments: Any) -> Settings:
            settings = _tuned(self._hyperparams, sample(trial, *arguments))
            if trial.params.get("noise_type", "unsampled") is None:  # The Zoo would keep the configured noise.
                settings["action_noise"] = None
            return settings

        with patch.dict(HYPERPARAMS_SAMPLER, {self.algo: sample_over_configuration}), blaming_input():
            super().hyperparameters_optimization()

    def objective(self, trial: optuna.Trial) -> float:
        try:
            return super().objective(trial)
        except DivergenceError as error:
            raise optuna.TrialPruned(f"It diverged: {error}") from error


def _tuned(settings: Settings, sampled: Settings) -> Settings:
    """Lay a trial's values over a configuration. The Zoo would replace ``policy_kwargs`` whole."""
    if "policy_kwargs" not in sampled:
        return settings | sampled
    configured = hyperparams.evaluated(settings.get("policy_kwargs") or {})
    return settings | sampled | {"policy_kwargs": configured | sampled["policy_kwargs"]}


def _keep_networks(settings: Settings, earlier: Settings) -> None:
    """A loaded agent keeps its networks and their inputs. The Zoo ignores other ones, yet records them as the run's."""
    for key in ("policy", "policy_kwargs", "normalize"):
        if settings.get(key) != earlier.get(key):
            raise CommandError(f"-i cannot change {key}: the agent has {earlier.get(key)!r}, not {settings[key]!r}")


def _check_finite(model: BaseAlgorithm) -> None:
    if not all(weights.isfinite().all() for weights in model.policy.parameters()):
        raise DivergenceError("the weights are not finite; try a lower learning_rate")


class _StopIfDiverged(BaseCallback):
    def __init__(self, period: int) -> None:
        super().__init__()
        self.period = period

    def quiet_steps(self) -> int:
        return steps_before_multiple(self, self.period)

    def _on_step(self) -> bool:
        if self.n_calls % self.period == 0:
            _check_finite(self.model)
        return True


class _OccasionalTable(HumanOutputFormat):
    """Prints a table every few seconds at most. TensorBoard still gets them all."""

    next_time = -math.inf

    def write(self, *args: Any, **kwargs: Any) -> None:
        if time.monotonic() >= self.next_time:
            self.next_time = time.monotonic() + SECONDS_BETWEEN_TABLES
            super().write(*args, **kwargs)
