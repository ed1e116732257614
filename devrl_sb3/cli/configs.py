"""Finds the settings of an algorithm on an environment: in our configurations, RL Zoo's, or a user's."""

import difflib
import importlib
import re
import runpy
from copy import deepcopy
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import gymnasium as gym
import rl_zoo3
import yaml

import zoo_configs
from devrl_envs import ENV_IDS
from devrl_sb3 import ALGORITHM_NAMES
from devrl_sb3.settings import unknown

OUR_CONFIGS = Path(zoo_configs.__file__).parent
ZOO_CONFIGS = Path(rl_zoo3.__file__).parent / "hyperparams"


class Entry(NamedTuple):
    """The settings for one run, and where they were found."""

    settings: dict[str, Any]
    origin: str


def find_entry(algo: str, env_id: str, conf_file: str | None = None) -> Entry:
    """Look in ``conf_file`` if there is one. Otherwise look in our file for ``algo``, then in the Zoo's."""
    if algo not in (known := {*rl_zoo3.ALGOS, *ALGORITHM_NAMES}):
        raise LookupError(unknown("algorithm", algo, known))
    shipped = [str(path) for folder in (OUR_CONFIGS, ZOO_CONFIGS) if (path := folder / f"{algo}.yml").exists()]
    if not (conf_file or shipped):
        raise LookupError(f"{algo} has no Zoo configuration")
    for source in [conf_file] if conf_file else shipped:
        entries = read_entries(source)
        key = next((key for key in _keys_for(env_id) if key in entries), None)
        settings = {} if key is None else entries[key]
        if not isinstance(settings, dict):
            raise ValueError(f"{source}: {key} should be followed by indented lines of `setting: value`")
        settings, origin = deepcopy(settings), f"{source} ({key})"
        # The Zoo's files hold the ids of packages that may be missing, so only these two cases are sure mistakes.
        if conf_file and key != env_id and ("extends" in entries or env_id in ENV_IDS):
            _refuse_misspelling(source, entries, env_id)
        if "extends" in entries:
            parent = find_entry(str(entries["extends"]), env_id)
            return Entry(parent.settings | settings, f"{parent.origin} and {origin}") if key else parent
        if key:
            return Entry(settings, origin)
    raise LookupError(f"{source} has no entry for {env_id} and no default; it has: {', '.join(map(str, entries))}")


def read_entries(source: str) -> dict[str, Any]:
    """Read what the Zoo's ``--conf-file`` may name: a YAML file, or a Python file or module with ``hyperparams``."""
    if source.endswith((".yml", ".yaml")):
        with Path(source).open("rb") as stream:  # Given bytes, PyYAML honours a byte-order mark.
            entries = read_yaml(stream)
    elif source.endswith(".py"):
        entries = runpy.run_path(source).get("hyperparams")
    elif all(part.isidentifier() for part in source.split(".")):
        entries = getattr(importlib.import_module(source), "hyperparams", None)
    else:
        raise ValueError(f"{source} should be a .yml, .yaml or .py file, or the name of a module")
    if not isinstance(entries, dict) or not entries:
        raise ValueError(f"{source} should map environment ids to their settings (in Python, as `hyperparams`)")
    return entries


def read_yaml(source: str | BinaryIO) -> Any:
    """Plain data from YAML, in which ``1e-3`` is a number."""
    try:
        return yaml.load(source, _Loader)
    except yaml.YAMLError as error:
        raise ValueError(f"invalid YAML: {error}") from error


def nearest_id(env_id: str) -> str | None:
    """The registered id that was probably meant. Leaving out the namespace is nearer than any other slip."""
    qualified = [known for known in gym.registry if known.endswith(f"/{env_id}")]
    return next(iter(qualified or difflib.get_close_matches(env_id, gym.registry, n=1)), None)


def _refuse_misspelling(source: str, entries: dict[str, Any], env_id: str) -> None:
    """Otherwise a more general entry would be used, and a limb left unlocked, without a word."""
    for key in map(str, entries):
        if (
            difflib.SequenceMatcher(a=key, b=env_id).ratio() > 0.8
            and key not in gym.registry
            and nearest_id(key) == env_id
        ):
            raise LookupError(f"{source}: unknown environment {key!r} (did you mean {env_id!r}?)")


def _keys_for(env_id: str) -> list[str]:
    """The keys that may hold an environment's entry, in the Zoo's order of preference."""
    is_atari = env_id in gym.registry and "AtariEnv" in str(gym.registry[env_id].entry_point)
    return [env_id, "atari", "default"] if is_atari else [env_id, "default"]


class _Loader(yaml.SafeLoader):
    """Reads ``1e-3`` as a number, and refuses a key written twice, where PyYAML would drop the first value."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        names = [key.value for key, _ in node.value]
        for index, (key, _) in enumerate(node.value):
            if key.value != "<<" and key.value in names[:index]:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is written twice", problem_mark=key.start_mark)
        return node


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), list("-+.0123456789")
)
