"""What a learner is written with, besides the names of ``devrl_sb3`` itself. Our own use nothing else."""

from devrl_sb3.jit import either_way
from devrl_sb3.maths.actions import smoothed
from devrl_sb3.maths.arrays import rows_where, select_rows
from devrl_sb3.maths.returns import bootstrap, following, gae, loss_gradient
from devrl_sb3.maths.traces import NEED_DENSITIES, Trace
from devrl_sb3.settings import (
    Count,
    Fraction,
    FractionUnderOne,
    Limit,
    NonNegative,
    Positive,
    PositiveFraction,
    Rate,
    Real,
    Sigma,
    Whole,
)
from devrl_sb3.training.exploration import ExplorationKind
from devrl_sb3.training.feeds.each_step import Steps
from devrl_sb3.training.feeds.replay import Transitions
from devrl_sb3.training.memory import Episodes, latest
from devrl_sb3.training.registry import FITTED_SPACE, count, log_uniform, one_of, uniform
from devrl_sb3.training.updates import batch_divisor, climb_q, fit, given_or, mean_q, td_errors, weigh

__all__ = [
    "FITTED_SPACE",
    "NEED_DENSITIES",
    "Count",
    "Episodes",
    "ExplorationKind",
    "Fraction",
    "FractionUnderOne",
    "Limit",
    "NonNegative",
    "Positive",
    "PositiveFraction",
    "Rate",
    "Real",
    "Sigma",
    "Steps",
    "Trace",
    "Transitions",
    "Whole",
    "batch_divisor",
    "bootstrap",
    "climb_q",
    "count",
    "either_way",
    "fit",
    "following",
    "gae",
    "given_or",
    "latest",
    "log_uniform",
    "loss_gradient",
    "mean_q",
    "one_of",
    "rows_where",
    "select_rows",
    "smoothed",
    "td_errors",
    "uniform",
    "weigh",
]
