"""What the searches of the actor's weights share: one episode without noise scores one candidate."""

import math
import warnings
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.nn.utils import parameters_to_vector

from devrl_common.errors import DivergenceError
from devrl_sb3.algorithms.contest import LAPS, Contest, Contestant
from devrl_sb3.algorithms.learner import Learner
from devrl_sb3.algorithms.memory import Step
from devrl_sb3.algorithms.stretch import Stretch
from devrl_sb3.development.weights import locked_elements
from devrl_sb3.maths.returns import add_rewards
from devrl_sb3.networks.network import Network
from devrl_sb3.networks.perceptron import Perceptron
from devrl_sb3.training.episodes import EndlessEpisodeError, never_ends, time_limit

#: Candidates from one contest to the next. The first rounds are shorter, so that a short run keeps something good.
ROUND = 25
#: A call to ``learn`` of this many steps, in which no episode of an environment without a time limit ends, is an error.
_ENOUGH_FOR_AN_EPISODE = 1000
_FOR_GRADIENTS = (
    "optimizer_class",
    "adam_beta1",
    "optimizer_kwargs",
    "normalize_actor_input",
    "normalize_critic_input",
)


@dataclass(eq=False)
class Candidate:
    """Weights that are to play one episode."""

    weights: np.ndarray
    score: float | None = None
    #: Whose episode of a contest this is. None for one that the search has proposed.
    contestant: Contestant | None = None


class Search(Learner):
    """Each environment plays a candidate on an actor of its own. The policy's actor is the champion: see `contest`."""

    #: Raised when the same settings come to give other runs, so that no study pools the two kinds.
    revision = 2
    learns_at_every_step = False
    _players: list[Network]
    _queue: list[Candidate]
    _playing: list[Candidate | None]
    _resting_for: list[float]
    _contest: Contest | None
    _round_best: Candidate | None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        #: The mean return of the weights that ``predict`` uses, over their latest episodes.
        self.best_return = -math.inf
        super().__init__(*args, **kwargs)

    def dump_logs(self) -> None:
        if self.best_return > -math.inf:
            self.logger.record("train/best_return", self.best_return)
        super().dump_logs()

    @abstractmethod
    def _propose(self) -> list[Candidate]:
        """More candidates, or none while earlier ones must be scored first."""

    def _on_score(self) -> None:
        """Called when a proposed candidate has its score."""

    def _favourite(self) -> np.ndarray | None:
        """Weights that the search believes in without having played them."""
        return None

    def _stays_in_bounds(self) -> bool:
        return self.policy.actor.squash

    def _decide(
        self, observations: np.ndarray, sensor_mask: np.ndarray, motor_mask: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        self._assign_idle()
        if len(self._players) == 1:
            actions = self._players[0].act(observations, sensor_mask, motor_mask)
        else:
            actions = np.concatenate(
                [
                    player.act(observations[env : env + 1], _row(sensor_mask, env), _row(motor_mask, env))
                    for env, player in enumerate(self._players)
                ]
            )
        return actions, actions

    def _stretch(self, observations: np.ndarray, length: int) -> Stretch:
        self._assign_idle()
        return Stretch(self.policy, self._players[0], observations, length)

    def _learn_from(self, step: Step) -> None:
        # VecNormalize's scale drifts, which would make scores incomparable.
        rewards = step.rewards if self._normalization is None else self._normalization.normalizer.get_original_reward()
        add_rewards(self._scores, rewards)
        for env in step.ended:
            self._idle.append(env)
            candidate, self._playing[env] = self._playing[env], None
            if candidate is not None:
                self._score(candidate, self._scores.item(env))

    def _assign_idle(self) -> None:
        while self._idle:
            self._start_candidate(self._idle.pop(0))

    def _start_candidate(self, env: int) -> None:
        self._queue = self._queue or self._propose()
        # A VecEnv steps every environment, so one that has to wait plays the champion, for no score.
        self._playing[env] = candidate = self._queue.pop(0) if self._queue else None
        weights = self._champion.weights if candidate is None else self._with_resting_weights(candidate.weights)
        _write(self._players[env].module, weights)
        self._scores[env] = 0.0

    def _score(self, candidate: Candidate, score: float) -> None:
        if not math.isfinite(score):
            raise DivergenceError(f"a candidate's return is {score}")
        candidate.score = score
        if candidate.contestant is not None:
            candidate.contestant.scores.append(score)
            self._judge()
            return
        played = self._with_resting_weights(candidate.weights)
        if self.best_return == -math.inf and self._contest is None:  # Anything is better than untried weights.
            self._crown(played, [score])
        elif self._round_best is None or score > self._round_best.score:  # type: ignore[operator]
            self._round_best = Candidate(played, score)
        self._on_score()
        self._candidates_scored += 1
        if self._contest is None and self._candidates_scored >= self._round_end:
            self._end_round()

    def _end_round(self) -> None:
        """Challenge the champion with the round's best candidate, if that seemed better, and with the favourite."""
        challengers, best = [], self._round_best
        if best is not None and best.score is not None and best.score > self.best_return:
            challengers.append(Contestant(best.weights, [best.score]))
        if (favourite := self._favourite()) is not None:
            weights = self._with_resting_weights(favourite)
            if not np.array_equal(weights.astype(np.float32), self._champion.weights):
                challengers.append(Contestant(weights))
        self._round_best = None
        self._round_end = self._candidates_scored + min(self._candidates_scored, ROUND)
        self._open_contest(challengers)

    def _open_contest(self, challengers: list[Contestant]) -> None:
        self._contest = Contest(self._champion, challengers)
        self._queue_lap()

    def _queue_lap(self) -> None:
        assert self._contest is not None
        self._queue[:0] = [Candidate(each.weights, contestant=each) for each in self._contest.contestants]

    def _judge(self) -> None:
        assert self._contest is not None
        if not self._contest.lap_is_over:
            return
        if self._has_other_weights():
            self._doubt_scores()
            return
        if (winner := self._contest.judge()) is None:
            self._queue_lap()
            return
        self._contest, earlier = None, self._champion.earlier_scores
        # Where a return that never varied has changed, so has the task.
        has_changed = len(set(earlier)) == 1 and not winner.is_steady
        keeps_earlier = winner is self._champion and not has_changed
        self._crown(winner.weights, earlier + winner.scores if keeps_earlier else winner.scores)

    def _crown(self, weights: np.ndarray, scores: list[float]) -> None:
        _write(self.policy.actor, weights)
        self._champion = Contestant(weights.astype(np.float32), scores[-LAPS:])
        self.best_return = float(np.mean(scores[-LAPS:]))

    def _doubt_scores(self) -> None:
        """The task or the champion has changed. Drop what speaks of the old one, and score the champion at once."""
        self._queue = [each for each in self._queue if each.contestant is None]
        self._playing = [None if each is None or each.contestant else each for each in self._playing]
        self._champion, self._round_best = Contestant(self._kept_weights()), None
        self._open_contest([])

    def _has_other_weights(self) -> bool:
        """Whether the user has put other weights in the champion's place."""
        return not np.array_equal(self._kept_weights(), self._champion.weights)

    def _kept_weights(self) -> np.ndarray:
        return self.policy.parameters_to_vector()

    def _with_resting_weights(self, weights: np.ndarray) -> np.ndarray:
        """Nothing selects the weights of a locked limb. Left to drift, they would jolt the agent at the unlock."""
        resting = self._resting()
        return np.where(resting, self._champion.weights, weights) if resting.any() else weights

    def _resting(self) -> np.ndarray:
        """Which weights are frozen, or serve only locked dimensions."""
        sensors, motors = self.policy.layers
        if self._resting_for != (body := [*sensors.shares.tolist(), *motors.shares.tolist()]):
            limb_weights, parameters = self.policy.limb_weights(), self.policy.actor.parameters()
            resting = [locked_elements(each, limb_weights).ravel() | (not each.requires_grad) for each in parameters]
            self._resting_weights, self._resting_for = torch.cat(resting).cpu().numpy(), body
        return self._resting_weights

    def _before_unlock(self) -> None:
        """The episodes under way count for nothing, and their candidates play again."""
        self._queue[:0] = [candidate for candidate in self._playing if candidate is not None]
        self._playing = [None] * self.n_envs
        if self.best_return > -math.inf or self._contest is not None:
            self._doubt_scores()

    def _cut_episodes(self) -> None:
        Search._before_unlock(self)
        self._idle = list(range(self.n_envs))

    def _on_load(self, changed: set[str]) -> None:
        self._champion = Contestant(self._kept_weights())

    @property
    def awaits_episodes(self) -> str:
        return "a search scores whole episodes"

    def _on_budget_spent(self) -> None:
        if self.development_progress["episodes"] or not self.num_timesteps:
            return
        assert self.env is not None
        steps = self._steps_without_end // self.n_envs
        if steps >= _ENOUGH_FOR_AN_EPISODE and time_limit(self.env) is None:
            raise EndlessEpisodeError(f"{type(self).__name__}: {never_ends(self.awaits_episodes, steps)}")
        warnings.warn(
            f"{type(self).__name__} is still untrained: no episode has ended in {steps:,} steps", stacklevel=3
        )

    def _bind(self) -> None:
        earlier = vars(self).get("_actor")
        super()._bind()
        if self._actor is not earlier:
            # New twins, since the actor may have been given a hook or another layer.
            modules = [self.policy.twin(self.policy.actor) for _ in range(self.n_envs)]
            for module, player in zip(modules, self._players, strict=False):
                _write(module, parameters_to_vector(player.module.parameters()).detach().cpu().numpy())
            self._players = [type(self._actor)(module) for module in modules]
            self._resting_for = []
            if not any(each.requires_grad for each in self.policy.actor.parameters()):
                raise ValueError(f"{type(self).__name__} has nothing to search: every weight of its actor is frozen")
            if self._has_other_weights():
                self._doubt_scores()

    def _check_settings(self) -> None:
        for key in _FOR_GRADIENTS:
            if self.policy_kwargs.get(key):
                raise ValueError(
                    f"{type(self).__name__} has no optimiser and no training batches, so policy_kwargs can't set"
                    f" {key!r}. VecNormalize can normalise its observations"
                )

    def _setup_model(self) -> None:
        super()._setup_model()
        self._players = []
        self._queue = []
        self._playing = [None] * self.n_envs
        self._idle = list(range(self.n_envs))
        self._scores = np.zeros(self.n_envs)
        self._resting_for = []
        self._champion, self._contest = Contestant(self._kept_weights()), None
        self._round_best, self._candidates_scored, self._round_end = None, 0, 2

    def _excluded_save_params(self) -> list[str]:
        transient = ["_players", "_queue", "_playing", "_idle", "_scores", "_resting_weights", "_resting_for"]
        transient += ["_champion", "_contest", "_round_best", "_candidates_scored", "_round_end"]
        return [*super()._excluded_save_params(), "lr_schedule", *transient]


def _row(mask: np.ndarray, env: int) -> np.ndarray:
    return mask[env : env + 1] if len(mask) > 1 else mask


def _write(actor: Perceptron, weights: np.ndarray) -> None:
    """In place, so that a compiled network stays bound."""
    vector = torch.from_numpy(weights).float()
    if not vector.isfinite().all():
        raise DivergenceError("a candidate's weights are not finite")
    parameters = list(actor.parameters())
    for parameter, part in zip(parameters, vector.split([each.numel() for each in parameters]), strict=True):
        parameter.detach().copy_(part.view_as(parameter))
