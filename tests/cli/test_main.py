import os
import pkgutil
import subprocess
import sys

import pytest

from devrl_sb3.cli import COMMANDS, THREAD_VARIABLES


def test_help_lists_every_command_without_loading_a_large_library():
    program = "import sys; from devrl_sb3.cli import main; main(['--help']); print(*sys.modules)"
    *usage, modules = subprocess.check_output([sys.executable, "-c", program], text=True).splitlines()
    assert {line.split()[0] for line in usage if line.startswith("  ")} == set(COMMANDS)
    assert not {"torch", "numpy", "gymnasium", "pydantic"} & set(modules.split())


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_its_own_help(devrl, capsys, command):
    with pytest.raises(SystemExit) as stop:
        devrl(f"{command} --help")
    assert stop.value.code == 0
    assert f"usage: devrl {command}" in capsys.readouterr().out


def test_a_mistyped_command_gets_the_nearest(devrl):
    assert "did you mean 'train'" in devrl.refuses("trian --algo nfac")


@pytest.mark.parametrize(("chosen", "seen"), [({}, ["1", "1", "1"]), ({"OMP_NUM_THREADS": "4"}, ["4", None, None])])
def test_libraries_load_with_one_thread_unless_the_user_chose(devrl, monkeypatch, chosen, seen):
    at_import = []

    def import_command(name):
        at_import.extend(map(os.environ.get, THREAD_VARIABLES))
        return lambda argv: 0

    monkeypatch.setattr(os, "environ", dict(chosen))
    monkeypatch.setattr(pkgutil, "resolve_name", import_command)
    devrl("train")
    assert at_import == seen


def test_the_traceback_is_there_on_request(devrl, monkeypatch):
    monkeypatch.setenv("DEVRL_TRACEBACK", "1")
    assert "Traceback" in devrl.run("train --algo nfca").err
