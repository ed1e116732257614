"""CMA-ES on the actor's weights (thesis, 4.2), by Hansen's ``cma`` package."""

import gc
import math
from functools import partial
from typing import Annotated, Any

import numpy as np
from pydantic import Field
from stable_baselines3.common.save_util import load_from_pkl, save_to_pkl

from devrl_sb3 import Search, register
from devrl_sb3.toolkit import Count, Positive, count, log_uniform

#: A full covariance needs about 60 bytes for each pair of weights, which is 6 GB at this size.
LARGEST_FULL_COVARIANCE = 10_000
#: Weights in all of a generation's candidates together, which cma holds several times over in float64.
LARGEST_GENERATION = 300_000_000
#: The least spread of a loaded search, as a share of σ₀. One that has converged could never follow a changed task.
SMALLEST_RESTART = 0.01


@register("cmaes", search={"sigma": log_uniform(0.03, 1.0), "population_size": count(8, 100)})
class CMAES(Search):
    """Samples a population from a Gaussian, and moves its mean and covariance towards the better candidates.

    :param population_size: candidates in a generation.
    :param sigma: σ₀, the spread of the first generation.
    :param diagonal: adapt only the variances, in time and memory that grow linearly with the number of weights.
    """

    population_size: Annotated[Count, Field(ge=4)] = 25
    sigma: Positive = 0.3
    diagonal: bool = False

    ranks_generations = True
    only_in_checkpoints = ("_strategy", "_has_new_sigma")
    fixed_settings = Search.fixed_settings | {"population_size", "diagonal"}

    def start_state(self) -> None:
        super().start_state()
        # A model loaded without its covariance goes on from these two.
        self.search_mean: np.ndarray | None = None
        self.search_sigma: float | None = None
        self._strategy: Any = None
        self._has_new_sigma = False

    def ask(self) -> list[np.ndarray]:
        self._strategy = strategy = self._strategy or self._new_strategy()
        # A loaded strategy brings a generator of its own along.
        strategy.sm.randn = strategy.opts["randn"] = partial(_standard_normal, self.rng)
        self._has_new_sigma = False
        return strategy.ask()

    def tell(self, candidates: list[np.ndarray], returns: list[float]) -> None:
        strategy = self._strategy
        strategy.tell(candidates, [-score for score in returns])
        # Late in a search cma changes coordinates. Its `mean` and its `sigma` are then not those of the weights.
        self.search_mean = self.tournament.with_resting_weights(strategy.to_phenotype(strategy.mean))
        if self.resting_weights().any():
            strategy.mean = strategy.gp.geno(self.search_mean.copy())
        # The spread along the narrowest axis, where the return is most sensitive. The others may have grown freely.
        narrowest = strategy.sigma * np.min(strategy.D) * np.min(strategy.sigma_vec.scaling)
        self.search_sigma = float(narrowest) if strategy.gp.isidentity else 0.0

    def favourite(self) -> np.ndarray | None:
        return self.search_mean

    @property
    def replay_buffer(self) -> Any:
        """The state of the search, under the name that SB3's ``CheckpointCallback`` looks for."""
        return self._strategy

    def save_replay_buffer(self, path: Any) -> None:
        """Save the covariance with the rest of the search's state. The name is the one that RL Zoo calls."""
        save_to_pkl(path, self._strategy, self.verbose)

    def load_replay_buffer(self, path: Any, truncate_last_traj: bool = True) -> None:
        """Go on with a saved search."""
        if (strategy := load_from_pkl(path, self.verbose)) is not None:
            sizes = (len(self.tournament.champion.weights), self.population_size)
            if (getattr(strategy, "N", None), getattr(strategy, "popsize", None)) != sizes:
                raise ValueError(f"{path} is not a search of {sizes[0]} weights with a population of {sizes[1]}")
            if bool(strategy.opts["CMA_diagonal"]) != self.diagonal:
                raise ValueError(f"{path} is a search with diagonal={not self.diagonal}")
            if self._has_new_sigma:
                raise ValueError(
                    f"{path} holds a search with a spread of its own, so the new sigma would have no effect"
                )
        self.tournament.drop_generation()
        self._strategy = strategy

    def dump_logs(self) -> None:
        self.logger.record("train/sigma", self.sigma if self.search_sigma is None else self.search_sigma)
        super().dump_logs()

    def _new_strategy(self) -> Any:
        import cma  # Here, because it loads Matplotlib.

        options = {
            "popsize": self.population_size,
            "CMA_diagonal": self.diagonal,
            # Its alternative for large diagonal searches can't drop a generation.
            "AdaptSigma": cma.sigma_adaptation.CMAAdaptSigmaCSA,
            "CMA_mirrors": 0,  # Nor can the mirrored samples that it adds to small populations.
            # With a sampler of its own and no seed, it leaves NumPy's global generator alone.
            "randn": partial(_standard_normal, self.rng),
            "seed": math.nan,
            "verbose": -10,  # It neither prints, nor reads or writes a file.
        }
        mean = self.tournament.champion.weights if self.search_mean is None else self.search_mean
        sigma = self.sigma if self.search_sigma is None else max(self.search_sigma, SMALLEST_RESTART * self.sigma)
        return cma.CMAEvolutionStrategy(mean.astype(float), sigma, options)

    def forget(self) -> None:
        self._strategy = self.search_mean = self.search_sigma = None
        gc.collect()  # A strategy refers to itself, and its matrices should go before the next one's come.

    def apply_setting(self, name: str) -> None:
        super().apply_setting(name)
        if name == "sigma":
            self._restart_with_sigma()

    def on_load(self, changed: set[str]) -> None:
        super().on_load(changed)
        if "sigma" in changed:
            self._restart_with_sigma()

    def _restart_with_sigma(self) -> None:
        """A search under way has adapted its spread, so another σ₀ starts a new one, from the same mean."""
        self.tournament.drop_generation()
        self._strategy = self.search_sigma = None
        self._has_new_sigma = self.search_mean is not None

    def _setup_model(self) -> None:
        super()._setup_model()
        weights = len(self.tournament.champion.weights)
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


def _standard_normal(rng: np.random.Generator, *shape: int) -> np.ndarray:
    return rng.standard_normal(shape)
