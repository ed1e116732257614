"""From a run's settings to its recipe: every key and value is checked, then a model is built to prove them."""

import math
from collections.abc import Iterable
from contextlib import closing, suppress
from typing import Annotated, Any, Literal

import gymnasium as gym
import rl_zoo3
from pydantic import BaseModel, Field, PydanticUserError, TypeAdapter, ValidationError
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecNormalize

from devrl_sb3.development.entries import parse_entries
from devrl_sb3.policies import thesis
from devrl_sb3.settings import Count, Fraction, Real, checked, constructor_parameters, explain, unknown
from devrl_sb3.study import models
from devrl_sb3.study.environments import training_env
from devrl_sb3.study.errors import StudyError
from devrl_sb3.study.outcome import one_line
from devrl_sb3.study.plan import Recipe
from devrl_sb3.study.schema import RunEntry, StudyFile
from devrl_sb3.study.zoo import EVALUATED

_NonNegative = Annotated[Real, Field(ge=0)]
_CODE = "names code to import, which a study file never does; register a wrapped environment, and use --gym-packages"
_REFUSED = {
    "env_wrapper": _CODE,
    "vec_env_wrapper": _CODE,
    "callback": "names code to import, which a study file never does",
    "n_timesteps": "the length of a study is its `episodes` or `steps`",
    "seed": "the seeds of a study are its `seeds`, from `first_seed`",
    "env": "a study has one `env`, at its top",
    **dict.fromkeys(RunEntry.model_fields, "is not a setting, and can't be on a grid; write a run for each value"),
    "action_noise": "write `noise_type` and `noise_std`",
}
# SB3's annotations give a type but no range, and it trains without complaint on a discount of 99.
_RANGES: dict[str, TypeAdapter[Any]] = {
    **dict.fromkeys(("gamma", "gae_lambda", "tau"), TypeAdapter(Fraction)),
    **dict.fromkeys(("learning_rate", "learning_starts", "clip_range"), TypeAdapter(_NonNegative)),
    **dict.fromkeys(("buffer_size", "batch_size", "n_steps", "n_epochs", "train_freq"), TypeAdapter(Count)),
    "policy_delay": TypeAdapter(Count),
}


class _Setup(BaseModel):
    """The keys of RL Zoo that a study shares."""

    n_envs: Annotated[Count, Field(le=4096)] = 1
    normalize: bool | dict[str, Any] | None = False
    frame_stack: Count | None = None
    env_kwargs: dict[str, Any] | None = {}
    env_wrapper: Any = None
    noise_type: Literal["normal", "ornstein-uhlenbeck"] | None = None
    noise_std: _NonNegative | None = None


def check_env(env_id: str) -> None:
    if env_id not in gym.registry:
        nearest = unknown("environment", env_id, gym.registry).partition(";")[0]
        raise StudyError(f"{nearest}; for one of your own, name its package with --gym-packages", "env")


def algorithm_name(typed: str) -> str:
    """``NFAC``, ``DevTD3`` and ``dev-td3`` are ``nfac`` and ``dev_td3``."""
    names = {cls.__name__: name for name, cls in rl_zoo3.ALGOS.items()} | {name: name for name in rl_zoo3.ALGOS}
    return names[_choice("algorithm", typed, names, ("algo",), shown=rl_zoo3.ALGOS)]


def refuse_code(settings: dict[str, Any]) -> None:
    """Of a study file's own settings, before they join those of the Zoo, which is installed code."""
    for key, value in settings.items():
        if key in _REFUSED and (value is not None or key != "env_wrapper"):
            raise StudyError(_REFUSED[key], key)
        if key in EVALUATED and isinstance(value, str):
            example = "{norm_reward: false}" if key == "normalize" else "{net_arch: [64, 64], activation_fn: relu}"
            raise StudyError(f"is text, and a study file is never evaluated; write a mapping such as {example}", key)


def resolve(study: StudyFile, run: RunEntry, algo: str, settings: dict[str, Any]) -> Recipe:
    """Faults are placed within the run."""
    cls = rl_zoo3.ALGOS[algo]
    parameters = constructor_parameters(cls).keys() - models.RESERVED - {"action_noise"}
    for key in (key for key in settings if key not in parameters and key not in _Setup.model_fields):
        if key == "development" and f"dev_{algo}" in rl_zoo3.ALGOS:
            raise StudyError(f"{algo} has no developmental layers; use dev_{algo}", key)
        known = parameters | {*_Setup.model_fields, *RunEntry.model_fields} - {"env_wrapper"}
        raise StudyError(unknown(f"setting of {algo}", key, known), key)

    usual_policy = next((name for name in cls.policy_aliases if name.startswith("Mlp")), None)
    given = {"policy": usual_policy, "device": "cpu"} | settings
    arguments = {key: _value(cls, key, value, (key,)) for key, value in given.items() if key in parameters}
    if arguments.get("policy_kwargs"):
        policy = cls.policy_aliases[arguments["policy"]]
        arguments["policy_kwargs"] = _keywords(policy, arguments["policy_kwargs"], "policy_kwargs")
    else:
        arguments.pop("policy_kwargs", None)
    recipe = Recipe(
        algo=algo,
        class_path=f"{cls.__module__}:{cls.__qualname__}",
        env=study.env,
        unit=study.unit,
        budget=study.budget(run),
        test_every=study.test_every,
        setup=_setup(cls, settings, arguments),
        arguments=arguments,
        defaults={},
    )
    recipe.defaults = _prove(recipe)
    return recipe


def _prove(recipe: Recipe) -> dict[str, Any]:
    """The constructors know best what they refuse. Returns the defaults that the model took."""
    try:
        env = training_env(recipe, [])
    except Exception as error:
        reason = one_line(error).partition(" was raised from the environment creator")[0]
        raise StudyError(f"{recipe.env} can't be made: {reason}", "env_kwargs") from None
    with closing(env):
        try:
            return models.defaults_of(models.build_model(recipe, env, seed=0), recipe.arguments)
        except Exception as error:
            reason = str(error) if type(error) is ValueError else one_line(error)
            named = [key for key in recipe.arguments if key in reason and key != "policy"]
            raise StudyError(reason, *named[:1]) from None


def _setup(cls: type[BaseAlgorithm], settings: dict[str, Any], arguments: dict[str, Any]) -> dict[str, Any]:
    try:
        setup = _Setup.model_validate(settings)
    except ValidationError as error:
        fault = error.errors()[0]
        raise StudyError(f"{fault['msg'].removeprefix('Input ')}; got {fault['input']!r}", fault["loc"][0]) from None
    parameters = constructor_parameters(cls)
    if setup.noise_type and "action_noise" not in parameters:
        raise StudyError(f"{cls.__name__} takes no action noise", "noise_type")
    if setup.noise_type and setup.noise_std is None:
        raise StudyError("needs a `noise_std`", "noise_type")
    if setup.noise_std is not None and "noise_type" not in settings:
        raise StudyError("needs a `noise_type`", "noise_std")
    if setup.normalize or setup.normalize == {}:
        options = _keywords(VecNormalize, {} if setup.normalize is True else setup.normalize, "normalize")
        gamma = arguments.get("gamma", parameters["gamma"].default if "gamma" in parameters else 0.99)
        setup.normalize = {"norm_obs": True, "norm_reward": True, "gamma": gamma} | options
    return setup.model_dump() | {"normalize": setup.normalize or False, "env_kwargs": setup.env_kwargs or {}}


def _keywords(cls: type, given: Any, key: str) -> dict[str, Any]:
    known = constructor_parameters(cls).keys() - models.RESERVED_BY_ALGORITHM - {"venv"}
    for name in given:
        if name not in known:
            raise StudyError(unknown("key", name, known), key, name)
    return {name: _value(cls, name, value, (key, name)) for name, value in given.items()}


def _value(cls: Any, name: str, value: Any, place: tuple[str, ...]) -> Any:
    """``value`` as plain data of the type that argument ``name`` takes."""
    if name == "policy":
        return _choice("policy", value, cls.policy_aliases, place)
    if name in models.CLASSES and value is not None:
        ours = {"activation_fn": thesis.ACTIVATIONS, "optimizer_class": thesis.OPTIMIZERS}
        names = ours[name] if name in ours and issubclass(cls, thesis.MlpPolicy) else models.CLASSES[name]
        return _choice(name, str(value).removeprefix("torch.").removeprefix("nn."), names, place)
    if name in models.SCHEDULES and isinstance(value, str) and value.startswith("lin_"):
        return f"lin_{_value(cls, name, value.removeprefix('lin_'), place)}"
    try:
        if name == "development":
            return [entry.model_dump(exclude_unset=True) for entry in parse_entries(value)] or None
        typed = value
        with suppress(PydanticUserError, NameError):  # An annotation that is not a rule.
            typed = checked(cls, name, value)
        if isinstance(value, bool) and not isinstance(typed, bool):
            raise ValueError(f"should not be {str(value).lower()}")
        if isinstance(typed, float) and math.isnan(typed):
            raise ValueError("should be a number")
        if name in _RANGES and isinstance(typed, int | float):
            _RANGES[name].validate_python(typed)
    except ValidationError as error:
        raise StudyError(f"{explain(error)}; got {value!r}", *place) from None
    except ValueError as error:
        raise StudyError(str(error).replace(", or should be callable", ""), *place) from None
    return models.plain(typed)


def _choice(
    kind: str, typed: Any, names: Iterable[str], place: tuple[str, ...], shown: Iterable[str] | None = None
) -> str:
    """The name that ``typed`` spells, whatever its case, dashes and underscores."""

    def letters(name: Any) -> str:
        return "".join(filter(str.isalnum, str(name).lower()))

    spellings = {letters(name): name for name in names}
    if letters(typed) not in spellings:
        known = list(shown or names)
        lowered = all(name == name.lower() for name in known)
        raise StudyError(unknown(kind, str(typed).lower() if lowered else typed, known), *place)
    return spellings[letters(typed)]
