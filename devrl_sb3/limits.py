"""The largest sizes that are accepted, wherever a setting comes from.

Each is far above what anyone uses. Past it lies a slip of the keyboard, which would fill the memory or run for years.
"""

from collections.abc import Mapping
from itertools import pairwise
from numbers import Real
from typing import Any

#: By the name of the setting, in our algorithms, in SB3's and in a configuration.
LIMITS = {
    **dict.fromkeys(("frame_stack", "n_critics", "n_lstm_layers"), 1_000),
    "n_envs": 4_096,
    **dict.fromkeys(("n_draws", "n_quantiles", "n_sampled_goal"), 10_000),
    **dict.fromkeys(("features_dim", "cnn_output_dim", "lstm_hidden_size"), 65_536),
    **dict.fromkeys(("population_size", "n_delta", "n_epochs"), 100_000),
    **dict.fromkeys(("iterations", "critic_iterations", "critic_steps", "actor_steps", "gradient_steps"), 1_000_000),
    **dict.fromkeys(("batch_size", "buffer_episodes", "episodes_per_update", "stats_window_size"), 10_000_000),
    **dict.fromkeys(("buffer_size", "n_steps"), 10**9),
    **dict.fromkeys(("n_timesteps", "steps"), 10**12),
}
WIDEST_LAYER = 65_536
MOST_LAYERS = 1_000
MOST_HIDDEN_WEIGHTS = 300_000_000
#: Steps of one episode, where something waits for its end and the environment has no time limit.
LONGEST_EPISODE = 100_000

_HOLD_SETTINGS = ("policy_kwargs", "features_extractor_kwargs", "replay_buffer_kwargs")


def check_limit(name: str, value: Any) -> None:
    """Refuse a setting that is past its limit. Values of the wrong type are left to other checks."""
    if name in LIMITS and isinstance(value, Real) and float(value) > LIMITS[name]:
        raise ValueError(f"{name}={value!r} is past its limit of {LIMITS[name]:,}")
    if name in _HOLD_SETTINGS and isinstance(value, Mapping):
        for key, inner in value.items():
            check_limit(key, inner)
    if name == "net_arch":
        _check_layers(value)


def _check_layers(net_arch: Any) -> None:
    parts = list(net_arch.values() if isinstance(net_arch, Mapping) else net_arch if _is_sequence(net_arch) else ())
    for part in parts:
        _check_layers(part)
    widths = [float(part) for part in parts if isinstance(part, Real) and _is_sequence(net_arch)]
    if len(widths) > MOST_LAYERS:
        raise ValueError(f"net_arch has {len(widths):,} layers, past its limit of {MOST_LAYERS:,}")
    if max(widths, default=0) > WIDEST_LAYER:
        raise ValueError(f"net_arch has a layer of {max(widths):,.0f} units, past its limit of {WIDEST_LAYER:,}")
    if (weights := sum(inputs * outputs for inputs, outputs in pairwise(widths))) > MOST_HIDDEN_WEIGHTS:
        raise ValueError(f"net_arch={net_arch} has {weights:,.0f} weights, past its limit of {MOST_HIDDEN_WEIGHTS:,}")


def _is_sequence(value: Any) -> bool:
    return isinstance(value, list | tuple)
