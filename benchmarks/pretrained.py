"""Makes the shipped agents and the README's clip from the studies in `bodies/`: `python -m benchmarks.pretrained`.

Each agent is the seed of one run whose last test was the best, so it is better than that run's median.
"""

from itertools import islice
from pathlib import Path

import gymnasium as gym
import imageio.v3 as imageio
import numpy as np
import pandas as pd

from devrl_sb3.cli.pretrained import play
from devrl_sb3.config.building import algorithm_class
from devrl_sb3.policies.thesis import MlpPolicy
from devrl_sb3.pretrained import agent_file, load_agent, save_agent
from devrl_sb3.study.folder import Folder

RUNS = {"cartpole": "CMA-ES", "acrobot": "CMA-ES", "half-cheetah": "NFAC", "humanoid": "PeNFAC"}
CLIP = Path(__file__).parents[1] / "docs" / "results" / "agents.gif"
SECONDS, FRAMES_A_SECOND = 6, 10
WIDTH, HEIGHT = 200, 150


def ship(folder: Folder, name: str) -> str:
    """Save the agent, and give its environment's id."""
    run = next(run for run in folder.plan().runs if run.name == name)
    seed = max(run.seeds, key=lambda seed: pd.read_csv(folder.seed_file(run, seed, ".csv"))["test_return"].iloc[-1])
    model = algorithm_class(run.recipe.class_path).load(folder.seed_file(run, seed, ".zip"))
    assert isinstance(model.policy, MlpPolicy)
    training = {"algorithm": type(model).__name__, "steps": model.num_timesteps, "seed": seed}
    save_agent(model.policy, agent_file(run.recipe.env), training)
    print(run.recipe.env, training)
    return run.recipe.env


def film(env_id: str) -> np.ndarray:
    """In real time, but for the acrobot, whose swing-up is fitted into the clip. A shorter episode is repeated."""
    policy, _ = load_agent(env_id)
    count = SECONDS * FRAMES_A_SECOND
    with gym.make(env_id, render_mode="rgb_array", width=WIDTH, height=HEIGHT) as env:
        length = sum(1 for _ in play(policy, env, seed=0))
        if "Acrobot" in env_id:
            shown = np.linspace(0, length - 1, count - 5).round().astype(int).tolist() + [length - 1] * 5
        else:
            shown = (np.arange(count) / FRAMES_A_SECOND / env.get_wrapper_attr("dt") % length).astype(int).tolist()
        decisions = enumerate(islice(play(policy, env, seed=0), max(shown) + 1))
        frames = {decision: env.render() for decision, _ in decisions if decision in shown}
    return np.array([frames[decision] for decision in shown])


def main() -> None:
    env_ids = [ship(Folder(Path("results", study)), name) for study, name in RUNS.items()]
    frames = np.concatenate([film(env_id) for env_id in env_ids], axis=2)
    imageio.imwrite(CLIP, frames, duration=1000 / FRAMES_A_SECOND, loop=0)


if __name__ == "__main__":
    main()
