"""What is known of callbacks: chiefly which steps one has no use for, so that the loop need not stop at them."""

import math
from collections.abc import Iterator

from stable_baselines3.common.callbacks import (
    BaseCallback,
    CallbackList,
    CheckpointCallback,
    ConvertCallback,
    EvalCallback,
    EventCallback,
    ProgressBarCallback,
)
from stable_baselines3.common.vec_env import VecEnv

from devrl_sb3.overrides import is_overridden


def quiet_steps(callback: BaseCallback) -> float:
    """For how many steps from now it would only count, unless an episode ends.

    None at all, but for SB3's own classes and those that say so with a method of this name. A subclass may do more
    than its parent, so it inherits neither.
    """
    kind = type(callback)
    if own := kind.__dict__.get("quiet_steps"):
        return own(callback)
    steps = _RULES[kind](callback) if kind in _RULES else 0
    return 0 if not steps or is_overridden(callback, ("on_step", "_on_step")) else steps


def skip_steps(callback: BaseCallback, steps: int) -> None:
    """Count quiet steps as if ``on_step`` had been called at each."""
    callback.n_calls += steps
    if isinstance(callback, CallbackList):
        for each in callback.callbacks:
            skip_steps(each, steps)
    elif isinstance(callback, ProgressBarCallback):
        callback.pbar.update(steps * callback.training_env.num_envs)


def steps_before_multiple(callback: BaseCallback, period: int) -> int:
    return period - 1 - callback.n_calls % period


def all_callbacks(callback: BaseCallback | None) -> Iterator[BaseCallback]:
    """A callback, and all that it holds."""
    if callback is not None:
        yield callback
    if isinstance(callback, EventCallback):
        yield from all_callbacks(callback.callback)
    for each in callback.callbacks if isinstance(callback, CallbackList) else ():
        yield from all_callbacks(each)


def evaluation_envs(callback: BaseCallback | None) -> list[VecEnv]:
    """Those of SB3's ``EvalCallback``, and of any other that names its own as that does."""
    found = (getattr(each, "eval_env", None) for each in all_callbacks(callback))
    return [each for each in found if isinstance(each, VecEnv)]


def close_progress_bars(callback: BaseCallback | None) -> None:
    for each in all_callbacks(callback):
        if isinstance(each, ProgressBarCallback) and hasattr(each, "pbar"):
            each.pbar.close()


_RULES = {
    CallbackList: lambda each: min(map(quiet_steps, each.callbacks), default=math.inf),
    CheckpointCallback: lambda each: steps_before_multiple(each, each.save_freq),
    ConvertCallback: lambda each: math.inf if each.callback is None else 0,
    EvalCallback: lambda each: steps_before_multiple(each, each.eval_freq) if each.eval_freq > 0 else math.inf,
    ProgressBarCallback: lambda _: 1000,
}
