"""The implementation for any module, optimiser and device."""

from typing import Self

import numpy as np
import torch
from stable_baselines3.common.utils import polyak_update

from devrl_common.errors import DivergenceError
from devrl_sb3.networks.network import ACTOR_DIVERGED, CRITIC_DIVERGED, NO_ACTIONS, Network
from devrl_sb3.networks.perceptron import Perceptron


class AutogradNetwork(Network):
    def __init__(self, module: Perceptron) -> None:
        super().__init__(module)
        self._first = module.linears[0].weight

    def act(self, observations: np.ndarray, sensor_mask: np.ndarray, motor_mask: np.ndarray) -> np.ndarray:
        self._set_training(False)
        with torch.no_grad():
            return self.module(*map(self._tensor, (observations, NO_ACTIONS, sensor_mask, motor_mask))).cpu().numpy()

    def descend(self, output_gradient: np.ndarray) -> None:
        optimizer = self.module.optimizer
        assert optimizer is not None
        if not self._output.requires_grad:  # Every weight is frozen.
            return
        optimizer.zero_grad()
        self._output.backward(self._tensor(output_gradient))
        gradients = [parameter.grad for parameter in self.module.parameters() if parameter.grad is not None]
        if not torch.nn.utils.get_total_norm(gradients).square().isfinite():
            raise DivergenceError(ACTOR_DIVERGED if self.module.role == "actor" else CRITIC_DIVERGED)
        optimizer.step()

    def action_gradient(self) -> np.ndarray:
        return torch.autograd.grad(self._output.sum(), self._actions)[0].cpu().numpy()

    def observe(self, observations: np.ndarray) -> None:
        if self.module.normalizer is not None:
            self.module.normalizer.update(observations)

    def follow(self, source: Self, tau: float) -> None:
        polyak_update(source.module.parameters(), self.module.parameters(), tau)
        for theirs, ours in zip(source.module.extractor.buffers(), self.module.extractor.buffers(), strict=True):
            ours.copy_(theirs)

    def is_stale(self) -> bool:
        return False

    def _forward(
        self, observations: np.ndarray, actions: np.ndarray, sensor_mask: np.ndarray, motor_mask: np.ndarray
    ) -> np.ndarray:
        # An extractor's batch normalisation can't train on one sample, and a target network never trains.
        self._set_training(len(observations) > 1 and self.module.optimizer is not None)
        self._actions = self._tensor(actions).requires_grad_()
        with torch.enable_grad():
            self._output = self.module(
                self._tensor(observations), self._actions, self._tensor(sensor_mask), self._tensor(motor_mask)
            )
        return self._output.detach().cpu().numpy().copy()

    def _reset_optimizer(self) -> None:
        assert self.module.optimizer is not None
        self.module.optimizer.state.clear()

    def _set_training(self, training: bool) -> None:
        if self.module.training != training:
            self.module.train(training)

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.tensor(array, device=self._first.device).float()
