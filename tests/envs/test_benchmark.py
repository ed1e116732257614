"""The speed benchmark runs, and replays the environments' own states; it raises if it does not."""

import pytest

from benchmarks.environments import legged_step_rates, pendulum_step_rates


@pytest.mark.parametrize(
    ("measure", "body", "peers"),
    [(legged_step_rates, "Humanoid", []), (pendulum_step_rates, "Acrobot", ["InvertedPendulum-v5"])],
)
def test_one_rate_a_repeat(measure, body, peers):
    rates = measure(f"DevRL/{body}-v0", repeats=2, physics_steps=200)
    assert {name: len(values) for name, values in rates.items()} == dict.fromkeys(["step", "mj_step", *peers], 2)
