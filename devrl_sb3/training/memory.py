"""Trajectories end to end, and a first-in, first-out memory of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from devrl_sb3.jit import either_way


class Episodes(NamedTuple):
    """One row for each transition, in order."""

    obs: np.ndarray
    proposed: np.ndarray  # The actor's output.
    action: np.ndarray  # After exploration.
    is_open: np.ndarray  # Which actions the agent controlled.
    log_density: np.ndarray  # Of the action, under the policy that took it. Zeros unless the feed was asked for it.
    reward: np.ndarray
    next_obs: np.ndarray
    terminated: np.ndarray
    ends: np.ndarray  # The last transition of each trajectory, terminated or not.


def joined(batches: Sequence[Episodes]) -> Episodes:
    return batches[0] if len(batches) == 1 else Episodes(*map(np.concatenate, zip(*batches, strict=True)))


@either_way
def latest(batch: Episodes) -> Episodes:
    """Its last trajectory."""
    start = len(batch.ends) - 1
    while start and not batch.ends[start - 1]:
        start -= 1
    obs, proposed, action, is_open, density, reward, next_obs, terminated, ends = batch
    return Episodes(
        obs[start:],
        proposed[start:],
        action[start:],
        is_open[start:],
        density[start:],
        reward[start:],
        next_obs[start:],
        terminated[start:],
        ends[start:],
    )


class Memory:
    """Keeps the latest ``capacity`` transitions, of at most ``trajectories`` trajectories. It is allocated once."""

    def __init__(self, capacity: int, trajectories: int | None = None) -> None:
        self.capacity = capacity
        self.trajectories = trajectories
        self.size = 0
        self._storage: list[np.ndarray] = []

    def add(self, batch: Episodes) -> None:
        if not self._storage:
            self._storage = [np.empty((self.capacity, *field.shape[1:]), field.dtype) for field in batch]
        ends = np.concatenate([self.contents().ends, batch.ends])
        first = max(len(ends) - self.capacity, 0)
        if self.trajectories is not None and ends.sum() > self.trajectories:
            first = max(first, np.flatnonzero(ends)[-self.trajectories - 1] + 1)
        # Shifting costs little beside training on all of it, and keeps the transitions in order.
        kept, skipped = max(self.size - first, 0), max(first - self.size, 0)
        for stored, field in zip(self._storage, batch, strict=True):
            stored[:kept] = stored[self.size - kept : self.size]
            stored[kept : len(ends) - first] = field[skipped:]
        self.size = len(ends) - first

    def contents(self) -> Episodes:
        return Episodes(*(stored[: self.size] for stored in self._storage))

    def clear(self) -> None:
        self.size = 0
