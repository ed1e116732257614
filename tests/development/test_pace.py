"""`"grown": "auto"`, on made-up curves."""

import numpy as np
import pytest

from devrl_sb3.maths.plateau import keeps_up
from tests.toys import Limbed, reloaded, small

AUTO = [{"limb": "all", "strength": 0.5, "grown": "auto", "min_episodes": 400, "max_episodes": 4000}]
EPISODES = np.arange(600)
RISING = 100 * (1 - np.exp(-EPISODES / 100))


class Scripted(Limbed):
    """Episodes of one step, whose returns are given."""

    def __init__(self, returns):
        super().__init__(length=1)
        self.returns = iter(returns)

    def step(self, action):
        observation, _, *rest = super().step(action)
        return observation, float(next(self.returns)), *rest


def noisy(curve, seed, spread=5):
    rng = np.random.default_rng(seed)
    return curve + rng.normal(0, spread, len(curve)) - 1000 * (rng.random(len(curve)) < 0.03)


@pytest.mark.parametrize(
    ("curve", "least", "most"),
    [
        (RISING[:100], 0.97, 1),
        (RISING, 0.9, 1),
        (EPISODES[:200] / 2, 0.9, 1),
        (np.zeros(300), 0, 0.02),
        (-RISING, 0, 0),
        (np.r_[RISING, np.full(20, 75)], 0, 0.02),
        (np.r_[RISING, np.linspace(100, 70, 150)], 0, 0.02),
        (np.r_[RISING, np.full(60, 60), np.full(20, 100)], 0.9, 1),
        (np.r_[RISING, np.full(220, 60)], 0.85, 1),
    ],
    ids=["rising", "level", "slow", "flat", "falling", "setback", "decline", "recovered", "settled lower"],
)
def test_how_often_a_curve_counts_as_keeping_up(curve, least, most):
    assert least <= np.mean([keeps_up(noisy(curve, seed), 20) for seed in range(200)]) <= most


def stages(returns):
    model, seen = small("CACLA", Scripted(returns), development=AUTO), []
    for _ in range(len(returns) // 20):
        seen.append(model.learn(20, reset_num_timesteps=False, log_interval=None).stage["all"])
    return np.array(seen)


def test_it_grows_at_its_fastest_while_learning_keeps_up():
    seen = stages(RISING)
    assert np.diff(seen).max() == pytest.approx(0.05)
    assert seen[19] < 1 == seen[22]


def test_it_waits_through_a_setback_and_then_goes_on():
    seen = stages(np.r_[RISING[:200], np.full(160, 30), np.full(300, 100)])
    assert 0.3 < seen[9] == seen[17] < seen[20] < seen[-1] == 1


def test_with_no_learning_it_takes_the_greatest_length():
    seen = stages(np.zeros(4040))
    assert (seen[8], seen[100], seen[198], seen[-1]) == (0, 0.5, 0.95, 1)


def test_a_loaded_model_keeps_the_pace():
    model = small("CACLA", Scripted(RISING), development=AUTO).learn(130)
    loaded = reloaded(model, env=Scripted(RISING[130:]))
    assert loaded.learn(100).stage == model.learn(100).stage == {"all": 0.5}
