"""How fast the algorithms train, beside bare `mj_step` on the same states and beside an earlier release.

Contenders take turns, so that a change in the machine's load meets them all.
"""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gymnasium as gym
import mujoco
import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm

CHEETAH = "devrl_envs:DevRL/HalfCheetah-v0"
RELEASE = "85f0250"  # 0.3.0
TURNS = 5  # In each repeat. A call to `learn` costs a few milliseconds, so a turn should be much longer.

#: Makes a number of steps, and returns the CPU seconds that a step took.
Contender = Callable[[int], float]


def race(contenders: Mapping[str, Contender], steps: int | Mapping[str, int], repeats: int) -> dict[str, np.ndarray]:
    """Each one's seconds a step, in each repeat of ``steps``. One more repeat comes first, to warm up."""
    seconds = {name: np.zeros(1 + repeats) for name in contenders}
    for repeat, _ in np.ndindex(1 + repeats, TURNS):
        for name, contender in contenders.items():
            seconds[name][repeat] += contender((steps if isinstance(steps, int) else steps[name]) // TURNS) / TURNS
    return {name: each[1:] for name, each in seconds.items()}


def learning(model: BaseAlgorithm, **options: Any) -> Contender:
    def turn(steps: int) -> float:
        before, start = model.num_timesteps, time.process_time()
        model.learn(steps, reset_num_timesteps=False, **options)
        return (time.process_time() - start) / (model.num_timesteps - before)

    return turn


class Recorder(gym.Wrapper):
    """Keeps the actions, with None for each reset."""

    def __init__(self, env: gym.Env) -> None:
        super().__init__(env)
        self.actions: list[Any] = []

    def reset(self, **kwargs: Any) -> Any:
        self.actions.append(None)
        return self.env.reset(**kwargs)

    def step(self, action: Any) -> Any:
        self.actions.append(np.array(action, float))
        return self.env.step(action)


def with_physics(make: Callable[[gym.Env], BaseAlgorithm], env_id: str) -> dict[str, Contender]:
    """A seeded learner on a body with a fixed start, and bare `mj_step` on its states.

    What a physics step costs depends on the contacts, and so on the policy. A recording wrapper would keep the learner
    from fusing with the physics, so a twin of it finds the actions, untimed.
    """
    recorder = Recorder(gym.make(env_id))
    trained, replayed = (gym.make(env_id) for _ in range(2))
    twin, body = make(recorder), replayed.unwrapped
    model, data, frame_skip = (getattr(body, name) for name in ("model", "data", "frame_skip"))

    def physics(steps: int) -> float:
        twin.learn(steps, reset_num_timesteps=False)
        actions, recorder.actions, ctrl, resetting = recorder.actions, [], data.ctrl, 0.0
        start = time.process_time()
        for action in actions:
            if action is None:
                resetting -= time.process_time()
                replayed.reset()
                resetting += time.process_time()
            else:
                ctrl[:] = action
                mujoco.mj_step(model, data, frame_skip)
        seconds = time.process_time() - start - resetting
        if not np.array_equal(data.qpos, trained.get_wrapper_attr("data").qpos):
            raise RuntimeError("the replay left the learner's states, so their rates don't compare")
        return seconds / steps

    return {"learn": learning(make(trained)), "mj_step": physics}


@contextmanager
def release() -> Iterator[str]:
    """A folder with the source of `RELEASE`, from this clone's history."""
    with TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=Path(__file__).parents[1])
        subprocess.run(["tar", "x"], input=archive, cwd=folder, check=True)
        yield folder


_SERVER = """
import sys, time, devrl_envs, devrl_sb3
for line in sys.stdin:
    start = time.process_time()
    exec(line)
    print(time.process_time() - start, flush=True)
"""


@contextmanager
def running(source: str) -> Iterator[Callable[[str], float]]:
    """A Python process on the devrl in this folder. It runs a statement, and returns its CPU seconds."""
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", _SERVER], cwd=source, **pipes) as process:

        def run(statement: str) -> float:
            assert process.stdout is not None
            print(statement, file=process.stdin, flush=True)
            return float(process.stdout.readline())

        yield run
