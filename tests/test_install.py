"""The committed package as a user installs it: in a new environment, outside the checkout, with no extras."""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

CHECKOUT = Path(__file__).parents[1]
PACKAGES = ("devrl_common", "devrl_envs", "devrl_sb3", "zoo_configs")


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    result = subprocess.run(list(map(str, command)), cwd=cwd, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    return result.stdout


@pytest.fixture
def clone(tmp_path):
    run("git", "clone", CHECKOUT, "clone", cwd=tmp_path)
    return tmp_path / "clone"


@pytest.fixture
def scripts(tmp_path):
    """Those of a new environment. With torch it takes several GB, so pytest is not left to keep it."""
    venv.create(tmp_path / "venv", with_pip=True)
    yield tmp_path / "venv" / "bin"
    shutil.rmtree(tmp_path / "venv")


def missing_files(clone, site_packages):
    shipped = run("git", "ls-files", *PACKAGES, cwd=clone).splitlines()
    assert {"devrl_envs/assets/humanoid.xml", "zoo_configs/nfac.yml", "devrl_sb3/py.typed"} <= set(shipped)
    return [name for name in shipped if not (site_packages / name).is_file()]


def test_an_install_from_git_has_every_file(tmp_path, clone, scripts):
    run(scripts / "pip", "install", "--no-deps", f"git+{clone.as_uri()}", cwd=tmp_path)
    (site_packages,) = scripts.parent.glob("lib/*/site-packages")
    assert missing_files(clone, site_packages) == []


def test_a_plain_install_of_the_wheel_has_every_file_and_trains(tmp_path, clone, scripts):
    run(sys.executable, "-m", "build", "--outdir", tmp_path, clone, cwd=tmp_path)  # By way of the sdist.
    run(scripts / "pip", "install", "--no-compile", *tmp_path.glob("*.whl"), cwd=tmp_path)
    (site_packages,) = scripts.parent.glob("lib/*/site-packages")
    assert missing_files(clone, site_packages) == []

    work = tmp_path / "work"
    work.mkdir()
    agent = ["--algo", "nfac", "--env", "DevRL/HalfCheetah-v0"]
    assert str(site_packages) in run(scripts / "devrl", "train", *agent, "-n", 800, "--eval-freq", 400, cwd=work)
    assert "Mean reward" in run(scripts / "devrl", "enjoy", *agent, "-n", 200, "--no-render", cwd=work)
    run(scripts / "devrl", "record_video", *agent, "-n", 2, "-o", "videos", cwd=work)
    run(scripts / "devrl", "all_plots", "-a", "nfac", "-e", agent[-1], "-f", "logs", "--save-figures", ".", cwd=work)
    assert sorted(path.suffix for path in [*work.glob("*.png"), *work.glob("videos/*")]) == [".mp4", ".png"]
    assert "usage: devrl study" in run(scripts / "devrl", "study", "--help", cwd=work)
