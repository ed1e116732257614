"""The real command, with real schedulers and workers on loopback, and real accidents."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil
import pytest
from distributed import Client

from devrl_sb3.cli.study import _GO_ON
from devrl_sb3.study.report.writing import write_report
from tests.study.helpers import CACLA, SMALL, plan_of, study_file, trained
from tests.study.toy import BRIDGED

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
RUNS = {"A": CACLA, "B": {"algo": "ppo", "n_steps": 64, "n_epochs": 1, "normalize": True, **SMALL}}
SIZE = {"episodes": 400, "test_every": 20, "seeds": 2}


def curves(folder):
    return pd.read_csv(folder / "curves.csv", dtype=str).drop(columns="cpu_seconds")


def until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    path = tmp_path_factory.mktemp("unbroken")
    folder, _ = trained(plan_of(path, RUNS, **SIZE), path / "out")
    write_report(folder)
    return curves(folder.path)


@pytest.fixture
def start(tmp_path):
    """Starts Python in a process group of its own, which is killed when the test ends."""
    processes = []

    def start(*arguments, cwd=tmp_path):
        environment = os.environ | {"PYTHONPATH": str(ROOT), "TMPDIR": str(tmp_path)}
        log = tmp_path / f"log-{len(processes)}.txt"
        with log.open("w") as stream:
            process = subprocess.Popen(
                [sys.executable, *map(str, arguments)],
                cwd=cwd,
                env=environment,
                stdout=stream,
                stderr=stream,
                start_new_session=True,
                # A shell's background job ignores Ctrl-C, and its children would too.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        process.output = log.read_text
        processes.append(process)
        return process

    yield start
    for process in processes:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def arguments(tmp_path, fault, runs=RUNS, fuse=True, **size):
    (tmp_path / "fuse").touch()
    env_kwargs = {"fault": fault, "fuse": str(tmp_path / "fuse") if fuse else None}
    file = study_file(tmp_path, runs, **SIZE | size, env_kwargs=env_kwargs)
    return "-m", "devrl_sb3.cli", "study", file, "--out", tmp_path / "out", "--gym-packages", "tests.study.toy"


def finished(tmp_path):
    return {path: path.stat().st_mtime_ns for path in tmp_path.glob("out/runs/*/seed-*.json")}


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_ctrl_c_then_kill_9_then_more_workers(tmp_path, start, unbroken):
    command, struck = arguments(tmp_path, "hang"), tmp_path / "fuse.struck"
    first = start(*command, "--workers", 1)
    until(lambda: struck.exists() and len(finished(tmp_path)) == 2)
    kept = finished(tmp_path)
    family = [psutil.Process(first.pid), *psutil.Process(first.pid).children(recursive=True)]
    sockets = [each for process in family for each in process.net_connections() if each.status == psutil.CONN_LISTEN]
    assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}

    os.killpg(first.pid, signal.SIGINT)
    assert first.wait(60) == 130
    assert "Traceback" not in first.output()
    until(lambda: all(map(is_gone, family)), 30)

    struck.unlink()
    second = start(*command, "--workers", 1)
    until(struck.exists)
    workers = psutil.Process(second.pid).children(recursive=True)
    second.kill()
    until(lambda: all(map(is_gone, workers)), 30)

    (tmp_path / "fuse").unlink()
    third = start(*command, "--workers", 2)
    assert third.wait(180) == 0, third.output()
    assert "00:00 left, 2/2 jobs" in third.output()
    assert kept.items() <= finished(tmp_path).items()
    pd.testing.assert_frame_equal(curves(tmp_path / "out"), unbroken)


def test_ctrl_c_while_the_workers_start(tmp_path, start):
    process = start(*arguments(tmp_path, None), "--workers", 2)
    until(lambda: sum("spawn_main" in " ".join(each.cmdline()) for each in psutil.Process(process.pid).children()))
    family = psutil.Process(process.pid).children()
    time.sleep(0.2)  # By now Python is importing in them.
    os.killpg(process.pid, signal.SIGINT)
    assert process.wait(120) == 130
    assert process.output().strip().splitlines() == [f"devrl study: interrupted. {_GO_ON}"]
    until(lambda: all(map(is_gone, family)), 30)


def test_an_environment_may_start_a_process(tmp_path, start):
    file = study_file(tmp_path, env=BRIDGED, seeds=1)
    process = start("-m", "devrl_sb3.cli", "study", file, "--gym-packages", "tests.study.toy")
    assert process.wait(180) == 0, process.output()


def test_a_worker_that_dies_is_replaced(tmp_path, start, unbroken):
    process = start(*arguments(tmp_path, "die"), "--workers", 1)
    assert process.wait(180) == 0, process.output()
    assert not (tmp_path / "fuse").exists()
    pd.testing.assert_frame_equal(curves(tmp_path / "out"), unbroken)


def test_a_seed_that_kills_every_worker_fails_alone(tmp_path, start, monkeypatch):
    monkeypatch.setenv("DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES", "1")
    process = start(*arguments(tmp_path, "die", {"A": CACLA}, fuse=False, seeds=3, episodes=5), "--workers", 1)
    assert process.wait(240) == 1, process.output()
    assert pd.read_csv(tmp_path / "out" / "seeds.csv")["status"].tolist() == ["finished", "failed", "finished"]
    assert "its worker died" in (tmp_path / "out" / "report.html").read_text()


def test_a_scheduler_that_is_already_there(tmp_path, start, unbroken):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address, elsewhere = f"tcp://127.0.0.1:{port}", tmp_path / "elsewhere"
    elsewhere.mkdir()
    loopback = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    scheduler = start("-m", "distributed.cli.dask_scheduler", "--port", port, *loopback, cwd=elsewhere)
    start("-m", "distributed.cli.dask_worker", address, "--nthreads", 2, "--no-nanny", *loopback, cwd=elsewhere)
    runs = RUNS | {"Mine": CACLA | {"algo": "Homemade"}}
    command = *arguments(tmp_path, "hang", runs), "tests.study.toy_algorithm", "--scheduler", address
    struck = tmp_path / "fuse.struck"

    # The job of a command that was killed gives its worker back.
    first = start(*command)
    until(struck.exists)
    first.kill()
    with Client(address) as client:
        until(lambda: not any(client.run(lambda dask_worker: len(dask_worker.active_keys)).values()), 30)
    assert "start workers with one thread each" in first.output()

    (tmp_path / "fuse").unlink()
    second = start(*command)
    assert second.wait(180) == 0, second.output()
    found = curves(tmp_path / "out")
    pd.testing.assert_frame_equal(found.query("run != 'Mine'"), unbroken)
    assert found.query("run == 'Mine'")["train_return"].tolist() == found.query("run == 'A'")["train_return"].tolist()
    assert not list(elsewhere.iterdir())

    # A scheduler that dies stops the command, and fails no seed.
    struck.unlink()
    third = start(*arguments(tmp_path, "hang", {"C": CACLA}), "--scheduler", address)
    until(struck.exists)
    scheduler.kill()
    assert third.wait(120) == 3, third.output()
    assert "lost the scheduler" in third.output()
    assert not any('"failed"' in path.read_text() for path in finished(tmp_path))
