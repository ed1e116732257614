"""The developmental layer of the thesis's chapter 6."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import nn

from devrl_sb3.maths import masks


def openness_at(count: float, point: float, stochastic: bool) -> float:
    """ϑ after ``count`` episodes, for a development point that may be infinite."""
    if count >= point:
        return 1.0
    return count / max(1, point) if stochastic else 0.0


class DevelopmentalLayer(nn.Module):
    """Lets each input xᵢ through with probability ϑᵢ, and otherwise gives its neutral value.

    The ϑ are the buffer ``openness``: saved with the module, set by ``develop`` or ``set_openness``, never trained.
    In training mode every sample draws its own mask, with no rescaling. In evaluation mode nothing is drawn, and the
    output is the expected one. Where every ϑ is 0 or 1, the two modes agree.

    :param size: the length of the input's last axis.
    :param points: the development point of each input that starts locked, by index; ``math.inf`` for never.
    :param stochastic: whether ϑ grows linearly up to the point, instead of jumping there from 0 to 1.
    :param neutral: the output of locked inputs, one number or one for each input.
    """

    openness: torch.Tensor
    neutral: torch.Tensor
    is_on: torch.Tensor

    def __init__(
        self, size: int, points: Mapping[int, float] | None = None, stochastic: bool = False, neutral: ArrayLike = 0.0
    ) -> None:
        super().__init__()
        self.size = size
        self.points = dict(points or {})
        self.stochastic = stochastic
        for index, point in self.points.items():
            if index not in range(size):
                raise ValueError(f"DevelopmentalLayer: index {index!r} is not one of its {size} inputs")
            if point < 0 or math.isnan(point):
                raise ValueError(f"DevelopmentalLayer: the point of input {index} should be 0 or more, not {point}")
        self.register_buffer("openness", torch.ones(size))
        self.register_buffer("neutral", torch.tensor(np.broadcast_to(neutral, size), dtype=torch.float32))
        self._decision: list[torch.Tensor] | None = None
        self._add_copies()
        self.develop(0)

    def develop(self, episode: int) -> None:
        """Set the ϑ for the start of this episode, counted from 0."""
        openness = np.ones(self.size)
        for index, point in self.points.items():
            openness[index] = openness_at(episode, point, self.stochastic)
        self.set_openness(openness)

    def set_openness(self, openness: ArrayLike) -> None:
        """Set the ϑ by a schedule of your own."""
        shares = np.array(openness, np.float32)
        if shares.shape != (self.size,) or not np.all((shares >= 0) & (shares <= 1)):
            raise ValueError(f"DevelopmentalLayer: openness should be {self.size} numbers in [0, 1], not {shares}")
        self.openness.copy_(torch.from_numpy(shares))
        self.is_on.copy_(torch.from_numpy(shares > 0))
        self.shares[:] = shares
        self.is_open = bool(np.all(shares == 1))
        self.is_random = bool(np.any((shares > 0) & (shares < 1)))
        self.mask_kind[0] = masks.OPEN if self.is_open else masks.RANDOM if self.is_random else masks.FIXED
        self.expected_mask = masks.expected_mask(shares, self.mask_kind[0])

    def forward(self, x: torch.Tensor, mask: torch.Tensor | None = None) -> torch.Tensor:
        if self.is_open:
            return x
        if mask is None and not self.is_random:  # One operation in the place of six, forwards and backwards.
            return torch.where(self._buffers["is_on"], x, self._buffers["neutral"])  # type: ignore[arg-type]
        if mask is None:
            mask = self.mask(x.shape[:-1])
        # Selecting, rather than multiplying by 0, also stops a locked input that is not finite.
        return torch.where(mask > 0, x, 0) * mask + (1 - mask) * self.neutral

    def mask(self, batch_shape: tuple[int, ...]) -> torch.Tensor:
        """The mask that a forward pass would use now."""
        if self._decision:
            return self._decision[0]
        if not self.is_random or (self._decision is None and not self.training):
            return self.openness
        drawn = torch.bernoulli(self.openness.expand(*batch_shape, self.size))
        if self._decision is not None:
            self._decision.append(drawn)
        return drawn

    def draw_array(self, rows: int, rng: np.random.Generator) -> np.ndarray:
        """A mask for the array networks: a row for each sample, one for all, or none if the layer is open."""
        return masks.draw_mask(self.shares, self.mask_kind[0], rows, rng)

    @contextmanager
    def one_decision(self, deterministic: bool) -> Iterator[None]:
        """Use a single mask within the block: ϑ itself if ``deterministic``, and otherwise one draw."""
        outer = self._decision
        if outer is None:
            self._decision = [self.openness] if deterministic else []
        try:
            yield
        finally:
            self._decision = outer

    def extra_repr(self) -> str:
        return f"size={self.size}, open={self.shares.sum():g}"

    def _add_copies(self) -> None:
        """Of ϑ. Those on the host spare a forward pass from inspecting a tensor, and compiled networks share them."""
        self.register_buffer("is_on", torch.ones_like(self.openness, dtype=torch.bool), persistent=False)
        self.shares, self.mask_kind = np.ones(self.size, np.float32), np.zeros(1, np.int64)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "mask_kind" not in state:  # An actor or a critic that was saved alone in format 1.
            self._add_copies()
            self.set_openness(self.openness.tolist())

    def _load_from_state_dict(self, *args: Any, **kwargs: Any) -> None:
        super()._load_from_state_dict(*args, **kwargs)
        self.set_openness(self.openness.tolist())
