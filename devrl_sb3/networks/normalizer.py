"""The thesis's batch normalisation of a network's input."""

import math

import numpy as np
import torch
from torch import nn

from devrl_sb3.errors import DivergenceError
from devrl_sb3.networks.kernels import VARIANCE_FLOOR, update_statistics

OBSERVATION_DIVERGED = "an observation is not finite"


class Normalizer(nn.Module):
    """(x − mean) / √(variance + 1e-9), by running statistics alone. It learns no shift or scale.

    :param continuous: which columns to normalise. The others pass unchanged.
    :param decay: the weight of a training batch relative to the next one.
    :param clip: the largest size of a normalised value.
    """

    statistics: torch.Tensor
    continuous: torch.Tensor

    def __init__(self, continuous: np.ndarray, decay: float, clip: float | None) -> None:
        super().__init__()
        self.decay = float(decay)
        self.clip = math.inf if clip is None else float(clip)
        # The rows are the mean, the variance, and the total weight of the batches seen.
        self.register_buffer("statistics", torch.zeros(3, len(continuous), dtype=torch.float64))
        self.statistics[1] = 1
        self.register_buffer("continuous", torch.tensor(continuous), persistent=False)

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        mean, variance, _ = self.statistics
        normalized = (rows - mean.float()) * (variance + VARIANCE_FLOOR).rsqrt().float()
        return torch.where(self.continuous, normalized.clamp(-self.clip, self.clip), rows)

    def update(self, rows: np.ndarray) -> None:
        """Take a training batch into the statistics."""
        statistics = self.statistics.cpu()
        if not update_statistics(statistics.numpy(), rows, self.decay):
            raise DivergenceError(OBSERVATION_DIVERGED)
        self.statistics.copy_(statistics)
