"""What the gradient learners share: exploration, rates, the reward scale, and steps that recur in the rules."""

from typing import Any, ClassVar, Literal

import numpy as np
from stable_baselines3.common.preprocessing import get_action_dim
from stable_baselines3.common.type_aliases import GymEnv
from stable_baselines3.common.utils import FloatSchedule, update_learning_rate

from devrl_sb3.algorithms.learner import Learner
from devrl_sb3.algorithms.stretch import Stretch
from devrl_sb3.maths.actions import hold
from devrl_sb3.maths.exploration import Noise, epsilon_greedy, truncated_gaussian
from devrl_sb3.maths.returns import loss_gradient, take_in
from devrl_sb3.overrides import is_overridden
from devrl_sb3.policies.thesis import MlpPolicy
from devrl_sb3.settings import Fraction, Positive, PositiveFraction, Rate

Policy = str | type[MlpPolicy]
Env = GymEnv | str | None
RewardScale = Positive | Literal["auto"]


class ActorCritic(Learner):
    """An actor that explores, and a critic.

    :param learning_rate: the actor's; a number, or a function of the share of training that remains.
    :param critic_learning_rate: the critic's, likewise.
    :param gamma: the discount.
    :param reward_scale: multiplies rewards. ``"auto"`` divides them by the RMS of the discounted returns so far.
    :param reward_clip: the largest size of a reward that is learned from, before scaling. Logs show true returns.
    :param exploration: a Gaussian around the actor's output, truncated to the bounds, or uniform actions at times.
    :param sigma: the Gaussian's spread, where actions span [-1, 1].
    :param epsilon: how often ``"epsilon_greedy"`` takes a uniform action.
    """

    critic_kind: ClassVar[Literal["v", "q"]]
    error_clip: float | None = None
    policy_defaults: ClassVar[dict[str, Any]] = {
        "weight_init": "fan_in",
        "adam_beta1": 0.5,
        "normalize_actor_input": True,
        "normalize_critic_input": True,
        "input_decay": 1.0,
        "input_clip": 5.0,
    }

    def __init__(
        self,
        policy: Policy,
        env: Env,
        learning_rate: Rate,
        critic_learning_rate: Rate,
        *,
        sigma: Positive,
        gamma: Fraction = 0.97,
        reward_scale: RewardScale = "auto",
        reward_clip: Positive | None = None,
        exploration: Literal["gaussian", "epsilon_greedy"] = "gaussian",
        epsilon: PositiveFraction = 0.1,
        **kwargs: Any,
    ) -> None:
        self.learning_rate = learning_rate
        self.critic_learning_rate = critic_learning_rate
        self.gamma = gamma
        self.reward_scale = reward_scale
        self.reward_clip = reward_clip
        self.exploration = exploration
        self.sigma = sigma
        self.epsilon = epsilon
        self._return_moments = np.zeros(2)
        super().__init__(policy, env, **kwargs)

    def dump_logs(self) -> None:
        for name, rate in zip(("learning_rate", "critic_learning_rate"), self._rates(), strict=True):
            self.logger.record(f"train/{name}", rate)
        self.logger.record("train/reward_scale", self._scale)
        if len(self._critic_errors):
            self.logger.record("train/critic_loss", float(np.mean(np.square(self._critic_errors, dtype=float))))
        super().dump_logs()

    def set_random_seed(self, seed: int | None = None) -> None:
        super().set_random_seed(seed)
        self._noise = Noise(self._rng, (self.n_envs, get_action_dim(self.action_space)))

    def _decide(
        self, observations: np.ndarray, sensor_mask: np.ndarray, motor_mask: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        proposed = self._actor.act(observations, sensor_mask, motor_mask)
        if self.exploration == "gaussian" and not self._explores_itself:
            taken = truncated_gaussian(proposed, self.sigma, self._noise.take())
        else:
            taken = self._explore(proposed)
        if len(motor_mask):
            hold(taken, proposed, motor_mask)
        return proposed, taken

    def _stretch(self, observations: np.ndarray, length: int) -> Stretch | None:
        if self.exploration != "gaussian":
            return None
        return Stretch(self.policy, self._actor, observations, length, self.sigma, self._noise)

    def _take_in(self, rewards: np.ndarray, dones: np.ndarray, returns: np.ndarray) -> None:
        """Before an update: clip new rewards in place, and bring the reward scale and the rates up to date."""
        self._scale = take_in(rewards, dones, returns, self._return_moments, *self._reward_settings())
        if self._has_schedule:
            self._set_rates()

    def _reward_settings(self) -> tuple[float, float, float]:
        return self.gamma, self.reward_clip or 0.0, 0.0 if self.reward_scale == "auto" else self.reward_scale

    def _explore(self, proposed: np.ndarray) -> np.ndarray:
        """a ~ μ."""
        if self.exploration == "gaussian":
            return truncated_gaussian(proposed, self.sigma, self._rng.random(proposed.shape))
        return epsilon_greedy(proposed, self.epsilon, self._rng)

    def _fit_critic(self, values: np.ndarray, targets: np.ndarray, steps: int = 1, reset: bool = False) -> None:
        """Descend towards the targets. The critic's latest call must be the one that gave ``values``."""
        if reset:
            self._critic.reset()
        for step in range(steps):
            if step or reset:
                values = self._critic.again()
            self._critic_errors = errors = values - targets
            self._critic.descend(loss_gradient(errors, self.error_clip or 0.0))

    def _mean_q(self, observations: np.ndarray, proposed: np.ndarray, draws: int) -> np.ndarray:
        """The mean of Q(s, a′) over draws a′ ~ μ."""
        actions = self._explore(proposed.repeat(draws, axis=0))
        return self._critic(observations.repeat(draws, axis=0), actions).reshape(-1, draws).mean(axis=1)

    def _observe(self, observations: np.ndarray) -> None:
        self._actor.observe(observations)
        self._critic.observe(observations)

    def _renormalized(self, observations: np.ndarray) -> np.ndarray:
        """Observations out of a memory, as VecNormalize would give them now."""
        if self._normalization is None or not self._keeps_experience():
            return observations
        return self._normalization.normalized(observations)

    def _scaled(self, rewards: np.ndarray) -> np.ndarray:
        if self._normalization is not None and self._keeps_experience() and self.reward_scale != "auto":
            rewards = self._normalization.normalizer.normalize_reward(rewards)
        return rewards if self._scale == 1 else rewards * self._scale

    def _require_linear_output(self) -> None:
        if (self._policy_defaults | self.policy_kwargs).get("output_activation") != "linear":
            raise ValueError(
                f"{type(self).__name__}: invert_gradients=True needs policy_kwargs={{'output_activation': 'linear'}}"
            )

    def _rates(self) -> tuple[float, float]:
        remaining = max(self._current_progress_remaining, 0.0)  # Several environments overshoot the budget.
        return self.lr_schedule(remaining), self.critic_lr_schedule(remaining)

    def _set_rates(self) -> None:
        for optimizer, rate in zip(self._optimizers(), self._rates(), strict=True):
            update_learning_rate(optimizer, rate)

    def _optimizers(self) -> tuple[Any, Any]:
        # Looking a module up in the policy is slow, and a schedule does this at every step.
        modules = self.policy._modules
        return modules["actor"].optimizer, modules["critic"].optimizer  # type: ignore[union-attr]

    def _bind(self) -> None:
        super()._bind()
        self._critic = self._networks["critic"]
        self._explores_itself = is_overridden(self, ["_explore"])
        self._set_rates()

    def _cut_episodes(self) -> None:
        self._before_unlock()
        self._returns[:] = 0

    def _setup_lr_schedule(self) -> None:
        super()._setup_lr_schedule()
        self.critic_lr_schedule = FloatSchedule(self.critic_learning_rate)
        self._has_schedule = callable(self.learning_rate) or callable(self.critic_learning_rate)

    def _apply_setting(self, name: str) -> None:
        super()._apply_setting(name)
        if name in ("learning_rate", "critic_learning_rate"):
            self._setup_lr_schedule()
            self._set_rates()

    def _setup_model(self) -> None:
        super()._setup_model()
        # Before the networks are bound, since Rprop takes its first step size from the rate.
        first_rates = self.lr_schedule(1.0), self.critic_lr_schedule(1.0)
        for optimizer, rate in zip(self._optimizers(), first_rates, strict=True):
            update_learning_rate(optimizer, rate)
        self._returns = np.zeros(self.n_envs)
        self._scale = 1.0 if self.reward_scale == "auto" else self.reward_scale
        self._critic_errors = np.empty(0)

    def _policy_needs(self) -> dict[str, Any]:
        return {"critic": self.critic_kind}

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        return ["policy", "policy.actor.optimizer", "policy.critic.optimizer"], []

    def _excluded_save_params(self) -> list[str]:
        transient = ["_critic", "_critic_errors", "_returns", "_scale", "_noise", "_has_schedule", "_explores_itself"]
        return [*super()._excluded_save_params(), "lr_schedule", "critic_lr_schedule", *transient]
