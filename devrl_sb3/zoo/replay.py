"""``devrl enjoy`` and ``devrl record_video``: RL Zoo's scripts that run a trained agent."""

import builtins
import runpy
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import gymnasium as gym
import rl_zoo3.enjoy
import rl_zoo3.utils
from rl_zoo3 import ALGOS
from rl_zoo3.utils import EnvironmentName
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecEnv, unwrap_vec_normalize

from devrl_sb3.config.environments import share_statistics
from devrl_sb3.config.errors import CommandError, blaming_input
from devrl_sb3.config.registry import add_algorithms, is_ours
from devrl_sb3.limits import LIMITS
from devrl_sb3.training.developing import bring_to_stage
from devrl_sb3.zoo.flags import StandIn, check_count, import_gym_packages, registered_id, zoo_flags
from devrl_sb3.zoo.run_folder import statistics_of

# The Zoo shrinks the replay buffer only for the names that it knows.
WITH_LARGE_BUFFER = ("dev_ddpg", "dev_td3", "dev_sac", "thesis_ddpg", "lean_td3")
ZOO_DEFAULT_FOLDER = "rl-trained-agents"


def enjoy(argv: list[str]) -> int:
    flags = zoo_flags("enjoy", argv, extend=_mention_pretrained, check=_check)
    with _replaying(argv) as stand_ins, patch.multiple(rl_zoo3.enjoy, argparse=flags, **stand_ins):
        try:
            rl_zoo3.enjoy.enjoy()
        except gym.error.DependencyNotInstalled as error:
            raise CommandError(f"{error}. Without a display, pass --no-render or use devrl record_video") from error
    return 0


def record_video(argv: list[str]) -> int:
    with _replaying(argv) as stand_ins:
        modules = {
            "argparse": zoo_flags("record_video", argv, extend=_add_gym_packages, check=_check),
            "rl_zoo3.utils": StandIn(rl_zoo3.utils, **stand_ins),
        }
        # This script has no function: it acts as it is imported. So it gets its stand-ins from an import of its own.
        own = vars(builtins) | {"__import__": lambda name, *rest: modules.get(name) or __import__(name, *rest)}
        runpy.run_module("rl_zoo3.record_video", {"__builtins__": own}, run_name="__main__")
    return 0


@contextmanager
def _replaying(argv: list[str]) -> Iterator[dict[str, Any]]:
    """Stand-ins for the two things that the Zoo's script makes, so that the second can mend the first."""
    add_algorithms()
    import_gym_packages(argv)
    create_test_env, envs = rl_zoo3.utils.create_test_env, []

    def create_env(*args: Any, **kwargs: Any) -> VecEnv:
        envs.append(create_test_env(*args, **kwargs))
        return envs[-1]

    def load(algo: str, cls: type[BaseAlgorithm], path: str, **options: Any) -> BaseAlgorithm:
        # The Zoo gives a best model or a checkpoint the run's final statistics.
        if unwrap_vec_normalize(envs[-1]) is not None:
            share_statistics(envs[-1], statistics_of(Path(path)))
        if algo in WITH_LARGE_BUFFER:
            options["buffer_size"] = 1
        model = cls.load(path, **options)
        bring_to_stage(model, envs[-1])
        envs[-1].seed(options["seed"])  # A loaded model seeds its environment as one that goes on training.
        return model

    loaders = {algo: SimpleNamespace(load=partial(load, algo, cls)) for algo, cls in ALGOS.items()}
    with blaming_input():
        yield {"ALGOS": loaders, "create_test_env": create_env}


def _mention_pretrained(parser: ArgumentParser) -> None:
    parser.epilog = (
        "--pretrained shows the agents that come with devrl, and --model a study's. Each has flags of its own."
    )


def _add_gym_packages(parser: ArgumentParser) -> None:
    parser.add_argument("--gym-packages", nargs="+", default=[], help="Packages to import that register environments")
    parser.set_defaults(no_render=True)  # The Zoo would draw each frame twice, and show neither.


def _check(args: Namespace) -> None:
    args.env = EnvironmentName(registered_id(args.env.gym_id, args.gym_packages))
    check_count(args, "n_envs", LIMITS["n_envs"])
    # The default is the Zoo's own collection, which it would search for online. `train` writes to logs.
    if args.folder == ZOO_DEFAULT_FOLDER and is_ours(args.algo, args.env.gym_id):
        args.folder = "logs"
