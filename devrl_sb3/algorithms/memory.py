"""Steps, trajectories end to end, and a first-in, first-out memory of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


@dataclass(slots=True)
class Step:
    """One step of every environment, a row each. Actions are in [-1, 1].

    Unless a learner ``learns_at_every_step``, it may instead get several steps of one environment that end no episode.
    """

    observations: np.ndarray
    proposed: np.ndarray  # u, the actor's output.
    taken: np.ndarray  # a, after exploration.
    motor_mask: np.ndarray
    rewards: np.ndarray
    next_observations: np.ndarray  # Where an episode ended, its last observation.
    terminated: np.ndarray
    dones: np.ndarray
    ended: list[int]  # The indices of ``dones``.


class Batch(NamedTuple):
    """One row for each transition, in order. Actions are in [-1, 1]."""

    observations: np.ndarray
    proposed: np.ndarray
    taken: np.ndarray
    is_open: np.ndarray  # Which actions the agent controlled.
    log_density: np.ndarray  # Of the taken action, under the policy that took it. Zeros unless a trace needs it.
    rewards: np.ndarray
    next_observations: np.ndarray
    terminated: np.ndarray
    ends: np.ndarray  # The last transition of each trajectory, terminated or not.


def joined(batches: Sequence[Batch]) -> Batch:
    return Batch(*map(np.concatenate, zip(*batches, strict=True)))


class Memory:
    """Keeps the latest ``capacity`` transitions, of at most ``trajectories`` trajectories. It is allocated once."""

    def __init__(self, capacity: int, trajectories: int | None = None) -> None:
        self.capacity = capacity
        self.trajectories = trajectories
        self.size = 0
        self._storage: list[np.ndarray] = []

    def add(self, batch: Batch) -> None:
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

    def contents(self) -> Batch:
        return Batch(*(stored[: self.size] for stored in self._storage))

    def clear(self) -> None:
        self.size = 0
