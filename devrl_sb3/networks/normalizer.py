"""The thesis's batch normalisation of a network's input."""

import math

import numpy as np
import torch

from devrl_common.errors import DivergenceError
from devrl_sb3.development.host_tensors import WithHostTensors
from devrl_sb3.networks.kernels import VARIANCE_FLOOR, update_statistics

OBSERVATION_DIVERGED = "an observation is not finite"


class Normalizer(WithHostTensors):
    """(x − mean) / √(variance + 1e-9), by running statistics alone. It learns no shift or scale.

    :param continuous: which columns to normalise. The others pass unchanged.
    :param decay: the weight of a training batch relative to the next one.
    :param clip: the largest size of a normalised value.
    """

    host_tensors = ("statistics",)
    continuous: torch.Tensor

    def __init__(self, continuous: np.ndarray, decay: float, clip: float | None) -> None:
        super().__init__()
        self.decay = float(decay)
        self.clip = math.inf if clip is None else float(clip)
        # The rows are the mean, the variance, and the total weight of the batches seen.
        self.statistics = torch.zeros(3, len(continuous), dtype=torch.float64)
        self.statistics[1] = 1
        self.register_buffer("continuous", torch.tensor(continuous), persistent=False)

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        mean, variance, _ = self.statistics
        normalized = (rows - mean.float().to(rows.device)) * (variance + VARIANCE_FLOOR).rsqrt().float().to(rows.device)
        return torch.where(self.continuous, normalized.clamp(-self.clip, self.clip), rows)

    def update(self, rows: np.ndarray) -> None:
        """Take a training batch into the statistics."""
        if not update_statistics(self.statistics.numpy(), rows, self.decay):
            raise DivergenceError(OBSERVATION_DIVERGED)
