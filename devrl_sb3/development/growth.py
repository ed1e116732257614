"""How grown each limb is: from 0 at its control point to 1 at its ``grown``."""

import math
from typing import Any

import numpy as np

from devrl_sb3.development.entries import as_count
from devrl_sb3.development.limbs import Limb
from devrl_sb3.development.schedule import Schedule
from devrl_sb3.maths.plateau import keeps_up

#: A long growth has about this many increments, so that the training loop need not stop at every step.
INCREMENTS = 1000
AUTOMATIC_INCREMENTS = 20
_SMALLEST_BLOCK = 10  # Episodes.


class Growth:
    """The stage stays as it is until ``advance``, which a learner calls only where its body may change."""

    def __init__(self, limbs: list[Limb], schedule: Schedule) -> None:
        self.limbs, self.schedule, self.progress = limbs, schedule, schedule.progress
        self.growing = [limb for limb in limbs if limb.entry.grows]
        #: The counts at the latest `advance`. For each automatic limb, its increments, and the episodes of its latest
        #: increment and its latest test. The training returns, while such a limb is young.
        self.state: dict[str, Any] = {"episodes": 0, "steps": 0, "updates": -1, "paces": {}, "returns": []}
        if self.growing:
            counts = {unit: self.progress[unit] for unit in ("episodes", "steps")}
            self.state = self.progress.setdefault("growth", self.state | counts)
        self._paced = [limb for limb in limbs if limb.entry.grown == "auto"]

    @property
    def stage(self) -> dict[str, float]:
        """Empty if no limb grows."""
        return {limb.name: self._stage(limb) for limb in self.limbs if self.growing}

    @property
    def reads_returns(self) -> bool:
        return any(self._stage(limb) < 1 for limb in self._paced)

    @property
    def awaits_episodes(self) -> bool:
        by_episodes = (each for each in self.growing if each.entry.unit == "episodes" and each.entry.grown != "never")
        return self.reads_returns or any(each.entry.grown and self._stage(each) < 1 for each in by_episodes)

    def strength(self, actions: int) -> np.ndarray:
        strength = np.ones(actions, np.float32)
        for limb in self.growing:
            strength[limb.actions] = 1 - (1 - limb.entry.strength) * (1 - self._stage(limb))
        return strength

    def advance(self, updates: int) -> None:
        self.state.update(episodes=self.progress["episodes"], steps=self.progress["steps"], updates=updates)
        for limb in self._paced:
            if self._stage(limb) < 1 and self.schedule.controlled_from(limb.name) < math.inf:
                self._pace(limb)
        if not self.reads_returns:
            self.state["returns"].clear()

    def steps_left(self) -> float:
        """Until the stage may change, if no episode ends and no gate opens before."""
        steps, left = self.progress["steps"], math.inf
        for limb in self.growing:
            start, end = self.schedule.controlled_from(limb.name), as_count(limb.entry.grown_point)
            if limb.entry.unit == "steps" and start <= steps < end < math.inf:
                stride = _stride(start, end)
                left = min(left, stride - (steps - start) % stride, end - steps)
        return left

    def _stage(self, limb: Limb) -> float:
        entry, start = limb.entry, self.schedule.controlled_from(limb.name)
        if start == math.inf or entry.grown == "never":
            return 0.0
        if entry.grown == "auto":
            return self.state["paces"].get(limb.name, [0])[0] / AUTOMATIC_INCREMENTS
        count, end = self.state[entry.unit], as_count(entry.grown_point)
        if entry.grown_point is None or count >= end:
            return 1.0
        return max(count - start - (count - start) % _stride(start, end), 0) / max(end - start, 1)

    def _pace(self, limb: Limb) -> None:
        now, entry = self.progress["episodes"], limb.entry
        increments, grew, tested = self.state["paces"].setdefault(limb.name, [0, now, now])
        least = math.ceil(entry.min_episodes / AUTOMATIC_INCREMENTS)
        has_waited_enough = now - grew >= max(entry.max_episodes // AUTOMATIC_INCREMENTS, least)
        if has_waited_enough or now - tested >= least:
            grows = has_waited_enough or keeps_up(np.array(self.state["returns"]), max(least, _SMALLEST_BLOCK))
            self.state["paces"][limb.name] = [increments + 1, now, now] if grows else [increments, grew, now]


def _stride(start: float, end: float) -> float:
    return max((end - start) // INCREMENTS, 1)
