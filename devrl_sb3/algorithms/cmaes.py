"""CMA-ES on the actor's weights (thesis, 4.2), by Hansen's ``cma`` package."""

import gc
import io
import math
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field
from stable_baselines3.common.save_util import load_from_pkl, save_to_pkl

from devrl_sb3.algorithms.actor_critic import Env, Policy
from devrl_sb3.algorithms.search import Candidate, Search
from devrl_sb3.settings import Count, Positive

#: A full covariance needs about 60 bytes for each pair of weights, which is 6 GB at this size.
LARGEST_FULL_COVARIANCE = 10_000
#: Weights in all of a generation's candidates together, which cma holds several times over in float64.
LARGEST_GENERATION = 300_000_000
#: The least spread of a loaded search, as a share of σ₀. One that has converged could never follow a changed task.
SMALLEST_RESTART = 0.01


class CMAES(Search):
    """Samples a population from a Gaussian, and moves its mean and covariance towards the better candidates.

    :param population_size: candidates in a generation.
    :param sigma: σ₀, the spread of the first generation.
    :param diagonal: adapt only the variances, in time and memory that grow linearly with the number of weights.
    """

    fixed_settings = Search.fixed_settings | {"population_size", "diagonal"}
    _strategy: Any
    _generation: list[Candidate]

    def __init__(
        self,
        policy: Policy,
        env: Env,
        *,
        population_size: Annotated[Count, Field(ge=4)] = 25,
        sigma: Positive = 0.3,
        diagonal: bool = False,
        **kwargs: Any,
    ) -> None:
        self.population_size = population_size
        self.sigma = sigma
        self.diagonal = diagonal
        # A model loaded without its covariance goes on from these two.
        self.search_mean: np.ndarray | None = None
        self.search_sigma: float | None = None
        super().__init__(policy, env, **kwargs)

    @property
    def replay_buffer(self) -> Any:
        """The state of the search, under the name that SB3's ``CheckpointCallback`` looks for."""
        return self._strategy

    def save_replay_buffer(self, path: str | Path | io.BufferedIOBase) -> None:
        """Save the covariance with the rest of the search's state. The name is the one that RL Zoo calls."""
        save_to_pkl(path, self._strategy, self.verbose)

    def load_replay_buffer(self, path: str | Path | io.BufferedIOBase, truncate_last_traj: bool = True) -> None:
        """Go on with a saved search. ``truncate_last_traj`` is RL Zoo's, and has no effect."""
        strategy = load_from_pkl(path, self.verbose)
        sizes = (len(self._champion.weights), self.population_size)
        if strategy is not None and (getattr(strategy, "N", None), getattr(strategy, "popsize", None)) != sizes:
            raise ValueError(f"{path} is not a search of {sizes[0]} weights with a population of {sizes[1]}")
        if strategy is not None and bool(strategy.opts["CMA_diagonal"]) != self.diagonal:
            raise ValueError(f"{path} is a search with diagonal={not self.diagonal}")
        if strategy is not None and self._has_new_sigma:
            raise ValueError(f"{path} holds a search with a spread of its own, so the new sigma would have no effect")
        self._drop_generation()
        self._strategy = strategy

    def dump_logs(self) -> None:
        self.logger.record("train/sigma", self.sigma if self.search_sigma is None else self.search_sigma)
        super().dump_logs()

    def _propose(self) -> list[Candidate]:
        if self._generation:
            return []
        if self._strategy is None:
            self._strategy = self._new_strategy()
        # A loaded strategy brings a generator along, and a new seed replaces the model's.
        self._strategy.sm.randn = self._strategy.opts["randn"] = partial(_standard_normal, self._rng)
        self._has_new_sigma = False
        self._generation = [Candidate(weights) for weights in self._strategy.ask()]
        return list(self._generation)

    def _on_score(self) -> None:
        scores = [candidate.score for candidate in self._generation if candidate.score is not None]
        if len(scores) < len(self._generation):
            return
        strategy = self._strategy
        strategy.tell([candidate.weights for candidate in self._generation], [-score for score in scores])
        # Late in a search cma changes coordinates. Its `mean` and its `sigma` are then not those of the weights.
        self.search_mean = self._with_resting_weights(strategy.to_phenotype(strategy.mean))
        if self._resting().any():
            strategy.mean = strategy.gp.geno(self.search_mean.copy())
        # The spread along the narrowest axis, where the return is most sensitive. The others may have grown freely.
        narrowest = strategy.sigma * np.min(strategy.D) * np.min(strategy.sigma_vec.scaling)
        self.search_sigma = float(narrowest) if strategy.gp.isidentity else 0.0
        self._generation = []
        self._n_updates += 1

    def _favourite(self) -> np.ndarray | None:
        return self.search_mean

    def _before_unlock(self) -> None:
        """Scores from two bodies can't be ranked together, so the generation under way is dropped."""
        self._drop_generation()
        super()._before_unlock()

    def _drop_generation(self) -> None:
        self._queue = [each for each in self._queue if each.contestant is not None]
        self._playing = [each if each is not None and each.contestant else None for each in self._playing]
        self._generation = []

    def _apply_setting(self, name: str) -> None:
        super()._apply_setting(name)
        if name == "sigma":
            self._restart_with_sigma()

    def _on_load(self, changed: set[str]) -> None:
        super()._on_load(changed)
        if "sigma" in changed:
            self._restart_with_sigma()

    def _restart_with_sigma(self) -> None:
        """A search under way has adapted its spread, so another σ₀ starts a new one, from the same mean."""
        self._drop_generation()
        self._strategy = self.search_sigma = None
        self._has_new_sigma = self.search_mean is not None

    def _forget(self) -> None:
        self._strategy = self.search_mean = self.search_sigma = None
        gc.collect()  # A strategy refers to itself, and its matrices should go before the next one's come.

    def _new_strategy(self) -> Any:
        import cma  # Here, because it loads Matplotlib.

        options = {
            "popsize": self.population_size,
            "CMA_diagonal": self.diagonal,
            # Its alternative for large diagonal searches can't drop a generation.
            "AdaptSigma": cma.sigma_adaptation.CMAAdaptSigmaCSA,
            "CMA_mirrors": 0,  # Nor can the mirrored samples that it adds to small populations.
            # With a sampler of its own and no seed, it leaves NumPy's global generator alone.
            "randn": partial(_standard_normal, self._rng),
            "seed": math.nan,
            "verbose": -10,  # It neither prints, nor reads or writes a file.
        }
        mean = self._champion.weights if self.search_mean is None else self.search_mean
        sigma = self.sigma if self.search_sigma is None else max(self.search_sigma, SMALLEST_RESTART * self.sigma)
        return cma.CMAEvolutionStrategy(mean.astype(float), sigma, options)

    def _setup_model(self) -> None:
        super()._setup_model()
        weights = len(self._champion.weights)
        if weights * self.population_size > LARGEST_GENERATION:
            raise ValueError(
                f"CMAES: population_size={self.population_size:,} candidates of {weights:,} weights are past the limit"
                f" of {LARGEST_GENERATION:,} weights in a generation"
            )
        if not self.diagonal and weights > LARGEST_FULL_COVARIANCE:
            raise ValueError(
                f"CMAES: a full covariance is limited to {LARGEST_FULL_COVARIANCE:,} weights, and this actor has"
                f" {weights:,}. Set diagonal=True, or a smaller net_arch"
            )
        self._strategy = None
        self._generation = []
        self._has_new_sigma = False

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_strategy", "_generation", "_has_new_sigma"]


def _standard_normal(rng: np.random.Generator, *shape: int) -> np.ndarray:
    return rng.standard_normal(shape)
