"""The base of every gradient learner, ours or a user's."""

import inspect
import math
import warnings
from typing import Any, ClassVar, Literal

import numpy as np

from devrl_common.structs import Struct
from devrl_sb3.networks.compiled import CompiledNetwork
from devrl_sb3.networks.kinds import Actor, Kind
from devrl_sb3.networks.optimizers import AUTOMATIC, UNLIMITED
from devrl_sb3.overrides import is_overridden
from devrl_sb3.settings import Fraction, FractionUnderOne, Limit, Positive, PositiveFraction, Rate, Sigma
from devrl_sb3.training import registry
from devrl_sb3.training.base_agent import BaseAgent
from devrl_sb3.training.behaviour import Behaviour
from devrl_sb3.training.exploration import Exploration, ExplorationKind, OwnExploration
from devrl_sb3.training.learning import Learning, RewardScaling
from devrl_sb3.training.rules import is_rule
from devrl_sb3.training.schedules import SigmaSchedule, duration, is_schedule, rate_schedule

#: A run's schedules are followed in at least this many stages, none of which has more than this many decisions.
_STAGES, _LONGEST_STAGE = 1000, 256
_RATES = ("learning_rate", "critic_learning_rate")


class Agent(BaseAgent):
    """An actor that explores, and the networks that teach it.

    A subclass declares its settings as annotated attributes, lists its ``networks``, names a ``feed``, and writes
    ``update`` as a `rule`.

    :param learning_rate: the actor's; a number, a `Linear` schedule, or a function of the share of training left.
    :param critic_learning_rate: the critic's, likewise.
    :param sigma: the Gaussian's spread, where actions span [-1, 1]: one for all or for each, or a schedule of either.
    :param gamma: the discount.
    :param reward_scale: multiplies rewards. ``"auto"`` divides them by the RMS of the discounted returns so far.
    :param typical_return: what ``"auto"`` makes of that RMS.
    :param reward_clip: the largest size of a reward that is learned from, before scaling. Logs show true returns.
    :param max_grad_norm: the largest norm of a network's gradient. ``"auto"`` is 1.5 times that of its recent ones.
    :param exploration: a Gaussian around the actor's output, truncated or clipped, or uniform actions at times.
    :param noise_correlation: of the Gaussian's noise with that of the decision before.
    :param epsilon: how often ``"epsilon_greedy"`` takes a uniform action.
    """

    learning_rate: Rate = 3e-4  # type: ignore[assignment]
    critic_learning_rate: Rate = 1e-3
    sigma: Sigma = 0.2
    gamma: Fraction = 0.97
    reward_scale: Positive | Literal["auto"] = "auto"
    typical_return: Positive = 1.0
    reward_clip: Positive | None = None
    max_grad_norm: Limit = None
    exploration: ExplorationKind = "gaussian"
    noise_correlation: FractionUnderOne = 0.0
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
        logged = dict(zip(_RATES, self._rates(self._wind_clock(None)), strict=True))
        logged |= {"reward_scale": self._scaling.scale.item()} | {name: self.state[name] for name in self.initial_state}
        logged["sigma"] = self._exploration.sigma.mean()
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
            self._exploration.discard_noise()

    def require_output(self, activation: str, setting: str) -> None:
        """For ``check_settings``: refuse a setting that is on, unless the actor's output has this activation."""
        output = (self._policy_defaults | (self.policy_kwargs or {})).get("output_activation", "tanh")
        if (value := getattr(self, setting)) and output != activation:
            needed, off = {"output_activation": activation}, f"{setting}={type(value)()}"
            raise ValueError(f"{type(self).__name__}: {setting}={value} needs policy_kwargs={needed}; or give {off}")

    def require_densities(self, reason: str) -> None:
        """For ``check_settings``: refuse any exploration but independent draws of the truncated Gaussian."""
        if self.exploration != "gaussian" or self.noise_correlation:
            needed = "exploration='gaussian' and noise_correlation=0"
            raise ValueError(f"{type(self).__name__}: {reason} needs densities, so {needed}")

    def warmup_steps(self) -> int:
        """For how many of its first steps the agent takes uniform actions."""
        return 0

    def start_state(self) -> None:
        self._return_moments = np.zeros(2)
        #: The share of training that was left, and the count of steps, where the schedules were last followed.
        self._stage: tuple[float, int] | None = None
        self._clock = np.zeros(1)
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
        self._exploration = Exploration(
            self._rng, shape, **{name: getattr(self, name) for name in Exploration.settings}
        )
        self._follow_sigma()
        scaling = {name: self._as_number(name) for name in _SCALING}
        self._scaling = RewardScaling(self.n_envs, self._return_moments, **scaling)
        # Before the networks are bound, since Rprop takes its first step size from the rate.
        for name in self.policy.trained():
            for group in getattr(self.policy, name).optimizer.param_groups:
                group["lr"] = self._rates(1.0)[name != "actor"]

    def _make_behaviour(self) -> Behaviour:
        return Behaviour(self.policy, self.rollout, self._explorer())

    def _make_learning(self) -> Learning:
        hidden = {*BaseAgent.settings, *_RATES, "reward_scale", "reward_clip"}
        self._rule_settings = Struct(**{name: self._for_rule(name) for name in self.settings if name not in hidden})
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
        learning.n_updates[0] = self._n_updates
        self._set_rates(learning)
        self._set_gradient_limit(learning)
        return learning

    def _for_rule(self, name: str) -> Any:
        """A σ that is not one constant number comes as each action's present one."""
        value = getattr(self, name)
        return self._exploration.sigma if name == "sigma" and not isinstance(value, float) else value

    def _set_gradient_limit(self, learning: Learning) -> None:
        for network in learning.trained:
            network.gradient_limit[0] = AUTOMATIC if self.max_grad_norm == "auto" else self.max_grad_norm or UNLIMITED

    def _follow_sigma(self) -> None:
        self._exploration.sigma[:] = self.sigma_schedule(self._wind_clock(self._stage))

    def _wind_clock(self, stage: tuple[float, int] | None) -> float:
        """Set the schedules' count of steps to a stage's, or to the present. Returns the share of training left."""
        remaining, self._clock[0] = stage or (self._current_progress_remaining, self._steps_ever_made())
        return min(max(remaining, 0.0), 1.0)  # Several environments overshoot the budget.

    def _explorer(self) -> Exploration | OwnExploration:
        return OwnExploration(self.explore) if is_overridden(self, ["explore"]) else self._exploration

    def _needs_every_step(self) -> bool:
        is_compiled = isinstance(self._networks["actor"], CompiledNetwork)
        return self._feed.step is not None and not (is_compiled and is_rule(self.update))

    def _before_rollout(self, steps: int) -> int:
        warmup = math.ceil((self.warmup_steps() - self._steps_ever_made()) / self.n_envs)
        self._exploration.is_warming_up[0] = warmup > 0
        steps = min(steps, warmup) if warmup > 0 else steps
        if followed := self._followed_settings():
            # By stages, since a schedule is Python. They don't depend on where the rollouts end.
            shortest = min(duration(each, self._total_timesteps) for each in followed)
            stage = min(max(shortest // (_STAGES * self.n_envs), 1), _LONGEST_STAGE)
            made = self._steps_ever_made() // self.n_envs % stage
            # After an episode too, since a study may run a schedule over its episodes.
            if not made or self._stage is None or self._last_episode_starts.any():  # type: ignore[union-attr]
                self._follow_schedules((1 - made) * self.n_envs)
            steps = min(steps, stage - made)
        self.rollout.sigma[:] = self._exploration.sigma
        return steps

    def _followed_settings(self) -> list[Any]:
        """The schedules that matter between updates."""
        followed: list[Any] = [self.sigma] if is_schedule(self.sigma) else []
        if self._has_schedule and self._feed.step is not None:
            rates = self.learning_rate, self.critic_learning_rate
            followed += [each for each in rates if is_schedule(each)] or [self.lr_schedule]
        return followed

    def _follow_schedules(self, ahead: int) -> None:
        """As they are so many steps from now."""
        remaining = 1 - (self.num_timesteps + ahead) / max(self._total_timesteps, 1)
        self._stage = remaining, self._steps_ever_made() + ahead
        self._follow_sigma()
        if self._learner is not None:
            self._set_rates(self._learner)

    def _setup_learn(self, *args: Any, **kwargs: Any) -> Any:
        result = super()._setup_learn(*args, **kwargs)
        self._stage = None  # Fractions are of this call.
        return result

    def _learn_from(self, rollout: Any) -> None:
        if self._has_schedule and self._feed.step is None:
            self._set_rates(self._learner)
        super()._learn_from(rollout)

    def _cut_episodes(self) -> None:
        super()._cut_episodes()
        self._scaling.returns[:] = 0

    def _rates(self, remaining: float) -> tuple[float, float]:
        return self.lr_schedule(remaining), self.critic_lr_schedule(remaining)

    def _set_rates(self, learning: Learning) -> None:
        rates = self._rates(self._wind_clock(self._stage if self._feed.step else None))
        for index, network in enumerate(learning.trained):
            network.set_learning_rate(rates[min(index, 1)])

    def _setup_lr_schedule(self) -> None:
        self.lr_schedule, self.critic_lr_schedule = (rate_schedule(getattr(self, name), self._clock) for name in _RATES)
        self.sigma_schedule = SigmaSchedule(self.sigma, math.prod(self.action_space.shape or ()), self._clock)
        self._constant_schedules: tuple[Any, ...] = (self.lr_schedule, self.critic_lr_schedule)
        if is_schedule(self.learning_rate) or is_schedule(self.critic_learning_rate):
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
        if name in Exploration.settings:
            self._exploration.set(name, value)
        if name in (*_RATES, "sigma"):
            self._setup_lr_schedule()
            self._follow_sigma()
        if self._learner is None:
            return
        if name in _RATES:
            self._set_rates(self._learner)
        self._set_gradient_limit(self._learner)
        for struct in (self._rule_settings, self._learner.feed):
            if hasattr(struct, name) and not struct.set(name, self._for_rule(name)):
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
        return ["policy", *(f"policy.{name}.optimizer" for name in self.policy.trained())], []

    def _excluded_save_params(self) -> list[str]:
        parts = ["_exploration", "_scaling", "_rule_settings", "_constant_schedules"]
        return [*super()._excluded_save_params(), *parts, "critic_lr_schedule", "sigma_schedule"]


_SCALING = ("gamma", "reward_clip", "reward_scale", "typical_return")
