"""One job: one seed of one run, from its recipe to the bytes of its files."""

import hashlib
import threading
import traceback
from collections.abc import Callable, Sequence
from contextlib import ExitStack

import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from threadpoolctl import threadpool_limits

from devrl_common.errors import DivergenceError
from devrl_sb3.config.errors import one_line
from devrl_sb3.randomness import own_randomness
from devrl_sb3.study.outcome import Leg, Outcome, Record, Unlock, package_versions
from devrl_sb3.study.run.protocol import Protocol
from devrl_sb3.study.run.tester import Tester
from devrl_sb3.study.spec.code import user_code
from devrl_sb3.study.spec.environments import Ended, register_env, training_env
from devrl_sb3.study.spec.models import build_model, defaults_of, model_files
from devrl_sb3.study.spec.plan import Criterion, Recipe

# Two jobs in one process would draw from the same global generators, and neither could be repeated.
_ONE_AT_A_TIME = threading.Lock()


def run_job(
    recipe: Recipe,
    seed: int,
    packages: Sequence[str] = (),
    on_progress: Callable[[float], None] = lambda share: None,
    best_by: Criterion | None = None,
    leg: Leg | None = None,
) -> Outcome:
    """Train and test one seed. Whatever goes wrong is in the outcome's record, and the curve is kept up to there."""
    outcome = Outcome(
        Record(
            status="finished",
            budget=recipe.budget,
            versions=package_versions() | {f"your {part}": digest for part, digest in recipe.code.items()},
        )
    )
    model = protocol = None
    with _ONE_AT_A_TIME, threadpool_limits(1), ExitStack() as stack:
        torch.set_num_threads(1)
        try:
            register_env(packages, recipe.env)
            # An environment may draw as it is made, which is before SB3 sets the seed.
            stack.enter_context(own_randomness(seed))
            ended: Ended = []
            env = training_env(recipe, ended)
            stack.callback(env.close)
            protocol = Protocol(recipe, ended, on_progress, best_by or Criterion(), leg or Leg())
            model = protocol.resume(env) or build_model(recipe, env, seed)
            if defaults_of(model, recipe.arguments) != recipe.defaults:
                raise RuntimeError(
                    f"this worker's {type(model).__name__} has other defaults: install the same versions"
                )
            if recipe.code and user_code(recipe) != recipe.code:
                raise RuntimeError("this worker has another version of your code than the study began with")
            test = Tester(recipe, model, seed)
            stack.callback(test.env.close)
            protocol.first_weights = protocol.first_weights or _digest(model)
            protocol.train(model, test)
            if protocol.is_paused:
                return Outcome(outcome.record, checkpoint=protocol.checkpoint, is_paused=True)
            outcome.record.learned, outcome.checkpoint = protocol.first_weights != _digest(model), protocol.checkpoint
            outcome.files = model_files(model) | {
                f".best{suffix}": each for suffix, each in protocol.best_files.items()
            }
            outcome.record.best_by, outcome.record.best_episode = protocol.best_by, protocol.best_episode
        except (Exception, SystemExit) as error:
            # SB3's learners don't check: their divergence shows as whatever error a NaN causes first.
            diverged = isinstance(error, DivergenceError) or _has_diverged(model)
            outcome.record.status = "diverged" if diverged else "failed"
            outcome.record.error, outcome.record.traceback = one_line(error), traceback.format_exc()
    if protocol is not None and protocol.episodes:
        curve = protocol.curve()
        outcome.files[".csv"] = curve.to_csv(index=False, lineterminator="\n").encode()
        record, last = outcome.record, curve.iloc[-1]
        record.episodes, record.steps, record.cpu_seconds = len(curve), int(last["step"]), float(last["cpu_seconds"])
        record.unlocks = [Unlock(**unlock) for unlock in getattr(model, "unlocks", [])]
        record.growth = protocol.growth
    return outcome


def _weights(model: BaseAlgorithm) -> torch.Tensor:
    return torch.cat([torch.empty(0), *(each.detach().cpu().ravel() for each in model.policy.parameters())])


def _digest(model: BaseAlgorithm) -> bytes:
    return hashlib.sha256(_weights(model).numpy().tobytes()).digest()


def _has_diverged(model: BaseAlgorithm | None) -> bool:
    return model is not None and not _weights(model).isfinite().all()
