"""Finds the settings of an algorithm on an environment: in our configurations, RL Zoo's, or a user's."""

import difflib
import importlib
import re
import runpy
from copy import deepcopy
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import rl_zoo3

import zoo_configs
from devrl_sb3 import ALGORITHM_NAMES
from devrl_sb3.config.checking import algorithm_name, known_settings
from devrl_sb3.config.environments import nearest_id
from devrl_sb3.config.errors import ConfigError
from devrl_sb3.config.reading import Document, read
from devrl_sb3.settings import unknown
from devrl_sb3.training.registry import LEARNERS

OUR_CONFIGS = Path(zoo_configs.__file__).parent
ZOO_CONFIGS = Path(rl_zoo3.__file__).parent / "hyperparams"

_GENERAL_KEYS = ("extends", "default", "atari")


class Entry(NamedTuple):
    """The settings for one run, and where they were found."""

    settings: dict[str, Any]
    origin: str


def zoo_settings(algo: str, env_id: str) -> dict[str, Any]:
    """A fresh copy of the entry that ``devrl train`` uses, or a ``LookupError`` that says why there is none."""
    return find_entry(algo, env_id).settings


def find_entry(algo: str, env_id: str, conf_file: str | None = None) -> Entry:
    """Look in ``conf_file`` if there is one. Otherwise look in our file for ``algo``, then in the Zoo's."""
    if algo not in (known := {*rl_zoo3.ALGOS, *ALGORITHM_NAMES}):
        raise LookupError(unknown("algorithm", algo, known))
    shipped = [str(path) for folder in (OUR_CONFIGS, ZOO_CONFIGS) if (path := folder / f"{algo}.yml").exists()]
    if not (conf_file or shipped):
        if algo in LEARNERS:
            return Entry(
                {"policy": "MlpPolicy", "n_timesteps": 1_000_000}, f"the defaults of {LEARNERS[algo].__name__}"
            )
        raise LookupError(f"{algo} has no Zoo configuration")
    for source in [conf_file] if conf_file else shipped:
        document = read_entries(source)
        entries, key = document.data, _key_for(document, env_id)
        if conf_file:
            _refuse_stray_keys(document, algo, env_id)
        settings, origin = deepcopy(entries.get(key, {})), f"{source} ({key})"
        if "extends" in entries:
            try:
                parent = find_entry(algorithm_name(entries["extends"]), env_id)
            except ConfigError as error:
                raise ConfigError(f"{document.locate(('extends',))}: {error}") from None
            return Entry(parent.settings | settings, f"{parent.origin} and {origin}") if key else parent
        if key:
            return Entry(settings, origin)
    raise LookupError(f"{source} has no entry for {env_id} and no default; it has: {', '.join(map(str, entries))}")


def locate(conf_file: str, env_id: str, place: tuple[str | int, ...]) -> str | None:
    """Where a user's file gives the setting at ``place``, if it does."""
    document = read_entries(conf_file)
    key = _key_for(document, env_id)
    return document.locate((key, *place)) if key and place and place[0] in document.data[key] else None


def read_entries(source: str) -> Document:
    """Read what the Zoo's ``--conf-file`` may name: a YAML file, or a Python file or module with ``hyperparams``."""
    if source.lower().endswith((".yml", ".yaml")):
        document = read(Path(source))
    elif source.endswith(".py"):
        document = Document(source, runpy.run_path(source).get("hyperparams"))
    elif all(part.isidentifier() for part in source.split(".")):
        document = Document(source, getattr(importlib.import_module(source), "hyperparams", None))
    else:
        raise ConfigError(f"{source} should be a .yml, .yaml or .py file, or the name of a module")
    if not isinstance(document.data, dict) or not document.data:
        raise ConfigError(f"{source} should map environment ids to their settings (in Python, as `hyperparams`)")
    return document


def _key_for(document: Document, env_id: str) -> str | None:
    """The key of an environment's entry, in the Zoo's order of preference. An id may be written ``package:id``."""
    is_atari = env_id in gym.registry and "AtariEnv" in str(gym.registry[env_id].entry_point)
    own = [key for key in document.data if str(key).rpartition(":")[2] == env_id]
    if len(own) > 1:
        raise ConfigError(f"{document.locate((own[1],))}: {env_id} already has an entry, as {own[0]}")
    return next((key for key in (*own, *["atari"] * is_atari, "default") if key in document.data), None)


def _refuse_stray_keys(document: Document, algo: str, env_id: str) -> None:
    """Nothing reads a key that is no environment's. A schedule under one would be dropped without a word."""
    chosen = _key_for(document, env_id)
    has_own_entry = chosen not in (None, *_GENERAL_KEYS)
    settings = known_settings(rl_zoo3.ALGOS[algo]) | {"development"} if algo in rl_zoo3.ALGOS else set()
    for key, value in document.data.items():
        name, fault = str(key).rpartition(":")[2], None
        if key == "extends" or (key != chosen and key in document.aliased and not _is_meant_for(name, env_id)):
            continue
        if key in settings:
            fault = f"is a setting, and belongs to no environment here; indent it under `{env_id}:` or `default:`"
        elif not isinstance(value, dict):
            fault = "should be followed by indented lines of `setting: value`"
        elif key == chosen or key in _GENERAL_KEYS:
            continue
        elif name in gym.registry:
            # With a default, a file may well tell two versions of a task apart.
            if chosen is None and _bare_name(name) == _bare_name(env_id):
                fault = f"is another environment than {env_id}, which has no entry here"
        elif _is_meant_for(name, env_id):
            fault = f"unknown environment (did you mean {env_id!r}?)"
        # An id with a version may be that of a package which is not imported now.
        elif not (has_own_entry or re.search(r"-v\d+$", name)) or name.lower() in _GENERAL_KEYS:
            fault = unknown("environment or key", name, (env_id, *_GENERAL_KEYS))
        if fault:
            raise ConfigError(f"{document.locate((key,))}: {fault}")


def _is_meant_for(name: str, env_id: str) -> bool:
    if name in gym.registry:
        return False
    is_near = difflib.SequenceMatcher(a=name.lower(), b=env_id.lower()).ratio() > 0.8 and nearest_id(name) == env_id
    return is_near or _bare_name(name) == _bare_name(env_id) or _letters(name) == _letters(env_id)


def _bare_name(env_id: str) -> str:
    return _letters(re.sub(r"[-_]?v\d+$", "", env_id.rpartition("/")[2], flags=re.IGNORECASE))


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.lower()))
