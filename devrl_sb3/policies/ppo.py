"""The policies of ``DevPPO``."""

from typing import Any

import numpy as np
import torch
from stable_baselines3.common import policies as stock
from stable_baselines3.common.distributions import Distribution
from stable_baselines3.common.type_aliases import Schedule

from devrl_sb3.development.body import LimbMasks
from devrl_sb3.development.layer import DevelopmentalLayer
from devrl_sb3.development.weights import LimbWeights, feeding, rest_locked
from devrl_sb3.policies.stock import Perceiving, StockPolicy, linears, narrow, open_log_prob


class OpenDistribution:
    """One of SB3's Gaussians, in which the locked actions are constants."""

    def __init__(self, whole: Distribution, motors: DevelopmentalLayer) -> None:
        self.whole = whole
        self.motors = motors
        self.distribution: Any = whole.distribution

    def get_actions(self, deterministic: bool = False) -> torch.Tensor:
        return self.motors(self.whole.get_actions(deterministic))

    def sample(self) -> torch.Tensor:
        return self.get_actions(deterministic=False)

    def mode(self) -> torch.Tensor:
        return self.get_actions(deterministic=True)

    def log_prob(self, actions: torch.Tensor) -> torch.Tensor:
        return open_log_prob(self.whole, actions, self.motors.openness)

    def entropy(self) -> torch.Tensor | None:
        if getattr(self.whole, "bijector", None) is not None:
            return None  # A squashed Gaussian has no closed form, and PPO then estimates it from log_prob.
        return (self.distribution.entropy() * self.motors.openness).sum(dim=1)


class _PerceivingPolicy(Perceiving, stock.BasePolicy):
    """Stands behind ActorCriticPolicy, some of whose methods reach ``extract_features`` through ``super()``."""


class MlpPolicy(StockPolicy, stock.ActorCriticPolicy, _PerceivingPolicy):  # type: ignore[misc]
    def forward(self, obs: torch.Tensor, deterministic: bool = False) -> tuple[torch.Tensor, ...]:  # type: ignore[override]
        """A drawn action is for training, which needs it as it was drawn. The deterministic one is what is exported."""
        actions, *others = super().forward(obs, deterministic)
        return self._as_sent(actions) if deterministic else actions, *others

    def _predict(self, observation: Any, deterministic: bool = False) -> torch.Tensor:
        return self._as_sent(super()._predict(observation, deterministic))

    def _as_sent(self, actions: torch.Tensor) -> torch.Tensor:
        if not self.body.is_weak[0] or self.squash_output:
            return self.body.weaken(actions)
        low, high = (torch.tensor(getattr(self.action_space, name)).to(actions) for name in ("low", "high"))
        return self.body.weaken(actions.reshape(-1, *low.shape).clamp(low, high))

    def limb_weights(self) -> list[LimbWeights]:
        hidden = self.mlp_extractor
        firsts = (linears(hidden.policy_net, self.action_net)[0], linears(hidden.value_net, self.value_net)[0])
        outputs = feeding(linears(self.action_net)[0], self.body.motors) if self.body.motors.size else []
        return self._sensor_weights(*firsts) + outputs

    def _rest_locked_outputs(self) -> None:
        if self.body.motors.size:
            rest_locked(linears(self.action_net)[0], self.body.motors, self.squash_output)

    def _narrow_spread(self, opened: np.ndarray, others: np.ndarray) -> None:
        narrow(self.log_std, opened, others)

    def _get_action_dist_from_latent(self, latent_pi: torch.Tensor) -> Any:
        whole = super()._get_action_dist_from_latent(latent_pi)
        return whole if self.body.motors.is_open else OpenDistribution(whole, self.body.motors)

    def _build(self, lr_schedule: Schedule) -> None:
        self.body = LimbMasks(self.observation_space, self.action_space, scaled=self.squash_output)
        super()._build(lr_schedule)


class CnnPolicy(MlpPolicy, stock.ActorCriticCnnPolicy):  # type: ignore[misc]
    """For images."""


class MultiInputPolicy(MlpPolicy, stock.MultiInputActorCriticPolicy):  # type: ignore[misc]
    """For Dict observations."""


ALIASES: dict[str, type[stock.BasePolicy]] = {cls.__name__: cls for cls in (MlpPolicy, CnnPolicy, MultiInputPolicy)}
