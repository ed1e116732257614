"""The weights that serve one sensor or one motor, and what keeps an unlock smooth."""

from typing import NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.torch_layers import CombinedExtractor, FlattenExtractor
from torch import nn

from devrl_sb3.development.body import is_measured
from devrl_sb3.development.layer import DevelopmentalLayer

#: Hidden activations grow a hundredfold in training, and these weights must still be small beside them.
SHRINKAGE = 1e-3
#: tanh reaches a bound only at infinity, where nothing is learned.
LARGEST_RESTING_OUTPUT = 0.99


class LimbWeights(NamedTuple):
    """Along ``axis``, from ``start`` on, ``parameter`` has one slice for each dimension of ``layer``."""

    parameter: torch.Tensor
    layer: DevelopmentalLayer
    axis: int
    start: int = 0

    def slices(self, like: torch.Tensor) -> torch.Tensor:
        """A view of ``like``, which has the parameter's shape, whose first axis is the layer's."""
        return like.detach().movedim(self.axis, 0)[self.start : self.start + self.layer.size]


def passes_on(extractor: type, space: spaces.Space) -> bool:
    """Whether its features are the observations. Only its author knows which of another's weights read a sensor."""
    if isinstance(space, spaces.Dict):
        return extractor is CombinedExtractor and all(map(is_measured, space.values()))
    return extractor is FlattenExtractor


def fed_by(linear: nn.Linear, layer: DevelopmentalLayer, last: bool = False) -> list[LimbWeights]:
    """The columns that read the layer, whose outputs are the first inputs of ``linear``, or the ``last``."""
    return [LimbWeights(linear.weight, layer, 1, linear.in_features - layer.size if last else 0)]


def feeding(linear: nn.Linear, layer: DevelopmentalLayer) -> list[LimbWeights]:
    """The rows and biases whose outputs the layer masks."""
    return [LimbWeights(linear.weight, layer, 0), LimbWeights(linear.bias, layer, 0)]


def locked_elements(parameter: torch.Tensor, weights: list[LimbWeights]) -> torch.Tensor:
    """Which elements of ``parameter`` serve only locked dimensions."""
    locked = torch.zeros_like(parameter, dtype=torch.bool)
    for each in weights:
        if each.parameter is parameter:
            each.slices(locked)[each.layer.shares == 0] = True
    return locked


def shrink_locked(weights: list[LimbWeights]) -> None:
    for each in weights:
        each.slices(each.parameter)[each.layer.shares == 0] *= SHRINKAGE


def rest_locked(output: nn.Linear, motors: DevelopmentalLayer, squashed: bool) -> None:
    """Set the locked outputs' biases, so that these start from the neutral action once they open."""
    neutral = motors.neutral
    bias = neutral.clamp(-LARGEST_RESTING_OUTPUT, LARGEST_RESTING_OUTPUT).atanh() if squashed else neutral
    output.bias.detach()[motors.shares == 0] = bias[motors.shares == 0]


def lend_second_moments(weights: LimbWeights, opened: np.ndarray, optimizer: torch.optim.Optimizer) -> None:
    """Give newly opened weights the mean second moment of the weights beside them.

    Theirs is still 0, and Adam's bias correction is spent, so their first steps would be 30 times the usual size.
    """
    state = optimizer.state.get(weights.parameter, {})
    for moments in (state[key] for key in ("exp_avg_sq", "square_avg") if key in state):
        if (trained := moments[moments > 0]).numel():
            weights.slices(moments)[opened] = trained.mean()


def stop_momentum(weights: LimbWeights, locked: np.ndarray, optimizer: torch.optim.Optimizer) -> None:
    """Of weights that are locked again, which it would carry on without a gradient."""
    state = optimizer.state.get(weights.parameter, {})
    for key in ("exp_avg", "momentum_buffer"):
        if state.get(key) is not None:
            weights.slices(state[key])[locked] = 0
