"""Run in three dimensions without falling (thesis, section 3.4)."""

from collections.abc import Sequence
from typing import Any

from devrl_envs import arguments
from devrl_envs.base import HEIGHT, WIDTH, BodyEnv, Observation, Outcome, Vector, describe_limbs, load_spec
from devrl_envs.physics import apply_action, kernel, mj_comPos, mj_kinematics, simulate

FALLEN_HEIGHT = 0.8
LIMB_ACTIONS = {
    "abdomen": (0, 1, 2),
    "hips": (3, 4, 5, 7, 8, 9),
    "knees": (6, 10),
    "shoulders": (11, 12, 14, 15),
    "elbows": (13, 16),
    "arms": (11, 12, 13, 14, 15, 16),
}


@kernel
def advance(body: Any, action: Vector, terms: Vector) -> Outcome:
    effort, x_before = apply_action(body, action), body.centre_of_mass[0]
    simulate(body, body.frame_skip)
    # `mj_step` leaves the centre of mass and the thorax's axes one physics step behind.
    mj_kinematics(body)
    mj_comPos(body)

    fallen = body.qpos[2] < FALLEN_HEIGHT
    if fallen:
        survive = forward = ctrl = 0.0
    else:
        survive = body.healthy_reward
        forward = body.reward_per_metre * (body.centre_of_mass[0] - x_before)
        ctrl = -body.ctrl_cost_weight * effort
    terms[0], terms[1], terms[2] = survive, forward, ctrl
    return survive + forward + ctrl, fallen, False


@kernel
def observe(body: Any, observation: Observation) -> None:
    qpos, qvel, axes = body.qpos, body.qvel, body.thorax_axes
    for i in range(22):
        observation[i] = qpos[2 + i]
    for i in range(23):
        observation[22 + i] = qvel[i]
    for i in range(3):  # The angular velocity, from the thorax's axes to the world's.
        observation[25 + i] = axes[i, 0] * qvel[3] + axes[i, 1] * qvel[4] + axes[i, 2] * qvel[5]


class HumanoidEnv(BodyEnv):
    """`DevRL/Humanoid-v0`: run towards +x, with the 39.645 kg body of Tassa, Erez and Todorov (2012).

    The links touch the ground and, without friction, each other. A decision is 5 physics steps of 0.003 s.

    Action:
        Torques, in [-1, 1] of these maxima:

        | right | left |                              | N·m |
        | 0     |      | torso on abdomen, twist      |  40 |
        | 1     |      | torso on abdomen, bend       |  40 |
        | 2     |      | abdomen on pelvis, sideways  |  40 |
        | 3     | 7    | hip flexion                  | 120 |
        | 4     | 8    | hip twist                    |  40 |
        | 5     | 9    | hip abduction                |  40 |
        | 6     | 10   | knee                         |  80 |
        | 11    | 14   | shoulder, first axis         |  10 |
        | 12    | 15   | shoulder, second axis        |  10 |
        | 13    | 16   | elbow                        |  10 |

    Observation:
        | 0     | the height of the thorax's centre (m)           |
        | 1-4   | the thorax's quaternion (w, x, y, z)            |
        | 5-21  | the joints' angles, in action order (rad)       |
        | 22-24 | the velocity of the thorax's centre (m/s)       |
        | 25-27 | its angular velocity, in world axes (rad/s)     |
        | 28-44 | the joints' rates (rad/s)                       |

        That is `qpos[2:]`, then `qvel`, except that `qvel[3:6]` is in the thorax's axes. The limbs are `abdomen`,
        `hips`, `knees`, `shoulders`, `elbows`, and `arms` (shoulders and elbows).

    Reward:
        `reward_survive` is `healthy_reward`; `reward_forward` is `forward_reward_weight` · Δx / 0.015, for the whole
        body's centre of mass; `reward_ctrl` is -`ctrl_cost_weight` · Σ aᵢ². On a fall all three are 0.

    Start:
        Upright and at rest, a little above the ground: the thorax at 1.4 m, and every joint at 0.

    End:
        Terminated by a fall: the thorax's centre is below 0.8 m after the decision. Truncated at 1000 decisions.

    Args:
        healthy_reward: The reward for a decision without a fall.
        forward_reward_weight, ctrl_cost_weight: The thesis's formula, read to the letter, gives 5 / 0.003 and 0.85.
        forearm_mass, hand_mass: In kg. The thesis's table 3.3 has 0.877 and 0.244, short of its own total.
        hip_torques: In N·m, for flexion, twist and abduction. The thesis's table 3.4 reads as (40, 120, 40).
        reset_noise_scale: Each position and rate of the start gets uniform noise of at most this size.
        render_mode, width, height: None, "human" or "rgb_array", and a frame's size in pixels.
    """

    advance, observe = advance, observe
    info_layout = ("reward_survive", "reward_forward", "reward_ctrl"), (float, float, float)

    def __init__(
        self,
        *,
        healthy_reward: float = 3.0,
        forward_reward_weight: float = 25.0,
        ctrl_cost_weight: float = 0.05,
        forearm_mass: float = 0.937,
        hand_mass: float = 0.261,
        hip_torques: Sequence[float] = (120.0, 40.0, 40.0),
        reset_noise_scale: float = 0.0,
        render_mode: str | None = None,
        width: int = WIDTH,
        height: int = HEIGHT,
    ) -> None:
        self._healthy_reward = arguments.finite("healthy_reward", healthy_reward)
        self._forward_reward_weight = arguments.finite("forward_reward_weight", forward_reward_weight)
        self._ctrl_cost_weight = arguments.non_negative("ctrl_cost_weight", ctrl_cost_weight)

        spec = load_spec("humanoid.xml")
        torques = arguments.vector("hip_torques", hip_torques, 3).tolist()
        for side in ("right", "left"):
            spec.geom(f"{side}_forearm").mass = arguments.positive("forearm_mass", forearm_mass)
            spec.geom(f"{side}_hand").mass = arguments.positive("hand_mass", hand_mass)
            for motion, torque in zip(("flexion", "twist", "abduction"), torques, strict=True):
                spec.actuator(f"{side}_hip_{motion}").gear[0] = arguments.non_negative("hip_torques", torque)
        super().__init__(spec, 5, 45, reset_noise_scale, render_mode, width, height)
        self.limbs = describe_limbs(LIMB_ACTIONS, first_angle=5, first_rate=28)

    def _task(self) -> dict[str, Any]:
        torso = self.data.body("torso")
        return {
            "healthy_reward": self._healthy_reward,
            "reward_per_metre": self._forward_reward_weight / self.dt,
            "ctrl_cost_weight": self._ctrl_cost_weight,
            "centre_of_mass": torso.subtree_com,
            "thorax_axes": torso.xmat.reshape(3, 3),
        }
