"""``devrl train``: RL Zoo's training script, run with our experiment manager."""

from argparse import Namespace
from pathlib import Path
from typing import Any
from unittest.mock import patch
from zipfile import is_zipfile

import rl_zoo3.train
from stable_baselines3.common.base_class import BaseAlgorithm

from devrl_common.errors import DivergenceError
from devrl_sb3.config.errors import CommandError, blaming_input
from devrl_sb3.config.registry import add_algorithms
from devrl_sb3.limits import LIMITS
from devrl_sb3.training.episodes import EndlessEpisodeError
from devrl_sb3.zoo.experiment import Experiment
from devrl_sb3.zoo.flags import check_count, import_gym_packages, registered_id, zoo_flags

_COUNTS = {"eval_episodes": 10**6, "n_eval_envs": LIMITS["n_envs"], "n_evaluations": 10**6, "n_trials": 10**9}


class CommandExperiment(Experiment):
    """Reports the faults that are the user's, or the run's, in one line."""

    def setup_experiment(self) -> Any:
        with blaming_input():
            return super().setup_experiment()

    def hyperparameters_optimization(self) -> None:
        with blaming_input():
            super().hyperparameters_optimization()

    def learn(self, model: BaseAlgorithm) -> None:
        try:
            super().learn(model)
        except DivergenceError as error:
            step = model.num_timesteps
            raise CommandError(f"training diverged by step {step}, and its model was not saved: {error}") from error
        except EndlessEpisodeError as error:
            raise CommandError(str(error)) from error


def train(argv: list[str]) -> int:
    add_algorithms()
    import_gym_packages(argv)
    flags = zoo_flags("train", argv, check=_check)
    with patch.multiple(rl_zoo3.train, argparse=flags, ExperimentManager=CommandExperiment):
        rl_zoo3.train.train()
    return 0


def _check(args: Namespace) -> None:
    args.env = registered_id(args.env, args.gym_packages)
    if args.seed >= 2**32:
        raise CommandError(f"--seed should be below 2**32, not {args.seed}")
    for name, limit in _COUNTS.items():
        check_count(args, name, limit)
    # The Zoo would take these to mean "as configured", or fail at the first log.
    if args.n_timesteps == 0 or args.n_timesteps < -1 or args.log_interval == 0:
        raise CommandError("--n-timesteps should be at least 1, and --log-interval cannot be 0")
    if args.trained_agent:
        if args.optimize_hyperparameters:
            raise CommandError("-i cannot be combined with --optimize: each trial starts afresh")
        if Path(args.trained_agent).suffix != ".zip" or not is_zipfile(args.trained_agent):
            raise CommandError(f"-i needs a saved model's .zip file, and {args.trained_agent} is not one")
    if args.track:
        import wandb  # noqa: F401 (where a missing package is reported in one line)
