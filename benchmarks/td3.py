"""TD3 in four libraries, at equal sizes and with SB3's settings. RLtools and SBX take part if they are installed."""

import importlib
import importlib.util
import os
import time
from contextlib import redirect_stdout
from typing import Any

import gymnasium as gym
import stable_baselines3 as sb3
from stable_baselines3.common.env_util import make_vec_env

from benchmarks.learners import Contender, learning
from devrl_sb3 import LeanTD3
from devrl_sb3.training.vec_env import LeanVecEnv

WARMUP, MEMORY = 500, 100_000
#: What makes LeanTD3 the algorithm that the others run.
PLAIN = {"n_steps": 1, "saturation_penalty": 0, "max_grad_norm": None, "reward_scale": 1, "target_policy_noise": 0.2}
PLAIN |= {"pessimism": 1, "tau": 0.005}
PLAIN_POLICY = {"layer_norm": False, "normalize_actor_input": False, "normalize_critic_input": False}


def contenders(env_id: str, width: int, batch_size: int) -> dict[str, Contender]:
    def make(cls: Any, policy_kwargs: dict[str, Any], **settings: Any) -> Contender:
        env = make_vec_env(lambda: gym.make(env_id), vec_env_cls=LeanVecEnv)
        settings |= {"batch_size": batch_size, "train_freq": 1, "learning_starts": WARMUP, "buffer_size": MEMORY}
        policy_kwargs = policy_kwargs | {"net_arch": [width, width]}
        model = cls("MlpPolicy", env, seed=0, device="cpu", policy_kwargs=policy_kwargs, **settings)
        return learning(model.learn(WARMUP))

    found = {
        "LeanTD3": make(LeanTD3, PLAIN_POLICY, learning_rate=1e-3, critic_learning_rate=1e-3, sigma=0.1, **PLAIN),
        "LeanTD3, with its other defaults": make(LeanTD3, {}),
        "SB3": make(sb3.TD3, {}),
    }
    if importlib.util.find_spec("sbx"):
        found["SBX"] = make(importlib.import_module("sbx").TD3, {})
    if importlib.util.find_spec("rltools"):
        found["RLtools"] = _rltools(env_id, width, batch_size)
    return found


def _rltools(env_id: str, width: int, batch_size: int) -> Contender:
    """It compiles a C++ module for these sizes, with the system's compiler and BLAS."""
    os.environ["RL_TOOLS_DISABLE_MKL"] = "1"  # It clashes with torch's.
    with redirect_stdout(None):
        module = importlib.import_module("rltools").TD3(
            lambda: gym.make(env_id),
            interface_name=f"{''.join(filter(str.isalnum, env_id))}_{width}_{batch_size}",
            enable_evaluation=False,
            STEP_LIMIT=10**9,
            REPLAY_BUFFER_CAP=MEMORY,
            N_WARMUP_STEPS=WARMUP,
            **dict.fromkeys(("ACTOR_HIDDEN_DIM", "CRITIC_HIDDEN_DIM"), width),
            **dict.fromkeys(("ACTOR_BATCH_SIZE", "CRITIC_BATCH_SIZE"), batch_size),
        )
    state = module.State(0)

    def turn(steps: int) -> float:
        start = time.process_time()
        for _ in range(steps):
            state.step()
        return (time.process_time() - start) / steps

    turn(WARMUP)
    return turn
