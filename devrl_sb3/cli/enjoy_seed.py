"""``devrl enjoy --model``: a model of a study, in the environment that its tests had."""

from argparse import ArgumentParser
from contextlib import closing
from pathlib import Path
from typing import Any

import gymnasium as gym
import imageio.v3 as imageio

from devrl_sb3.config.building import algorithm_class
from devrl_sb3.config.errors import CommandError, blaming_input
from devrl_sb3.study.spec.environments import Ended, register_env, testing_env
from devrl_sb3.study.spec.plan import Recipe
from devrl_sb3.training.developing import bring_to_stage
from devrl_sb3.zoo.flags import check_count, parse
from devrl_sb3.zoo.run_folder import statistics_of


def enjoy_seed(argv: list[str]) -> int:
    parser = ArgumentParser("devrl enjoy", description="Show a model of a study, whose seeds.csv lists them.")
    parser.add_argument("--model", type=Path, required=True, metavar="ZIP", help="such as DIR/runs/…/seed-0.best.zip")
    parser.add_argument("--episodes", type=int, default=1, help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=0, help="of the environment; default: %(default)s")
    parser.add_argument("--gym-packages", nargs="+", default=[], help="packages to import, which register environments")
    shown = parser.add_mutually_exclusive_group()
    shown.add_argument("--no-render", action="store_true", help="only print the returns")
    shown.add_argument("--video", type=Path, metavar="MP4", help="write this file, and open no window")
    args = parse(parser, argv)
    check_count(args, "episodes", 10**6)
    if not (args.model.is_file() and (settings := args.model.with_name("settings.json")).is_file()):
        raise CommandError(f"{args.model} is not a model in a study's folder, with its run's settings.json beside it")

    ended: Ended = []
    frames: list[Any] = []
    with blaming_input():
        recipe = Recipe.model_validate_json(settings.read_bytes())
        register_env(args.gym_packages, recipe.env)
        if not args.no_render:
            recipe.setup["env_kwargs"] |= {"render_mode": "rgb_array" if args.video else "human"}
        env = testing_env(recipe, ended, statistics_of(args.model) if recipe.setup["normalize"] else None)
    with closing(env), blaming_input():
        model = algorithm_class(recipe.class_path).load(args.model, device="cpu")
        bring_to_stage(model, env)
        env.seed(args.seed)
        try:
            observation: Any = env.reset()
            state, dones = None, None
            while len(ended) < args.episodes:
                frames += [env.get_images()[0]] if args.video else []
                action, state = model.predict(observation, state, dones, deterministic=True)
                observation, _, dones, _ = env.step(action)
        except gym.error.DependencyNotInstalled as error:
            raise CommandError(f"{error}. Without a display, pass --video or --no-render") from error
        if args.video:
            args.video.parent.mkdir(parents=True, exist_ok=True)
            imageio.imwrite(args.video, frames, plugin="FFMPEG", fps=env.metadata["render_fps"])
    for episode in ended:
        print(f"{recipe.env}: return {episode['test_return']:,.1f} in {episode['test_length']} decisions")
    return 0
