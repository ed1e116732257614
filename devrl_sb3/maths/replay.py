"""Writing and drawing transitions in the arrays of SB3's ``ReplayBuffer``, whose own methods cost more than an update.

The arrays are indexed by position and environment. ``terminated`` marks an absorbing next state, and ``cut`` any other
transition after which the trajectory does not go on.
"""

import numpy as np

from devrl_sb3.jit import jit

#: Observations, actions, rewards, next observations, terminated, cut.
Transitions = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]
#: First observations and actions, rewards (B, n) with zeros past the end, last observations, terminated, lengths.
Sample = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]


@jit
def remember(memory: Transitions, position: int, step: Transitions) -> None:
    """The last field of ``step`` tells which episodes ended, in either way."""
    observations, actions, rewards, following, terminated, cut = memory
    for env in range(rewards.shape[1]):
        for i in range(observations.shape[2]):
            observations[position, env, i], following[position, env, i] = step[0][env, i], step[3][env, i]
        for i in range(actions.shape[2]):
            actions[position, env, i] = step[1][env, i]
        rewards[position, env], terminated[position, env] = step[2][env], step[4][env]
        cut[position, env] = step[5][env] and not step[4][env]


def empty_sample(memory: Transitions, rows: int, n_steps: int) -> Sample:
    first, last = np.empty((2, rows, memory[0].shape[2]), memory[0].dtype)
    taken, earned = (np.empty((rows, columns), np.float32) for columns in (memory[1].shape[2], n_steps))
    return first, taken, earned, last, np.empty(rows, bool), np.empty(rows, np.int64)


@jit
def recall(memory: Transitions, size: int, newest: int, uniforms: np.ndarray, sample: Sample) -> None:
    """Fill a row of ``sample`` for each uniform number: a transition, followed along its trajectory."""
    observations, actions, rewards, following, terminated, cut = memory
    first, taken, earned, last, absorbed, lengths = sample
    capacity, n_envs, width = observations.shape
    earned[:] = 0
    for row in range(len(uniforms)):
        start, env = divmod(int(uniforms[row] * (size * n_envs)), n_envs)
        end, length = start, 1
        earned[row, 0] = rewards[start, env]
        while length < earned.shape[1] and end != newest and not (terminated[end, env] or cut[end, env]):
            end = (end + 1) % capacity
            earned[row, length] = rewards[end, env]
            length += 1
        for i in range(width):
            first[row, i] = observations[start, env, i]
        for i in range(width):
            last[row, i] = following[end, env, i]
        for i in range(actions.shape[2]):
            taken[row, i] = actions[start, env, i]
        absorbed[row], lengths[row] = terminated[end, env] > 0, length
