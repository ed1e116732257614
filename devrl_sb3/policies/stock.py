"""What the developing versions of SB3's own policies share."""

from typing import Any

import numpy as np
import torch
from stable_baselines3.common.distributions import (
    Distribution,
    SquashedDiagGaussianDistribution,
    StateDependentNoiseDistribution,
)
from stable_baselines3.common.policies import BaseModel, ContinuousCritic
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.type_aliases import PyTorchObs
from torch import nn

from devrl_sb3.development.body import LimbMasks
from devrl_sb3.development.weights import LimbWeights, fed_by, passes_on
from devrl_sb3.policies.developing import DevelopingPolicy


class Perceiving(BaseModel):
    """Masks observations on their way to the features extractor, and so after VecNormalize."""

    body: LimbMasks

    def extract_features(self, obs: PyTorchObs, features_extractor: BaseFeaturesExtractor) -> torch.Tensor:
        return super().extract_features(self.body.perceive(obs), features_extractor)


class Embodied(Perceiving):
    """An actor or a critic that is given its policy's body."""

    def __init__(self, *args: Any, body: LimbMasks, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.body = body

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | {"body": self.body}


class Critic(Embodied, ContinuousCritic):
    """Masks its action input too, which also undoes TD3's smoothing of a locked target action."""

    #: Whether it is given actions that are yet to be weakened.
    weakens = False

    def forward(self, obs: torch.Tensor, actions: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return super().forward(obs, self.body.motor_inputs(self.body.weaken(actions) if self.weakens else actions))

    def q1_forward(self, obs: torch.Tensor, actions: torch.Tensor) -> torch.Tensor:
        return super().q1_forward(obs, self.body.motor_inputs(actions))


class StockPolicy(DevelopingPolicy):
    def predict(
        self,
        observation: np.ndarray | dict[str, np.ndarray],
        state: tuple[np.ndarray, ...] | None = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = False,
    ) -> tuple[np.ndarray, tuple[np.ndarray, ...] | None]:
        with self.body.one_decision(deterministic):
            actions, state = super().predict(observation, state, episode_start, deterministic)
            return self.body.hold(actions, self.body.neutral_action), state

    def unscale_action(self, scaled_action: np.ndarray) -> np.ndarray:
        # Warm-up actions and noise pass through here too. The neutral is written last, as unscaling is inexact.
        return self.body.hold(super().unscale_action(scaled_action), self.body.neutral_action)

    def _sensor_weights(self, *first_layers: nn.Linear) -> list[LimbWeights]:
        if not passes_on(self.features_extractor_class, self.observation_space):
            return []
        return [weights for linear in first_layers for weights in fed_by(linear, self.body.sensors)]

    def _critic_weights(self, *critics: nn.Module) -> list[LimbWeights]:
        firsts = [linears(network)[0] for critic in critics for network in critic.q_networks]  # type: ignore[union-attr]
        actions = [weights for first in firsts for weights in fed_by(first, self.body.motor_inputs, last=True)]
        return self._sensor_weights(*firsts) + actions


def linears(*modules: nn.Module) -> list[nn.Linear]:
    return [layer for module in modules for layer in module.modules() if isinstance(layer, nn.Linear)]


def open_log_prob(distribution: Distribution, actions: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """The log-density of ``actions`` under one of SB3's Gaussians, over the open dimensions alone."""
    unsquashed, correction = actions, None
    if isinstance(distribution, SquashedDiagGaussianDistribution):
        assert distribution.gaussian_actions is not None
        unsquashed = distribution.gaussian_actions
        correction = torch.log(1 - actions**2 + distribution.epsilon)
    elif isinstance(distribution, StateDependentNoiseDistribution) and distribution.bijector is not None:
        unsquashed = distribution.bijector.inverse(actions)
        correction = distribution.bijector.log_prob_correction(unsquashed)
    terms = distribution.distribution.log_prob(unsquashed)  # type: ignore[union-attr]
    return torch.where(mask > 0, terms if correction is None else terms - correction, 0).sum(dim=1)


def narrow(log_std: torch.Tensor, opened: np.ndarray, others: np.ndarray) -> None:
    """Bring a log spread whose last axis is the action's down to the narrowest of the others."""
    if log_std.shape[-1] == len(opened):  # gSDE can share one among all actions.
        values = log_std.detach()
        values[..., opened] = values[..., opened].minimum(values[..., others].amin(dim=-1, keepdim=True))
