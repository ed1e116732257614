"""The ``devrl`` command. Each subcommand is imported only when it runs, so that ``devrl --help`` is instant."""

import os
import pkgutil
import sys
import traceback
from collections.abc import Sequence

from devrl_sb3.config.errors import CommandError

# name: (function from the remaining arguments to an exit status, summary)
COMMANDS = {
    "demo": ("cli.demo:demo", "train the cheetah for a few minutes; leave a model, a learning curve and a clip"),
    "train": ("zoo.train:train", "train or tune one agent, with RL Zoo's flags"),
    "enjoy": ("cli.pretrained:enjoy", "watch or score a trained agent"),
    "record_video": ("zoo.replay:record_video", "film a trained agent"),
    "plot_train": ("zoo.plots:plot_train", "plot the training returns of runs"),
    "all_plots": ("zoo.plots:all_plots", "plot and tabulate the evaluations of runs"),
    "plot_from_file": ("zoo.plots:plot_from_file", "plot what all_plots saved"),
    "limbs": ("cli.limbs:limbs", "list an environment's joints, with their actions and observations"),
    "study": ("cli.study:study", "run an experiment over many seeds"),
    "report": ("cli.study:report", "write the report of a study"),
}
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def main(argv: Sequence[str] | None = None) -> int:
    """Run one subcommand and return its exit status."""
    name, *arguments = (sys.argv[1:] if argv is None else argv) or ["--help"]
    if name in ("-h", "--help"):
        print(_usage())
        return 0
    if name == "--version":
        from importlib.metadata import version

        print(f"devrl {version('devrl')}")
        return 0
    if name not in COMMANDS:
        from devrl_sb3.settings import unknown

        return _fail("devrl", unknown("command", name, COMMANDS), status=2)

    # On small networks more threads are slower. The libraries read these once, as they load.
    if not any(variable in os.environ for variable in THREAD_VARIABLES):
        os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))
    try:
        return pkgutil.resolve_name(f"devrl_sb3.{COMMANDS[name][0]}")(arguments)
    except KeyboardInterrupt:
        return _fail(f"devrl {name}", "interrupted", status=130)
    except CommandError as error:
        if os.environ.get("DEVRL_TRACEBACK"):
            traceback.print_exc()
        return _fail(f"devrl {name}", str(error), status=1)


def _usage() -> str:
    commands = "\n".join(f"  {name:16}{summary}" for name, (_, summary) in COMMANDS.items())
    return (
        "usage: devrl [--version] COMMAND [FLAGS]\n\n"
        "Developmental reinforcement learning for Gymnasium, Stable-Baselines3 and RL Zoo.\n\n"
        f"commands:\n{commands}\n\n"
        "`devrl COMMAND --help` lists a command's flags."
    )


def _fail(program: str, message: str, status: int) -> int:
    print(f"{program}: {' '.join(line.strip() for line in message.splitlines())}", file=sys.stderr)
    return status
