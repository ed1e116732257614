import numpy as np
import pytest
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from tests.toys import ALL, Limbed, received, reloaded, small


class Curve(Limbed):
    """One-step episodes whose returns rise for 20 episodes, rest for 40, and so on."""

    def __init__(self, first=0, slope=1.0):
        super().__init__(length=1)
        self.first, self.slope = first, slope

    def step(self, action):
        stage, episode = divmod(self.first + len(self.received), 60)
        observation, _, *rest = super().step(action)
        return observation, self.slope * (20 * stage + min(episode, 20)), *rest


def automatic(limb, **entry):
    return {"limb": limb, "control": "auto", "min_episodes": 40, "max_episodes": 200} | entry


def unlocks(model):
    return [(each["limb"], each["kind"], each["episode"]) for each in model.unlocks]


@pytest.mark.parametrize("name", ALL)
def test_entries_open_in_order_at_each_plateau_and_across_a_load(name):
    settings = {"train_freq": 20} if name in ("DevDDPG", "DevTD3", "DevSAC") else {}
    model = small(name, Curve(), development=[automatic("tail"), automatic("arm", perceive="auto")], **settings)
    model.learn(60)
    loaded = reloaded(model, env=Curve(first=60)).learn(80)
    # The second stage runs from 40, and its last half is flat, after the rise from 60 to 80, at 120.
    assert unlocks(loaded) == [("tail", "control", 40), ("arm", "perceive", 120), ("arm", "control", 120)]
    actions = np.concatenate([received(model), received(loaded)])
    assert [np.flatnonzero(actions[:, index])[0] for index in (2, 0)] == [40, 120]


def test_a_stage_that_never_rises_ends_at_its_greatest_length():
    model = small("NFAC", Curve(slope=0), development=[automatic("tail", max_episodes=73)]).learn(80)
    assert unlocks(model) == [("tail", "control", 73)]


def test_a_stage_lasts_its_least_length():
    model = small("NFAC", Curve(), development=[automatic("tail", min_episodes=57)]).learn(80)
    assert unlocks(model) == [("tail", "control", 57)]


def test_control_waits_for_a_fixed_point_of_perception_and_a_stage_after_it():
    model = small("NFAC", Curve(), development=[automatic("tail", perceive=60)]).learn(110)
    assert unlocks(model) == [("tail", "perceive", 60), ("tail", "control", 100)]


def test_the_curve_is_of_raw_returns():
    model = small("NFAC", VecNormalize(DummyVecEnv([Curve])), development=[automatic("tail")]).learn(5)
    assert model.development_progress["stage_returns"] == [0, 1, 2, 3, 4]
