"""``devrl enjoy`` and ``devrl record_video``: RL Zoo's scripts that run a trained agent."""

import runpy
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace
from unittest.mock import patch

import gymnasium as gym
import rl_zoo3.enjoy
from rl_zoo3 import ALGOS
from rl_zoo3.utils import EnvironmentName

from devrl_sb3.cli.errors import CommandError, blaming_input
from devrl_sb3.cli.flags import registered_id, zoo_flags
from devrl_sb3.cli.pretrained import enjoy_pretrained
from devrl_sb3.cli.registry import is_ours, register

# The Zoo shrinks the replay buffer only for the names that it knows.
WITH_LARGE_BUFFER = ("dev_ddpg", "dev_td3", "dev_sac", "thesis_ddpg")
ZOO_DEFAULT_FOLDER = "rl-trained-agents"


def enjoy(argv: list[str]) -> int:
    if "--pretrained" in argv:
        return enjoy_pretrained(argv)
    with _replaying(), zoo_flags("enjoy", argv, extend=_mention_pretrained, check=_check):
        try:
            rl_zoo3.enjoy.enjoy()
        except gym.error.DependencyNotInstalled as error:
            raise CommandError(f"{error}. Without a display, pass --no-render or use devrl record_video") from error
    return 0


def record_video(argv: list[str]) -> int:
    with _replaying(), zoo_flags("record_video", argv, extend=_add_gym_packages, check=_check):
        runpy.run_module("rl_zoo3.record_video", run_name="__main__")
    return 0


@contextmanager
def _replaying() -> Iterator[None]:
    register()
    loaders = {algo: SimpleNamespace(load=partial(ALGOS[algo].load, buffer_size=1)) for algo in WITH_LARGE_BUFFER}
    with patch.dict(ALGOS, loaders), blaming_input():
        yield


def _mention_pretrained(parser: ArgumentParser) -> None:
    parser.epilog = "`devrl enjoy --pretrained` shows the agents that come with devrl, and has flags of its own."


def _add_gym_packages(parser: ArgumentParser) -> None:
    parser.add_argument("--gym-packages", nargs="+", default=[], help="Packages to import that register environments")
    parser.set_defaults(no_render=True)  # The Zoo would draw each frame twice, and show neither.


def _check(args: Namespace) -> None:
    args.env = EnvironmentName(registered_id(args.env.gym_id, args.gym_packages))
    # The default is the Zoo's own collection, which it would search for online. `train` writes to logs.
    if args.folder == ZOO_DEFAULT_FOLDER and is_ours(args.algo, args.env.gym_id):
        args.folder = "logs"
