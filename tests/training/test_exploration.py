"""The noise that the environment really gets, and the schedules of its spread and of the rates."""

import gymnasium as gym
import numpy as np
import pytest
from scipy import stats

from tests.toys import CHEETAH, GRADIENT, Limbed, OnStep, received, reloaded, small, weights


def still(name="CACLA", **settings):
    """A learner whose actor stays at 0."""
    warmup = {"random_warmup": False} if name == "LeanTD3" else {}
    model = small(name, Limbed(-1, 1, length=50), learning_rate=0, **warmup, **settings)
    model.policy.actor.write_weights(np.zeros(4 * 8 + 8 + 8 * 3 + 3, np.float32))
    return model


@pytest.mark.parametrize("name", GRADIENT)
def test_each_action_has_its_own_sigma(name):
    sent = received(still(name, sigma=[0.01, 0.05, 0.2]).learn(1000))
    assert sent.std(axis=0) == pytest.approx([0.01, 0.05, 0.2], rel=0.1)


@pytest.mark.parametrize(
    "sigma",
    [
        {"start": 0.2, "end": [0.2, 0.02, 0.1], "start_fraction": 0.4, "end_fraction": 0.6},
        lambda left: 0.2 if left > 0.5 else [0.2, 0.02, 0.1],
    ],
)
def test_sigma_follows_its_schedule(sigma):
    sent = received(reloaded(still(sigma=sigma), env=Limbed(-1, 1)).learn(3000))
    assert sent[:1200].std(axis=0) == pytest.approx([0.2] * 3, rel=0.1)
    assert sent[1800:].std(axis=0) == pytest.approx([0.2, 0.02, 0.1], rel=0.1)


@pytest.mark.parametrize("name", ["CACLA", "PeNFAC", "LeanTD3"])
def test_schedules_give_the_same_run_fused_and_with_a_callback_at_every_step(name):
    def run(callback):
        schedules = {"sigma": {"start": 0.5, "end": 0.1}, "learning_rate": {"start": 1e-3, "end": 0}}
        return weights(small(name, gym.make(CHEETAH), noise_correlation=0.5, **schedules).learn(7000, callback))

    assert np.array_equal(run(None), run(OnStep(lambda _: True)))


def test_a_memory_holds_the_density_under_the_sigma_of_each_step():
    model = still("NFAC", trace="retrace", exploration="gaussian", sigma=lambda left: 0.1 + left).learn(50)
    episode, sigma = model.replay_buffer.contents(), 0.1 + (1 - np.arange(1, 51) / 50)[:, None]
    expected = stats.truncnorm.logpdf(episode.action, -1 / sigma, 1 / sigma, 0, sigma).sum(axis=1)
    assert episode.log_density == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("correlation", [0, 0.9])
def test_correlated_noise_keeps_its_spread_also_from_one_block_to_the_next(correlation):
    sent = received(still(sigma=0.1, noise_correlation=correlation).learn(20_000))
    assert sent.std() == pytest.approx(0.1, rel=0.05)
    assert np.corrcoef(sent[:-1].ravel(), sent[1:].ravel())[0, 1] == pytest.approx(correlation, abs=0.02)
    assert np.corrcoef(sent[255:-1:256].ravel(), sent[256::256].ravel())[0, 1] == pytest.approx(correlation, abs=0.2)


@pytest.mark.parametrize(
    ("exploration", "on_a_bound", "learned_beyond"),
    [("gaussian", 0, False), ("clipped_gaussian", 0.317, False), ("unbounded_gaussian", 0.317, True)],
)
def test_what_becomes_of_a_draw_beyond_a_bound(exploration, on_a_bound, learned_beyond):
    model = still("NFAC", sigma=1, exploration=exploration, trace="q_lambda").learn(1000)
    assert np.mean(np.abs(received(model)) >= 1) == pytest.approx(on_a_bound, abs=0.03)
    assert np.abs(received(model)).max() <= 1
    assert (np.abs(model.replay_buffer.contents().action).max() > 1) == learned_beyond


def test_a_sigma_that_is_refused_leaves_the_earlier_one():
    model = still(sigma=0.1)
    with pytest.raises(ValueError, match="each of the 3 actions"):
        model.sigma = [0.1, 0.2]
    assert received(model.learn(500)).std() == pytest.approx(0.1, rel=0.1)


def test_a_schedule_that_takes_sigma_to_zero_stops_the_run():
    with pytest.raises(ValueError, match="sigma should stay finite and above 0"):
        still(sigma=lambda left: left - 0.5).learn(20)


@pytest.mark.parametrize("name", ["CACLA", "NFAC", "LeanTD3"])
def test_a_schedule_in_steps_goes_on_through_calls_and_a_load(name):
    ramp = {"start_step": 1000, "end_step": 9000}
    settings = {"sigma": {"start": 0.5, "end": 0.1} | ramp, "learning_rate": {"start": 1e-3, "end": 2e-4} | ramp}
    whole, pieces = small(name, **settings).learn(5000), small(name, **settings)
    for steps in (1003, 2001, 1996):
        pieces.learn(steps, reset_num_timesteps=False)
    assert np.array_equal(weights(pieces), weights(whole))
    loaded = reloaded(whole, env=Limbed()).learn(2000)
    assert loaded.policy.actor.optimizer.param_groups[0]["lr"] == pytest.approx(4e-4, rel=0.01)
    assert loaded.rollout.sigma == pytest.approx(0.2, rel=0.01)
