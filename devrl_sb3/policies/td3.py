"""The policies of ``DevTD3`` and ``DevDDPG``."""

import torch
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.type_aliases import Schedule
from stable_baselines3.td3 import policies as stock

from devrl_sb3.development.body import LimbMasks
from devrl_sb3.development.weights import LimbWeights, feeding, rest_locked
from devrl_sb3.policies.stock import Critic, Embodied, StockPolicy, linears


class Actor(Embodied, stock.Actor):
    weakens = True

    def forward(self, obs: torch.Tensor) -> torch.Tensor:
        actions = self.body.motors(super().forward(obs))
        return self.body.weaken(actions) if self.weakens else actions


class MlpPolicy(StockPolicy, stock.TD3Policy):
    def make_actor(self, features_extractor: BaseFeaturesExtractor | None = None) -> Actor:
        return Actor(**self._update_features_extractor(self.actor_kwargs, features_extractor), body=self.body)

    def make_critic(self, features_extractor: BaseFeaturesExtractor | None = None) -> Critic:
        return Critic(**self._update_features_extractor(self.critic_kwargs, features_extractor), body=self.body)

    def limb_weights(self) -> list[LimbWeights]:
        weights = self._critic_weights(self.critic, self.critic_target)
        for layers in (linears(self.actor.mu), linears(self.actor_target.mu)):
            weights += self._sensor_weights(layers[0]) + feeding(layers[-1], self.body.motors)
        return weights

    def _rest_locked_outputs(self) -> None:
        for actor in (self.actor, self.actor_target):
            rest_locked(linears(actor.mu)[-1], self.body.motors, squashed=True)

    def _build(self, lr_schedule: Schedule) -> None:
        self.body = LimbMasks(self.observation_space, self.action_space)
        super()._build(lr_schedule)
        # The target's smoothing noise comes between these two, and has to be weakened with its action.
        vars(self.actor_target)["weakens"], vars(self.critic_target)["weakens"] = False, True


class CnnPolicy(MlpPolicy, stock.CnnPolicy):
    """For images."""


class MultiInputPolicy(MlpPolicy, stock.MultiInputPolicy):
    """For Dict observations."""


ALIASES: dict[str, type[BasePolicy]] = {cls.__name__: cls for cls in (MlpPolicy, CnnPolicy, MultiInputPolicy)}
