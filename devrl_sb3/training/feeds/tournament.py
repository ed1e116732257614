"""A search's feed. Each environment plays one candidate for an episode, without noise, and its return is the score."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from devrl_common.errors import DivergenceError
from devrl_sb3.maths.returns import add_rewards
from devrl_sb3.training.contest import LAPS, Contest, Contestant
from devrl_sb3.training.feeds.feed import Feed
from devrl_sb3.training.rollout import Rollout

#: Candidates from one contest to the next. The first rounds are shorter, so that a short run keeps something good.
ROUND = 25


@dataclass(eq=False)
class Candidate:
    """Weights that are to play one episode."""

    weights: np.ndarray
    score: float = math.nan
    #: Those that the search proposed together with it. Or else, whose episode of a contest this is.
    generation: list[Candidate] = field(default_factory=list)
    contestant: Contestant | None = None


class Tournament(Feed):
    """Scores what the search asks for, and holds the contests that choose the policy's own weights: see `contest`."""

    state = (
        "population",
        "scores",
        "discounts",
        "idle",
        "queue",
        "playing",
        "champion",
        "contest",
        "round_best",
        "scored",
        "round_end",
    )

    def start(self, agent: Any) -> None:
        super().start(agent)
        self.champion = Contestant(agent.policy.parameters_to_vector())
        #: The weights that each environment plays, its candidate, its return so far, and its next reward's weight.
        self.population = np.tile(self.champion.weights, (agent.n_envs, 1))
        self.playing: list[Candidate | None] = [None] * agent.n_envs
        self.scores, self.discounts = np.zeros(agent.n_envs), np.ones(agent.n_envs)
        self.idle = list(range(agent.n_envs))
        self.queue: list[Candidate] = []
        self.contest: Contest | None = None
        self.round_best: Candidate | None = None
        self.scored, self.round_end = 0, 2

    def prepare(self) -> float:
        while self.idle:
            env = self.idle.pop(0)
            is_awaiting_scores = any(each is not None and each.generation for each in self.playing)
            if not self.queue and not (is_awaiting_scores and self.agent.ranks_generations):
                self.queue = [Candidate(weights) for weights in self.agent.ask()]
                generation = list(self.queue)
                for each in generation:
                    each.generation = generation
            # A VecEnv steps every environment, so one that has to wait plays the champion, for no score.
            self.playing[env] = candidate = self.queue.pop(0) if self.queue else None
            self.population[env] = self.with_resting_weights(
                self.champion.weights if candidate is None else candidate.weights
            )
            self.scores[env], self.discounts[env] = 0.0, 1.0
            if not np.isfinite(self.population[env]).all():
                raise DivergenceError("a candidate's weights are not finite")
        return math.inf

    def add(self, learning: Any, rollout: Rollout) -> None:
        count = rollout.length.item()
        rewards = rollout.raw_reward[:count].ravel()  # VecNormalize's scale drifts.
        add_rewards(self.scores, rewards, self.discounts, self.agent.gamma)
        for env in rollout.done[count - 1].nonzero()[0].tolist():
            self.idle.append(env)
            candidate, self.playing[env] = self.playing[env], None
            if candidate is not None:
                candidate.score = self.scores.item(env)
                if not math.isfinite(candidate.score):
                    raise DivergenceError(f"a candidate's return is {candidate.score}")
                self._judge(candidate) if candidate.contestant else self._score(candidate)

    def cut(self, learning: Any) -> None:
        """The episodes under way count for nothing, and their candidates play again."""
        self.queue[:0] = [candidate for candidate in self.playing if candidate is not None]
        self.playing = [None] * len(self.playing)
        if self.agent.best_return > -math.inf or self.contest is not None:
            self.doubt_scores()

    def restart_episodes(self) -> None:
        self.idle = list(range(len(self.playing)))

    def drop_generation(self) -> None:
        self._keep(lambda candidate: candidate.contestant is not None)

    def doubt_scores(self) -> None:
        """The task or the champion has changed. Drop what speaks of the old one, and score the champion at once."""
        self._keep(lambda candidate: candidate.contestant is None)
        self.champion, self.round_best = Contestant(self.agent.policy.parameters_to_vector()), None
        self._queue_lap(Contest(self.champion, []))

    def has_other_weights(self) -> bool:
        """Whether the user has put other weights in the champion's place."""
        return not np.array_equal(self.agent.policy.parameters_to_vector(), self.champion.weights)

    def with_resting_weights(self, weights: np.ndarray) -> np.ndarray:
        """Nothing selects the weights of a locked limb. Left to drift, they would jolt the agent at the unlock."""
        resting = self.agent.resting_weights()
        return np.where(resting, self.champion.weights, weights) if resting.any() else weights

    def _keep(self, is_kept: Any) -> None:
        self.queue = list(filter(is_kept, self.queue))
        self.playing = [each if each is not None and is_kept(each) else None for each in self.playing]

    def _score(self, candidate: Candidate) -> None:
        if self.agent.best_return == -math.inf and self.contest is None:  # Anything is better than untried weights.
            self._crown(self.with_resting_weights(candidate.weights), [candidate.score])
        elif self.round_best is None or candidate.score > self.round_best.score:
            self.round_best = Candidate(self.with_resting_weights(candidate.weights), candidate.score)
        generation = candidate.generation
        if not any(math.isnan(each.score) for each in reversed(generation)):
            self.agent.tell([each.weights for each in generation], [each.score for each in generation])
            self.agent._n_updates += 1
            generation.clear()  # Its candidates refer to it.
        self.scored += 1
        if self.contest is None and self.scored >= self.round_end:
            self._end_round()

    def _end_round(self) -> None:
        """Challenge the champion with the round's best candidate, if that seemed better, and with the favourite."""
        challengers, best, self.round_best = [], self.round_best, None
        if best is not None and best.score > self.agent.best_return:
            challengers.append(Contestant(best.weights, [best.score]))
        if (favourite := self.agent.favourite()) is not None:
            weights = self.with_resting_weights(favourite)
            if not np.array_equal(weights.astype(np.float32), self.champion.weights):
                challengers.append(Contestant(weights))
        self.round_end = self.scored + min(self.scored, ROUND)
        self._queue_lap(Contest(self.champion, challengers))

    def _queue_lap(self, contest: Contest) -> None:
        self.contest = contest
        self.queue[:0] = [Candidate(each.weights, contestant=each) for each in contest.contestants]

    def _judge(self, candidate: Candidate) -> None:
        assert self.contest is not None
        assert candidate.contestant is not None
        candidate.contestant.scores.append(candidate.score)
        if not self.contest.lap_is_over:
            return
        if self.has_other_weights():
            self.doubt_scores()
        elif (winner := self.contest.judge()) is None:
            self._queue_lap(self.contest)
        else:
            self.contest, earlier = None, self.champion.earlier_scores
            # Where a return that never varied has changed, so has the task.
            has_changed = len(set(earlier)) == 1 and not winner.is_steady
            keeps_earlier = winner is self.champion and not has_changed
            self._crown(winner.weights, earlier + winner.scores if keeps_earlier else winner.scores)

    def _crown(self, weights: np.ndarray, scores: list[float]) -> None:
        if weights is not self.champion.weights:
            self.agent.policy.actor.write_weights(weights)
        self.champion = Contestant(weights.astype(np.float32), scores[-LAPS:])
        self.agent.best_return = float(np.mean(scores[-LAPS:]))
