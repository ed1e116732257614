"""Run in a plane, on two legs, without falling on the head (thesis, section 3.3)."""

import math
from typing import Any

from numba.extending import register_jitable

from devrl_envs import arguments
from devrl_envs.base import HEIGHT, WIDTH, BodyEnv, Observation, Outcome, Vector, describe_limbs, load_spec
from devrl_envs.physics import apply_action, kernel, simulate

FALL_REWARD = -1000.0
LIMB_ACTIONS = {"hips": (0, 3), "knees": (1, 4), "ankles": (2, 5)}


@kernel
def advance(body: Any, action: Vector, terms: Vector) -> Outcome:
    effort, x_before = apply_action(body, action), body.qpos[0]
    simulate(body, body.frame_skip)

    fallen = _head_touched(body.head_contacts, body.qpos, body.head_pos, body.head_quat, body.head_size)
    if fallen:
        forward, ctrl, fall = 0.0, 0.0, FALL_REWARD
    else:
        forward, ctrl, fall = body.reward_per_metre * (body.qpos[0] - x_before), -body.ctrl_cost_weight * effort, 0.0
    terms[0], terms[1], terms[2] = forward, ctrl, fall
    return forward + ctrl + fall, fallen, False


@kernel
def observe(body: Any, observation: Observation) -> None:
    for i in range(9):
        observation[i], observation[9 + i] = body.qpos[i], body.qvel[i]


@register_jitable
def _head_touched(contacts: Vector, qpos: Vector, pos: Vector, quat: Vector, size: Vector) -> bool:
    """Tell whether the head, a capsule with this `pos`, `quat` and `size` on the torso, touched the ground.

    The sensor's `contacts` are those of the pose before each physics step. That leaves the last pose to geometry.
    """
    for contact in contacts:
        if contact:
            return True
    sin, cos = math.sin(qpos[2]), math.cos(qpos[2])
    w, x, y, z = quat[0], quat[1], quat[2], quat[3]
    axis_x, axis_z = 2 * (x * z + w * y), 1 - 2 * (x * x + y * y)
    radius, half_length = size[0], size[1]
    centre_height = qpos[1] + cos * pos[2] - sin * pos[0]
    return centre_height - half_length * abs(cos * axis_z - sin * axis_x) <= radius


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
        reset_noise_scale: Each position and rate of the start gets uniform noise of at most this size.
        render_mode, width, height: None, "human" or "rgb_array", and a frame's size in pixels.
    """

    advance, observe = advance, observe
    info_layout = ("reward_forward", "reward_ctrl", "reward_fall"), (float, float, float)

    def __init__(
        self,
        *,
        forward_reward_weight: float = 1.0,
        ctrl_cost_weight: float = 0.1,
        reset_noise_scale: float = 0.0,
        render_mode: str | None = None,
        width: int = WIDTH,
        height: int = HEIGHT,
    ) -> None:
        self._forward_reward_weight = arguments.finite("forward_reward_weight", forward_reward_weight)
        self._ctrl_cost_weight = arguments.non_negative("ctrl_cost_weight", ctrl_cost_weight)
        super().__init__(load_spec("half_cheetah.xml"), 5, 18, reset_noise_scale, render_mode, width, height)
        self.limbs = describe_limbs(LIMB_ACTIONS, first_angle=3, first_rate=12)

    def _task(self) -> dict[str, Any]:
        head = self.model.geom("head")
        return {
            "reward_per_metre": self._forward_reward_weight / self.dt,
            "ctrl_cost_weight": self._ctrl_cost_weight,
            "head_contacts": self.data.history[-self.frame_skip :],  # The only sensor's history ends with its samples.
            "head_pos": head.pos,
            "head_quat": head.quat,
            "head_size": head.size,
        }
