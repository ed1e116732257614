"""Balance a pole on a cart (thesis, section 3.1)."""

import math

import numpy as np
from numpy.typing import ArrayLike

from devrl_envs import arguments
from devrl_envs.base import HEIGHT, WIDTH, BodyEnv, Observation, Transition, load_spec

DECISIONS = 500
START_X, START_ANGLE = 0.5, math.pi / 18
TARGET_X, TARGET_ANGLE = 0.05, math.pi / 60
FALLEN_X, FALLEN_ANGLE = 2.4, math.pi / 6


class CartPoleEnv(BodyEnv):
    """`DevRL/CartPole-v0`: keep a pole upright, on a cart held at the middle of its rail.

    The cart weighs 1 kg. The pole is 1 m long, with 0.1 kg at its middle and no inertia of its own. Nothing rubs or
    collides. A decision is one physics step of 0.02 s.

    Action:
        The force on the cart: [-1, 1] is ±10 N, positive towards +x.

    Observation:
        | 0 | x, the cart's position (m)                   |
        | 1 | its rate (m/s)                               |
        | 2 | θ, the pole's lean towards +x (rad)          |
        | 3 | its rate (rad/s)                             |

        `qpos` is (x, θ).

    Reward:
        `reward_balance` is 0 while |x| ≤ 0.05 and |θ| ≤ π/60, and -1 elsewhere. On a fall there is only
        `reward_fall`, -2 (500 - L), where L counts the decisions made, this one included.

    Start:
        At rest, with x uniform in ±0.5 and θ uniform in ±π/18.

    End:
        Terminated by a fall: |x| ≥ 2.4 or |θ| ≥ π/6. Truncated at 500 decisions, even under a longer time limit,
        beyond which a fall would be rewarded.

    Args:
        observe_rates: If false, the observation is (x, θ), of the size that the thesis's table 3.5 gives.
        render_mode, width, height: None, "human" or "rgb_array", and a frame's size in pixels.
    """

    _decisions: int

    def __init__(
        self, *, observe_rates: bool = True, render_mode: str | None = None, width: int = WIDTH, height: int = HEIGHT
    ) -> None:
        self._observe_rates = arguments.flag("observe_rates", observe_rates)
        super().__init__(load_spec("cartpole.xml"), 1, render_mode, width, height)

    def step(self, action: ArrayLike) -> Transition:
        self._apply(action)
        self._simulate(self.frame_skip)
        self._decisions += 1

        x, angle = self._qpos.tolist()
        fallen = abs(x) >= FALLEN_X or abs(angle) >= FALLEN_ANGLE
        balance = fall = 0.0
        if fallen:
            fall = 2.0 * (self._decisions - DECISIONS)
        elif abs(x) > TARGET_X or abs(angle) > TARGET_ANGLE:
            balance = -1.0

        if self.render_mode == "human":
            self.render()
        info = {"reward_balance": balance, "reward_fall": fall}
        return self._observe(), balance + fall, fallen, self._decisions >= DECISIONS, info

    def _start_episode(self) -> None:
        self._decisions = 0
        self._qpos[:] = self.np_random.uniform(-START_X, START_X), self.np_random.uniform(-START_ANGLE, START_ANGLE)

    def _observe(self) -> Observation:
        x, angle = self._qpos.tolist()
        x_rate, angle_rate = self._qvel.tolist()
        return np.array((x, x_rate, angle, angle_rate) if self._observe_rates else (x, angle))
