"""Every figure of docs/speed.md: `python -m benchmarks.speed [PART ...]`.

Contenders run side by side, on one thread, in CPU time, after a warm-up. A figure is the median over the repeats,
with the least and the greatest in brackets.
"""

import argparse
import importlib.util
import os
import platform
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import psutil
import stable_baselines3 as sb3
import torch
from numpy.typing import ArrayLike
from stable_baselines3.common.vec_env import DummyVecEnv
from threadpoolctl import threadpool_limits

import devrl_sb3
from benchmarks import environments, learners, studies
from benchmarks.learners import CHEETAH, Race
from devrl_sb3.cli import THREAD_VARIABLES
from devrl_sb3.policies.thesis import MlpPolicy

ONE_THREAD = dict.fromkeys(THREAD_VARIABLES, "1")
SMALL = {"net_arch": [50, 25]}
LOCKED = [{"limb": "ankles", "perceive": "never"}]
#: Settings, and steps a repeat.
OURS: dict[str, tuple[dict[str, Any], int]] = {
    "NFAC": ({}, 20_000),
    "CACLA": ({}, 20_000),
    "PeNFAC": ({}, 20_000),
    "CMAES": ({"population_size": 50, "policy_kwargs": {"net_arch": [25]}}, 20_000),
    "RandomSearch": ({}, 20_000),
    "NFACQ": ({}, 4_000),
    "DeterministicAC": ({}, 4_000),
    "StochasticAC": ({}, 4_000),
    "ThesisDDPG": ({"batch_size": 32, "policy_kwargs": SMALL}, 6_000),
}


def show(label: str, values: ArrayLike, form: str, floor: str = "") -> None:
    low, median, high = (format(value, form) for value in np.quantile(np.asarray(values), [0, 0.5, 1]))
    spread = f" [{low}, {high}]" if np.size(values) > 1 else ""
    print(f"  {label:<58}{median + spread:<28}{floor and 'floor ' + floor}", flush=True)


def race(cls: Any, n_envs: int = 1, **settings: Any) -> Race:
    vec_env = settings.pop("vec_env", learners.LeanVecEnv)
    return Race(partial(cls, "MlpPolicy", seed=0, device="cpu", **settings), n_envs, vec_env)


def child_seconds(*arguments: str, **environment: str) -> float:
    """The CPU time of one Python process."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(
        [sys.executable, *arguments], env=os.environ | ONE_THREAD | environment, check=True, capture_output=True
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def bodies(repeats: int) -> None:
    """An environment's step, as a share of bare mj_step's rate."""
    for body in ("HalfCheetah", "Humanoid"):
        rates = environments.legged_step_rates(f"DevRL/{body}-v0", repeats)
        show(body, np.divide(rates["step"], rates["mj_step"]), ".0%", "85%")
    for body in ("CartPole", "Acrobot"):
        rates = environments.pendulum_step_rates(f"DevRL/{body}-v0", repeats)
        show(body, np.divide(rates["step"], rates["mj_step"]), ".0%")
        show("  times InvertedPendulum-v5's rate", np.divide(rates["step"], rates["InvertedPendulum-v5"]), ".1f", "1")


def ours(repeats: int) -> None:
    """`learn` on HalfCheetah, as a share of the same VecEnv's rate with no learner."""
    floors = {"NFAC": "60%", "CACLA": "60%", "PeNFAC": "60%", "CMAES": "70%"}
    for name, (settings, steps) in OURS.items():
        cls = getattr(devrl_sb3, name)
        races = {"plain": race(cls, **settings), "locked": race(cls, development=LOCKED, **settings)}
        times = learners.run({key: (each, steps) for key, each in races.items()}, repeats)
        (learning, replay), (locked, locked_replay) = times["plain"].T, times["locked"].T
        show(name, replay / learning, ".0%", floors.get(name, ""))
        show("  steps a second", 1e6 / learning, ",.0f")
        # Locked ankles make other contacts, so the two learners are set on the same physics.
        show("  with development, of its rate without", learning / (locked - locked_replay + replay), ".0%", "95%")


def peers(repeats: int) -> None:
    """Steps a second on HalfCheetah with 50 × 25 networks, and the off-policy ones at batch 32."""
    off_policy = {"batch_size": 32, "learning_starts": 100, "buffer_size": 100_000, "policy_kwargs": SMALL}
    contenders: dict[str, tuple[Any, dict[str, Any], int]] = {
        "ThesisDDPG": (devrl_sb3.ThesisDDPG, off_policy, 4000),
        "ThesisDDPG, autograd": (devrl_sb3.ThesisDDPG, off_policy | {"backend": "autograd"}, 300),
        "SB3's DDPG": (sb3.DDPG, off_policy, 300),
        "SB3's TD3": (sb3.TD3, off_policy, 300),
        "SB3's PPO": (sb3.PPO, {"n_steps": 128, "policy_kwargs": SMALL}, 1280),
        "NFAC": (devrl_sb3.NFAC, {}, 4000),
        "NFAC, on SB3's DummyVecEnv": (devrl_sb3.NFAC, {"vec_env": DummyVecEnv}, 4000),
        "NFAC, autograd": (devrl_sb3.NFAC, {"backend": "autograd"}, 2000),
        "CACLA, autograd": (devrl_sb3.CACLA, {"backend": "autograd"}, 500),
    }
    if importlib.util.find_spec("sbx"):
        sbx = importlib.import_module("sbx")
        contenders["SBX's DDPG"] = (sbx.DDPG, off_policy, 1000)
        contenders["SBX's TD3"] = (sbx.TD3, off_policy, 1000)
        contenders["SBX's PPO"] = (sbx.PPO, {"n_steps": 128, "policy_kwargs": SMALL}, 1280)
    else:
        print("  SBX is left out: `pip install sbx-rl` adds it.")
    races = {
        name: (race(cls, 1, **settings | {"policy_kwargs": dict(SMALL)}), steps)  # SB3 writes into policy_kwargs.
        for name, (cls, settings, steps) in contenders.items()
    }
    times = learners.run(races, repeats)
    for name, rows in times.items():
        show(name, 1e6 / rows[:, 0], ",.0f")
    show("ThesisDDPG, times SB3's DDPG's rate", times["SB3's DDPG"][:, 0] / times["ThesisDDPG"][:, 0], ".1f", "8")


def several(repeats: int) -> None:
    """Steps a second by the number of environments in one process, and the share of the rate with no learner."""
    for name in ("NFAC", "CACLA"):
        races = {f"{name}, {n}": (race(getattr(devrl_sb3, name), n), 9600) for n in (1, 4, 16)}
        for label, rows in learners.run(races, repeats).items():
            show(label, 1e6 / rows[:, 0], ",.0f")
            show("  share", rows[:, 1] / rows[:, 0], ".0%")


def train(repeats: int) -> None:
    """A whole `devrl train` of NFAC on HalfCheetah, start-up included, as a share of bare mj_step's rate."""
    shares = []
    for seed in range(min(repeats, 3)):
        with tempfile.TemporaryDirectory() as scratch:
            actions = Path(scratch, "actions.npz")
            wrapper = [{"benchmarks.learners.Recorder": {"path": str(actions)}}]
            command = f"-m devrl_sb3.cli train --algo nfac --env DevRL/HalfCheetah-v0 --eval-freq -1 --seed {seed}"
            seconds = child_seconds(
                *command.split(), "-n", "1000000", "-f", scratch, "-params", f"env_wrapper:{wrapper}"
            )
            shares.append(learners.physics_seconds(actions) / seconds)
    show("A million steps", shares, ".0%", "40%")


def study(repeats: int) -> None:
    """`devrl study` on one worker, as a share of the rate of `learn` and as many test steps."""
    rates = studies.one_worker_rates(repeats)
    show("NFAC", np.divide(rates["study"], rates["learn"]), ".0%", "90%")


def startup(repeats: int) -> None:
    """CPU seconds of a new process."""
    first_step = ("-c", f"from devrl_sb3 import NFAC; NFAC('MlpPolicy', '{CHEETAH}').learn(200)")
    commands = {
        "import gymnasium": ("-c", "import gymnasium"),
        "import devrl_envs": ("-c", "import devrl_envs"),
        "devrl --help": ("-m", "devrl_sb3.cli", "--help"),
        "import stable_baselines3": ("-c", "import stable_baselines3"),
    }
    for label, command in commands.items():
        show(label, [child_seconds(*command) for _ in range(repeats)], ".2f")
    cold_and_warm = []
    for _ in range(min(repeats, 3)):
        with tempfile.TemporaryDirectory() as cache:
            cold_and_warm.append([child_seconds(*first_step, NUMBA_CACHE_DIR=cache) for _ in range(2)])
    for label, seconds in zip(("cold", "warm"), np.transpose(cold_and_warm), strict=True):
        show(f"NFAC's first episode and update, {label} cache", seconds, ".1f")


def memory(repeats: int) -> None:
    """Peak resident megabytes of a new process. One run each."""
    peak = "print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)"  # Kilobytes, on Linux.
    programs = {
        ("NFAC on CartPole, 1 million steps", "  10 million steps"): (
            "m = NFAC('MlpPolicy', 'DevRL/CartPole-v0', seed=0)",
            f"m.learn(1_000_000); {peak}; m.learn(9_000_000, reset_num_timesteps=False); {peak}",
        ),
        ("CMAES on Humanoid, through a second decomposition", "  its saved model"): (
            "m = CMAES('MlpPolicy', 'DevRL/Humanoid-v0', seed=0).learn(1)",
            "while m._strategy.sm.count_eigen < 2: m.learn(500, reset_num_timesteps=False)",
            f"m.learn(2000, reset_num_timesteps=False); {peak}",
            "m.save(file := io.BytesIO()); print(len(file.getvalue()) / 2**20)",
        ),
    }
    for labels, lines in programs.items():
        program = "\n".join(["import io, resource, devrl_envs; from devrl_sb3 import CMAES, NFAC", *lines])
        output = subprocess.check_output([sys.executable, "-c", program], env=os.environ | ONE_THREAD, text=True)
        for label, megabytes in zip(labels, output.split(), strict=True):
            show(label, float(megabytes), ",.2f")


def crossover(repeats: int) -> None:
    """A critic's training step with two hidden layers: autograd's time over the compiled one's."""
    spaces = gym.spaces.Box(-1, 1, (18,)), gym.spaces.Box(-1, 1, (6,))
    for width in (64, 256, 512, 1024, 2048):
        policies = [MlpPolicy(*spaces, [width] * 2, critic="v", backend=each) for each in ("autograd", "compiled")]
        for rows in (1, 32, 200, 1000):
            observations = np.random.default_rng(0).normal(size=(rows, 18)).astype(np.float32)
            steps = max(2, min(100, int(3e8 / width**2 / (rows + 50))))
            seconds = np.zeros((1 + repeats, 2))
            for repeat, backend in np.ndindex(seconds.shape):
                critic, start = policies[backend].networks()["critic"], time.process_time()
                for _ in range(steps):
                    critic.descend((critic(observations) - observations[:, 0]) / rows)
                seconds[repeat, backend] = time.process_time() - start
            weights = sum(each.numel() for each in policies[0].critic.parameters())
            show(f"{width} × {width} ({weights:,} weights), batch {rows}", seconds[1:, 0] / seconds[1:, 1], ".2f")


PARTS: dict[str, Callable[[int], None]] = {
    part.__name__: part for part in (bodies, ours, peers, several, train, study, startup, memory, crossover)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"unknown part {unknown.pop()!r}")
    # JAX has no setting that holds it to one thread, so the whole process gets one core.
    if hasattr(process := psutil.Process(), "cpu_affinity"):
        process.cpu_affinity(process.cpu_affinity()[:1])
    torch.set_num_threads(1)
    print(f"{platform.platform()}, Python {platform.python_version()}, torch {torch.__version__}")
    with threadpool_limits(1):
        for name in options.parts or PARTS:
            print(f"\n{name}: {PARTS[name].__doc__}", flush=True)
            PARTS[name](options.repeats)


if __name__ == "__main__":
    main()
