"""Makes the shipped agents and the README's clip: `python -m benchmarks.pretrained results/demo ...`.

Each folder is that of a study in this directory. Its agent is the seed whose last test was the best, so it is better
than its run's median. The other bodies keep their agents.
"""

import argparse
from itertools import islice
from pathlib import Path

import gymnasium as gym
import imageio.v3 as imageio
import numpy as np
import pandas as pd

from devrl_envs import ENV_IDS
from devrl_sb3.cli.pretrained import play
from devrl_sb3.config.building import algorithm_class
from devrl_sb3.policies.thesis import MlpPolicy
from devrl_sb3.pretrained import agent_file, load_agent, save_agent
from devrl_sb3.study.folder import Folder

#: For each study, the run that is shipped.
RUNS = {"cartpole": "CMA-ES", "acrobot": "CMA-ES", "demo": "Growing", "humanoid": "PeNFAC"}
CLIP = Path(__file__).parents[1] / "docs" / "results" / "agents.gif"
SECONDS, FRAMES_A_SECOND = 6, 10
WIDTH, HEIGHT = 200, 150


def ship(folder: Folder, name: str) -> None:
    run = next(run for run in folder.plan().runs if run.name == name)
    seed = max(run.seeds, key=lambda seed: pd.read_csv(folder.seed_file(run, seed, ".csv"))["test_return"].iloc[-1])
    model = algorithm_class(run.recipe.class_path).load(folder.seed_file(run, seed, ".zip"))
    assert isinstance(model.policy, MlpPolicy)
    training = {"algorithm": type(model).__name__, "steps": model.num_timesteps, "seed": seed}
    save_agent(model.policy, agent_file(run.recipe.env), training)
    print(run.recipe.env, training)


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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path)
    for path in parser.parse_args().folders:
        ship(Folder(path), RUNS[path.name])
    frames = np.concatenate([film(env_id) for env_id in ENV_IDS], axis=2)
    imageio.imwrite(CLIP, frames, duration=1000 / FRAMES_A_SECOND, loop=0)


if __name__ == "__main__":
    main()
