"""RL Zoo's three plotting scripts, kept from printing a number that no run gave."""

import pickle
import re
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any, BinaryIO
from unittest.mock import patch

import numpy as np
from matplotlib import pyplot as plt
from matplotlib.backends import BackendFilter, backend_registry
from pytablewriter import MarkdownTableWriter
from rl_zoo3.utils import EnvironmentName

from devrl_sb3.config.errors import CommandError, blaming_input
from devrl_sb3.settings import unknown
from devrl_sb3.zoo import intervals
from devrl_sb3.zoo.flags import StandIn, zoo_flags

ZOO_EMPTY_CELL = "0.0 +/- 0.0"  # Its real results have no decimals.


def plot_train(argv: list[str]) -> int:
    def check(args: Namespace) -> None:
        args.env = _environment_patterns(args.env, [args.algo], [args.exp_folder])

    def refuse_empty_plot() -> None:
        if not plt.gca().lines:
            raise CommandError("no run has as many episodes with that value as --episode-window; lower it")
        plt.legend()

    with _plotting("plot_train", argv, check) as script:
        script.plt.legend = refuse_empty_plot
        script.plot_train()
    return 0


def all_plots(argv: list[str]) -> int:
    def check(args: Namespace) -> None:
        if not (args.algos and args.env and args.exp_folders):
            raise CommandError("--algos, --env and --exp-folders are all needed")
        if args.labels and len(args.labels) != len(args.exp_folders):
            raise CommandError("--labels takes one label for each of --exp-folders")
        args.env = _environment_patterns(args.env, [algo.lower() for algo in args.algos], args.exp_folders)

    # By default the Zoo cuts runs at 2 million steps, and does not say how many it dropped for being short.
    with (
        _plotting("all_plots", argv, check, max_timesteps=sys.maxsize, print_n_trials=True) as script,
        patch.object(script, "pytablewriter", SimpleNamespace(MarkdownTableWriter=_TableWithGaps)),
        patch.object(script, "np", StandIn(np, load=_load_evaluations)),
    ):
        script.all_plots()
    return 0


def plot_from_file(argv: list[str]) -> int:
    wanted = Namespace()

    def check(args: Namespace) -> None:
        if args.input is None:
            raise CommandError("--input is needed: the file that all_plots --output wrote")
        vars(wanted).update(vars(args))
        args.rliable = False

    def title(text: str, **style: Any) -> None:
        plt.gca().set_title("Last evaluation" if text == "PyBullet envs" else text, **style)

    loaded: list[dict[str, Any]] = []

    def load(stream: BinaryIO) -> dict[str, Any]:
        loaded.append(pickle.load(stream))
        for env in loaded[-1].keys() - {"results_table"}:
            for curve in loaded[-1][env].values():
                curve["last_evals"] = np.atleast_1d(curve["last_evals"])  # The Zoo fails on a single run.
        return loaded[-1]

    with (
        _plotting("plot_from_file", argv, check) as script,
        patch.object(script, "pickle", SimpleNamespace(load=load)),
    ):
        script.plt.title = title
        script.plot_from_file()
        if wanted.rliable or wanted.iqm or wanted.versus:
            intervals.show(loaded[0], wanted)  # The script has merged the other files into the first.
    return 0


@contextmanager
def _plotting(name: str, argv: list[str], check: Callable[[Namespace], None], **defaults: Any) -> Iterator[ModuleType]:
    """Give one of the Zoo's scripts its flags, and afterwards save or show the figures that it drew."""
    chosen = Namespace()

    def extend(parser: ArgumentParser) -> None:
        parser.add_argument("--save-figures", metavar="FOLDER", type=Path, help="Write each figure there as a PNG")
        parser.set_defaults(**defaults)

    def check_and_keep(args: Namespace) -> None:
        check(args)
        vars(chosen).update(vars(args))

    # The Zoo imports rliable if it is there, which fails on pandas 3.
    sys.modules.setdefault("rliable", None)  # type: ignore[arg-type]
    with ExitStack() as stack:
        stack.enter_context(blaming_input())
        stack.enter_context(plt.rc_context())
        stack.callback(plt.close, "all")
        script = import_module(f"rl_zoo3.plots.{name}")
        flags = zoo_flags(name, argv, extend=extend, check=check_and_keep)
        with patch.multiple(script, argparse=flags, plt=StandIn(plt, show=lambda: None)):
            yield script
        if chosen.save_figures:
            _save_figures(chosen.save_figures)
        elif not getattr(chosen, "no_display", False):
            if plt.get_backend() in backend_registry.list_builtin(BackendFilter.NON_INTERACTIVE):
                print("There is no display: pass --save-figures FOLDER to see the figures.", file=sys.stderr)
            else:
                plt.show()


def _save_figures(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for label in plt.get_figlabels():
        path = folder / (re.sub(r"[^\w.-]+", "_", label) + ".png")
        plt.figure(label).savefig(path, dpi=150, bbox_inches="tight")
        print(f"Saved {path}")


def _environment_patterns(envs: list[str], algos: list[str], folders: list[str]) -> list[str]:
    """Spell ids as run folders do. The Zoo takes every folder that contains a pattern, so check what each finds."""
    found = {algo: {run for folder in folders for run in _run_names(Path(folder, algo))} for algo in algos}
    for algo, runs in found.items():
        if not runs:
            known = {path.name for folder in folders for path in Path(folder).glob("*") if any(_run_names(path))}
            raise CommandError(f"no runs in {', '.join(folders)} of {unknown('algorithm', algo, known)}")
    runs = set.union(*found.values())
    patterns = [str(EnvironmentName(env)) for env in envs]
    for pattern in patterns:
        matched = sorted({_environment_of(run) for run in runs if pattern in run})
        if not matched:
            raise CommandError(f"no runs on {unknown('environment', pattern, set(map(_environment_of, runs)))}")
        if len(matched) > 1:
            raise CommandError(f"{pattern!r} would mix the runs of {' and '.join(matched)}")
    return patterns


def _run_names(algo_folder: Path) -> Iterable[str]:
    return (path.name for path in algo_folder.glob("*") if path.is_dir())


def _environment_of(run_name: str) -> str:
    return re.sub(r"_\d+(_[-0-9a-f]{36})?$", "", run_name)


def _load_evaluations(path: str) -> dict[str, np.ndarray]:
    """With one episode an evaluation, the Zoo takes the runs for episodes and reports a spread of 0.

    Writing that episode twice changes no mean, and keeps the axes apart.
    """
    with np.load(path) as log:
        return {key: np.tile(array, 2) if array.shape[1:] == (1,) else array for key, array in log.items()}


class _TableWithGaps(MarkdownTableWriter):
    def write_table(self, **kwargs: Any) -> None:
        for row in self.value_matrix:
            row[:] = ["no result" if cell == ZOO_EMPTY_CELL else cell for cell in row]
        super().write_table(**kwargs)
