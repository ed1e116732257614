"""Gives RL Zoo's scripts their flags.

Each script builds its parser and acts on ``sys.argv`` inside one function. Standing in for its ``parse_args`` is the
one place where its flags can be extended and checked without copying them.
"""

import difflib
from argparse import Action, ArgumentParser, Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NoReturn
from unittest.mock import patch

import gymnasium as gym
import rl_zoo3.utils

from devrl_sb3.cli.errors import CommandError, blaming_input
from devrl_sb3.config.environments import allow_local_modules, import_packages, nearest_id
from devrl_sb3.config.python_text import python_or_yaml
from devrl_sb3.settings import unknown


@contextmanager
def zoo_flags(
    command: str,
    argv: Sequence[str],
    *,
    check: Callable[[Namespace], None],
    extend: Callable[[ArgumentParser], Any] | None = None,
) -> Iterator[None]:
    """Make the next parser read ``argv``. ``extend`` may change the parser first, and ``check`` its result."""
    with ExitStack() as patches:

        def parse_once(parser: ArgumentParser) -> Namespace:
            parser.prog = f"devrl {command}"
            if extend is not None:
                extend(parser)
            with blaming_input():
                args = parse(parser, argv)
                patches.close()
                check(args)
            return args

        patches.enter_context(patch.object(ArgumentParser, "parse_args", parse_once))
        patches.enter_context(patch.object(rl_zoo3.utils.StoreDict, "__call__", _store_pairs))
        yield


def parse(parser: ArgumentParser, argv: Sequence[str]) -> Namespace:
    """Like ``parser.parse_args``, but a mistake gets one line, with the nearest valid name."""
    for action in parser._actions:
        if action.choices and action.type is str:
            action.type = partial(_choice, action.option_strings[-1], list(action.choices))
    with patch.object(parser, "error", _refuse):
        args, extra = parser.parse_known_args(argv)
    if extra:
        flags = [flag for action in parser._actions for flag in action.option_strings]
        nearest = next(iter(difflib.get_close_matches(extra[0], flags, n=1)), None)
        _refuse(f"unknown flag {extra[0]!r}{_hint(nearest)}; see {parser.prog} --help")
    return args


def import_gym_packages(argv: Sequence[str]) -> None:
    """Before the Zoo builds its parser, which lists the algorithms: a package may add one."""
    allow_local_modules()  # For a wrapper, a callback or a configuration too.
    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--gym-packages", nargs="*", default=[])
    with blaming_input():
        import_packages(parser.parse_known_args(argv)[0].gym_packages)


def registered_id(env_id: str, packages: Sequence[str]) -> str:
    """Check the id. It may be written ``package:id``."""
    package, _, env_id = env_id.rpartition(":")
    import_packages(filter(None, [*packages, package]))
    if env_id not in gym.registry:
        _refuse(f"unknown environment {env_id!r}{_hint(nearest_id(env_id))}")
    return env_id


def check_count(args: Namespace, name: str, limit: int) -> None:
    if (value := getattr(args, name)) is not None and not 1 <= value <= limit:
        _refuse(f"--{name.replace('_', '-')} should be at least 1 and at most {limit:,}, not {value}")


def _hint(nearest: str | None) -> str:
    return f" (did you mean {nearest!r}?)" if nearest else ""


def _refuse(message: str) -> NoReturn:
    raise CommandError(message)


def _choice(flag: str, choices: list[str], text: str) -> str:
    if text not in choices:
        _refuse(unknown(flag, text, choices))
    return text


def _store_pairs(action: Action, parser: ArgumentParser, args: Namespace, pairs: list[str], flag: str) -> None:
    """Read ``key:value`` pairs. The Zoo takes values in Python only, and forgets a flag's earlier uses."""
    stored = dict(getattr(args, action.dest) or {})
    for pair in pairs:
        key, _, text = pair.partition(":")
        if not key.isidentifier() or not text.strip():
            _refuse(f"{flag} takes key:value pairs, each quoted if it holds a space, not {pair!r}")
        stored[key] = python_or_yaml(text)
    setattr(args, action.dest, stored)
