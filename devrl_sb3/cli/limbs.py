"""``devrl limbs``: what a development entry can name in an environment."""

from argparse import ArgumentParser
from itertools import groupby
from typing import Any

import gymnasium as gym

from devrl_sb3.config.errors import blaming_input
from devrl_sb3.development.joints import find_joints
from devrl_sb3.development.limbs import name_sensors
from devrl_sb3.development.twin import physics_of
from devrl_sb3.zoo.flags import StorePairs, parse, registered_id


def limbs(argv: list[str]) -> int:
    parser = ArgumentParser("devrl limbs", description="List each joint, with its actions and its observations.")
    parser.add_argument("env", metavar="ENV", help="an environment's id")
    parser.add_argument("--gym-packages", nargs="+", default=[], help="packages to import, which register environments")
    parser.add_argument("--env-kwargs", nargs="+", action=StorePairs, default={}, metavar="KEY:VALUE")
    args = parse(parser, argv)
    with blaming_input(), gym.make(registered_id(args.env, args.gym_packages), **args.env_kwargs) as env:
        declared = env.get_wrapper_attr("limbs") if env.has_wrapper_attr("limbs") else {}
        if physics_of(env) or not declared:
            rows = [
                (name, each["actions"], *(name_sensors(each[key], env.observation_space) for key in _SENSED))  # type: ignore[literal-required]
                for name, each in find_joints(env).items()
            ]
            _print_table(("joint", "actions", "observations", "also revealed by"), rows)
        if declared:
            rows = [(name, each.get("actions", []), each.get("observations", [])) for name, each in declared.items()]
            _print_table(("limb", "actions", "observations"), rows)
    return 0


_SENSED = ("observations", "revealed_by")


def _print_table(header: tuple[str, ...], rows: list[Any]) -> None:
    lines = [header, *([name, *map(_indices, columns)] for name, *columns in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths, strict=True)).rstrip())
    print()


def _indices(indices: Any) -> str:
    """Three or more in a row are written as a span."""
    if isinstance(indices, dict):
        return "; ".join(f"{key}: {_indices(own)}" for key, own in indices.items()) or "-"
    runs = ([index for _, index in run] for _, run in groupby(enumerate(indices), lambda pair: pair[1] - pair[0]))
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 2 else ", ".join(map(str, run)) for run in runs) or "-"
