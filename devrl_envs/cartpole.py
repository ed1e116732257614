"""Balance a pole on a cart (thesis, section 3.1)."""

import math
from typing import Any

from devrl_envs import arguments
from devrl_envs.base import HEIGHT, WIDTH, BodyEnv, Observation, Outcome, Vector, load_spec
from devrl_envs.physics import apply_action, kernel, simulate

DECISIONS = 500
START_X, START_ANGLE = 0.5, math.pi / 18
TARGET_X, TARGET_ANGLE = 0.05, math.pi / 60
FALLEN_X, FALLEN_ANGLE = 2.4, math.pi / 6


@kernel
def advance(body: Any, action: Vector, terms: Vector) -> Outcome:
    apply_action(body, action)
    simulate(body, body.frame_skip)
    body.tally[0] += 1
    decisions, x, angle = body.tally[0], body.qpos[0], body.qpos[1]

    fallen = abs(x) >= FALLEN_X or abs(angle) >= FALLEN_ANGLE
    balance = fall = 0.0
    if fallen:
        fall = 2.0 * (decisions - DECISIONS)
    elif abs(x) > TARGET_X or abs(angle) > TARGET_ANGLE:
        balance = -1.0
    terms[0], terms[1] = balance, fall
    return balance + fall, fallen, decisions >= DECISIONS


@kernel
def observe(body: Any, observation: Observation) -> None:
    qpos, qvel = body.qpos, body.qvel
    if len(observation) == 4:
        observation[0], observation[1], observation[2], observation[3] = qpos[0], qvel[0], qpos[1], qvel[1]
    else:
        observation[0], observation[1] = qpos[0], qpos[1]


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
        reset_noise_scale: Each position and rate of the start gets uniform noise of at most this size.
        render_mode, width, height: None, "human" or "rgb_array", and a frame's size in pixels.
    """

    advance, observe = advance, observe
    info_layout = ("reward_balance", "reward_fall"), (float, float)

    def __init__(
        self,
        *,
        observe_rates: bool = True,
        reset_noise_scale: float = 0.0,
        render_mode: str | None = None,
        width: int = WIDTH,
        height: int = HEIGHT,
    ) -> None:
        size = 4 if arguments.flag("observe_rates", observe_rates) else 2
        super().__init__(load_spec("cartpole.xml"), 1, size, reset_noise_scale, render_mode, width, height)

    def _start_episode(self) -> None:
        qpos, random = self.struct.qpos, self.np_random.random  # The numbers of `uniform`, in a third of its time.
        qpos[0], qpos[1] = 2 * START_X * random() - START_X, 2 * START_ANGLE * random() - START_ANGLE
