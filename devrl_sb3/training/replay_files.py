"""Reads a saved replay buffer into a model's own, whichever class saved it.

SB3's classes set ``dones`` at every episode's end, and ``timeouts`` too if it was a truncation. ``ThesisDDPG`` sets
``dones`` or else ``timeouts``. Either way a state is absorbing where ``dones`` is set and ``timeouts`` is not.
"""

from copy import copy
from typing import Any

import numpy as np
from stable_baselines3.common.buffers import NStepReplayBuffer, ReplayBuffer

_SIZES = ("obs_shape", "action_dim", "n_envs")
_LAYOUT = ("buffer_size", "optimize_memory_usage", "handle_timeout_termination", "n_steps", "gamma")


def check_spaces(loaded: Any, own: ReplayBuffer, path: Any) -> None:
    if not isinstance(loaded, ReplayBuffer) or any(getattr(loaded, name) != getattr(own, name) for name in _SIZES):
        raise ValueError(f"{path} is not a replay buffer for these spaces and {own.n_envs} environment(s)")


def is_alike(loaded: ReplayBuffer, own: ReplayBuffer) -> bool:
    """Whether ``loaded`` can take the place of ``own`` without changing a setting."""
    return type(loaded) is type(own) and all(
        getattr(loaded, name, None) == getattr(own, name, None) for name in _LAYOUT
    )


def copy_transitions(loaded: ReplayBuffer, own: ReplayBuffer, path: Any) -> None:
    """Fill ``own`` with the latest transitions. Its ``dones`` get the absorbing ends, and ``timeouts`` the others."""
    plain = (ReplayBuffer, NStepReplayBuffer)
    if type(loaded) not in plain or type(own) not in plain or loaded.optimize_memory_usage or own.optimize_memory_usage:
        raise ValueError(
            f"{path} holds a {type(loaded).__name__} that can't be converted to this model's {type(own).__name__}."
            " Give the model the buffer_size, replay_buffer_class and optimize_memory_usage that it was saved with"
        )
    count = min(loaded.size(), own.buffer_size)
    # At an equal size each transition keeps its place, and so the same random numbers draw the same batches.
    own.pos = loaded.pos if loaded.buffer_size == own.buffer_size else count % own.buffer_size
    own.full = count == own.buffer_size
    source, target = (np.arange(each.pos - count, each.pos) % each.buffer_size for each in (loaded, own))
    for name in ("observations", "next_observations", "actions", "rewards"):
        getattr(own, name)[target] = getattr(loaded, name)[source]

    absorbing = (loaded.dones[source] > 0) & (loaded.timeouts[source] == 0)
    # A trajectory that was left unfinished has no mark, but shows as a jump. The latest one ends here too.
    jumps = np.ones_like(absorbing)
    differs = loaded.next_observations[source[:-1]] != loaded.observations[source[1:]]
    jumps[:-1] = differs.any(axis=tuple(range(2, differs.ndim)))
    own.dones[target] = absorbing
    own.timeouts[target] = (jumps | (loaded.timeouts[source] > 0)) & ~absorbing


def in_sb3s_convention(buffer: ReplayBuffer) -> ReplayBuffer:
    """``ThesisDDPG``'s buffer as SB3's own classes can read it and add to it. It shares the large arrays."""
    converted = copy(buffer)
    converted.dones = np.maximum(buffer.dones, buffer.timeouts)
    converted.handle_timeout_termination = True
    return converted
