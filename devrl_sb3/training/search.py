"""The base of the algorithms that search the actor's weights directly."""

import math
import warnings
from abc import abstractmethod
from typing import ClassVar

import numpy as np

from devrl_sb3.settings import Fraction
from devrl_sb3.training import registry
from devrl_sb3.training.base_agent import BaseAgent
from devrl_sb3.training.behaviour import Behaviour
from devrl_sb3.training.contest import Contestant
from devrl_sb3.training.episodes import EndlessEpisodeError, never_ends, time_limit
from devrl_sb3.training.feeds.tournament import Tournament

#: A call to ``learn`` of this many steps, in which no episode of an environment without a time limit ends, is an error.
_ENOUGH_FOR_AN_EPISODE = 1000
_FOR_GRADIENTS = (
    "optimizer_class",
    "adam_beta1",
    "adam_beta2",
    "optimizer_kwargs",
    "normalize_actor_input",
    "normalize_critic_input",
)


class Search(BaseAgent):
    """A subclass proposes weights in ``ask``, and hears their returns in ``tell``. It draws from ``rng``.

    :param gamma: the discount of the return that scores a candidate.
    """

    gamma: Fraction = 1.0

    #: Raised when the same settings come to give other runs, so that no study pools the two kinds.
    revision: ClassVar[int] = 2
    #: Whether the candidates of one ``ask`` are ranked together. The next then waits for all of their scores.
    ranks_generations: ClassVar[bool] = False
    search_space: ClassVar[registry.SearchSpace] = registry.DIRECT_SPACE
    feed = Tournament()
    #: Scores with two discounts can't be ranked together.
    fixed_settings: ClassVar[frozenset[str]] = BaseAgent.fixed_settings | {"gamma"}

    @property
    def rng(self) -> np.random.Generator:
        return self._rng

    @property
    def tournament(self) -> Tournament:
        assert isinstance(self._feed, Tournament)
        return self._feed

    @abstractmethod
    def ask(self) -> list[np.ndarray]:
        """The next candidates, each as a vector like ``policy.parameters_to_vector()``."""

    def tell(self, candidates: list[np.ndarray], returns: list[float]) -> None:
        """Called once all the candidates of one ``ask`` have played."""

    def favourite(self) -> np.ndarray | None:
        """Weights that the search believes in without having played them. They challenge the champion."""
        return None

    def resting_weights(self) -> np.ndarray:
        """Which weights are frozen, or serve only locked dimensions."""
        return self._networks["actor"].resting

    @property
    def awaits_episodes(self) -> str:
        return "a search scores whole episodes"

    def dump_logs(self) -> None:
        if self.best_return > -math.inf:
            self.logger.record("train/best_return", self.best_return)
        super().dump_logs()

    def check_settings(self) -> None:
        for key in filter((self.policy_kwargs or {}).get, _FOR_GRADIENTS):
            raise ValueError(
                f"{type(self).__name__} has no optimiser and no training batches, so policy_kwargs can't set"
                f" {key!r}. VecNormalize can normalise its observations"
            )

    def start_state(self) -> None:
        #: The mean return of the weights that ``predict`` uses, over their latest episodes.
        self.best_return = -math.inf

    def _make_behaviour(self) -> Behaviour:
        if not any(each.requires_grad for each in self.policy.actor.parameters()):
            raise ValueError(f"{type(self).__name__} has nothing to search: every weight of its actor is frozen")
        if self.tournament.has_other_weights():
            self.tournament.doubt_scores()
        return Behaviour(self.policy, self.rollout, population=self.tournament.population)

    def _before_unlock(self) -> None:
        if self.ranks_generations:  # Scores from two bodies can't be ranked together.
            self.tournament.drop_generation()
        super()._before_unlock()

    def _cut_episodes(self) -> None:
        super()._cut_episodes()
        self.tournament.restart_episodes()

    def on_load(self, changed: set[str]) -> None:
        self.tournament.champion = Contestant(self.policy.parameters_to_vector())

    def _on_budget_spent(self) -> None:
        if self.development_progress["episodes"] or not self.num_timesteps:
            return
        assert self.env is not None
        name, steps = type(self).__name__, self._steps_without_end // self.n_envs
        if steps >= _ENOUGH_FOR_AN_EPISODE and time_limit(self.env) is None:
            raise EndlessEpisodeError(f"{name}: {never_ends(self.awaits_episodes, steps)}")
        warnings.warn(f"{name} is still untrained: no episode has ended in {steps:,} steps", stacklevel=3)
