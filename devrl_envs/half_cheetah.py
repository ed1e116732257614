"""Run in a plane, on two legs, without falling on the head (thesis, section 3.3)."""

from typing import Any

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from devrl_envs import arguments
from devrl_envs.base import BodyEnv, Observation, Transition, describe_limbs, load_spec

FALL_REWARD = -1000.0
LIMB_ACTIONS = {"hips": (0, 3), "knees": (1, 4), "ankles": (2, 5)}


class HalfCheetahEnv(BodyEnv):
    """`DevRL/HalfCheetah-v0`: run towards +x, with Wawrzyński's (2007) planar body of eight capsules and 14 kg.

    The links touch the ground, never each other. A decision is 5 physics steps of 0.01 s.

    Action:
        Torques, in [-1, 1] of these maxima:

        | 0 | back hip    | 120 N·m | 3 | front hip   | 90 N·m |
        | 1 | back knee   |  90 N·m | 4 | front knee  | 60 N·m |
        | 2 | back ankle  |  60 N·m | 5 | front ankle | 30 N·m |

    Observation:
        | 0, 1  | x and z of the spine's centre (m)          |
        | 2     | the spine's pitch, nose down (rad)         |
        | 3-8   | the joints' angles, in action order (rad)  |
        | 9-17  | the rates of those nine                    |

        That is `qpos`, then `qvel`. The limbs are `hips`, `knees` and `ankles`.

    Reward:
        `reward_forward` is `forward_reward_weight` · Δx / 0.05, and `reward_ctrl` is -`ctrl_cost_weight` · Σ aᵢ².
        On a fall there is only `reward_fall`, -1000.

    Start:
        At rest, a little above the ground: z = 0.7, and all else 0.

    End:
        Terminated by a fall: the head touches the ground at any physics step of the decision, all of which are run.
        Truncated at 200 decisions.

    Args:
        forward_reward_weight, ctrl_cost_weight: The thesis's formula, read to the letter, gives 20 and 0.6.
        render_mode, width, height: None, "human" or "rgb_array", and a frame's size in pixels.
    """

    _VIEWS = (*BodyEnv._VIEWS, "_head_contacts")

    def __init__(self, *, forward_reward_weight: float = 1.0, ctrl_cost_weight: float = 0.1, **rendering: Any) -> None:
        self._forward_reward_weight = arguments.finite("forward_reward_weight", forward_reward_weight)
        self._ctrl_cost_weight = arguments.non_negative("ctrl_cost_weight", ctrl_cost_weight)
        super().__init__(load_spec("half_cheetah.xml"), 5, **rendering)
        self.limbs = describe_limbs(LIMB_ACTIONS, first_angle=3, first_rate=12)

    def step(self, action: ArrayLike) -> Transition:
        effort = self._apply(action)
        x_before = self._qpos.item(0)
        self._simulate(self.frame_skip)

        # The sensor saw the pose before each physics step, which leaves the pose after the last.
        fallen = any(self._head_contacts.tolist()) or self._head_clearance() < 0
        if fallen:
            forward, ctrl, fall = 0.0, 0.0, FALL_REWARD
        else:
            forward = self._forward_reward_weight * (self._qpos.item(0) - x_before) / self.dt
            ctrl, fall = -self._ctrl_cost_weight * effort, 0.0

        if self.render_mode == "human":
            self.render()
        info = {"reward_forward": forward, "reward_ctrl": ctrl, "reward_fall": fall}
        return self._observe(), forward + ctrl + fall, fallen, False, info

    def _bind_views(self) -> None:
        super()._bind_views()
        # The only sensor's history ends with its samples.
        self._head_contacts = self.data.history[-self.frame_skip :]

    def _head_clearance(self) -> float:
        mujoco.mj_kinematics(self.model, self.data)
        return mujoco.mj_geomDistance(self.model, self.data, 0, 2, 1.0, None)

    def _observe(self) -> Observation:
        return np.concatenate((self._qpos, self._qvel))
