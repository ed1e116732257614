"""Writing and drawing transitions in the arrays of SB3's ``ReplayBuffer``, whose own methods cost more than an update.

The arrays are indexed by position and environment. ``terminated`` marks an absorbing next state, and ``cut`` any other
transition after which the trajectory does not go on.
"""

import numpy as np

from devrl_sb3.jit import inner_loop, jit, jit_in_place
from devrl_sb3.maths.hardware import prefetch

#: Observations, actions, rewards, next observations, terminated, cut.
Transitions = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]
#: First observations and actions, rewards (B, n) with zeros past the end, last observations, terminated, lengths.
Sample = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]


@jit_in_place
def remember(memory: Transitions, cursor: np.ndarray, step: Transitions) -> tuple[int, int, bool]:
    """Returns where the step went, how many positions are in use, and whether all are.

    ``cursor`` holds the next position, and whether all are in use. The last field of ``step`` tells which episodes
    ended, in either way.
    """
    observations, actions, rewards, following, terminated, cut = memory
    position = cursor[0]
    for env in range(rewards.shape[1]):
        for i in range(observations.shape[2]):
            observations[position, env, i], following[position, env, i] = step[0][env, i], step[3][env, i]
        for i in range(actions.shape[2]):
            actions[position, env, i] = step[1][env, i]
        rewards[position, env], terminated[position, env] = step[2][env], step[4][env]
        cut[position, env] = step[5][env] and not step[4][env]
    cursor[0] = (position + 1) % len(rewards)
    cursor[1] = cursor[1] or cursor[0] == 0
    return position, len(rewards) if cursor[1] else cursor[0], cursor[1] > 0


@inner_loop
def _prefetch_row(array: np.ndarray, row: int, width: int) -> None:
    """Its two ends. The processor sees for itself when a long one is read in order."""
    prefetch(array, row * width)
    prefetch(array, (row + 1) * width - 1)


@jit
def recall(memory: Transitions, size: int, newest: int, uniforms: np.ndarray, n_steps: int) -> Sample:
    """A row for each uniform number: a transition, followed along its trajectory for ``n_steps`` at most."""
    observations, actions, rewards, following, terminated, cut = memory
    (capacity, n_envs, width), rows = observations.shape, len(uniforms)
    first, last = np.empty((rows, width), observations.dtype), np.empty((rows, width), observations.dtype)
    taken, earned = np.empty((rows, actions.shape[2]), np.float32), np.zeros((rows, n_steps), np.float32)
    absorbed, lengths = np.empty(rows, np.bool_), np.empty(rows, np.int64)
    places = np.empty(rows, np.int64)
    # A large memory is in no cache, and fetching all of a batch at once takes little longer than one row.
    for row in range(rows):
        places[row] = place = int(uniforms[row] * (size * n_envs))
        ahead = min(place + (n_steps - 1) * n_envs, rewards.size - 1)
        _prefetch_row(observations, place, width)
        _prefetch_row(following, ahead, width)
        _prefetch_row(actions, place, actions.shape[2])
        prefetch(rewards, place)
        prefetch(terminated, place)
        prefetch(cut, place)
    for row in range(rows):
        start, env = divmod(places[row], n_envs)
        end, length = start, 1
        earned[row, 0] = rewards[start, env]
        while length < earned.shape[1] and end != newest and not (terminated[end, env] or cut[end, env]):
            end = end + 1 if end + 1 < capacity else 0
            earned[row, length] = rewards[end, env]
            length += 1
        for i in range(width):
            first[row, i] = observations[start, env, i]
        for i in range(width):
            last[row, i] = following[end, env, i]
        for i in range(actions.shape[2]):
            taken[row, i] = actions[start, env, i]
        absorbed[row], lengths[row] = terminated[end, env] > 0, length
    return first, taken, earned, last, absorbed, lengths
