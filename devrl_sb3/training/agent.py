"""The base of every gradient learner, ours or a user's."""

import inspect
import warnings
from typing import Any, ClassVar, Literal

import numpy as np
from stable_baselines3.common.utils import FloatSchedule

from devrl_common.structs import Struct
from devrl_sb3.networks.compiled import CompiledNetwork
from devrl_sb3.networks.kinds import Actor, Kind, Target
from devrl_sb3.overrides import is_overridden
from devrl_sb3.settings import Fraction, Positive, PositiveFraction, Rate
from devrl_sb3.training import registry
from devrl_sb3.training.base_agent import BaseAgent
from devrl_sb3.training.behaviour import Behaviour, Exploration, OwnExploration
from devrl_sb3.training.learning import Learning, RewardScaling
from devrl_sb3.training.rules import is_rule

#: With a schedule, the rates of a rollout's steps are found before it starts, so it should not be long.
_LONGEST_WITH_SCHEDULE = 64
_RATES = ("learning_rate", "critic_learning_rate")


class Agent(BaseAgent):
    """An actor that explores, and the networks that teach it.

    A subclass declares its settings as annotated attributes, lists its ``networks``, names a ``feed``, and writes
    ``update`` as a `rule`.

    :param learning_rate: the actor's; a number, or a function of the share of training that remains.
    :param critic_learning_rate: the critic's, likewise.
    :param sigma: the Gaussian's spread, where actions span [-1, 1].
    :param gamma: the discount.
    :param reward_scale: multiplies rewards. ``"auto"`` divides them by the RMS of the discounted returns so far.
    :param reward_clip: the largest size of a reward that is learned from, before scaling. Logs show true returns.
    :param exploration: a Gaussian around the actor's output, truncated to the bounds, or uniform actions at times.
    :param epsilon: how often ``"epsilon_greedy"`` takes a uniform action.
    """

    learning_rate: Rate = 3e-4
    critic_learning_rate: Rate = 1e-3
    sigma: Positive = 0.2
    gamma: Fraction = 0.97
    reward_scale: Positive | Literal["auto"] = "auto"
    reward_clip: Positive | None = None
    exploration: Literal["gaussian", "epsilon_greedy"] = "gaussian"
    epsilon: PositiveFraction = 0.1

    #: By the names that the rule finds them under in ``nets``.
    networks: ClassVar[dict[str, Kind]]
    update: ClassVar[Any]
    #: Numbers that the rule keeps from one update to the next, with their first values. They are saved and logged.
    initial_state: ClassVar[dict[str, float]] = {}
    #: Whether each batch goes into the input statistics of every network before the rule sees it.
    observes_batches: ClassVar[bool] = True
    search_space: ClassVar[registry.SearchSpace] = registry.GRADIENT_SPACE
    policy_defaults: ClassVar[dict[str, Any]] = {
        "weight_init": "fan_in",
        "adam_beta1": 0.5,
        "normalize_actor_input": True,
        "normalize_critic_input": True,
        "input_decay": 1.0,
        "input_clip": 5.0,
    }

    @property
    def state(self) -> Any:
        """The rule's ``state``: each number of ``initial_state`` is an attribute."""
        return self._state.view(np.recarray)[0]

    def explore(self, proposed: np.ndarray) -> np.ndarray:
        """The actions to take, for the actor's outputs. An override is Python, so its runs are not fused."""
        return self._exploration.sample(proposed)

    def dump_logs(self) -> None:
        logged = dict(zip(_RATES, self._rates(self._current_progress_remaining), strict=True))
        logged |= {"reward_scale": self._scaling.scale.item()} | {name: self.state[name] for name in self.initial_state}
        if self._learner is not None:
            logged |= self._learner.logged
            if not np.isnan(loss := self._learner.critic_loss.item()):
                logged["critic_loss"] = loss
        for name, value in logged.items():
            self.logger.record(f"train/{name}", value)
        super().dump_logs()

    def set_random_seed(self, seed: int | None = None) -> None:
        super().set_random_seed(seed)
        if hasattr(self, "_exploration"):
            self._exploration.used[0] = len(self._exploration.noise)

    def require_linear_output(self, setting: str) -> None:
        """For ``check_settings``."""
        output = (self._policy_defaults | (self.policy_kwargs or {})).get("output_activation")
        if getattr(self, setting) and output != "linear":
            name = type(self).__name__
            raise ValueError(f"{name}: {setting}=True needs policy_kwargs={{'output_activation': 'linear'}}")

    def start_state(self) -> None:
        self._return_moments = np.zeros(2)
        self._state = np.array([tuple(self.initial_state.values())], [(name, float) for name in self.initial_state])

    def _policy_needs(self) -> dict[str, Any]:
        missing = [name for name in ("networks", "feed", "update") if not hasattr(self, name)]
        if missing or [name for name, kind in self.networks.items() if isinstance(kind, Actor)] != ["actor"]:
            demand = f"define {' and '.join(missing)}" if missing else "have one Actor() in networks, named 'actor'"
            raise TypeError(f"{type(self).__name__} should {demand}")
        return {"networks": {name: kind.role for name, kind in self.networks.items() if name != "actor"}}

    def _setup_model(self) -> None:
        super()._setup_model()
        shape = self.rollout.action.shape[1:]
        self._exploration = Exploration(self._rng, shape, self.sigma, self.epsilon, self.exploration)
        self._scaling = RewardScaling(self.n_envs, self._return_moments, *map(self._as_number, _SCALING))
        # Before the networks are bound, since Rprop takes its first step size from the rate.
        for name in self._trained():
            for group in getattr(self.policy, name).optimizer.param_groups:
                group["lr"] = self._rates(1.0)[name != "actor"]

    def _make_behaviour(self) -> Behaviour:
        return Behaviour(self.policy, self.rollout, self._explorer())

    def _make_learning(self) -> Learning:
        hidden = {*BaseAgent.settings, *_RATES, "reward_scale", "reward_clip"}
        self._rule_settings = Struct(**{name: getattr(self, name) for name in self.settings if name not in hidden})
        takes_state = len(inspect.signature(self.update).parameters) > 3
        learning = Learning(
            self.update,
            self._networks,
            self._explorer(),
            (self._rule_settings, self.state) if takes_state else (self._rule_settings,),
            self._feed,
            self._scaling,
            self.rollout,
            self.observes_batches,
            self._normalization if self._feed.memory is not None else None,
        )
        if learning.failed_to_compile:
            message = f"{type(self).__name__}.update runs as Python, which is slower: {learning.failed_to_compile}"
            warnings.warn(message, stacklevel=1)
        self._set_rates(learning)
        return learning

    def _explorer(self) -> Exploration | OwnExploration:
        return OwnExploration(self.explore) if is_overridden(self, ["explore"]) else self._exploration

    def _needs_every_step(self) -> bool:
        is_compiled = isinstance(self._networks["actor"], CompiledNetwork)
        return self._feed.step is not None and not (is_compiled and is_rule(self.update))

    def _before_rollout(self, steps: int) -> None:
        if self._has_schedule and self._feed.step is not None:
            for time in range(steps - 1):
                made = self.num_timesteps + (time + 1) * self.n_envs
                self._learner.rates[time] = self._rates(1 - made / self._total_timesteps)

    def _bind(self) -> None:
        super()._bind()
        if self._has_schedule and self._feed.step is not None:
            self._longest_rollout = min(self._longest_rollout, _LONGEST_WITH_SCHEDULE)

    def _learn_from(self, rollout: Any) -> None:
        if self._has_schedule:
            self._learner.rates[rollout.length.item() - 1] = np.nan
            self._set_rates(self._learner)
        super()._learn_from(rollout)

    def _cut_episodes(self) -> None:
        super()._cut_episodes()
        self._scaling.returns[:] = 0

    def _trained(self) -> list[str]:
        return ["actor", *(name for name, kind in self.networks.items() if not isinstance(kind, Actor | Target))]

    def _rates(self, remaining: float) -> tuple[float, float]:
        remaining = max(remaining, 0.0)  # Several environments overshoot the budget.
        return self.lr_schedule(remaining), self.critic_lr_schedule(remaining)

    def _set_rates(self, learning: Learning) -> None:
        rates = self._rates(self._current_progress_remaining)
        for index, network in enumerate(learning.trained):
            network.set_learning_rate(rates[min(index, 1)])

    def _setup_lr_schedule(self) -> None:
        super()._setup_lr_schedule()
        self.critic_lr_schedule = FloatSchedule(self.critic_learning_rate)
        self._constant_schedules: tuple[Any, ...] = (self.lr_schedule, self.critic_lr_schedule)
        if callable(self.learning_rate) or callable(self.critic_learning_rate):
            self._constant_schedules = ()

    @property
    def _has_schedule(self) -> bool:
        """SB3's users also assign ``lr_schedule`` itself."""
        return self._constant_schedules != (self.lr_schedule, self.critic_lr_schedule)

    def _as_number(self, name: str) -> float:
        return 0.0 if getattr(self, name) in (None, "auto") else getattr(self, name)

    def apply_setting(self, name: str) -> None:
        super().apply_setting(name)
        value = getattr(self, name)
        if name in _SCALING:
            self._scaling.set(name, self._as_number(name))
        if name in ("sigma", "epsilon", "exploration"):
            self._exploration.set(name, value)
        if name in _RATES:
            self._setup_lr_schedule()
        if self._learner is None:
            return
        if name in _RATES:
            self._learner.rates[:] = np.nan
            self._set_rates(self._learner)
        for struct in (self._rule_settings, self._learner.feed):
            if hasattr(struct, name) and not struct.set(name, value):
                self._networks = None  # It has another type, which the rule has to be compiled for.

    def _state_dict(self) -> dict[str, Any]:
        return super()._state_dict() | {"arrays": [each.copy() for each in self._arrays()]}

    def _load_state_dict(self, state: dict[str, Any], goes_on_in_episode: bool) -> None:
        super()._load_state_dict(state, goes_on_in_episode)
        for own, stored in zip(self._arrays(), state["arrays"], strict=True):
            own[:] = stored

    def _arrays(self) -> tuple[np.ndarray, ...]:
        return self._exploration.noise, self._exploration.used, self._scaling.returns, self._scaling.scale

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        return ["policy", *(f"policy.{name}.optimizer" for name in self._trained())], []

    def _excluded_save_params(self) -> list[str]:
        parts = ["_exploration", "_scaling", "_rule_settings", "critic_lr_schedule", "_constant_schedules"]
        return [*super()._excluded_save_params(), *parts]


_SCALING = ("gamma", "reward_clip", "reward_scale")
