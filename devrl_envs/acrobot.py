"""Swing a two-link arm upright from its elbow (thesis, section 3.2)."""

import math
from typing import Any

import gymnasium as gym
import numpy as np
from numba.extending import register_jitable

from devrl_envs import arguments
from devrl_envs.base import HEIGHT, WIDTH, BodyEnv, Observation, Outcome, Vector, load_spec
from devrl_envs.physics import apply_action, kernel, simulate

DECISIONS = 75
GOAL_HEIGHT = 0.99
LARGEST_FRAME_SKIP = 10_000
TURN = 2 * math.pi


@register_jitable
def tip_height(body: Any) -> float:
    """From 0, hanging, to 1, upright."""
    first, second = body.qpos[0], body.qpos[1]
    return (2.0 - math.cos(first) - math.cos(first + second)) / 4.0


@kernel
def advance(body: Any, action: Vector, terms: Vector) -> Outcome:
    apply_action(body, action)
    decisions, highest, success = body.tally[0] + 1, body.tally[1], False
    for _ in range(body.frame_skip):
        simulate(body, 1)
        height = tip_height(body)
        highest, success = max(highest, height), height > GOAL_HEIGHT
        if success:
            break
    body.tally[0], body.tally[1] = decisions, highest

    goal = 1.0 if success else 0.0
    consolation = highest if decisions == DECISIONS and not success else 0.0
    terms[0], terms[1], terms[2] = goal, consolation, success
    return goal + consolation, success, decisions >= DECISIONS


@kernel
def observe(body: Any, observation: Observation) -> None:
    for joint in range(2):
        angle = np.fmod(body.qpos[joint], TURN)
        observation[2 * joint] = angle - math.copysign(TURN, angle) if abs(angle) > math.pi else angle
        observation[2 * joint + 1] = body.qvel[joint]


def observation_space() -> gym.spaces.Box[np.float64]:
    bound = np.array([np.pi, np.inf, np.pi, np.inf])
    return gym.spaces.Box(-bound, bound, dtype=np.float64)


def typed_info(env: BodyEnv) -> dict[str, Any]:
    """The `info` of a body whose terms are not all floats. The others are spared its cost."""
    terms = zip(BodyEnv.info(env).items(), env.info_layout[1], strict=True)
    return {name: kind(term) for (name, term), kind in terms}


class AcrobotEnv(BodyEnv):
    """`DevRL/Acrobot-v0`: swing two hanging links upright, with a weak motor between them.

    Each link is 1 m long and weighs 1 kg, with an inertia of 1 kg·m² about its middle. Nothing rubs or collides.
    A decision is 20 physics steps of 0.01 s.

    Action:
        The torque at the second hinge: [-1, 1] is ±1.5 N·m.

    Observation:
        | 0 | θ1, the first link's angle from hanging, wrapped to [-π, π] (rad)     |
        | 1 | its rate (rad/s)                                                      |
        | 2 | θ2, the second link's angle from the first, wrapped likewise (rad)    |
        | 3 | its rate (rad/s)                                                      |

        `qpos` is (θ1, θ2), not wrapped.

    Reward:
        The tip's height, h = (2 - cos θ1 - cos(θ1 + θ2)) / 4, goes from 0, hanging, to 1, upright. It is measured
        after every physics step. `reward_goal` is 1 when h > 0.99. Short of that, `reward_height` pays the
        episode's highest h on decision 75. All other rewards are 0.

    Start:
        Hanging at rest.

    End:
        Terminated at the physics step where h > 0.99, which `info["is_success"]` also tells. Truncated at 75
        decisions, even under a longer time limit. A shorter one ends the episode before `reward_height` is paid.

    Args:
        frame_skip: Physics steps a decision. One sentence of the thesis says 10.
        reset_noise_scale: Each position and rate of the start gets uniform noise of at most this size.
        render_mode, width, height: None, "human" or "rgb_array", and a frame's size in pixels.
    """

    advance, observe = advance, observe
    info_layout = ("reward_goal", "reward_height", "is_success"), (float, float, bool)

    def __init__(
        self,
        *,
        frame_skip: int = 20,
        reset_noise_scale: float = 0.0,
        render_mode: str | None = None,
        width: int = WIDTH,
        height: int = HEIGHT,
    ) -> None:
        frame_skip = arguments.count("frame_skip", frame_skip, LARGEST_FRAME_SKIP)
        super().__init__(load_spec("acrobot.xml"), frame_skip, 4, reset_noise_scale, render_mode, width, height)
        self.observation_space = observation_space()

    info = typed_info
