"""``devrl train``: RL Zoo's training script, run with our experiment manager."""

from argparse import Namespace
from pathlib import Path
from unittest.mock import patch
from zipfile import is_zipfile

import rl_zoo3.train

from devrl_sb3.cli.errors import CommandError
from devrl_sb3.cli.experiment import Experiment
from devrl_sb3.cli.flags import registered_id, zoo_flags
from devrl_sb3.cli.registry import register


def train(argv: list[str]) -> int:
    register()
    with zoo_flags("train", argv, check=_check), patch.object(rl_zoo3.train, "ExperimentManager", Experiment):
        rl_zoo3.train.train()
    return 0


def _check(args: Namespace) -> None:
    args.env = registered_id(args.env, args.gym_packages)
    if args.seed >= 2**32:
        raise CommandError(f"--seed should be below 2**32, not {args.seed}")
    for name in ("eval_episodes", "n_eval_envs", "n_evaluations", "n_trials"):
        if (value := getattr(args, name)) is not None and value < 1:
            raise CommandError(f"--{name.replace('_', '-')} should be at least 1, not {value}")
    # The Zoo would take these to mean "as configured", or fail at the first log.
    if args.n_timesteps == 0 or args.log_interval == 0:
        raise CommandError("--n-timesteps and --log-interval cannot be 0")
    if args.trained_agent:
        if args.optimize_hyperparameters:
            raise CommandError("-i cannot be combined with --optimize: each trial starts afresh")
        if Path(args.trained_agent).suffix != ".zip" or not is_zipfile(args.trained_agent):
            raise CommandError(f"-i needs a saved model's .zip file, and {args.trained_agent} is not one")
    if args.track:
        import wandb  # noqa: F401 (where a missing package is reported in one line)
