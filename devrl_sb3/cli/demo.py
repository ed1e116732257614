"""``devrl demo``: a cheetah learns to run while its motors grow stronger."""

import csv
import math
import shlex
from argparse import ArgumentParser, Namespace
from contextlib import closing
from pathlib import Path
from typing import Any

import gymnasium as gym
import imageio.v3 as imageio
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecEnv, sync_envs_normalization

from devrl_sb3 import ALGORITHM_NAMES
from devrl_sb3.config.entries import zoo_settings
from devrl_sb3.config.errors import CommandError
from devrl_sb3.config.registry import add_algorithms
from devrl_sb3.training.developing import bring_to_stage
from devrl_sb3.zoo.flags import parse
from devrl_sb3.zoo.train import CommandExperiment

ALGORITHM = "nfac"
ENV_ID = "DevRL/HalfCheetah-v0"
CURVE_POINTS = 100
LEAST_STEPS_BETWEEN_TESTS = 1000
#: The motors start with this share of their force, and have all of it after this share of the training.
FIRST_STRENGTH, GROWING_SHARE = 0.6, 0.15


def growth(steps: int) -> dict[str, Any]:
    """The demo's one entry of ``development``."""
    return {"limb": "all", "strength": FIRST_STRENGTH, "grown": math.ceil(GROWING_SHARE * steps), "unit": "steps"}


def demo(argv: list[str]) -> int:
    add_algorithms()
    args = _read_flags(argv)
    print(f"{ALGORITHM_NAMES[ALGORITHM]} learns on {ENV_ID} for {args.steps:,} steps, with seed {args.seed}.")
    entry = growth(args.steps)
    print(f"Its motors grow from {FIRST_STRENGTH:.0%} of their force to all of it by step {entry['grown']:,}.")
    experiment = CommandExperiment(
        Namespace(algo=ALGORITHM, env=ENV_ID, **vars(args)),
        ALGORITHM,
        ENV_ID,
        log_folder=args.out,
        n_timesteps=args.steps,
        hyperparams={"development": [entry]},
        eval_freq=max(args.steps // CURVE_POINTS, LEAST_STEPS_BETWEEN_TESTS),
        n_eval_episodes=1,  # The cheetah always starts alike, and a test has no noise.
        seed=args.seed,
        log_interval=-2,
        verbose=0,
        device="cpu",
        show_progress=True,
    )
    model, curve = _train(experiment)
    folder = Path(experiment.save_path)

    experiment.eval_env_kwargs = experiment.eval_env_kwargs | {"render_mode": "rgb_array"}
    with closing(experiment.create_envs(1, eval_env=True)) as env:
        if (training_env := model.get_env()) is not None and experiment.normalize:
            sync_envs_normalization(training_env, env)
        bring_to_stage(model, env)
        curve[model.num_timesteps] = float(np.mean(evaluate_policy(model, env, n_eval_episodes=1)[0]))
        title = f"{ALGORITHM_NAMES[ALGORITHM]} on {ENV_ID}, seed {args.seed}"
        _write_curve(curve, entry["grown"], folder / "learning_curve", title)
        print(f"Final test return: {curve[model.num_timesteps]:.1f} (lying still scores about 0)")
        print(f"Model:          {folder / experiment.env_name}.zip")
        print(f"Learning curve: {folder / 'learning_curve.png'} (and .csv)")
        print("Filming the test episode...", flush=True)
        try:
            _write_clip(model, env, folder / "clip.mp4")
            print(f"Clip:           {folder / 'clip.mp4'}")
        except gym.error.DependencyNotInstalled as error:
            run = ["--algo", ALGORITHM, "--env", ENV_ID, "-f", args.out, "--exp-id", folder.name.rpartition("_")[2]]
            print(f"No clip. {error}\nThen: {shlex.join(['devrl', 'record_video', *run, '-n', '200'])}")
    return 0


def _read_flags(argv: list[str]) -> Namespace:
    parser = ArgumentParser("devrl demo", description="Train a growing cheetah. Leave a model, a curve and a clip.")
    steps = int(zoo_settings(ALGORITHM, ENV_ID)["n_timesteps"])
    parser.add_argument("--seed", type=int, default=0, help="default: %(default)s")
    parser.add_argument("--steps", type=int, default=steps, help="training steps; default: %(default)s")
    parser.add_argument("--out", default="demo", help="where each demo gets a new folder; default: %(default)s")
    args = parse(parser, argv)
    if args.steps < 1:
        raise CommandError(f"--steps should be at least 1, not {args.steps}")
    if not 0 <= args.seed < 2**32:
        raise CommandError(f"--seed should be between 0 and 2**32 - 1, not {args.seed}")
    return args


def _train(experiment: CommandExperiment) -> tuple[BaseAlgorithm, dict[int, float]]:
    """Train and save a model. Return it with its test returns, by step."""
    result = experiment.setup_experiment()
    assert result is not None  # Only tuning gives no model.
    model, _ = result
    tests = next(callback for callback in experiment.callbacks if isinstance(callback, EvalCallback))
    tests.verbose = 0
    experiment.learn(model)
    experiment.save_trained_model(model)
    returns = zip(tests.evaluations_timesteps, tests.evaluations_results, strict=True)
    return model, {step: float(np.mean(episodes)) for step, episodes in returns}


def _write_curve(curve: dict[int, float], grown: int, path: Path, title: str) -> None:
    steps, returns = [0, *curve], list(curve.values())
    strengths = np.interp(steps, [0, grown], [FIRST_STRENGTH, 1]).round(3)
    with path.with_suffix(".csv").open("w", newline="") as file:
        rows = zip(curve, returns, strengths[1:], strict=True)
        csv.writer(file).writerows([("step", "test_return", "strength"), *rows])
    figure = Figure(figsize=(7, 4.6), layout="constrained")
    above, below = figure.subplots(2, sharex=True, height_ratios=(4, 1))
    above.plot(list(curve), returns, marker=".")
    above.set(title=title, ylabel="test return (no exploration noise)")
    below.plot(steps, strengths, color="tab:green")
    below.set(xlabel="training steps", ylabel="strength", xlim=(0, steps[-1] or 1), ylim=(0, 1.15))
    below.xaxis.set_major_formatter(EngFormatter())
    below.yaxis.set_major_formatter(PercentFormatter(1))
    for axes in (above, below):
        axes.axvspan(0, grown, color="tab:green", alpha=0.1, linewidth=0, label="the motors grow")
        axes.grid(alpha=0.3)
    above.legend(loc="lower right")
    figure.savefig(path.with_suffix(".png"), dpi=150)


def _write_clip(model: BaseAlgorithm, env: VecEnv, path: Path) -> None:
    frames: list[Any] = []

    def film(step: dict[str, Any], _: dict[str, Any]) -> None:
        if not step["done"]:  # By then the VecEnv shows the next episode.
            frames.append(env.get_images()[0])

    evaluate_policy(model, env, n_eval_episodes=1, callback=film)
    imageio.imwrite(path, frames, plugin="FFMPEG", fps=env.metadata["render_fps"])
