"""Swing a two-link arm upright from its elbow (thesis, section 3.2)."""

import math

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from devrl_envs import arguments
from devrl_envs.base import HEIGHT, WIDTH, BodyEnv, Observation, Transition, load_spec

DECISIONS = 75
GOAL_HEIGHT = 0.99
LARGEST_FRAME_SKIP = 10_000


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
        render_mode, width, height: None, "human" or "rgb_array", and a frame's size in pixels.
    """

    _decisions: int
    _highest: float

    def __init__(
        self, *, frame_skip: int = 20, render_mode: str | None = None, width: int = WIDTH, height: int = HEIGHT
    ) -> None:
        frame_skip = arguments.count("frame_skip", frame_skip, LARGEST_FRAME_SKIP)
        super().__init__(load_spec("acrobot.xml"), frame_skip, render_mode, width, height)
        bound = np.array([np.pi, np.inf, np.pi, np.inf])
        self.observation_space = gym.spaces.Box(-bound, bound, dtype=np.float64)

    def step(self, action: ArrayLike) -> Transition:
        self._apply(action)
        self._decisions += 1
        for _ in range(self.frame_skip):
            self._simulate(1)
            first, second = self._qpos.tolist()
            height = (2.0 - math.cos(first) - math.cos(first + second)) / 4.0
            if height > self._highest:
                self._highest = height
            if success := height > GOAL_HEIGHT:
                break

        goal = 1.0 if success else 0.0
        consolation = self._highest if self._decisions == DECISIONS and not success else 0.0

        if self.render_mode == "human":
            self.render()
        info = {"reward_goal": goal, "reward_height": consolation, "is_success": success}
        return self._observe(), goal + consolation, success, self._decisions >= DECISIONS, info

    def _start_episode(self) -> None:
        self._decisions = 0
        self._highest = 0.0

    def _observe(self) -> Observation:
        first, second = self._qpos.tolist()
        first_rate, second_rate = self._qvel.tolist()
        return np.array((math.remainder(first, math.tau), first_rate, math.remainder(second, math.tau), second_rate))
