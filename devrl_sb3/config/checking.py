"""From a run's settings to its configuration. Every key and every value is checked, and a fault names its place."""

import math
import pkgutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Annotated, Any, Literal

import gymnasium as gym
import rl_zoo3
from pydantic import BaseModel, Field, PydanticUserError, TypeAdapter, ValidationError
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.vec_env import VecNormalize

from devrl_envs import ALL_ENV_IDS
from devrl_sb3.config import building
from devrl_sb3.config.configuration import Configuration
from devrl_sb3.config.errors import ConfigError, Place
from devrl_sb3.development.entries import parse_entries
from devrl_sb3.limits import check_limit
from devrl_sb3.policies import thesis
from devrl_sb3.settings import SCHEDULES, Count, Fraction, Real, checked, constructor_parameters, explain, unknown

#: The Zoo's keys that ``devrl train`` acts on, and a study has no use for.
TRAINING_KEYS = ("n_timesteps", "callback", "monitor_kwargs", "vec_env_wrapper")

_NonNegative = Annotated[Real, Field(ge=0)]
# SB3's annotations give a type but no range, and it trains without complaint on a discount of 99.
_RANGES: dict[str, TypeAdapter[Any]] = {
    **dict.fromkeys(("gamma", "gae_lambda", "tau"), TypeAdapter(Fraction)),
    **dict.fromkeys(("learning_rate", "learning_starts", "clip_range", "max_grad_norm"), TypeAdapter(_NonNegative)),
    **dict.fromkeys(("buffer_size", "batch_size", "n_steps", "n_epochs", "train_freq"), TypeAdapter(Count)),
    "policy_delay": TypeAdapter(Count),
}


class _Setup(BaseModel):
    """The Zoo's keys that are not arguments of the constructor."""

    n_envs: Count = 1
    normalize: bool | dict[str, Any] | None = False
    frame_stack: Count | None = None
    env_kwargs: dict[str, Any] | None = {}
    env_wrapper: Any = None
    noise_type: Literal["normal", "ornstein-uhlenbeck"] | None = None
    noise_std: _NonNegative | None = None
    n_timesteps: Count = 1
    callback: Any = None
    monitor_kwargs: dict[str, Any] | None = None
    vec_env_wrapper: Any = None


def known_settings(cls: type[BaseAlgorithm]) -> set[str]:
    return {*constructor_parameters(cls).keys() - building.RESERVED, *_Setup.model_fields}


def algorithm_name(typed: str) -> str:
    """``NFAC``, ``DevTD3`` and ``dev-td3`` are ``nfac`` and ``dev_td3``."""
    names = {cls.__name__: name for name, cls in rl_zoo3.ALGOS.items()} | {name: name for name in rl_zoo3.ALGOS}
    return names[_choice("algorithm", str(typed).lower(), names, ("algo",), shown=rl_zoo3.ALGOS)]


def check(algo: str, env_id: str, settings: dict[str, Any], other_keys: Iterable[str] = ()) -> Configuration:
    """``other_keys`` are those that the caller has taken out, which a misspelt one may have meant."""
    cls = rl_zoo3.ALGOS[algo]
    known = known_settings(cls)
    for key in (key for key in settings if key not in known):
        if key == "development" and f"dev_{algo}" in rl_zoo3.ALGOS:
            way = f"use dev_{algo} (on the command line, use --algo dev_{algo})"
            raise ConfigError(f"{algo} has no developmental layers; {way}", key)
        raise ConfigError(unknown(f"setting of {algo}", key, {*known, *other_keys}), key)

    given = {"policy": next((name for name in cls.policy_aliases if name.startswith("Mlp")), None)} | settings
    arguments = {key: _value(cls, key, value, (key,)) for key, value in given.items() if key not in _Setup.model_fields}
    if arguments.get("policy_kwargs"):
        policy = cls.policy_aliases.get(arguments["policy"], arguments["policy"])
        arguments["policy_kwargs"] = _keywords(policy, arguments["policy_kwargs"], "policy_kwargs")
    else:
        arguments.pop("policy_kwargs", None)
    setup = _setup(cls, settings, arguments)
    check_env_kwargs(env_id, setup["env_kwargs"])
    class_path = f"{cls.__module__}:{cls.__qualname__}"
    return Configuration(algo=algo, class_path=class_path, env=env_id, setup=setup, arguments=arguments)


def check_env_kwargs(env_id: str, env_kwargs: dict[str, Any]) -> None:
    """Name the nearest argument of one of our bodies. Other environments speak for themselves."""
    if env_id in ALL_ENV_IDS:
        parameters = constructor_parameters(pkgutil.resolve_name(str(gym.spec(env_id).entry_point)))
        known = [*parameters, "max_episode_steps", "disable_env_checker"]
        for name in (name for name in env_kwargs if name not in known):
            raise ConfigError(unknown(f"argument of {env_id}", name, known), "env_kwargs")


def _setup(cls: type[BaseAlgorithm], settings: dict[str, Any], arguments: dict[str, Any]) -> dict[str, Any]:
    setup = _Setup().model_dump(exclude=set(TRAINING_KEYS))
    for key in (key for key in settings if key in _Setup.model_fields):
        with _placed(key, settings[key], (key,)):
            setup[key] = getattr(_Setup.model_validate({key: settings[key]}), key)
            check_limit(key, setup[key])
    parameters = constructor_parameters(cls)
    if setup["noise_type"] and "action_noise" not in parameters:
        raise ConfigError(f"{cls.__name__} takes no action noise", "noise_type")
    if setup["noise_type"] and setup["noise_std"] is None:
        raise ConfigError("needs a `noise_std`", "noise_type")
    if setup["noise_std"] is not None and "noise_type" not in settings:
        raise ConfigError("needs a `noise_type`", "noise_std")
    if (normalize := setup["normalize"]) or normalize == {}:
        options = _keywords(VecNormalize, {} if normalize is True else normalize, "normalize")
        gamma = arguments.get("gamma", parameters["gamma"].default if "gamma" in parameters else 0.99)
        normalize = {"norm_obs": True, "norm_reward": True, "gamma": gamma} | options
    if normalize and (setup["frame_stack"] or 1) > 1 and issubclass(cls, OffPolicyAlgorithm):
        raise ConfigError("SB3's replay buffers can't hold stacked frames under `normalize`; drop one", "frame_stack")
    return setup | {"normalize": normalize or False, "env_kwargs": setup["env_kwargs"] or {}}


def _keywords(cls: type, given: Any, key: str) -> dict[str, Any]:
    known = constructor_parameters(cls).keys() - building.RESERVED_BY_ALGORITHM - {"venv"}
    for name in (name for name in given if name not in known):
        raise ConfigError(unknown("key", name, known), key, name)
    return {name: _value(cls, name, value, (key, name)) for name, value in given.items()}


def _value(cls: Any, name: str, value: Any, place: Place) -> Any:
    """``value`` as the type that argument ``name`` takes. A class stays one, and a class's name stays a name."""
    if isinstance(value, type):
        return value
    if name == "policy":
        return _choice("policy", value, cls.policy_aliases, place)
    if name in building.CLASSES and value is not None:
        ours = {"activation_fn": thesis.ACTIVATIONS, "optimizer_class": thesis.OPTIMIZERS}
        names = ours[name] if name in ours and issubclass(cls, thesis.MlpPolicy) else building.CLASSES[name]
        return value if callable(value) else _choice(name, value, names, place)
    if name in SCHEDULES and isinstance(value, str) and value.startswith("lin_"):
        return f"lin_{_value(cls, name, value.removeprefix('lin_'), place)}"
    with _placed(name, value, place):
        if name == "development":
            return [entry.model_dump(exclude_unset=True) for entry in parse_entries(value)] or None
        typed = value
        with suppress(PydanticUserError, NameError):  # An annotation that is not a rule.
            typed = checked(cls, name, value)
        check_limit(name, typed)
        if isinstance(value, bool) and not isinstance(typed, bool):
            raise ValueError(f"should not be {str(value).lower()}")
        if isinstance(typed, float) and math.isnan(typed):
            raise ValueError("should be a number")
        if name in _RANGES and isinstance(typed, int | float):
            _RANGES[name].validate_python(typed)
        if name == "net_arch" and isinstance(typed, list | dict):
            TypeAdapter(list[Count] | dict[str, list[Count]]).validate_python(typed)
    return typed


@contextmanager
def _placed(name: str, value: Any, place: Place) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise ConfigError(f"{explain(error)}; got {name}={value!r}", *place) from None
    except ValueError as error:
        schedule = ", or lin_NUMBER for a linear decay to 0" if name in SCHEDULES else ""
        raise ConfigError(str(error).replace(", or should be callable", schedule), *place) from None


def _choice(kind: str, typed: Any, names: Iterable[str], place: Place, shown: Iterable[str] | None = None) -> str:
    """The name that ``typed`` spells, whatever its case, dashes and underscores. ``nn.ReLU`` spells ``relu``."""

    def letters(name: Any) -> str:
        return "".join(filter(str.isalnum, str(name).removeprefix("torch.").removeprefix("nn.").lower()))

    spellings = {letters(name): name for name in names}
    if letters(typed) not in spellings:
        known = [name.lower() if str(typed).islower() else name for name in shown or names]
        raise ConfigError(unknown(kind, typed, known), *place)
    return spellings[letters(typed)]
