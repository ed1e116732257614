"""Counts training episodes and steps, and says which gates are due."""

import math
from typing import Any, NotRequired, TypedDict

import numpy as np

from devrl_sb3.development.gates import Gate, Kind
from devrl_sb3.development.layer import openness_at
from devrl_sb3.maths.plateau import has_levelled_off

PLATEAU_TEST_INTERVAL = 10  # Episodes.
_AGAIN = ("relock", "release")


class Unlock(TypedDict):
    limb: str
    kind: Kind
    episode: int
    step: int


class Progress(TypedDict):
    """Plain data, saved with the model."""

    episodes: int
    steps: int
    unlocks: list[Unlock]
    stage_returns: list[float]  # Since the last unlock, while an automatic gate waits.
    growth: NotRequired[dict[str, Any]]  # See `Growth`.


class Schedule:
    """A deterministic gate stays shut after its point until ``unlock``, which the learner calls between updates."""

    def __init__(self, gates: list[Gate], progress: Progress) -> None:
        self.gates = gates
        self.progress = progress
        # A loaded model may be given another schedule. It keeps the unlocks that this one would have made too.
        reached = {(gate.limb, gate.kind) for gate in gates if gate.automatic or 0 < gate.point <= self._count(gate)}
        progress["unlocks"] = [unlock for unlock in progress["unlocks"] if (unlock["limb"], unlock["kind"]) in reached]
        self._plan()
        self.needs_attention = True  # Some of its points may have passed.

    def state_dict(self) -> tuple[bool, float, float]:
        """When it next looks at the returns, which their number alone does not tell."""
        return self.needs_attention, self._next_episode, self._next_step

    def load_state_dict(self, state: tuple[bool, float, float]) -> None:
        self.needs_attention, self._next_episode, self._next_step = state

    def count(self, steps: int, episodes: int) -> None:
        progress = self.progress
        progress["steps"] += steps
        progress["episodes"] += episodes
        if progress["steps"] >= self._next_step or progress["episodes"] >= self._next_episode:
            self.needs_attention = True

    def steps_left(self) -> float:
        """Until it may need attention, if no episode ends before."""
        return self._next_step - self.progress["steps"]

    @property
    def awaits_episodes(self) -> bool:
        return self._next_episode < math.inf

    def due(self) -> list[Gate]:
        gates = [gate for gate in self._shut if self._count(gate) >= gate.point]
        return gates or (self.awaited if self._stage_is_over() else [])

    def unlock(self, gates: list[Gate]) -> None:
        progress = self.progress
        for gate in gates:
            progress["unlocks"].append(
                {"limb": gate.limb, "kind": gate.kind, "episode": progress["episodes"], "step": progress["steps"]}
            )
        if gates:
            progress["stage_returns"].clear()
        self._plan()

    def share(self, gate: Gate) -> float:
        """ϑ of the gate's dimensions."""
        if gate.kind == "control" and self._is_relocked(gate.limb):
            return 0.0
        if gate not in self._shut:
            return 1.0
        return openness_at(self._count(gate), gate.point, stochastic=True) if gate.is_stochastic else 0.0

    def openness(self, kind: Kind, size: int) -> np.ndarray:
        openness = np.ones(size, np.float32)
        for gate in self.gates:
            if gate.kind == kind:
                openness[gate.indices] = self.share(gate)
        return openness

    def controlled_from(self, limb: str) -> float:
        """The count from which a limb grows: its control point, once it has opened, and until then infinity."""
        gate = [gate for gate in self.gates if gate.limb == limb and gate.kind in ("perceive", "control")][-1]
        if gate in self._shut or not gate.automatic:
            return math.inf if gate in self._shut else gate.point
        unlock = next(each for each in self.progress["unlocks"] if (each["limb"], each["kind"]) == (limb, gate.kind))
        return unlock["step" if gate.entry.unit == "steps" else "episode"]

    def _is_relocked(self, limb: str) -> bool:
        return [gate.kind for gate in self._shut if gate.limb == limb and gate.kind in _AGAIN] == ["release"]

    def _count(self, gate: Gate) -> int:
        return self.progress[gate.entry.unit]

    def _plan(self) -> None:
        """Find the next count at which anything can change, so that the steps before it cost one comparison."""
        unlocked = {(unlock["limb"], unlock["kind"]) for unlock in self.progress["unlocks"]}
        self._shut = [gate for gate in self.gates if gate.point > 0 and (gate.limb, gate.kind) not in unlocked]
        first = next((gate.limb for gate in self._shut if gate.automatic), None)
        limb = [gate for gate in self._shut if gate.limb == first]
        #: The gates that the next plateau opens. None, while their limb still has to be perceived at a fixed point.
        self.awaited = [] if limb and not limb[0].automatic else [gate for gate in limb if gate.automatic]
        upcoming = {"episodes": math.inf, "steps": math.inf}
        for gate in self._shut:
            count = self._count(gate) + 1 if gate.is_stochastic and gate.point < math.inf else gate.point
            upcoming[gate.entry.unit] = min(upcoming[gate.entry.unit], count)
        if self.awaited:
            length = len(self.progress["stage_returns"])
            entry = self.awaited[0].entry
            next_test = max(entry.min_episodes, (length // PLATEAU_TEST_INTERVAL + 1) * PLATEAU_TEST_INTERVAL)
            wait = min(next_test, entry.max_episodes) - length
            upcoming["episodes"] = min(upcoming["episodes"], self.progress["episodes"] + wait)
        self._next_episode, self._next_step = upcoming["episodes"], upcoming["steps"]
        self.needs_attention = False

    def _stage_is_over(self) -> bool:
        if not self.awaited:
            return False
        returns, entry = self.progress["stage_returns"], self.awaited[0].entry
        if len(returns) >= entry.max_episodes:
            return True
        return len(returns) >= entry.min_episodes and has_levelled_off(np.array(returns))
