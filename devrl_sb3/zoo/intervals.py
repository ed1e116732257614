"""The statistics of ``plot_from_file --rliable`` (Agarwal et al., 2021), as a study's report computes them.

They are given for each environment apart, since ours have no reference scores to put them on one scale.
"""

from argparse import Namespace
from collections.abc import Callable
from itertools import combinations
from typing import Any

import numpy as np
from matplotlib import pyplot as plt

from devrl_sb3.config.errors import CommandError
from devrl_sb3.study.statistics import Estimate, interquartile_estimate, median_estimate, probability_of_beating

Curves = dict[str, dict[str, np.ndarray]]

AGGREGATES: dict[str, Callable[[np.ndarray, float], Estimate]] = {
    "Median": median_estimate,
    "IQM": interquartile_estimate,
    # One run that is not among these may move a mean by any amount, so no interval holds its level.
    "Mean": lambda scores, _: Estimate(float(scores.mean())),
}


def show(results: dict[str, Curves], args: Namespace) -> None:
    """Print and draw what the flags of ``plot_from_file`` ask for."""
    if not 0 < args.ci_size < 1:
        raise CommandError(f"--ci-size should be between 0 and 1, not {args.ci_size}")
    for env in _selected(results, args.keep_envs, args.skip_envs):
        keys = _selected(results[env], args.keep_keys, args.skip_keys)
        curves = {label: results[env][key] for key, label in zip(keys, args.labels or keys, strict=True)}
        finals = {label: curve["last_evals"] for label, curve in curves.items()}
        for name, statistic in AGGREGATES.items():
            rows = {label: statistic(scores, args.ci_size) for label, scores in finals.items()}
            _show_intervals(f"{name} on {env}", rows)
        if args.versus and len(finals) > 1:
            rows = {
                f"{a} > {b}": probability_of_beating(finals[a], finals[b], args.ci_size)
                for a, b in combinations(finals, 2)
            }
            _show_intervals(f"Probability of improvement on {env}", rows)
        if args.iqm:
            _draw_iqm_curves(f"IQM curve on {env}", curves, args.ci_size)


def _selected(names: dict[str, Any], keep: list[str], skip: list[str]) -> list[str]:
    return [name for name in names if name not in skip and (name in keep or not keep)]


def _show_intervals(title: str, rows: dict[str, Estimate]) -> None:
    print(title)
    axes = plt.figure(title, figsize=(6.4, 1.2 + 0.5 * len(rows)), layout="constrained").gca()
    for label, (value, low, high) in rows.items():
        print(f"  {label}: {value:.4g}" + (f" [{low:.4g}, {high:.4g}]" if np.isfinite(low) else ""))
        if np.isfinite(low):
            axes.barh(label, high - low, left=low, height=0.5, alpha=0.6)
        axes.plot(value, label, "k|", markersize=20)
    axes.use_sticky_edges = False
    axes.set_title(title)


def _draw_iqm_curves(title: str, curves: Curves, confidence: float) -> None:
    axes = plt.figure(title, layout="constrained").gca()
    for label, curve in curves.items():
        value, low, high = np.transpose([interquartile_estimate(runs, confidence) for runs in curve["mean_per_eval"]])
        axes.plot(curve["timesteps"], value, label=label)
        axes.fill_between(curve["timesteps"], low, high, alpha=0.3)
    axes.set(title=title, xlabel="Timesteps", ylabel="IQM of the return")
    axes.legend()
