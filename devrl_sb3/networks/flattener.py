"""Observations of any space as flat rows, so that a learning rule only ever sees one array."""

import math
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.preprocessing import get_obs_shape, is_image_space
from stable_baselines3.common.type_aliases import PyTorchObs

from devrl_sb3.development.body import is_measured

_SUPPORTED = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


class ObservationFlattener:
    """Converts between a batch of observations and an array of shape (B, width)."""

    def __init__(self, space: spaces.Space) -> None:
        self.space = space
        self.is_dict = isinstance(space, spaces.Dict)
        parts: dict[str, Any] = dict(space.spaces) if isinstance(space, spaces.Dict) else {"": space}
        if not all(isinstance(part, _SUPPORTED) for part in parts.values()):
            raise ValueError(
                f"the observation space should be Box, Discrete, MultiDiscrete, MultiBinary or a Dict of them: {space}"
            )
        self._shapes: dict[str, Any] = {key: get_obs_shape(part) for key, part in parts.items()}
        self._widths = [math.prod(shape) for shape in self._shapes.values()]
        self.width = sum(self._widths)
        #: Which columns are measurements, to be normalised, rather than pixels or categories.
        self.continuous = np.repeat(list(map(is_measured, parts.values())), self._widths)
        self.is_flat = isinstance(space, spaces.Box) and len(space.shape) == 1 and space.dtype.char in "fd"
        self.dtype = np.dtype(np.uint8 if all(is_image_space(part) for part in parts.values()) else np.float32)

    def encode(self, observations: Any) -> np.ndarray:
        """Always a copy, since a VecEnv may reuse its buffer."""
        if not self.is_dict:
            return np.array(observations, self.dtype, order="C").reshape(-1, self.width)
        parts = [np.reshape(observations[key], (-1, n)) for key, n in zip(self._shapes, self._widths, strict=True)]
        return np.concatenate(parts, axis=1, dtype=self.dtype, casting="unsafe")

    def encode_tensor(self, observations: PyTorchObs) -> torch.Tensor:
        parts = observations if isinstance(observations, dict) else {"": observations}
        return torch.cat(
            [parts[key].reshape(-1, n).float() for key, n in zip(self._shapes, self._widths, strict=True)], dim=1
        )

    def decode(self, rows: Any) -> Any:
        """Views of an array or tensor of rows, in the space's own structure."""
        parts, start = {}, 0
        for (key, shape), width in zip(self._shapes.items(), self._widths, strict=True):
            parts[key] = rows[:, start : start + width].reshape(-1, *shape)
            start += width
        return parts if self.is_dict else parts[""]
