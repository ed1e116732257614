"""From a run's settings to its recipe: plain data that has been checked, and proved by building a model."""

from contextlib import closing
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env import VecEnv

from devrl_sb3.config import building, checking, python_text
from devrl_sb3.config.entries import zoo_settings
from devrl_sb3.config.environments import nearest_id
from devrl_sb3.config.errors import one_line
from devrl_sb3.settings import unknown
from devrl_sb3.study.errors import StudyError
from devrl_sb3.study.spec.code import user_code
from devrl_sb3.study.spec.environments import info_keys, is_number, training_env
from devrl_sb3.study.spec.models import build_model, defaults_of, plain
from devrl_sb3.study.spec.plan import Recipe
from devrl_sb3.study.spec.schema import DISCOUNTED, RunEntry, StudyFile
from devrl_sb3.training.episodes import longest_episode, never_ends, time_limit

_CODE = "names code to import, which a study file never does; register a wrapped environment, and use --gym-packages"
_REFUSED = {
    "env_wrapper": _CODE,
    "vec_env_wrapper": _CODE,
    "callback": "names code to import, which a study file never does",
    "monitor_kwargs": "a study keeps its own records",
    "n_timesteps": "the length of a study is its `episodes` or `steps`",
    "seed": "the seeds of a study are its `seeds`, from `first_seed`",
    "env": "a study has one `env`, at its top",
    **dict.fromkeys(RunEntry.model_fields, "is not a setting, and can't be on a grid; write a run for each value"),
    "action_noise": "write `noise_type` and `noise_std`",
}
_WITHOUT_THE_ZOO = "write `base: none` to start from the class's defaults"


def check_env(env_id: str) -> None:
    if env_id not in gym.registry:
        hint = f" (did you mean {nearest!r}?)" if (nearest := nearest_id(env_id)) else ""
        advice = "for one of your own, name its package with --gym-packages"
        raise StudyError(f"unknown environment {env_id!r}{hint}; {advice}", "env")


def base_settings(algo: str, env_id: str) -> dict[str, Any]:
    """The run's Zoo configuration as plain data. Its Python is parsed, and never run."""
    try:
        settings = zoo_settings(algo, env_id)
    except LookupError:
        raise StudyError(f"RL Zoo has no configuration of {algo} for {env_id}; {_WITHOUT_THE_ZOO}", "algo") from None
    # A study sets its own length, and keeps its own records.
    settings = {key: value for key, value in settings.items() if key not in ("n_timesteps", "monitor_kwargs")}
    for key, value in settings.items():
        try:
            if key in checking.TRAINING_KEYS:
                raise ValueError(key)
            if key in python_text.PYTHON_KEYS and isinstance(value, str):
                settings[key] = python_text.parsed(value)
        except SyntaxError, ValueError:
            raise StudyError(f"the Zoo's {key} for {algo} on {env_id} is code; {_WITHOUT_THE_ZOO}", "algo") from None
    return settings


def refuse_code(settings: dict[str, Any]) -> None:
    """Of a study file's own settings, before they join those of the Zoo, which is installed code."""
    for key, value in settings.items():
        if key in _REFUSED and (value is not None or key != "env_wrapper"):
            raise StudyError(_REFUSED[key], key)
        if key in python_text.PYTHON_KEYS and isinstance(value, str):
            example = python_text.PYTHON_KEYS[key]
            raise StudyError(f"is text, and a study file is never evaluated; write a mapping such as {example}", key)


def resolve(
    study: StudyFile, env_id: str, run: RunEntry, algo: str, settings: dict[str, Any], ending: list[Any]
) -> Recipe:
    """Faults are placed within the run. ``ending`` lists the environments that have been probed already."""
    configuration = checking.check(algo, env_id, {"device": "cpu"} | settings, RunEntry.model_fields)
    cls = building.algorithm_class(configuration.class_path)
    recipe = Recipe(
        **dict(configuration) | {"arguments": plain(configuration.arguments)},
        unit=study.unit,
        budget=study.budget(run),
        test_every=study.test_every,
        test_episodes=study.test_episodes,
        recorded=study.recorded,
        discount=study.discount if DISCOUNTED.keys() & study.recorded else None,
        defaults={},
        revision=getattr(cls, "revision", 1),
    )
    try:
        env = training_env(recipe, [])
    except Exception as error:
        reason = one_line(error).partition(" was raised from the environment creator")[0]
        raise StudyError(f"{recipe.env} can't be made: {reason}", "env_kwargs") from None
    with closing(env):
        try:  # The constructors know best what they refuse.
            model = build_model(recipe, env, seed=0)
        except Exception as error:
            reason = str(error) if type(error) is ValueError else one_line(error)
            named = [key for key in recipe.arguments if key in reason and key != "policy"]
            raise StudyError(reason, *named[:1]) from None
        recipe.defaults, recipe.code = defaults_of(model, recipe.arguments), user_code(recipe)
        waiting = "this study counts episodes" if study.unit == "episodes" else None
        if (waiting := waiting or getattr(model, "awaits_episodes", None)) and recipe.setup["env_kwargs"] not in ending:
            _refuse_endless(env, waiting)
            ending.append(recipe.setup["env_kwargs"])
        if (keys := info_keys(recipe)) and (keys, recipe.setup["env_kwargs"]) not in ending:
            _refuse_missing_info(env, keys)
            ending.append((keys, recipe.setup["env_kwargs"]))
    return recipe


def _refuse_missing_info(env: VecEnv, keys: list[str]) -> None:
    """See what an episode of random actions gives."""
    seen: set[str] = set()
    env.reset()
    for _ in range(min(longest_episode(env), 10_000)):
        *_, dones, infos = env.step(np.array([env.action_space.sample() for _ in range(env.num_envs)]))
        seen |= {key for key, value in infos[0].items() if is_number(value)} - {"TimeLimit.truncated"}
        if dones[0] or seen >= set(keys):
            break
    for key in (key for key in keys if key not in seen):
        raise StudyError(unknown("number in this environment's info", key, seen))


def _refuse_endless(env: VecEnv, waiting: str) -> None:
    """Without a time limit, see whether random actions end an episode."""
    if time_limit(env):
        return
    steps = longest_episode(env)
    env.seed(0)
    env.action_space.seed(0)
    try:
        env.reset()
        for _ in range(steps):
            if env.step(np.array([env.action_space.sample()] * env.num_envs))[2].any():
                return
    except Exception:
        return  # Its seeds will say what is wrong with it.
    raise StudyError(never_ends(waiting, steps), "env_kwargs")
