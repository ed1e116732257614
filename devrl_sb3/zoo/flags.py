"""Gives RL Zoo's scripts their flags.

Each script builds its parser and acts on ``sys.argv`` inside one function. It is handed a stand-in for ``argparse``,
whose parser can be extended and checked without copying the flags.
"""

import argparse
import difflib
from argparse import Action, ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from functools import partial
from types import ModuleType
from typing import Any, NoReturn
from unittest.mock import patch

import gymnasium as gym
import rl_zoo3.utils

from devrl_sb3.config.environments import allow_local_modules, import_packages, nearest_id
from devrl_sb3.config.errors import CommandError, blaming_input
from devrl_sb3.config.python_text import python_or_yaml
from devrl_sb3.settings import unknown


class StandIn:
    """A module with some of its names replaced, for one script to use. The module itself stays as it is."""

    def __init__(self, module: ModuleType, **replacements: Any) -> None:
        vars(self).update(replacements, _module=module)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._module, name)


def zoo_flags(
    command: str,
    argv: Sequence[str],
    *,
    check: Callable[[Namespace], None],
    extend: Callable[[ArgumentParser], Any] | None = None,
) -> StandIn:
    """An ``argparse`` whose parser reads ``argv``. ``extend`` may change the parser first, and ``check`` its result."""

    class Parser(ArgumentParser):
        def add_argument(self, *flags: Any, **options: Any) -> Action:
            if options.get("action") is rl_zoo3.utils.StoreDict:
                options["action"] = StorePairs
            return super().add_argument(*flags, **options)

        def parse_args(self) -> Namespace:  # type: ignore[override]
            self.prog = f"devrl {command}"
            if extend is not None:
                extend(self)
            with blaming_input():
                args = parse(self, argv)
                check(args)
            return args

    return StandIn(argparse, ArgumentParser=Parser)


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


class StorePairs(Action):
    """Reads ``key:value`` pairs. The Zoo takes values in Python only, and forgets a flag's earlier uses."""

    def __call__(self, parser: ArgumentParser, args: Namespace, pairs: Any, flag: str | None = None) -> None:
        stored = dict(getattr(args, self.dest) or {})
        for pair in pairs:
            key, _, text = pair.partition(":")
            if not key.isidentifier() or not text.strip():
                _refuse(f"{flag} takes key:value pairs, each quoted if it holds a space, not {pair!r}")
            stored[key] = python_or_yaml(text)
        setattr(args, self.dest, stored)
