"""What the searches of the actor's weights share: one episode without noise scores one candidate."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.nn.utils import parameters_to_vector

from devrl_sb3.algorithms.learner import Learner
from devrl_sb3.algorithms.memory import Step
from devrl_sb3.algorithms.stretch import Stretch
from devrl_sb3.development.weights import locked_elements
from devrl_sb3.errors import DivergenceError
from devrl_sb3.maths.returns import add_rewards
from devrl_sb3.networks.network import Network
from devrl_sb3.networks.perceptron import Perceptron

#: Episodes between two scorings of the best candidate, while stochastic layers change the body all the time.
RESCORING_INTERVAL = 25
_FOR_GRADIENTS = (
    "optimizer_class",
    "adam_beta1",
    "optimizer_kwargs",
    "normalize_actor_input",
    "normalize_critic_input",
)


@dataclass(eq=False)
class Candidate:
    weights: np.ndarray
    score: float | None = None
    is_incumbent: bool = False  # The best so far, being scored again.


class Search(Learner):
    """Each environment plays a candidate on an actor of its own. The policy's actor is the best candidate so far."""

    learns_at_every_step = False
    _players: list[Network]
    _queue: list[Candidate]
    _playing: list[Candidate | None]
    _locked_for: list[float]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        #: The return of the best candidate so far, with the body that it was last scored on.
        self.best_return = -math.inf
        self._scored_body: list[float] | None = None
        self._scored_episode = 0
        super().__init__(*args, **kwargs)

    def dump_logs(self) -> None:
        if self._scored_body is not None:
            self.logger.record("train/best_return", self.best_return)
        super().dump_logs()

    @abstractmethod
    def _propose(self) -> list[Candidate]:
        """More candidates, or none while earlier ones must be scored first."""

    def _on_score(self) -> None:
        """Called when a proposed candidate has its score."""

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
        normalizer = self._vec_normalize_env
        rewards = step.rewards if normalizer is None else normalizer.get_original_reward()
        add_rewards(self._scores, rewards)
        for env in step.ended:
            self._idle.append(env)
            candidate, self._playing[env] = self._playing[env], None
            if candidate is not None:
                self._score(candidate, self._scores.item(env), self._players[env].module)

    def _assign_idle(self) -> None:
        while self._idle:
            self._assign(self._idle.pop(0))

    def _assign(self, env: int) -> None:
        if self._best_is_stale():
            self._queue.insert(0, Candidate(self._best_weights(), is_incumbent=True))
        self._queue = self._queue or self._propose()
        # A VecEnv steps every environment, so one that has to wait plays the best candidate, for no score.
        self._playing[env] = candidate = self._queue.pop(0) if self._queue else None
        weights = self._best_weights() if candidate is None else self._with_resting_weights(candidate.weights)
        _write(self._players[env].module, weights)
        self._scores[env] = 0.0

    def _score(self, candidate: Candidate, score: float, played: Perceptron) -> None:
        if not math.isfinite(score):
            raise DivergenceError(f"a candidate's return is {score}")
        candidate.score = score
        still_best = candidate.is_incumbent and np.array_equal(candidate.weights, self._best_weights())
        if still_best or score > self.best_return:
            _write(self.policy.actor, parameters_to_vector(played.parameters()).detach().cpu().numpy())
            self.best_return = score
            self._scored_body, self._scored_episode = self._body_now(), self.development_progress["episodes"]
        if not candidate.is_incumbent:
            self._on_score()

    def _best_is_stale(self) -> bool:
        if self._scored_body in (None, self._body_now()):
            return False
        if any(each is not None and each.is_incumbent for each in (*self._playing, *self._queue)):
            return False
        body, age = self.policy.body, self.development_progress["episodes"] - self._scored_episode
        return age >= RESCORING_INTERVAL or not (body.sensors.is_random or body.motors.is_random)

    def _body_now(self) -> list[float]:
        return [*self.policy.body.sensors.shares.tolist(), *self.policy.body.motors.shares.tolist()]

    def _best_weights(self) -> np.ndarray:
        return self.policy.parameters_to_vector()

    def _with_resting_weights(self, weights: np.ndarray) -> np.ndarray:
        """Nothing selects the weights of a locked limb. Left to drift, they would jolt the agent at the unlock."""
        if self.policy.body.is_whole:
            return weights
        if self._locked_for != (body := self._body_now()):
            limb_weights = self.policy.limb_weights()
            locked = [locked_elements(each, limb_weights).ravel() for each in self.policy.actor.parameters()]
            self._locked, self._locked_for = torch.cat(locked).cpu().numpy(), body
        return np.where(self._locked, self._best_weights(), weights)

    def _before_unlock(self) -> None:
        """The episodes under way count for nothing, and their candidates play again."""
        self._queue[:0] = [candidate for candidate in self._playing if candidate is not None]
        self._playing = [None] * self.n_envs

    def _cut_episodes(self) -> None:
        Search._before_unlock(self)
        self._idle = list(range(self.n_envs))

    def _bind(self) -> None:
        earlier = vars(self).get("_actor")
        super()._bind()
        if self._actor is not earlier:
            modules = [player.module for player in self._players]
            modules = modules or [self.policy.twin(self.policy.actor) for _ in range(self.n_envs)]
            self._players = [type(self._actor)(module.to(self.policy.device)) for module in modules]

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
        self._locked_for = []

    def _excluded_save_params(self) -> list[str]:
        transient = ["_players", "_queue", "_playing", "_idle", "_scores", "_locked", "_locked_for"]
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
