"""μ, the exploring policy of an agent: its settings, and the noise that it has drawn ahead."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from devrl_common.structs import Struct, StructType, compile_methods
from devrl_sb3.maths.arrays import copy_into
from devrl_sb3.maths.exploration import clipped_gaussian, correlate, epsilon_greedy, truncated_gaussian
from devrl_sb3.networks.compiled import as_rows

ExplorationKind = Literal["gaussian", "clipped_gaussian", "unbounded_gaussian", "epsilon_greedy"]
#: Decisions whose noise is drawn at once. From Python, a call to the generator costs as much as the actor.
NOISE_BLOCK = 256


class ExplorationType(StructType):
    pass


class Exploration(Struct):
    """Its ``settings`` are the agent's of those names. ``sigma`` holds each action's present one."""

    numba_class = ExplorationType
    settings = ("exploration", "epsilon", "noise_correlation")

    def __init__(self, rng: np.random.Generator, shape: tuple[int, int], **settings: float | str) -> None:
        super().__init__(
            rng=rng,
            sigma=np.ones(shape[1]),
            is_warming_up=np.zeros(1, bool),
            noise=np.empty((NOISE_BLOCK, *shape)),  # Uniform numbers, which are used from the last to the first.
            used=np.empty(1, np.int64),
            **settings,
        )
        self.discard_noise()

    def discard_noise(self) -> None:
        self.noise[:], self.used[0] = 0.5, NOISE_BLOCK

    def sample(self, proposed: np.ndarray) -> np.ndarray:
        """a ~ μ, for each row."""
        if self.exploration != "epsilon_greedy":
            return self.gaussian(as_rows(proposed), self.rng.random(proposed.shape))
        explores = self.rng.random(len(proposed))
        return epsilon_greedy(as_rows(proposed), self.epsilon, explores, self.rng.random(proposed.shape))

    def act(self, proposed: np.ndarray) -> np.ndarray:
        """The same, for one decision of every environment, after the one before."""
        if self.is_warming_up[0]:
            return epsilon_greedy(proposed, 1.0, np.zeros(len(proposed)), self.rng.random(proposed.shape))
        if self.exploration == "epsilon_greedy":
            return self.sample(proposed)
        if self.used[0] == NOISE_BLOCK:
            fresh = self.rng.random((NOISE_BLOCK, proposed.size))
            if self.noise_correlation:
                correlate(fresh, self.noise[0].reshape(-1), self.noise_correlation)
            copy_into(self.noise, fresh)
            self.used[0] = 0
        self.used[0] += 1
        return self.gaussian(proposed, self.noise[NOISE_BLOCK - self.used[0]])

    def gaussian(self, proposed: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
        if self.exploration == "gaussian":
            return truncated_gaussian(proposed, self.sigma, uniforms)
        bound = 1.0 if self.exploration == "clipped_gaussian" else np.inf
        return clipped_gaussian(proposed, self.sigma, uniforms, bound)


compile_methods(Exploration, "sample", "act", "gaussian")


class OwnExploration:
    """A subclass's ``explore``, which is Python, in the place of an `Exploration`."""

    def __init__(self, explore: Callable[[np.ndarray], np.ndarray]) -> None:
        self.explore = explore

    def sample(self, proposed: np.ndarray) -> np.ndarray:
        actions = np.array(self.explore(proposed.copy()), np.float32)
        if actions.shape != proposed.shape:
            raise ValueError(f"explore was given shape {proposed.shape}, and should not return {actions.shape}")
        return actions

    act = sample
