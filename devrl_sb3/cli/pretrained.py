"""``devrl enjoy --pretrained``: the agents that come with devrl."""

from argparse import ArgumentParser
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gymnasium as gym
import imageio.v3 as imageio

from devrl_envs import ENV_IDS
from devrl_sb3.cli.enjoy_seed import enjoy_seed
from devrl_sb3.config.errors import CommandError, blaming_input
from devrl_sb3.policies.thesis import MlpPolicy
from devrl_sb3.pretrained import agent_file, load_agent
from devrl_sb3.zoo import replay
from devrl_sb3.zoo.flags import parse


def enjoy(argv: list[str]) -> int:
    if any(each.partition("=")[0] == "--model" for each in argv):
        return enjoy_seed(argv)
    return enjoy_pretrained(argv) if "--pretrained" in argv else replay.enjoy(argv)


def enjoy_pretrained(argv: list[str]) -> int:
    parser = ArgumentParser("devrl enjoy", description="Show one episode of a trained agent on each body.")
    parser.add_argument("--pretrained", action="store_true")
    parser.add_argument("--env", type=str, choices=ENV_IDS, help="one body; by default all four in turn")
    parser.add_argument("--seed", type=int, default=0, help="of CartPole's start; default: %(default)s")
    shown = parser.add_mutually_exclusive_group()
    shown.add_argument("--no-render", action="store_true", help="only print the returns")
    shown.add_argument("--video", type=Path, metavar="FOLDER", help="write an MP4 for each body, and open no window")
    args = parse(parser, argv)
    if args.seed < 0:
        raise CommandError(f"--seed should be 0 or more, not {args.seed}")

    mode = "rgb_array" if args.video else None if args.no_render else "human"
    for env_id in [args.env] if args.env else ENV_IDS:
        try:
            _show(env_id, args.seed, mode, args.video)
        except gym.error.DependencyNotInstalled as error:
            advice = "Without a display, pass --video FOLDER or --no-render" if mode == "human" else ""
            raise CommandError(advice or str(error)) from error
    return 0


def play(policy: MlpPolicy, env: gym.Env, seed: int) -> Iterator[float]:
    """The rewards of one episode without noise, each as it comes."""
    observation, _ = env.reset(seed=seed)
    terminated = truncated = False
    while not (terminated or truncated):
        observation, reward, terminated, truncated, _ = env.step(policy.predict(observation, deterministic=True)[0])
        yield float(reward)


def _show(env_id: str, seed: int, mode: str | None, folder: Path | None) -> None:
    policy, training = load_agent(env_id)
    rewards = []
    frames: list[Any] = []
    with gym.make(env_id, render_mode=mode) as env:
        for reward in play(policy, env, seed):
            rewards.append(reward)
            if folder:
                frames.append(env.render())
    print(
        f"{env_id}: return {sum(rewards):,.1f} in {len(rewards)} decisions"
        f" ({training['algorithm']}, trained for {training['steps']:,} steps)",
        flush=True,
    )
    if folder:
        path = folder / agent_file(env_id).with_suffix(".mp4").name
        with blaming_input():
            folder.mkdir(parents=True, exist_ok=True)
            imageio.imwrite(path, frames, plugin="FFMPEG", fps=env.metadata["render_fps"])
        print(f"  {path}")
