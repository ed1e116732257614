"""How a search chooses the weights that it keeps.

A candidate's one score is poor evidence: among many, the best is often the luckiest, and an old score may be from
another body or other statistics. So a score only nominates a challenger. To take over, it has to beat the champion
on fresh episodes, which the two play side by side.
"""

from dataclasses import dataclass, field

import numpy as np

#: How many episodes a challenger must stay ahead for, where the same weights don't always get the same return.
LAPS = 10


@dataclass(eq=False)
class Contestant:
    weights: np.ndarray
    #: From before the contest. They show whether its return varies, and never count towards winning.
    earlier_scores: list[float] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)

    @property
    def is_steady(self) -> bool:
        known = self.earlier_scores + self.scores
        return len(known) > 1 and len(set(known)) == 1


class Contest:
    """In a lap, each contestant plays one episode. A challenger is out once its total is not above the champion's."""

    def __init__(self, champion: Contestant, challengers: list[Contestant]) -> None:
        self.champion, self.challengers = champion, challengers

    @property
    def contestants(self) -> list[Contestant]:
        return [self.champion, *self.challengers]

    @property
    def lap_is_over(self) -> bool:
        return len({len(each.scores) for each in self.contestants}) == 1

    def judge(self) -> Contestant | None:
        """After a lap: the winner, or None if those who are left have to play another."""
        self.challengers = [each for each in self.challengers if sum(each.scores) > sum(self.champion.scores)]
        if not self.challengers:
            return self.champion
        leader = max(self.challengers, key=lambda each: sum(each.scores))
        is_settled = len(leader.scores) >= LAPS or (leader.is_steady and self.champion.is_steady)
        return leader if is_settled else None
