import shlex
from dataclasses import dataclass

import matplotlib
import pytest

from devrl_sb3.cli import main
from tests.cli import probes

matplotlib.use("agg")


@dataclass
class Outcome:
    status: int
    out: str
    err: str


class Terminal:
    """Runs ``devrl`` in this process, which saves each test the seconds that importing torch takes."""

    def __init__(self, capsys):
        self.capsys = capsys

    def run(self, line):
        status = main(shlex.split(line))
        return Outcome(status, *self.capsys.readouterr())

    def __call__(self, line):
        """The output of a command that should succeed."""
        outcome = self.run(line)
        assert outcome.status == 0, outcome.err
        return outcome.out

    def refuses(self, line):
        """The one line of a command that should fail."""
        outcome = self.run(line)
        assert outcome.status != 0
        (message,) = outcome.err.splitlines()
        return message


@pytest.fixture
def devrl(capsys, monkeypatch, tmp_path):
    """The command, in an empty working directory."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DEVRL_TRACEBACK", raising=False)
    probes.ACTIONS.clear()
    return Terminal(capsys)
