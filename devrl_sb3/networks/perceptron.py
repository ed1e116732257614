"""The torch module behind an actor or a critic. It owns the weights, whichever implementation runs it."""

import math
from itertools import pairwise
from typing import Literal

import numpy as np
import torch
from stable_baselines3.common.preprocessing import preprocess_obs
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

from devrl_sb3.development.body import LimbMasks
from devrl_sb3.development.weights import LimbWeights, fed_by, feeding, locked_elements, passes_on
from devrl_sb3.networks.flattener import ObservationFlattener
from devrl_sb3.networks.normalizer import Normalizer

Role = Literal["actor", "v", "q"]
WeightInit = Literal["normal", "fan_in", "wide"]
THESIS_WEIGHT_SPREAD = 0.01
#: Without biases, a normalised layer sees only the direction of its inputs. Of fewer than these, that tells too little.
FEW_INPUTS = 8


class LeCunTanh(nn.Module):
    """√3 tanh(x), as in the thesis's annex A.4."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return math.sqrt(3) * torch.tanh(x)


class Perceptron(nn.Module):
    """Normalises rows of observations, masks them, extracts features, and applies dense layers.

    A Q critic reads the action, as weak as it is sent, beside the features.
    An actor's output is squashed if asked, then masked.
    """

    optimizer: torch.optim.Optimizer | None = None

    def __init__(
        self,
        role: Role,
        flattener: ObservationFlattener,
        body: LimbMasks,
        extractor: BaseFeaturesExtractor,
        normalizer: Normalizer | None,
        hidden: list[int],
        activation: type[nn.Module],
        squash: bool,
        weight_init: WeightInit,
        normalize_images: bool,
        layer_norm: bool,
    ) -> None:
        super().__init__()
        self.role = role
        self.flattener = flattener
        self.body = body
        self.extractor = extractor
        self.normalizer = normalizer
        self.squash = squash
        self.weight_init = weight_init
        self.normalize_images = normalize_images
        actions = body.motors.size
        self.sizes = [extractor.features_dim + actions * (role == "q"), *hidden, actions if role == "actor" else 1]
        self.dense = nn.ModuleList(nn.Linear(inputs, outputs) for inputs, outputs in pairwise(self.sizes))
        self.layer_norms = nn.ModuleList(nn.LayerNorm(size, elementwise_affine=False) for size in hidden if layer_norm)
        self.activations = nn.ModuleList(activation() for _ in hidden)

    @property
    def linears(self) -> list[nn.Linear]:
        return [layer for layer in self.dense if isinstance(layer, nn.Linear)]

    def forward(
        self,
        rows: torch.Tensor,
        actions: torch.Tensor | None = None,
        sensor_mask: torch.Tensor | None = None,
        motor_mask: torch.Tensor | None = None,
    ) -> torch.Tensor:
        if self.normalizer is not None:
            rows = self.normalizer(rows)
        observations = self.flattener.decode(self.body.sensors(rows, sensor_mask))
        x = self.extractor(preprocess_obs(observations, self.flattener.space, self.normalize_images))
        if self.role == "q":
            x = torch.cat([x, self.body.motor_inputs(self.body.weaken(actions), motor_mask)], dim=1)
        for index, (linear, activation) in enumerate(zip(self.dense, self.activations, strict=False)):
            x = activation(self.layer_norms[index](linear(x)) if index < len(self.layer_norms) else linear(x))
        x = self.dense[-1](x)
        if self.role != "actor":
            return x[:, 0]
        return self.body.motors(torch.tanh(x) if self.squash else x, motor_mask)

    def typical_norm(self) -> np.ndarray:
        """Of its recent gradients, as one element to update in place. The optimiser holds it, and so saves it."""
        options = {} if self.optimizer is None else self.optimizer.param_groups[0]
        options["typical_norm"] = options.get("typical_norm", torch.zeros(1, device="cpu")).cpu()
        return options["typical_norm"].numpy()

    def limb_weights(self) -> list[LimbWeights]:
        first, last = self.linears[0], self.linears[-1]
        weights = fed_by(first, self.body.sensors) if passes_on(type(self.extractor), self.flattener.space) else []
        if self.role == "q":
            weights += fed_by(first, self.body.motor_inputs, last=True)
        if self.role == "actor":
            weights += feeding(last, self.body.motors)
        return weights

    def resting_weights(self) -> np.ndarray:
        """For each element of each parameter in turn, whether it is frozen or serves only locked dimensions."""
        limb_weights = self.limb_weights()
        resting = [locked_elements(each, limb_weights).ravel() | (not each.requires_grad) for each in self.parameters()]
        return torch.cat(resting).cpu().numpy()

    def spreads(self) -> dict[torch.Tensor, float]:
        """The standard deviation that each of the dense layers' parameters is drawn with."""
        spreads = {}
        for linear in self.linears:
            # Outputs start near 0 either way: a gentle policy, and a critic with no opinion.
            by_fan_in = self.weight_init == "fan_in" and linear is not self.dense[-1]
            spreads[linear.weight] = math.sqrt(2 / linear.in_features) if by_fan_in else THESIS_WEIGHT_SPREAD
            needs_biases = self.layer_norms and linear.in_features < FEW_INPUTS
            spreads[linear.bias] = spreads[linear.weight] if needs_biases else THESIS_WEIGHT_SPREAD
            if self.weight_init == "wide":  # Annex A.4, which counts the bias among the inputs.
                spreads |= dict.fromkeys(linear.parameters(), math.sqrt(linear.in_features + 1) / 2)
        return spreads

    def draw_weights(self, rng: np.random.Generator) -> None:
        """Draw the dense layers anew, in place, but for frozen weights and those that serve only locked dimensions."""
        limb_weights = self.limb_weights()
        for parameter, spread in self.spreads().items():
            drawn = torch.from_numpy(rng.normal(0, spread, parameter.shape)).to(parameter)
            if parameter.requires_grad:
                parameter.detach().copy_(
                    torch.where(locked_elements(parameter, limb_weights), parameter.detach(), drawn)
                )

    def split(self, weights: np.ndarray) -> dict[str, torch.Tensor]:
        """Views of a vector of all weights, in the shape of each parameter."""
        parameters = dict(self.named_parameters())
        parts = np.split(weights, np.cumsum([each.numel() for each in parameters.values()])[:-1])
        pairs = zip(parameters.items(), parts, strict=True)
        return {name: torch.from_numpy(part.reshape(each.shape)) for (name, each), part in pairs}

    def write_weights(self, weights: np.ndarray) -> None:
        """In place, so that a compiled network stays bound."""
        for parameter, part in zip(self.parameters(), self.split(weights).values(), strict=True):
            parameter.detach().copy_(part)
