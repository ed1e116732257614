"""Gates: sets of dimensions that open, or are locked again, together."""

from dataclasses import dataclass
from typing import Literal

from devrl_sb3.development.entries import Entry, Point, as_count
from devrl_sb3.development.limbs import Limb

Kind = Literal["perceive", "control", "relock", "release"]


@dataclass(frozen=True, eq=False)
class Gate:
    """The sensors of one limb, or its motors."""

    limb: str
    kind: Kind
    indices: list[int]
    point: float  # Infinite for "never" and "auto".
    automatic: bool
    entry: Entry

    @property
    def is_stochastic(self) -> bool:
        return self.entry.stochastic and self.kind in ("perceive", "control")


def make_gates(limbs: list[Limb], frames: int, frame_size: int) -> list[Gate]:
    """In the entries' order. Each frame of a stack has its own copy of a sensor."""
    gates = []
    for limb in limbs:
        entry = limb.entry
        stacked = [index + age * frame_size for age in range(frames) for index in limb.observations]
        sides: list[tuple[Kind, list[int], Point]] = []
        # A gate with no sensors still holds an automatic control back until its own point.
        if stacked or entry.perceive not in (0, entry.control_point):
            sides.append(("perceive", stacked, entry.perceive))
        if limb.actions or not entry.has_dimensions:
            sides.append(("control", limb.actions, entry.control_point))
        if entry.relock:
            sides += [("relock", limb.actions, entry.relock[0]), ("release", limb.actions, entry.relock[1])]
        gates += [Gate(limb.name, kind, own, as_count(point), point == "auto", entry) for kind, own, point in sides]
    return gates
