"""Two of MuJoCo's settings that hold for the whole process. A program's own choice is never overridden."""

import ctypes
from contextlib import suppress

import mujoco


def disable_log_file() -> None:
    """Keep MuJoCo's warnings out of the working directory."""
    config = mujoco.MjLogConfig.get()
    if config.logfile == "MUJOCO_LOG.TXT":
        config.logto_file = False
        config.set()


def disable_timers() -> None:
    """Stop the profiler that fills `data.timer`: reading its clock takes a sixth of a small body's step.

    The bindings install that clock with the first `MjData`, and can remove it only together with every other callback.
    """
    if mujoco.get_mjcb_time() is None:
        with suppress(ValueError):  # On Windows a module doesn't lead to its library's symbols, and the clock stays.
            ctypes.c_void_p.in_dll(ctypes.CDLL(mujoco._callbacks.__file__), "mjcb_time").value = None
