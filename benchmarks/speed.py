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
import timeit
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import psutil
import stable_baselines3 as sb3
import torch
from numpy.typing import ArrayLike
from stable_baselines3.common.env_util import make_vec_env
from threadpoolctl import threadpool_limits

import devrl_sb3
from benchmarks import environments, studies, td3
from benchmarks.learners import CHEETAH, learning, race, release, running, with_physics
from devrl_sb3.cli import THREAD_VARIABLES
from devrl_sb3.config.building import build_model
from devrl_sb3.config.checking import check
from devrl_sb3.config.entries import zoo_settings
from devrl_sb3.config.python_text import evaluated
from devrl_sb3.policies.thesis import MlpPolicy
from devrl_sb3.training.vec_env import LeanVecEnv

ONE_THREAD = dict.fromkeys(THREAD_VARIABLES, "1")
HUMANOID = "devrl_envs:DevRL/Humanoid-v0"
HERE = str(Path(__file__).parents[1])
SMALL = {"net_arch": [50, 25]}
LOCKED = [{"limb": "ankles", "perceive": "never"}]
STOCHASTIC = [{"limb": "ankles", "perceive": 10_000, "stochastic": True}]
ON_POLICY = ("NFAC", "PeNFAC", "CACLA")
WITH_Q = ("ThesisDDPG", "NFACQ", "DeterministicAC", "StochasticAC")
SETTINGS: dict[str, dict[str, Any]] = {"CMAES": {"population_size": 50, "policy_kwargs": {"net_arch": [25]}}}
#: What gives today's classes the defaults of 0.3.0.
_PLAIN = {"sigma": 0.2, "max_grad_norm": None, "policy_kwargs": {"layer_norm": False}}
AS_IN_RELEASE: dict[str, dict[str, Any]] = {
    "NFAC": _PLAIN | {"learning_rate": 2e-4},
    "PeNFAC": _PLAIN
    | {"learning_rate": 3e-4, "sigma": 0.15, "target_distance": 0.035, "error_clip": 6}
    | {"policy_kwargs": {"layer_norm": False, "activation_fn": "tanh"}},
    "CACLA": _PLAIN | {"learning_rate": 3e-4, "policy_kwargs": {"layer_norm": False, "adam_beta2": 0.999}},
}


def show(label: str, values: ArrayLike, form: str, floor: str = "") -> None:
    low, median, high = (format(value, form) for value in np.quantile(np.asarray(values), [0, 0.5, 1]))
    spread = f" [{low}, {high}]" if np.size(values) > 1 else ""
    print(f"  {label:<58}{median + spread:<28}{floor and 'floor ' + floor}", flush=True)


def make(name: str, env: Any = CHEETAH, **settings: Any) -> Any:
    return getattr(devrl_sb3, name)("MlpPolicy", env, seed=0, device="cpu", **SETTINGS.get(name, {}) | settings)


@contextmanager
def one_core() -> Iterator[None]:
    """JAX has no setting that holds it to one thread, so the whole process gets one core."""
    if not hasattr(process := psutil.Process(), "cpu_affinity"):
        yield
        return
    cores = process.cpu_affinity()
    process.cpu_affinity(cores[:1])
    try:
        yield
    finally:
        process.cpu_affinity(cores)


def child_seconds(*arguments: str, cwd: str = HERE, **environment: str) -> float:
    """The CPU time of one Python process."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, *arguments], env=os.environ | environment, cwd=cwd, check=True, capture_output=True)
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


def vector(repeats: int) -> None:
    """`gym.make_vec` with 16 bodies, by the wall clock."""
    for body in ("CartPole", "HalfCheetah", "Humanoid"):
        seconds = environments.vector_seconds(f"DevRL/{body}-v0", repeats)
        show(
            f"{body}, times SyncVectorEnv's rate",
            seconds["sync"] / seconds["native"],
            ".1f",
            "5" * (body == "CartPole"),
        )
        if body != "CartPole":
            show("  of bare mj_step's", seconds["mj_step"] / seconds["native"], ".0%", "90%")
            show("  on two threads, times that on one", seconds["native"] / seconds["threads"], ".2f", "1.7")


def ours(repeats: int) -> None:
    """`learn`, as a share of bare mj_step's rate on the same states."""
    rows = [(name, CHEETAH, 40_000, "80%") for name in (*ON_POLICY, "CMAES")]
    rows += [(name, HUMANOID, 20_000, "75%") for name in ON_POLICY] + [(name, CHEETAH, 5_000, "") for name in WITH_Q]
    for name, env_id, steps, floor in rows:
        seconds = race(with_physics(partial(make, name), env_id), steps, repeats)
        show(f"{name} on {env_id.partition('/')[2]}", seconds["mj_step"] / seconds["learn"], ".0%", floor)
        show("  steps a second", 1 / seconds["learn"], ",.0f")


def earlier(repeats: int) -> None:
    """`learn`, times the rate of 0.3.0, both with its defaults."""
    rows = [(name, body, 100_000, "2.5") for body in ("CartPole", "Acrobot") for name in ON_POLICY]
    rows += [(name, "HalfCheetah", 10_000, "1.5") for name in WITH_Q]

    def turn(run: Callable[[str], float], steps: int) -> float:
        return run(f"model.learn({steps}, reset_num_timesteps=False)") / steps

    with release() as source, running(source) as then, running(HERE) as now:
        for name, body, steps, floor in rows:
            for run, settings in ((then, {}), (now, AS_IN_RELEASE.get(name, {}))):
                run(f"model = devrl_sb3.{name}('MlpPolicy', 'DevRL/{body}-v0', seed=0, **{settings})")
            seconds = race({"then": partial(turn, then), "now": partial(turn, now)}, steps, repeats)
            show(f"{name} on {body}", seconds["then"] / seconds["now"], ".2f", floor)


def share_kept(name: str, development: Any, steps: int, repeats: int) -> np.ndarray:
    """Of its rate without development."""
    races = {"plain": None, "young": development}
    pairs = {key: with_physics(partial(make, name, development=each), CHEETAH) for key, each in races.items()}
    seconds = race({f"{key} {part}": pairs[key][part] for key in pairs for part in pairs[key]}, steps, repeats)
    # A young body makes other contacts, so the two learners are set on the same physics.
    return seconds["plain learn"] / (seconds["young learn"] - seconds["young mj_step"] + seconds["plain mj_step"])


def layers(repeats: int) -> None:
    """On HalfCheetah, the share of its own rate that an algorithm keeps under development."""
    for name in (*ON_POLICY, "CMAES", *WITH_Q):
        show(f"{name}, with stochastic layers", share_kept(name, STOCHASTIC, 4000, repeats), ".0%", "90%")
    for name in ("TD3", "DDPG", "SAC", "PPO"):
        settings: dict[str, Any] = {"n_steps": 256} if name == "PPO" else {"batch_size": 64, "buffer_size": 10_000}
        parent = getattr(sb3, name)("MlpPolicy", CHEETAH, seed=0, device="cpu", policy_kwargs=dict(SMALL), **settings)
        locked = make(f"Dev{name}", development=LOCKED, policy_kwargs=dict(SMALL), **settings)
        seconds = race(
            {"parent": learning(parent), "locked": learning(locked)}, 1280 if name == "PPO" else 250, repeats
        )
        show(
            f"Dev{name}, with the ankles locked, of {name}'s rate", seconds["parent"] / seconds["locked"], ".0%", "90%"
        )


def untuned(repeats: int) -> None:
    """NFAC and CACLA where the fused loop does not apply or is not alone, times the rate of 0.3.0."""
    cases = {
        "on Pendulum-v1": ("'Pendulum-v1'", "None"),
        "on Hopper-v5": ("'Hopper-v5'", "None"),
        "with a callback at every step": (repr(CHEETAH), "lambda *_: True"),
        "under VecNormalize": (f"VecNormalize(make_vec_env(lambda: gym.make({CHEETAH!r})))", "None"),
        "on 64 environments": (f"make_vec_env(lambda: gym.make({CHEETAH!r}), 64)", "None"),
    }
    imports = (
        "import gymnasium as gym; from stable_baselines3.common.env_util import make_vec_env;"
        " from stable_baselines3.common.vec_env import VecNormalize"
    )
    with release() as source, running(source) as then, running(HERE) as now:

        def compare(label: str, name: str, env: str, statement: str, steps: int) -> None:
            for run, settings in ((then, {}), (now, AS_IN_RELEASE[name])):
                run(f"{imports}; model = devrl_sb3.{name}('MlpPolicy', {env}, seed=0, **{settings})")
                run("observation = model.env.reset()[0]")
            contenders = {"then": lambda n: then(statement.format(n)), "now": lambda n: now(statement.format(n))}
            seconds = race(contenders, steps, repeats)
            show(label, seconds["then"] / seconds["now"], ".2f")

        for (label, (env, callback)), name in product(cases.items(), ("NFAC", "CACLA")):
            steps = 12_800 if "64" in label else 5_000
            statement = f"model.learn({{}}, {callback}, reset_num_timesteps=False)"
            compare(f"{name} {label}", name, env, statement, steps)
        predicting = "for _ in range({}): model.predict(observation, deterministic=True)"
        compare("predict", "NFAC", repr(CHEETAH), predicting, 20_000)


def checkpoint(repeats: int) -> None:
    """Seconds by the wall clock, for ThesisDDPG on HalfCheetah with a million transitions in its memory."""
    model = make("ThesisDDPG", learning_starts=10**6).learn(1000)
    model.replay_buffer.full = True
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "run.zip")
        show("checkpoint", timeit.repeat(lambda: model.checkpoint(path), number=1, repeat=repeats), ".2f")
        show("resume", timeit.repeat(lambda: model.resume(path, CHEETAH), number=1, repeat=repeats), ".2f")
        show("megabytes", path.stat().st_size / 1e6, ".0f")


@one_core()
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
    races = {}
    for name, (cls, settings, _) in contenders.items():
        env = make_vec_env(lambda: gym.make(CHEETAH), vec_env_cls=LeanVecEnv)
        own = settings | {"policy_kwargs": dict(SMALL)}  # SB3 writes into policy_kwargs.
        races[name] = learning(cls("MlpPolicy", env, seed=0, device="cpu", **own))
    seconds = race(races, {name: steps for name, (*_, steps) in contenders.items()}, repeats)
    for name, each in seconds.items():
        show(name, 1 / each, ",.0f")
    show("ThesisDDPG, times SB3's DDPG's rate", seconds["SB3's DDPG"] / seconds["ThesisDDPG"], ".1f", "8")


@one_core()
def lean(repeats: int) -> None:
    """TD3's microseconds a step in each library. 64 × 64 has batches of 128, and 256 × 256 of 256."""
    for (width, batch_size, steps), env_id in product([(64, 128, 10_000), (256, 256, 1000)], (CHEETAH, "Hopper-v5")):
        contenders = td3.contenders(env_id, width, batch_size)
        counts = {name: steps // 10 if name in ("SB3", "SBX") and width == 64 else steps for name in contenders}
        seconds = race(contenders, counts, repeats)
        print(f"  {env_id.rpartition('/')[2]}, {width} × {width}")
        for name, each in seconds.items():
            show(f"  {name}", 1e6 * each, ",.0f")
            if name != "LeanTD3":
                floor = "1.5" if (name, width, env_id) == ("RLtools", 64, CHEETAH) else ""
                show("    over LeanTD3's", each / seconds["LeanTD3"], ".2f", floor)


def zoo(repeats: int) -> None:
    """A step of RL Zoo's TD3 after its warm-up, over one of LeanTD3 with its defaults."""
    for env_id in ("Hopper-v5", "Walker2d-v5", "HalfCheetah-v5", "Ant-v5"):
        entry = zoo_settings("td3", env_id.replace("v5", "v4"))
        recipe = check("td3", env_id, evaluated(entry) | {"learning_starts": 300, "device": "cpu"})
        theirs = build_model(recipe, make_vec_env(env_id), seed=0).learn(300)
        contenders = {"zoo": learning(theirs), "lean": learning(make("LeanTD3", env_id).learn(5000))}
        seconds = race(contenders, {"zoo": 100, "lean": 2500}, repeats)
        show(env_id, seconds["zoo"] / seconds["lean"], ".1f", "20")


def growth(repeats: int) -> None:
    """On HalfCheetah, the share of its rate that a learner keeps while the strength of all its limbs grows."""
    growing = [{"limb": "all", "strength": 0.5, "grown": 500_000, "unit": "steps"}]
    for name, steps in {"NFAC": 15_000, "PeNFAC": 15_000, "CACLA": 15_000, "LeanTD3": 5000}.items():
        show(name, share_kept(name, growing, steps, repeats), ".0%", "95%")


def train(repeats: int) -> None:
    """A whole `devrl train` of NFAC on HalfCheetah, with start-up and evaluations, as a share of `learn`'s rate."""
    shares = []
    for seed in range(min(repeats, 3)):
        with tempfile.TemporaryDirectory() as scratch:
            command = f"-m devrl_sb3.cli train --algo nfac --env DevRL/HalfCheetah-v0 -n 2000000 --seed {seed}"
            seconds = child_seconds(*command.split(), "-f", scratch)
        shares.append(2e6 * learning(devrl_sb3.NFAC("MlpPolicy", CHEETAH, seed=seed))(2_000_000) / seconds)
    show("Two million steps", shares, ".0%", "85%")


def study(repeats: int) -> None:
    """`devrl study` on one worker, as a share of the rate of `learn` and as many test steps."""
    rates = studies.one_worker_rates(min(repeats, 3), episodes=1000)
    show("NFAC", np.divide(rates["study"], rates["learn"]), ".0%", "85%")


def startup(repeats: int) -> None:
    """CPU seconds of a new process."""
    commands = {
        "import gymnasium": ("-c", "import gymnasium"),
        "import devrl_envs": ("-c", "import devrl_envs"),
        "devrl --help": ("-m", "devrl_sb3.cli", "--help"),
        "import stable_baselines3": ("-c", "import stable_baselines3"),
    }
    for label, command in commands.items():
        show(label, [child_seconds(*command) for _ in range(repeats)], ".2f")
    with release() as source:
        for name, (version, folder) in product(("NFAC", "CACLA"), {"0.3.0": source, "now": HERE}.items()):
            first_steps = ("-c", f"from devrl_sb3 import {name}; {name}('MlpPolicy', '{CHEETAH}').learn(500)")
            cold_and_warm = []
            for _ in range(min(repeats, 3)):
                with tempfile.TemporaryDirectory() as cache:
                    cold_and_warm.append([child_seconds(*first_steps, cwd=folder, NUMBA_CACHE_DIR=cache) for _ in "ab"])
            for label, seconds in zip(("cold", "warm"), np.transpose(cold_and_warm), strict=True):
                show(f"{name}'s first episodes and updates, {label} cache, {version}", seconds, ".1f")


def memory(repeats: int) -> None:
    """Peak resident megabytes of a new process. One run each."""
    peak = "print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)"  # Kilobytes, on Linux.
    programs = {
        ("NFAC on CartPole, 1 million steps", "  10 million steps"): (
            "m = NFAC('MlpPolicy', 'DevRL/CartPole-v0', seed=0)",
            f"m.learn(1_000_000); {peak}; m.learn(9_000_000, reset_num_timesteps=False); {peak}",
        ),
        ("CMAES on Humanoid, through a second decomposition", "  its saved model"): (
            "m = CMAES('MlpPolicy', 'DevRL/Humanoid-v0', seed=0).learn(500)",
            "while m.replay_buffer.sm.count_eigen < 2: m.learn(500, reset_num_timesteps=False)",
            f"m.learn(2000, reset_num_timesteps=False); {peak}",
            "m.save(file := io.BytesIO()); print(len(file.getvalue()) / 2**20)",
        ),
    }
    for labels, lines in programs.items():
        program = "\n".join(["import io, resource, devrl_envs; from devrl_sb3 import CMAES, NFAC", *lines])
        output = subprocess.check_output([sys.executable, "-c", program], text=True)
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
                    critic.descend((critic.forward(observations) - observations[:, 0]) / rows)
                seconds[repeat, backend] = time.process_time() - start
            weights = sum(each.numel() for each in policies[0].critic.parameters())
            show(f"{width} × {width} ({weights:,} weights), batch {rows}", seconds[1:, 0] / seconds[1:, 1], ".2f")


PARTS: dict[str, Callable[[int], None]] = {
    part.__name__: part
    for part in (
        bodies,
        vector,
        ours,
        earlier,
        layers,
        untuned,
        checkpoint,
        peers,
        lean,
        zoo,
        growth,
        train,
        study,
        startup,
        memory,
        crossover,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"unknown part {unknown.pop()!r}")
    os.environ.update(ONE_THREAD)
    torch.set_num_threads(1)
    print(f"{platform.platform()}, Python {platform.python_version()}, torch {torch.__version__}")
    with threadpool_limits(1, "blas"):
        for name in options.parts or PARTS:
            print(f"\n{name}: {PARTS[name].__doc__}", flush=True)
            PARTS[name](options.repeats)


if __name__ == "__main__":
    main()
