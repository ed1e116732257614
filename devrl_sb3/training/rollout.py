"""What a collector fills: consecutive steps of every environment."""

import numpy as np
from gymnasium import spaces

from devrl_common.structs import Struct
from devrl_sb3.networks.flattener import ObservationFlattener

#: A collector returns to Python at least this often, for Ctrl-C and the progress bar.
LONGEST_ROLLOUT = 512
_MOST_NUMBERS = 1_000_000


class Rollout(Struct):
    """Arrays of shape (time, environment, ...), of which the first ``length[0]`` times hold steps.

    Only the last of them may end an episode. Actions are in [-1, 1], but for ``sent``.
    """

    def __init__(self, n_envs: int, flattener: ObservationFlattener, action_space: spaces.Box) -> None:
        self.capacity = capacity = int(np.clip(_MOST_NUMBERS // (n_envs * flattener.width), 1, LONGEST_ROLLOUT))
        steps, actions = (capacity, n_envs), (capacity, n_envs, action_space.low.size)
        super().__init__(
            length=np.zeros(1, np.int64),
            obs=np.zeros((capacity + 1, n_envs, flattener.width), flattener.dtype),
            proposed=np.zeros(actions, np.float32),  # The actor's output.
            action=np.zeros(actions, np.float32),  # After exploration.
            sigma=np.ones(actions[2]),  # Of each action's exploration, which is the same throughout a rollout.
            sent=np.zeros(actions, action_space.dtype),  # In the environment's units.
            is_open=np.zeros(actions, bool),  # Which actions the agent controlled.
            log_density=np.zeros(steps),  # Of the action, for a feed that needs it to fill.
            reward=np.zeros(steps, np.float32),
            raw_reward=np.zeros(steps, np.float32),  # Before VecNormalize.
            next_obs=np.zeros((*steps, flattener.width), flattener.dtype),  # Where an episode ended, its last one.
            terminated=np.zeros(steps, bool),
            done=np.zeros(steps, bool),
        )

    def state_dict(self) -> dict[str, np.ndarray]:
        steps = {name: getattr(self, name)[: max(self.length[0], 1)].copy() for name in self._field_names}
        return steps | {"sigma": self.sigma.copy()}

    def load_state_dict(self, state: dict[str, np.ndarray]) -> None:
        for name, rows in state.items():
            getattr(self, name)[: len(rows)] = rows
