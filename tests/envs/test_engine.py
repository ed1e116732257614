"""What making a body does to MuJoCo's process-wide callbacks."""

import sys

import mujoco
import numpy as np
import pytest

from tests.envs.helpers import make


def profiled_seconds():
    env = make("HalfCheetah").unwrapped
    env.step(np.zeros(6))
    return env.data.timer[mujoco.mjtTimer.mjTIMER_STEP].duration


@pytest.mark.skipif(sys.platform == "win32", reason="the clock can't be reached there")
def test_the_profiler_is_off_and_other_callbacks_stay():
    def bias(*_):
        return 0.0

    make("CartPole")
    mujoco.set_mjcb_time(None)  # The bindings' own clock.
    mujoco.set_mjcb_act_bias(bias)
    try:
        assert profiled_seconds() == 0
        assert mujoco.get_mjcb_act_bias() is bias
    finally:
        mujoco.set_mjcb_act_bias(None)


def test_a_programs_own_clock_stays():
    ticks = iter(range(10**9))
    mujoco.set_mjcb_time(lambda: float(next(ticks)))
    try:
        assert profiled_seconds() > 0
    finally:
        mujoco.set_mjcb_time(None)
