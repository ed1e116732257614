"""The two earlier bodies that the thesis's figure 4.5 ran on (section 4.4, annex A.4)."""

import math
from typing import Any

import mujoco

from devrl_envs import acrobot, cartpole
from devrl_envs.base import HEIGHT, WIDTH, BodyEnv, Outcome, Vector, load_spec
from devrl_envs.physics import apply_action, kernel, simulate

ACROBOT_STEPS, ACROBOT_FRAME_SKIP = 500, 35
#: The goal's reward shrinks by this with each physics step of its decision.
GOAL_DECAY = 0.6
RAIL_END, GROUND_ANGLE = 0.5, 1.6375
#: The physics steps for which the cart coasts after its first push, before the episode starts.
COASTING_STEPS = 4


@kernel
def advance_acrobot(body: Any, action: Vector, terms: Vector) -> Outcome:
    apply_action(body, action)
    goal = 0.0
    for step in range(body.frame_skip):
        simulate(body, 1)
        body.tally[0] += 1
        if acrobot.tip_height(body) > acrobot.GOAL_HEIGHT:
            goal = GOAL_DECAY**step
        if goal or body.tally[0] >= ACROBOT_STEPS:
            break
    terms[0], terms[1], terms[2] = goal, body.tally[0], goal > 0
    return goal, goal > 0, body.tally[0] >= ACROBOT_STEPS


@kernel
def advance_cartpole(body: Any, action: Vector, terms: Vector) -> Outcome:
    apply_action(body, action)
    was_down = abs(body.qpos[1]) >= GROUND_ANGLE
    simulate(body, body.frame_skip)
    has_failed = was_down or abs(body.qpos[0]) >= RAIL_END
    terms[0] = reward = -1.0 if has_failed else 1.0
    return reward, has_failed, False


class EarlyAcrobotEnv(BodyEnv):
    """`DevRL/EarlyAcrobot-v0`: a small, quick Acrobot, which is rewarded for nothing but the goal.

    Each link is a uniform box of 0.02 × 0.02 × 0.3 m and 0.127 kg. A decision is 35 physics steps of 0.01 s.

    Action:
        The torque at the second hinge: [-1, 1] is ±0.125 N·m.

    Observation, start and arguments:
        As in `DevRL/Acrobot-v0`, with no `frame_skip`.

    Reward:
        `reward_goal` is 0.6^(k - 1) if the tip's height passes 0.99 at the decision's k-th physics step, and else 0.

    End:
        Terminated at that physics step, which `info["is_success"]` also tells. Truncated at 500 physics steps, so the
        15th decision has 10. `info["physics_steps"]` counts those of the episode.
    """

    advance, observe = advance_acrobot, acrobot.observe
    info_layout = ("reward_goal", "physics_steps", "is_success"), (float, int, bool)

    def __init__(
        self,
        *,
        reset_noise_scale: float = 0.0,
        render_mode: str | None = None,
        width: int = WIDTH,
        height: int = HEIGHT,
    ) -> None:
        spec = load_spec("early_acrobot.xml")
        super().__init__(spec, ACROBOT_FRAME_SKIP, 4, reset_noise_scale, render_mode, width, height)
        self.observation_space = acrobot.observation_space()

    info = acrobot.typed_info


class EarlyCartPoleEnv(BodyEnv):
    """`DevRL/EarlyCartPole-v0`: keep a short pole off the ground, on a light cart.

    The cart weighs 0.085 kg. The pole is a uniform box of 0.2 m and 0.038 kg. A decision is one physics step of 0.01 s.

    Action:
        The force on the cart: [-1, 1] is ±5 N, positive towards +x.

    Observation and arguments:
        As in `DevRL/CartPole-v0`, with no `observe_rates`.

    Reward:
        `reward_balance` is 1, and -1 at the decision that terminates.

    Start:
        From upright and at rest, one physics step at an action uniform in ±[0.5, 1], and four at 0.

    End:
        Terminated if |x| ≥ 0.5 after the decision, or the pole lay on the ground, |θ| ≥ 1.6375, before it. Truncated
        at 500 decisions.
    """

    advance, observe = advance_cartpole, cartpole.observe
    info_layout = ("reward_balance",), (float,)

    def __init__(
        self,
        *,
        reset_noise_scale: float = 0.0,
        render_mode: str | None = None,
        width: int = WIDTH,
        height: int = HEIGHT,
    ) -> None:
        super().__init__(load_spec("early_cartpole.xml"), 1, 4, reset_noise_scale, render_mode, width, height)

    def _start_episode(self) -> None:
        push = self.np_random.random() - 0.5
        for action, steps in ((push + math.copysign(0.5, push), 1), (0, COASTING_STEPS)):
            self.data.ctrl[0] = action
            mujoco.mj_step(self.model, self.data, steps)
        self.data.time = 0
