"""The implementation for any module, optimiser and device."""

from typing import Self

import numpy as np
import torch
from stable_baselines3.common.utils import polyak_update, update_learning_rate

from devrl_common.errors import DivergenceError
from devrl_sb3.networks.network import ACTOR_DIVERGED, CRITIC_DIVERGED, NO_ROWS, Network
from devrl_sb3.networks.optimizers import UNLIMITED, clip_factor
from devrl_sb3.networks.perceptron import Perceptron


class AutogradNetwork(Network):
    def __init__(self, module: Perceptron) -> None:
        self.module, self.resting = module, module.resting_weights()
        self._parameters = list(module.parameters())
        self._trainable = [each.requires_grad for each in self._parameters]
        self.gradient_limit = np.full(1, UNLIMITED)
        self._first = module.linears[0].weight

    def forward(self, observations: np.ndarray, actions: np.ndarray = NO_ROWS) -> np.ndarray:
        body = self.module.body
        masks = (layer.draw_array(len(observations), body.rng) for layer in (body.sensors, body.motors))
        self._latest = (observations, actions, *masks)
        return self.again()

    def again(self) -> np.ndarray:
        observations, self._actions, *masks = map(self._tensor, self._latest)
        # An extractor's batch normalisation can't train on one sample, and a target network never trains.
        self._set_training(len(observations) > 1 and self.module.optimizer is not None)
        with torch.enable_grad():
            self._output = self.module(observations, self._actions.requires_grad_(), *masks)
        return self._output.detach().cpu().numpy().copy()

    def act(
        self, observations: np.ndarray, sensor_mask: np.ndarray, motor_mask: np.ndarray, population: np.ndarray
    ) -> np.ndarray:
        self._set_training(False)
        inputs = [self._tensor(each) for each in (observations, NO_ROWS, sensor_mask, motor_mask)]
        with torch.no_grad():
            if not len(population):
                return self.module(*inputs).cpu().numpy()
            outputs = []
            for row, weights in enumerate(population):
                parameters = {name: part.to(self._first) for name, part in self.module.split(weights).items()}
                own = tuple(each[row : row + 1] if len(each) > 1 else each for each in inputs)
                outputs.append(torch.func.functional_call(self.module, parameters, own))
            return torch.cat(outputs).cpu().numpy()

    def descend(self, output_gradient: np.ndarray) -> None:
        optimizer = self.module.optimizer
        assert optimizer is not None
        if not self._output.requires_grad:  # Every weight is frozen.
            return
        optimizer.zero_grad()
        self._output.backward(self._tensor(output_gradient).reshape(self._output.shape))
        gradients = [parameter.grad for parameter in self.module.parameters() if parameter.grad is not None]
        if not (norm := torch.nn.utils.get_total_norm(gradients)).square().isfinite():
            raise DivergenceError(ACTOR_DIVERGED if self.module.role == "actor" else CRITIC_DIVERGED)
        if (factor := clip_factor(norm.item(), self.gradient_limit[0], self.module.typical_norm())) < 1:
            for gradient in gradients:
                gradient.mul_(factor)
        optimizer.step()

    def action_gradient(self) -> np.ndarray:
        return torch.autograd.grad(self._output.sum(), self._actions)[0].cpu().numpy()

    def observe(self, observations: np.ndarray) -> None:
        if self.module.normalizer is not None:
            self.module.normalizer.update(observations)

    def polyak_update(self, source: Self, tau: float) -> None:
        polyak_update(source.module.parameters(), self.module.parameters(), tau)
        for theirs, ours in zip(source.module.extractor.buffers(), self.module.extractor.buffers(), strict=True):
            ours.copy_(theirs)

    def reset(self) -> None:
        assert self.module.optimizer is not None
        self.module.draw_weights(self.module.body.rng)
        self.module.optimizer.state.clear()
        self.module.typical_norm()[0] = 0

    def open_actions(self) -> float:
        return float(self.module.body.motors.shares.sum())

    def set_learning_rate(self, rate: float) -> None:
        assert self.module.optimizer is not None
        update_learning_rate(self.module.optimizer, rate)

    def is_stale(self) -> bool:
        return self._trainable != [each.requires_grad for each in self._parameters]

    def _set_training(self, training: bool) -> None:
        if self.module.training != training:
            self.module.train(training)

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.tensor(array, device=self._first.device).float()
