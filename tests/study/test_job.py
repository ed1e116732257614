"""The protocol."""

import io
import pickle
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
import torch
from stable_baselines3.common.vec_env import DummyVecEnv

from devrl_sb3 import NFAC
from devrl_sb3.config.building import algorithm_class
from devrl_sb3.randomness import own_randomness
from devrl_sb3.study.errors import StudyError
from devrl_sb3.study.run.job import run_job
from devrl_sb3.study.run.tester import Tester
from devrl_sb3.study.spec.environments import training_env
from devrl_sb3.study.spec.models import build_model
from devrl_sb3.study.spec.plan import Criterion
from tests.study.helpers import CACLA, SMALL, curve_of, recipe_of
from tests.study.toy import ENDLESS, ENV

TD3 = {
    "algo": "td3",
    "learning_starts": 4,
    "batch_size": 4,
    "buffer_size": 100,
    "noise_type": "normal",
    "noise_std": 0.1,
}
PPO = {"algo": "ppo", "n_steps": 8, "batch_size": 8, "n_epochs": 1}
RUNS = {
    "cacla": CACLA,
    "nfac": {"algo": "nfac", "development": [{"limb": "foot", "control": 2}], **SMALL},
    "td3": TD3 | SMALL,
    "ppo, normalised and stacked": PPO | SMALL | {"normalize": True, "n_envs": 2, "frame_stack": 2},
}


def model_of(recipe, outcome):
    return algorithm_class(recipe.class_path).load(io.BytesIO(outcome.files[".zip"]))


def weights(model):
    return model.policy.parameters_to_vector()


@pytest.mark.parametrize("run", RUNS.values(), ids=RUNS)
def test_testing_never_changes_what_is_learned(tmp_path, run):
    recipe = recipe_of(tmp_path, run, episodes=None, steps=32, env_kwargs={"noisy": True})
    outcome = run_job(recipe, seed=3)
    with own_randomness(3):
        untested = build_model(recipe, training_env(recipe, []), seed=3).learn(32)
    assert outcome.record.learned
    np.testing.assert_array_equal(weights(model_of(recipe, outcome)), weights(untested))
    if run.get("normalize"):
        statistics = pickle.loads(outcome.files[".vecnormalize.pkl"]).obs_rms
        np.testing.assert_array_equal(statistics.mean, untested.get_vec_normalize_env().obs_rms.mean)


def test_a_test_sees_the_policy_after_its_episodes_update(tmp_path):
    recipe = recipe_of(tmp_path, {"algo": "nfac", "learning_rate": 0.1, **SMALL})
    outcome = run_job(recipe, seed=0)
    curve = curve_of(outcome)
    assert curve["episode"].tolist() == [1, 2, 3, 4, 5, 6]
    assert curve["step"].tolist() == curve["train_length"].cumsum().tolist()
    for row in curve.itertuples():
        model = NFAC("MlpPolicy", gym.make(ENV), learning_rate=0.1, seed=0, **SMALL).learn(int(row.step))
        assert [*Tester(recipe, model, seed=0)(int(row.episode)).values()] == [row.test_return, row.test_length]
        assert model.ep_info_buffer[-1]["r"] == pytest.approx(row.train_return)
    np.testing.assert_array_equal(weights(model_of(recipe, outcome)), weights(model))


def test_sb3_learns_from_the_last_episode_too(tmp_path):
    recipe = recipe_of(tmp_path, TD3 | SMALL)
    outcome = run_job(recipe, seed=0)
    plain = build_model(recipe, training_env(recipe, []), seed=0).learn(outcome.record.steps)
    np.testing.assert_array_equal(weights(model_of(recipe, outcome)), weights(plain))


def test_a_wider_interval_gives_some_of_the_same_tests(tmp_path):
    every, some = (
        curve_of(run_job(recipe_of(tmp_path, CACLA, episodes=7, test_every=n, env_kwargs={"noisy": True}), seed=0))
        for n in (1, 3)
    )
    assert some.dropna()["episode"].tolist() == [3, 6, 7]
    every.loc[some["test_return"].isna(), ["test_return", "test_length"]] = np.nan
    pd.testing.assert_frame_equal(every, some, check_dtype=False, check_exact=True)


def test_a_budget_of_steps_ends_with_a_test_of_the_final_policy(tmp_path):
    whole = curve_of(run_job(recipe_of(tmp_path, CACLA), seed=0))
    end = int(whole["step"][2])
    for steps, episodes in ((end, 3), (end + 1, 4)):
        curve = curve_of(run_job(recipe_of(tmp_path, CACLA, episodes=None, steps=steps, test_every=100), seed=0))
        last = curve.iloc[-1]
        assert (last["episode"], last["step"], curve["test_return"].count()) == (episodes, steps, 1)
        assert np.isfinite(last["test_return"])
        assert np.isnan(last["train_return"]) == (episodes == 4)


def test_the_plain_and_the_wrapped_test_agree(tmp_path):
    recipe = recipe_of(tmp_path, CACLA)
    wrapped = recipe_of(tmp_path, CACLA | {"frame_stack": 1})
    model = build_model(recipe, training_env(recipe, []), seed=0)
    assert Tester(recipe, model, 0)(5) == Tester(wrapped, model, 0)(5)


def test_a_test_uses_the_statistics_that_are_stored(tmp_path):
    recipe = recipe_of(tmp_path, CACLA | {"normalize": True})
    outcome = run_job(recipe, seed=0)
    model, statistics = model_of(recipe, outcome), pickle.loads(outcome.files[".vecnormalize.pkl"])
    statistics.set_venv(DummyVecEnv([lambda: gym.make(ENV)]))
    env, total, done = gym.make(ENV), 0.0, False
    observation, _ = env.reset(seed=Tester(recipe, model, 0).first_seed + 6)
    while not done:
        action, _ = model.predict(statistics.normalize_obs(observation), deterministic=True)
        observation, reward, done, _, _ = env.step(action)
        total += reward
    assert curve_of(outcome)["test_return"].iloc[-1] == total


@pytest.mark.parametrize(
    ("env", "run"),
    [
        ("FrozenLake-v1", {"algo": "dqn", "learning_starts": 2, "buffer_size": 50, "train_freq": [1, "episode"]}),
        ("CartPole-v1", {"algo": "ppo_lstm", "policy_kwargs": {"lstm_hidden_size": 4}}),
        (ENV, {"algo": "ars", "n_delta": 2}),
        (ENV, {"algo": "cmaes", "population_size": 4, **SMALL}),
        (ENV, {"algo": "a2c", "n_envs": 4, "policy_kwargs": {"activation_fn": "leaky_relu"}}),
    ],
    ids=["dqn", "recurrent", "ars", "cmaes", "four environments"],
)
def test_any_algorithm_stops_at_its_last_episode(tmp_path, env, run):
    outcome = run_job(recipe_of(tmp_path, run, env=env, episodes=3), seed=0)
    assert (outcome.record.status, outcome.record.error) == ("finished", "")
    assert curve_of(outcome).dropna()["episode"].tolist() == [1, 2, 3]


def test_from_a_fixed_start_a_searchs_tests_catch_up_with_its_best_candidate(tmp_path):
    run = {"algo": "random_search", **SMALL}
    curve = curve_of(run_job(recipe_of(tmp_path, run, env="DevRL/Acrobot-v0", episodes=120), seed=0))
    best_so_far = curve["train_return"].cummax()
    assert curve["test_return"].nunique() > 1
    assert (curve["test_return"] <= best_so_far + 1e-6).all()
    assert (curve["test_return"][30:] >= best_so_far.shift(30)[30:] - 1e-6).all()


@pytest.mark.parametrize("run", [*RUNS.values(), TD3 | SMALL | {"learning_rate": "lin_0.01"}], ids=[*RUNS, "schedule"])
@pytest.mark.parametrize("lower_is_better", [False, True])
def test_the_best_model_scores_the_best_test_again(tmp_path, run, lower_is_better):
    recipe = recipe_of(tmp_path, run, episodes=12)
    outcome = run_job(recipe, seed=0, best_by=Criterion(lower_is_better=lower_is_better))
    tests = curve_of(outcome).set_index("episode")["test_return"]
    episode = outcome.record.best_episode
    assert episode == (tests.idxmin() if lower_is_better else tests.idxmax())
    best = algorithm_class(recipe.class_path).load(io.BytesIO(outcome.files[".best.zip"]))
    if run.get("normalize"):
        best._vec_normalize_env = pickle.loads(outcome.files[".best.vecnormalize.pkl"])
    assert Tester(recipe, best, seed=0)(episode)["test_return"] == tests[episode]


@pytest.mark.parametrize(
    ("run", "size"),
    [(CACLA, {}), ({"algo": "cmaes", **SMALL}, {"episodes": None, "steps": 10})],
    ids=["episodes", "search"],
)
def test_an_environment_that_never_ends_is_refused_where_its_episodes_are_awaited(tmp_path, monkeypatch, run, size):
    monkeypatch.setattr("devrl_sb3.training.episodes.LONGEST_EPISODE", 50)
    with pytest.raises(StudyError, match=r"none has ended in 50 steps.*max_episode_steps"):
        recipe_of(tmp_path, run, env=ENDLESS, **size)
    assert recipe_of(tmp_path, run, env=ENDLESS, env_kwargs={"max_episode_steps": 500}, **size)
    assert recipe_of(tmp_path, CACLA, env=ENDLESS, episodes=None, steps=10)


def test_a_seed_whose_episodes_stop_ending_fails(tmp_path, monkeypatch):
    monkeypatch.setattr("devrl_sb3.training.episodes.LONGEST_EPISODE", 50)
    outcome = run_job(recipe_of(tmp_path, CACLA, env=ENDLESS, env_kwargs={"endings": 1}, test_every=9), seed=0)
    assert (outcome.record.status, outcome.record.episodes) == ("failed", 1)
    assert "none has ended" in outcome.record.error


def test_the_zoos_own_wrappers_apply_to_both_environments(tmp_path, monkeypatch):
    entry = {"env_wrapper": "sb3_contrib.common.wrappers.TimeFeatureWrapper"}
    monkeypatch.setattr("devrl_sb3.study.spec.resolving.zoo_settings", lambda *_: dict(entry))
    recipe = recipe_of(tmp_path, CACLA, base="zoo")
    assert model_of(recipe, run_job(recipe, seed=0)).observation_space.shape == (3,)


def test_a_test_ends_without_a_time_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("devrl_sb3.config.environments.LONGEST_EPISODE", 7)
    recipe = recipe_of(tmp_path, PPO | SMALL, env="CliffWalking-v1", episodes=None, steps=8)
    assert curve_of(run_job(recipe, seed=0))["test_length"].tolist() == [7]


@pytest.mark.parametrize("run", [CACLA, TD3 | SMALL], ids=["ours", "sb3"])
def test_a_schedule_runs_over_the_episodes(tmp_path, run):
    recipe = recipe_of(tmp_path, run | {"learning_rate": "lin_0.01"}, episodes=4)
    model = model_of(recipe, run_job(recipe, seed=0))
    # The last update came when three of the four episodes had been tested.
    assert model.policy.actor.optimizer.param_groups[0]["lr"] == pytest.approx(0.0025)
    assert model.lr_schedule(0.5) == pytest.approx(0.005)


@pytest.mark.parametrize(
    ("run", "fault", "status"),
    [
        (CACLA, "raise", "failed"),
        (CACLA, "nan", "diverged"),
        (TD3 | SMALL, "nan", "diverged"),
        (PPO, "nan", "diverged"),
    ],
)
def test_a_lost_seed_keeps_its_curve_and_has_no_model(tmp_path, run, fault, status):
    outcome = run_job(recipe_of(tmp_path, run, env_kwargs={"fault": fault}), seed=1)
    assert (outcome.record.status, outcome.record.episodes, list(outcome.files)) == (status, 2, [".csv"])
    assert np.isfinite(curve_of(outcome).to_numpy()).all()


def test_unlocks_and_idleness_are_recorded(tmp_path):
    outcome = run_job(recipe_of(tmp_path, RUNS["nfac"]), seed=0)
    (unlock,) = outcome.record.unlocks
    assert (unlock.limb, unlock.kind, unlock.episode, unlock.step) == (
        "foot",
        "control",
        2,
        curve_of(outcome)["step"][1],
    )
    assert not run_job(recipe_of(tmp_path, TD3 | SMALL | {"learning_starts": 1000}), seed=0).record.learned


def test_a_worker_with_other_defaults_refuses(tmp_path):
    recipe = recipe_of(tmp_path, CACLA)
    recipe.defaults["gamma"] = 0.5
    assert "other defaults" in run_job(recipe, seed=0).record.error


def test_jobs_in_threads_of_one_process_are_repeatable(tmp_path):
    recipe = recipe_of(tmp_path, TD3 | SMALL, env_kwargs={"noisy": True})
    state = torch.get_rng_state()
    with ThreadPoolExecutor(2) as pool:
        first, second = map(curve_of, pool.map(run_job, [recipe] * 2, [0, 0]))
    pd.testing.assert_frame_equal(first, second, check_exact=True)
    assert torch.equal(state, torch.get_rng_state())
