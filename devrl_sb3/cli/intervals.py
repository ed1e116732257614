"""The statistics of ``plot_from_file --rliable`` (Agarwal et al., 2021), from SciPy: rliable fails on pandas 3.

They are given for each environment apart, since ours have no reference scores to put them on one scale.
"""

from argparse import Namespace
from collections.abc import Callable
from itertools import combinations
from typing import Any

import numpy as np
from matplotlib import pyplot as plt
from scipy import stats

from devrl_sb3.cli.errors import CommandError
from devrl_sb3.study.statistics import interquartile_mean

Curves = dict[str, dict[str, np.ndarray]]

AGGREGATES: dict[str, Callable[..., Any]] = {"Median": np.median, "IQM": interquartile_mean, "Mean": np.mean}


def probability_of_improvement(first: np.ndarray, second: np.ndarray, axis: int = -1) -> np.ndarray:
    """The chance that a run of ``first`` beats a run of ``second``. A tie counts half."""
    difference = np.moveaxis(first, axis, -1)[..., :, None] - np.moveaxis(second, axis, -1)[..., None, :]
    return (np.sign(difference).mean(axis=(-2, -1)) + 1) / 2


def estimate(statistic: Callable[..., Any], *samples: np.ndarray, confidence: float) -> tuple[Any, Any, Any]:
    """A statistic over runs (the last axis), and the ends of its percentile bootstrap interval."""
    low, high = stats.bootstrap(
        samples, statistic, n_resamples=2000, axis=-1, confidence_level=confidence, method="percentile", rng=0
    ).confidence_interval
    return statistic(*samples, axis=-1), low, high


def show(results: dict[str, Curves], args: Namespace) -> None:
    """Print and draw what the flags of ``plot_from_file`` ask for."""
    for env in _selected(results, args.keep_envs, args.skip_envs):
        keys = _selected(results[env], args.keep_keys, args.skip_keys)
        curves = {label: results[env][key] for key, label in zip(keys, args.labels or keys, strict=True)}
        finals = {label: curve["last_evals"] for label, curve in curves.items()}
        for label, scores in finals.items():
            if len(scores) < 2:
                raise CommandError(f"an interval needs two runs or more, and {label} has one on {env}")
        for name, statistic in AGGREGATES.items():
            rows = {label: estimate(statistic, scores, confidence=args.ci_size) for label, scores in finals.items()}
            _show_intervals(f"{name} on {env}", rows)
        if args.versus and len(finals) > 1:
            rows = {
                f"{a} > {b}": estimate(probability_of_improvement, finals[a], finals[b], confidence=args.ci_size)
                for a, b in combinations(finals, 2)
            }
            _show_intervals(f"Probability of improvement on {env}", rows)
        if args.iqm:
            _draw_iqm_curves(f"IQM curve on {env}", curves, args.ci_size)


def _selected(names: dict[str, Any], keep: list[str], skip: list[str]) -> list[str]:
    return [name for name in names if name not in skip and (name in keep or not keep)]


def _show_intervals(title: str, rows: dict[str, tuple[float, float, float]]) -> None:
    print(title)
    axes = plt.figure(title, figsize=(6.4, 1.2 + 0.5 * len(rows)), layout="constrained").gca()
    for label, (value, low, high) in rows.items():
        print(f"  {label}: {value:.4g} [{low:.4g}, {high:.4g}]")
        axes.barh(label, high - low, left=low, height=0.5, alpha=0.6)
        axes.plot(value, label, "k|", markersize=20)
    axes.use_sticky_edges = False
    axes.set_title(title)


def _draw_iqm_curves(title: str, curves: Curves, confidence: float) -> None:
    axes = plt.figure(title, layout="constrained").gca()
    for label, curve in curves.items():
        value, low, high = estimate(interquartile_mean, curve["mean_per_eval"], confidence=confidence)
        axes.plot(curve["timesteps"], value, label=label)
        axes.fill_between(curve["timesteps"], low, high, alpha=0.3)
    axes.set(title=title, xlabel="Timesteps", ylabel="IQM of the return")
    axes.legend()
