"""What a seed is charged with, on a made-up processor whose time passes only when a test says so."""

import threading
import time

import pytest
from numba.core.compiler_lock import global_compiler_lock

from devrl_sb3.study.run.clock import TrainingClock


@pytest.fixture
def spend(monkeypatch):
    spent = []
    monkeypatch.setattr(time, "thread_time", lambda: sum(spent))
    return spent.append


def test_only_training_counts(spend):
    clock = TrainingClock(0.5)
    spend(100)
    with clock.running():
        spend(1)
        with global_compiler_lock, global_compiler_lock:
            spend(100)
        with clock.stopped():
            with global_compiler_lock:
                spend(100)
            spend(100)
        spend(2)
    spend(100)
    assert clock.seconds == 3.5


def test_another_thread_s_compiling_does_not_stop_it(spend):
    def compile_elsewhere():
        with global_compiler_lock:
            spend(1)

    with (clock := TrainingClock()).running():
        (thread := threading.Thread(target=compile_elsewhere)).start()
        thread.join()
    assert clock.seconds == 1
