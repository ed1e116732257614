"""What `devrl study` costs: two workers against one, one worker against `learn`, and the report of a large study.

    python -m benchmarks.studies [workers] [overhead] [report] [--scale FACTOR]

`workers` compares wall-clock times, so it needs two idle cores. Start-up and the report take the same seconds however
many workers there are, so the whole command's ratio nears that of the jobs alone as `--scale` grows.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from devrl_sb3.study.folder import Folder
from devrl_sb3.study.outcome import COLUMNS, Outcome, Record, Unlock
from devrl_sb3.study.spec.plan import Plan, Recipe, Run

ENV = "DevRL/HalfCheetah-v0"
_DEVRL = (sys.executable, "-m", "devrl_sb3.cli")


def worker_seconds(episodes: int = 750, seeds: int = 16) -> dict[str, float]:
    """Wall-clock seconds of the whole command: on one worker, on two, and for one episode, which is its fixed cost.

    "one_cpu" and "two_cpu" are the CPU seconds of the same training, which differ if the machine's own speed did.
    """
    with tempfile.TemporaryDirectory() as scratch:
        file = _study_file(Path(scratch), episodes, seeds)
        seconds = {}
        for name, workers, length in (("fixed", 1, 1), ("one", 1, episodes), ("two", 2, episodes)):
            flags = ("--out", f"{scratch}/{name}", "--workers", str(workers), "--episodes", str(length))
            seconds[name] = _timed("study", str(file), *flags)["seconds"]
        one, two = (pd.read_csv(f"{scratch}/{name}/curves.csv") for name in ("one", "two"))
        for name, curves in (("one_cpu", one), ("two_cpu", two)):
            seconds[name] = curves.pop("cpu_seconds").groupby(curves["seed"]).max().sum()
        pd.testing.assert_frame_equal(one, two, check_exact=True)
    return seconds


def one_worker_rates(repeats: int = 5, episodes: int = 200) -> dict[str, list[float]]:
    """Training and test steps a second of CPU time, a rate for each repeat, after one repeat of warm-up.

    "study" is one job of NFAC on a local worker. It is charged all that the worker, the scheduler and the command
    spend from handing out the job to storing its files. "learn" trains the same model from the same seed for the
    same steps, then plays as many test steps in the same fused loop.
    """
    from devrl_sb3.study.run.cluster import connect
    from devrl_sb3.study.run.runner import train
    from devrl_sb3.study.spec.planning import load_plan

    rates: dict[str, list[float]] = {"study": [], "learn": []}
    with tempfile.TemporaryDirectory() as scratch, connect(None, workers=1, job_count=1) as cluster:
        plan = load_plan(_study_file(Path(scratch), episodes, seeds=1))
        (run,) = plan.runs
        for seed in range(repeats + 1):
            run.first_seed, folder = seed, Folder(Path(scratch, str(seed)))
            with folder.claimed(plan):
                before = _cpu_of_all_processes()
                train(plan, folder, lambda _: nullcontext(cluster))
                seconds = _cpu_of_all_processes() - before
            curve = pd.read_csv(folder.seed_file(run, seed, ".csv"))
            training, testing = int(curve["train_length"].sum()), int(curve["test_length"].sum())
            rates["study"].append((training + testing) / seconds)
            rates["learn"].append((training + testing) / _learn_seconds(seed, training, testing))
    return {name: values[1:] for name, values in rates.items()}


def report_cost(seeds: int = 150, episodes: int = 30_000, runs: int = 4) -> dict[str, float]:
    """What `devrl report` takes on made-up curves, writing `curves.csv` and the figures as well as the page."""
    with tempfile.TemporaryDirectory() as scratch:
        make_up_study(Folder(Path(scratch)), seeds, episodes, runs)
        cost = _timed("report", scratch)
        return cost | {"page_megabytes": Path(scratch, "report.html").stat().st_size / 1e6}


def make_up_study(folder: Folder, seeds: int, episodes: int, runs: int) -> None:
    """A finished study. Curves repeat after 15 seeds, since writing them takes longer than the report reading them."""
    recipe = Recipe(
        algo="nfac",
        class_path="",
        env=ENV,
        unit="episodes",
        budget=episodes,
        test_every=1,
        setup={"normalize": False},
        arguments={},
        defaults={},
    )
    entries = [Run(name=f"Run {index + 1}", recipe=recipe, first_seed=0, seed_count=seeds) for index in range(runs)]
    plan = Plan(title="Made-up curves", env=ENV, unit="episodes", runs=entries)
    rng = np.random.default_rng(0)
    with folder.claimed(plan):
        for index, run in enumerate(plan.runs):
            outcomes = [_made_up_seed(rng, episodes, index) for _ in range(min(seeds, 15))]
            for seed in run.seeds:
                folder.save(run, seed, outcomes[seed % len(outcomes)])


def _made_up_seed(rng: np.random.Generator, episodes: int, index: int) -> Outcome:
    episode = np.arange(1, episodes + 1)
    level = rng.normal(500 + 60 * index, 80) * (1 - np.exp(-episode / episodes * rng.uniform(3, 9)))
    lengths = rng.integers(120, 201, episodes)
    steps, seconds = lengths.cumsum(), (lengths.cumsum() * 1e-4 * (1 + index / 2)).round(4)
    columns = episode, steps, rng.normal(level, 30), rng.normal(level, 60), lengths, lengths, seconds
    curve = pd.DataFrame(dict(zip(COLUMNS, columns, strict=True)))
    record = Record(status="finished", episodes=episodes, steps=int(steps[-1]), cpu_seconds=float(seconds[-1]))
    if index % 2:
        point = int(episodes * rng.uniform(0.1, 0.2) * index)
        record.unlocks = [Unlock(limb="ankles", kind="control", episode=point, step=int(steps[point]))]
    return Outcome(record, {".csv": curve.to_csv(index=False).encode()})


def _study_file(scratch: Path, episodes: int, seeds: int) -> Path:
    file = scratch / "study.yml"
    file.write_text(f"{{env: {ENV}, episodes: {episodes}, seeds: {seeds}, runs: {{NFAC: {{algo: nfac, base: none}}}}}}")
    return file


def _learn_seconds(seed: int, training_steps: int, test_steps: int) -> float:
    import gymnasium as gym

    from devrl_sb3 import NFAC
    from devrl_sb3.training.collectors import EpisodePlayer

    before = time.thread_time()
    model = NFAC("MlpPolicy", gym.make(ENV), seed=seed).learn(training_steps, log_interval=None)
    env = model.get_env()
    assert env is not None
    player, observation, played = EpisodePlayer(model.policy, env), env.reset(), 0
    while played < test_steps:
        last = player.play(observation)
        observation, played = last.new_obs, played + last.infos[0]["episode"]["l"]
    return time.thread_time() - before


def _cpu_of_all_processes() -> float:
    return time.process_time() + sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children(recursive=True))


def _timed(*arguments: str) -> dict[str, float]:
    start = time.perf_counter()
    process = subprocess.Popen([*_DEVRL, *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return {
        "seconds": time.perf_counter() - start,
        "cpu_seconds": usage.ru_utime + usage.ru_stime,
        "peak_megabytes": usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6,
    }


def _show_workers(scale: float) -> None:
    seconds = worker_seconds(episodes=max(2, round(750 * scale)))
    one, two, fixed = seconds["one"], seconds["two"], seconds["fixed"]
    print(f"One worker {one:.1f} s, two {two:.1f} s, with the same curves: {one / two:.2f} times as fast.")
    print(f"Without the {fixed:.1f} s of start-up and report: {(one - fixed) / (two - fixed):.2f} times.")
    print(f"The same training took {seconds['one_cpu']:.1f} s of CPU on one, and {seconds['two_cpu']:.1f} s on two.")


def _show_overhead(scale: float) -> None:
    rates = one_worker_rates(episodes=max(2, round(200 * scale)))
    shares = [study / learn for study, learn in zip(rates["study"], rates["learn"], strict=True)]
    spread = f"{min(shares):.1%} to {max(shares):.1%}"
    print(f"A study on one worker runs at {statistics.median(shares):.1%} of learn and its tests ({spread}).")


def _show_report(scale: float) -> None:
    episodes = max(10, round(30_000 * scale))
    cost = report_cost(episodes=episodes)
    print(
        f"The report on 150 seeds × {episodes:,} episodes × 4 runs: {cost['seconds']:.1f} s"
        f" ({cost['cpu_seconds']:.1f} s of CPU), {cost['peak_megabytes']:.0f} MB at most,"
        f" and a page of {cost['page_megabytes']:.2f} MB."
    )


def main() -> None:
    # The report comes first: a child's peak memory starts from its parent's, which grows once torch is loaded.
    parts = {"report": _show_report, "workers": _show_workers, "overhead": _show_overhead}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of: {', '.join(parts)} (default: all)")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the number of episodes")
    flags = parser.parse_args()
    if unknown := set(flags.parts) - parts.keys():
        parser.error(f"unknown part: {', '.join(sorted(unknown))}")
    for name, show in parts.items():
        if name in flags.parts or not flags.parts:
            show(flags.scale)


if __name__ == "__main__":
    main()
