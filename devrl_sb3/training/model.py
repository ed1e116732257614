"""What makes SB3's base class safe to reconfigure, to load and to interrupt, for our algorithms and the Dev* ones."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Self

import gymnasium as gym
import torch
from stable_baselines3.common.base_class import BaseAlgorithm, maybe_make_env
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.save_util import recursive_getattr
from stable_baselines3.common.type_aliases import GymEnv, MaybeCallback
from stable_baselines3.common.utils import get_device
from stable_baselines3.common.vec_env import VecEnv

from devrl_common.errors import DivergenceError
from devrl_sb3.limits import check_limit
from devrl_sb3.randomness import continued_seed, own_randomness
from devrl_sb3.settings import constructor_parameters, copy_containers, unknown
from devrl_sb3.training import checkpoints, migrations, stored_code
from devrl_sb3.training.callbacks import close_progress_bars

#: Arguments of a constructor that don't become a setting of the same name.
_NOT_SETTINGS = ("policy", "env", "device", "stats_window_size", "_init_setup_model")
#: Settings that a user can change in place, which no assignment shows.
_CONTAINERS = ("policy_kwargs", "development")
#: The models that are inside ``learn``, with their callback. Kept here, since a copy of one is not.
_RUNNING: dict[Model, BaseCallback | None] = {}


class Model(BaseAlgorithm):
    """A setting that is assigned to a model, or given to ``load``, takes effect or is refused."""

    #: Settings that something has been built from. ``load`` can change them, but for ``policy_kwargs``.
    fixed_settings: ClassVar[frozenset[str]] = frozenset(_CONTAINERS)
    #: The settings whose assignment is watched. There are none until the model is built.
    _watched: frozenset[str] = frozenset()
    #: Attributes that are too large or too short-lived for ``save``, and that ``checkpoint`` keeps.
    only_in_checkpoints: ClassVar[tuple[str, ...]] = ()
    _is_resumed = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.format_version = migrations.FORMAT_VERSION
        if "policy_kwargs" in kwargs:  # SAC writes into them.
            kwargs["policy_kwargs"] = copy_containers(kwargs["policy_kwargs"])
        super().__init__(*args, **kwargs)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._watched:
            self._assign(name, value)
        else:
            object.__setattr__(self, name, value)

    @property
    def is_learning(self) -> bool:
        """Whether a call to ``learn`` is under way."""
        return self in _RUNNING

    @property
    def running_callback(self) -> BaseCallback | None:
        """That of the call to ``learn`` that is under way."""
        return _RUNNING.get(self)

    def save(self, *args: Any, **kwargs: Any) -> None:
        self._refuse_changes_in_place()
        check_finite(self)
        super().save(*args, **kwargs)

    @classmethod
    def load(
        cls,
        path: Any,
        env: GymEnv | None = None,
        device: torch.device | str = "auto",
        custom_objects: dict[str, Any] | None = None,
        print_system_info: bool = False,
        force_reset: bool = True,
        **kwargs: Any,
    ) -> Self:
        """As SB3's. ``kwargs`` replace settings. A seeded model goes on with numbers that it has not yet drawn."""
        stored, settings = migrations.stored_attributes(path), _settings(cls)
        if "stats_window_size" in kwargs:
            kwargs["_stats_window_size"] = kwargs.pop("stats_window_size")
        known = {*constructor_parameters(cls).keys() - _NOT_SETTINGS, *stored}
        for name in kwargs.keys() - known:
            raise TypeError(f"{cls.__name__}.load: {unknown('setting', name, settings)}")
        overrides = migrations.missing_settings(stored, settings) | kwargs | {"_requested_device": device}
        custom_objects, system_info = custom_objects or {}, migrations.stored_text(path, "system_info.txt")
        custom_objects = custom_objects | stored_code.replacements(stored, system_info, custom_objects | kwargs)
        # Seeding sets the global generators, which a model that is learning may be drawing from.
        with own_randomness() if _RUNNING else nullcontext():
            # The file is read on the CPU, since it holds float64 tensors, which not every device takes.
            model = super().load(path, env, "cpu", custom_objects, print_system_info, force_reset, **overrides)
        for name in model._get_torch_save_params()[1]:
            if (tensor := recursive_getattr(model, name)) is not None:
                tensor.data = tensor.data.to(model.device)
        migrations.migrate(model)
        model.on_load({name for name in settings & stored.keys() if getattr(model, name, None) != stored[name]})
        return model

    def checkpoint(self, path: str | Path) -> None:
        """Write all that ``resume`` needs, from a callback or between calls to ``learn``. ``load`` opens the file too.

        An earlier file of that name stays until the new one is whole.
        """
        checkpoints.write(self, path, self._state_dict(), self._can_go_on_in_episode())

    @classmethod
    def resume(cls, path: str | Path, env: GymEnv | str, device: torch.device | str = "auto") -> Self:
        """The model of a checkpoint, on an environment made like its own. ``learn`` makes the steps that remain."""
        model = cls.load(path, maybe_make_env(env, 0), device, force_reset=False)
        model._load_state_dict(*checkpoints.read(model, path))
        model._is_resumed = True
        return model

    def _state_dict(self) -> dict[str, Any]:
        """What a run has besides what ``save`` writes, part by part."""
        return {"attributes": {name: getattr(self, name) for name in self.only_in_checkpoints}}

    def _load_state_dict(self, state: dict[str, Any], goes_on_in_episode: bool) -> None:
        vars(self).update(state["attributes"])
        if not goes_on_in_episode:
            self._last_obs = None

    def _can_go_on_in_episode(self) -> bool:
        return True

    def on_load(self, changed: set[str]) -> None:
        """Called once the weights are in place. ``changed`` has every plain setting that differs from the file's."""

    def _steps_ever_made(self) -> int:
        return self.num_timesteps

    def _seed_as_continued(self) -> None:
        self.set_random_seed(None if self.seed is None else continued_seed(self.seed, self._steps_ever_made()))

    @contextmanager
    def _building(self) -> Iterator[None]:
        """Around the part of ``_setup_model`` that reads and converts the settings."""
        self._watched = frozenset()
        if "_requested_device" in vars(self):
            self.device = get_device(vars(self)["_requested_device"])
        # The caller may go on to use the same dictionary for another model.
        self.policy_kwargs = copy_containers(self.policy_kwargs)
        for name in _settings(type(self)):
            check_limit(name, getattr(self, name, None))
        yield
        self._built_from = {name: copy_containers(getattr(self, name)) for name in _CONTAINERS}
        self._watched = _settings(type(self))

    def _assign(self, name: str, value: Any) -> None:
        earlier = vars(self).get(name)
        if self._is_fixed_setting(name):
            if repr(value) != repr(earlier):
                raise AttributeError(self._is_fixed(name))
            return
        check_limit(name, value)
        vars(self)[name] = value
        try:
            self.apply_setting(name)
        except Exception:
            vars(self)[name] = earlier
            raise

    def _is_fixed_setting(self, name: str) -> bool:
        return name in self.fixed_settings

    def apply_setting(self, name: str) -> None:
        """Check a setting that has just been assigned, and bring up to date what was derived from it."""
        if name == "learning_rate":
            self._setup_lr_schedule()
        elif name == "seed":
            self._seed_as_continued()

    def _refuse_changes_in_place(self) -> None:
        for name, built_from in self._built_from.items():
            if repr(getattr(self, name)) != repr(built_from):
                vars(self)[name] = copy_containers(built_from)
                raise AttributeError(f"{self._is_fixed(name)}. The change made to it in place has been undone")

    def _is_fixed(self, name: str) -> str:
        taker = "the constructor" + ("" if name == "policy_kwargs" else f", or to load(path, env, {name}=...)")
        return f"{type(self).__name__}: {name} can't change once the model is built. Give it to {taker}"

    @contextmanager
    def _learning(self) -> Iterator[None]:
        """Around all of ``learn``."""
        if self.env is None:
            raise ValueError(f"{type(self).__name__} has no environment: pass env to load, or call set_env")
        self._refuse_changes_in_place()
        stored_code.refuse_lost_schedules(self)
        _RUNNING[self], self._is_resumed = None, False
        try:
            yield
        except BaseException:
            # SB3 closes them only at a normal end. Left open in a notebook, one takes over all that is printed.
            close_progress_bars(_RUNNING[self])
            raise
        finally:
            _RUNNING.pop(self, None)

    def _init_callback(self, callback: MaybeCallback, progress_bar: bool = False) -> BaseCallback:
        callback = super()._init_callback(callback, progress_bar)
        if self.is_learning:
            _RUNNING[self] = callback
        return callback

    @classmethod
    def _wrap_env(cls, env: GymEnv, verbose: int = 0, monitor_wrapper: bool = True) -> VecEnv:
        if isinstance(env, gym.vector.VectorEnv):
            raise ValueError(
                f"{cls.__name__} can't train on Gymnasium's VectorEnv ({type(env).__name__}), only on SB3's VecEnv."
                " Make one with stable_baselines3.common.env_util.make_vec_env(ENV_ID, n_envs)"
            )
        return super()._wrap_env(env, verbose, monitor_wrapper)

    def _excluded_save_params(self) -> list[str]:
        return [
            *super()._excluded_save_params(),
            "_watched",
            "_built_from",
            "_requested_device",
            "_is_resumed",
            *self.only_in_checkpoints,
        ]


def check_finite(model: BaseAlgorithm) -> None:
    for name, tensor in model.policy.state_dict().items():
        if not torch.isfinite(tensor).all():
            raise DivergenceError(f"{type(model).__name__} has diverged ({name} is not finite) and is not saved")


@cache
def _settings(cls: type) -> frozenset[str]:
    ours = next(each for each in cls.__mro__ if each.__module__.startswith("devrl_sb3."))
    return frozenset({*getattr(cls, "settings", constructor_parameters(ours))}.difference(_NOT_SETTINGS))
