"""Random search, the floor that the thesis holds every learner above (4.1)."""

import numpy as np

from devrl_sb3 import Search, register
from devrl_sb3.toolkit import Positive, log_uniform


@register("random_search", search={"sigma": log_uniform(0.03, 1.0)})
class RandomSearch(Search):
    """Draws every candidate afresh, and keeps the one that proves best.

    :param sigma: each weight is drawn from N(0, σ²).
    """

    sigma: Positive = 0.3

    def ask(self) -> list[np.ndarray]:
        return [self.rng.normal(0, self.sigma, len(self.tournament.champion.weights))]
