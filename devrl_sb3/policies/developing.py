"""What every policy with developmental layers offers to its algorithm."""

from abc import abstractmethod
from typing import Self

import numpy as np
import torch
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.utils import get_device

from devrl_sb3.development.body import LimbMasks
from devrl_sb3.development.weights import LimbWeights, lend_second_moments, shrink_locked, stop_momentum


class DevelopingPolicy(BasePolicy):
    body: LimbMasks

    @classmethod
    def load(cls, path: str, device: torch.device | str = "auto") -> Self:
        # The file holds float64 tensors, which not every device takes.
        return super().load(path, "cpu").to(get_device(device))

    @abstractmethod
    def limb_weights(self) -> list[LimbWeights]:
        """The weights, in all of the networks, that serve one sensor or one motor."""

    @abstractmethod
    def _rest_locked_outputs(self) -> None:
        """Make the actor's locked outputs give the neutral action."""

    def _narrow_spread(self, opened: np.ndarray, others: np.ndarray) -> None:
        """Make the ``opened`` actions' learned spread no wider than the ``others``'."""

    def prepare_locked_weights(self) -> None:
        """Make a new policy's locked weights small, so that an unlock hardly changes what it does."""
        if not self.body.is_whole:
            shrink_locked(self.limb_weights())
            self._rest_locked_outputs()

    def grow(self, sensors: np.ndarray, motors: np.ndarray) -> None:
        """Give the body these ϑ, and ready the weights that begin to learn."""
        body = self.body
        new_sensors = (body.sensors.shares == 0) & (sensors > 0)
        old_motors = body.motors.shares > 0
        new_motors, relocked = ~old_motors & (motors > 0), old_motors & (motors == 0)
        body.set_openness(sensors, motors)
        if not (new_sensors.any() or new_motors.any() or relocked.any()):
            return
        owned = (vars(module).get("optimizer") for module in self.modules())
        optimizers = [optimizer for optimizer in owned if isinstance(optimizer, torch.optim.Optimizer)]
        for weights in self.limb_weights():
            for optimizer in optimizers:
                lend_second_moments(weights, new_sensors if weights.layer is body.sensors else new_motors, optimizer)
                if weights.layer is not body.sensors:
                    stop_momentum(weights, relocked, optimizer)
        if new_motors.any() and (others := old_motors & ~relocked).any():
            self._narrow_spread(new_motors, others)
