"""The policies of ``DevSAC``."""

import numpy as np
import torch
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.type_aliases import PyTorchObs, Schedule
from stable_baselines3.sac import policies as stock
from torch import nn

from devrl_sb3.development.body import LimbMasks
from devrl_sb3.development.weights import LimbWeights, feeding, rest_locked
from devrl_sb3.policies.stock import Critic, Embodied, StockPolicy, linears, narrow, open_log_prob


class Actor(Embodied, stock.Actor):
    def forward(self, obs: PyTorchObs, deterministic: bool = False) -> torch.Tensor:
        return self.body.weaken(self.body.motors(super().forward(obs, deterministic)))

    def action_log_prob(self, obs: PyTorchObs) -> tuple[torch.Tensor, torch.Tensor]:
        motors = self.body.motors
        if motors.is_open:
            actions, log_prob = super().action_log_prob(obs)
        else:
            drawn = super().forward(obs)
            mask = motors.mask(drawn.shape[:-1])
            actions, log_prob = motors(drawn, mask), open_log_prob(self.action_dist, drawn, mask)
        return self.body.weaken(actions), log_prob


class MlpPolicy(StockPolicy, stock.SACPolicy):
    def make_actor(self, features_extractor: BaseFeaturesExtractor | None = None) -> Actor:
        return Actor(**self._update_features_extractor(self.actor_kwargs, features_extractor), body=self.body)

    def make_critic(self, features_extractor: BaseFeaturesExtractor | None = None) -> Critic:
        return Critic(**self._update_features_extractor(self.critic_kwargs, features_extractor), body=self.body)

    def limb_weights(self) -> list[LimbWeights]:
        actor = self.actor
        heads = linears(actor.mu) + ([actor.log_std] if isinstance(actor.log_std, nn.Linear) else [])
        weights = self._sensor_weights(*(linears(actor.latent_pi)[:1] or heads))
        weights += [each for head in heads for each in feeding(head, self.body.motors)]
        return weights + self._critic_weights(self.critic, self.critic_target)

    def _rest_locked_outputs(self) -> None:
        rest_locked(linears(self.actor.mu)[0], self.body.motors, squashed=True)

    def _narrow_spread(self, opened: np.ndarray, others: np.ndarray) -> None:
        head = self.actor.log_std
        if not isinstance(head, nn.Linear):
            return narrow(head, opened, others)
        # The spread depends on the state. In every state, the new one is then the others' geometric mean.
        for values in (head.weight.detach(), head.bias.detach()):
            values[opened] = values[others].mean(dim=0)

    def _build(self, lr_schedule: Schedule) -> None:
        self.body = LimbMasks(self.observation_space, self.action_space)
        super()._build(lr_schedule)


class CnnPolicy(MlpPolicy, stock.CnnPolicy):
    """For images."""


class MultiInputPolicy(MlpPolicy, stock.MultiInputPolicy):
    """For Dict observations."""


ALIASES: dict[str, type[BasePolicy]] = {cls.__name__: cls for cls in (MlpPolicy, CnnPolicy, MultiInputPolicy)}
