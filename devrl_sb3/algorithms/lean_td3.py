"""TD3 (Fujimoto, van Hoof and Meger, 2018) on small networks."""

from typing import Annotated

from pydantic import Field

from devrl_sb3 import ThesisDDPG, register
from devrl_sb3.toolkit import (
    Count,
    ExplorationKind,
    Fraction,
    Limit,
    NonNegative,
    Positive,
    PositiveFraction,
    Rate,
    Sigma,
    Whole,
    one_of,
)


def _falling(start: float, end: float) -> Rate:
    """Over the second half of a run of the usual length."""
    return {"start": start, "end": end, "start_step": 500_000, "end_step": 1_000_000}


@register("lean_td3", search={"batch_size": one_of(64, 128, 256), "n_steps": one_of(1, 2, 3, 5)})
class LeanTD3(ThesisDDPG):
    """TD3 under SB3's argument names, with the defaults that learned best for their CPU time."""

    learning_rate: Rate = _falling(5e-4, 5e-5)
    critic_learning_rate: Rate = _falling(1e-3, 1e-4)
    sigma: Sigma = 0.15
    gamma: Fraction = 0.99
    typical_return: Positive = 30.0
    max_grad_norm: Limit = "auto"
    exploration: ExplorationKind = "clipped_gaussian"
    batch_size: Count = 128
    tau: PositiveFraction = 0.01
    train_freq: Count = 2
    learning_starts: Whole = 5000
    random_warmup: bool = True
    saturation_penalty: NonNegative = 1e-4
    n_steps: Annotated[Count, Field(le=10_000)] = 3
    policy_delay: Count = 2
    target_policy_noise: NonNegative = 0.1
    pessimism: Fraction | None = None

    policy_defaults = ThesisDDPG.policy_defaults | {
        "net_arch": {"pi": [64, 64], "qf": [128, 128]},
        "activation_fn": "relu",
        "layer_norm": True,
        "n_critics": 2,
    }
