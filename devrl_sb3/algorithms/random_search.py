"""Random search, the floor that the thesis holds every learner above (4.1)."""

from typing import Any

from devrl_sb3.algorithms.actor_critic import Env, Policy
from devrl_sb3.algorithms.search import Candidate, Search
from devrl_sb3.settings import Positive


class RandomSearch(Search):
    """Draws every candidate afresh, and keeps the one that proves best.

    :param sigma: each weight is drawn from N(0, σ²).
    """

    def __init__(self, policy: Policy, env: Env, *, sigma: Positive = 0.3, **kwargs: Any) -> None:
        self.sigma = sigma
        super().__init__(policy, env, **kwargs)

    def _propose(self) -> list[Candidate]:
        return [Candidate(self._rng.normal(0, self.sigma, len(self._champion.weights)))]

    def _on_score(self) -> None:
        self._n_updates += 1
