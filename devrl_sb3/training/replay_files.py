"""Reads a saved replay buffer into a model's own, whichever class saved it.

SB3's classes set ``dones`` at every episode's end, and ``timeouts`` too if it was a truncation. Ours set ``dones``
 or else ``timeouts``. Either way a state is absorbing where ``dones`` is set and ``timeouts`` is not.
"""

from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.buffers import NStepReplayBuffer, ReplayBuffer

_SIZES = ("obs_shape", "action_dim", "n_envs")
_LAYOUT = ("buffer_size", "optimize_memory_usage", "handle_timeout_termination", "n_steps", "gamma")


class SharedReplayBuffer(ReplayBuffer):
    """SB3's buffer, with its position in an array that compiled code can advance. ``dones`` are the terminations."""

    def __init__(self, size: int, observations: spaces.Box, actions: spaces.Box, n_envs: int) -> None:
        self.cursor = np.zeros(2, np.int64)
        super().__init__(size, observations, actions, "cpu", n_envs, handle_timeout_termination=False)

    @property
    def pos(self) -> int:
        return self.cursor.item(0)

    @pos.setter
    def pos(self, position: int) -> None:
        self.cursor[0] = position

    @property
    def full(self) -> bool:
        return bool(self.cursor[1])

    @full.setter
    def full(self, is_full: bool) -> None:
        self.cursor[1] = is_full

    def arrays(self) -> tuple[np.ndarray, ...]:
        return self.observations, self.actions, self.rewards, self.next_observations, self.dones, self.timeouts

    def as_sb3s(self) -> ReplayBuffer:
        """As SB3's own classes can read it and add to it. It shares the large arrays."""
        plain = ReplayBuffer.__new__(ReplayBuffer)
        vars(plain).update(vars(self), pos=self.pos, full=self.full, handle_timeout_termination=True)
        del vars(plain)["cursor"]
        plain.dones = np.maximum(self.dones, self.timeouts)
        return plain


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
    plain = (ReplayBuffer, NStepReplayBuffer, SharedReplayBuffer)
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
