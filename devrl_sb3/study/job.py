"""One job: one seed of one run, from its recipe to the bytes of its files."""

import io
import pickle
import threading
import traceback
from collections.abc import Callable, Sequence
from contextlib import ExitStack

import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from threadpoolctl import threadpool_limits

import devrl_envs
from devrl_sb3.errors import DivergenceError
from devrl_sb3.study.environments import Ended, import_packages, training_env
from devrl_sb3.study.models import build_model, defaults_of
from devrl_sb3.study.outcome import Outcome, Record, one_line, package_versions
from devrl_sb3.study.plan import Recipe
from devrl_sb3.study.protocol import Protocol, Tester, own_randomness

# Two jobs in one process would draw from the same global generators, and neither could be repeated.
_ONE_AT_A_TIME = threading.Lock()


def run_job(
    recipe: Recipe, seed: int, packages: Sequence[str] = (), on_progress: Callable[[float], None] = lambda share: None
) -> Outcome:
    """Train and test one seed. Whatever goes wrong is in the outcome's record, and the curve is kept up to there."""
    outcome = Outcome(Record(status="finished", versions=package_versions()))
    model = protocol = None
    with _ONE_AT_A_TIME, threadpool_limits(1), ExitStack() as stack:
        torch.set_num_threads(1)
        try:
            import_packages(packages, recipe.env)
            # An environment may draw as it is made, which is before SB3 sets the seed.
            stack.enter_context(own_randomness(seed))
            ended: Ended = []
            env = training_env(recipe, ended)
            stack.callback(env.close)
            model = build_model(recipe, env, seed)
            if defaults_of(model, recipe.arguments) != recipe.defaults:
                raise RuntimeError(
                    f"this worker's {type(model).__name__} has other defaults: install the same versions"
                )
            test = Tester(recipe, model, seed)
            stack.callback(test.env.close)
            protocol = Protocol(recipe, ended, test, on_progress)
            protocol.train(model)
            outcome.files = _model_files(model)
        except (Exception, SystemExit) as error:
            # SB3's learners don't check: their divergence shows as whatever error a NaN causes first.
            diverged = isinstance(error, DivergenceError | devrl_envs.DivergenceError) or _has_diverged(model)
            outcome.record.status = "diverged" if diverged else "failed"
            outcome.record.error, outcome.record.traceback = one_line(error), traceback.format_exc()
    if protocol is not None and protocol.episodes:
        curve = protocol.curve()
        outcome.files[".csv"] = curve.to_csv(index=False, lineterminator="\n").encode()
        end = {"episodes": len(curve), "steps": int(curve["step"].iloc[-1])}
        end |= {"cpu_seconds": float(curve["cpu_seconds"].iloc[-1]), "unlocks": getattr(model, "unlocks", [])}
        outcome.record = Record.model_validate(outcome.record.model_dump() | end)
    return outcome


def _has_diverged(model: BaseAlgorithm | None) -> bool:
    return model is not None and not all(weights.isfinite().all() for weights in model.policy.parameters())


def _model_files(model: BaseAlgorithm) -> dict[str, bytes]:
    if _has_diverged(model):
        raise DivergenceError("the final weights are not finite")
    archive = io.BytesIO()
    model.save(archive)
    files = {".zip": archive.getvalue()}
    if (statistics := model.get_vec_normalize_env()) is not None:
        files[".vecnormalize.pkl"] = pickle.dumps(statistics)  # What `VecNormalize.save` writes.
    return files
