import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

from tests.toys import SEARCHES, acts, reloaded, several, small

searches = pytest.mark.parametrize("name", SEARCHES)
ONES = np.ones(1, np.float32)


class Target(gym.Env):
    """Always the same state, so that a candidate always takes one action and has one score."""

    observation_space, action_space = spaces.Box(0, 1, (1,)), spaces.Box(-1, 1, (2,))

    def __init__(self, length=2):
        self.length, self.episodes = length, []

    def reset(self, *, seed=None, options=None):
        self.actions = []
        return ONES, {}

    def step(self, action):
        self.actions.append(tuple(action))
        done = len(self.actions) == self.length
        if done:
            self.episodes.append(self.actions)
        return ONES, score(action) / self.length, done, False, {}


def score(action):
    return -float(np.sum((np.array(action) - 0.5) ** 2))


def played(model):
    episodes = [episode for each in model.get_env().get_attr("episodes") for episode in each]
    assert all(len(set(episode)) == 1 for episode in episodes), "one candidate plays a whole episode, without noise"
    return [episode[0] for episode in episodes]


@searches
@pytest.mark.parametrize("lengths", [[2], [2, 2, 2], [1, 2, 5]])
def test_predict_uses_the_best_candidate_by_its_raw_return(name, lengths):
    each = iter(lengths)
    env = VecNormalize(make_vec_env(lambda: Target(next(each)), len(lengths)), norm_obs=False)
    model = small(name, env).learn(90)
    best = max(played(model), key=score)
    assert tuple(acts(model, ONES)) == best
    assert model.best_return == pytest.approx(score(best), abs=1e-6)


@searches
def test_several_environments_score_different_candidates_at_once(name):
    model = small(name, make_vec_env(Target, 4)).learn(24)
    assert len(set(played(model))) == 12
    assert model._n_updates == (3 if name == "CMAES" else 12)


@searches
def test_the_best_is_scored_again_when_the_body_changes(name):
    model = small(name, Target(), development=[{"actions": [1], "control": 6}]).learn(12)
    before = acts(model, ONES)
    model.best_return = 99.0  # A score that this body can't give.
    model.learn(2, reset_num_timesteps=False)
    assert played(model)[6] == tuple(before)
    assert model.best_return == pytest.approx(score(before), abs=1e-6)


def test_the_reset_operator_starts_a_new_search_around_the_best():
    development = [{"actions": [1], "control": 40, "reset": True}]
    model = small("CMAES", Target(), development=development).learn(80)
    best = model.policy.parameters_to_vector()
    model.learn(3, reset_num_timesteps=False)
    assert (model._strategy.countiter, model._strategy.sigma) == (0, 0.3)
    np.testing.assert_array_equal(model._strategy.mean, best)


@pytest.mark.parametrize("diagonal", [False, True])
def test_the_covariance_is_saved_apart_and_a_model_without_it_keeps_the_mean(tmp_path, diagonal):
    model = small("CMAES", Target(), diagonal=diagonal).learn(80)
    model.save_replay_buffer(tmp_path / "search")
    without, whole = reloaded(model, env=Target()), reloaded(model, env=Target())
    whole.load_replay_buffer(tmp_path / "search")
    for loaded, generations in ((without, 0), (whole, 10)):
        strategy = loaded.learn(1)._strategy
        assert (strategy.countiter, strategy.sigma) == (generations, model._strategy.sigma)
        np.testing.assert_array_equal(strategy.mean, model._strategy.mean)
    with pytest.raises(ValueError, match="population"):
        small("CMAES", Target(), population_size=5).load_replay_buffer(tmp_path / "search")


def test_cma_leaves_the_global_generator_the_terminal_and_the_folder_alone(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    model = small("CMAES", several(1))
    before = np.random.get_state()[1].copy(), np.random.get_state()[2]  # noqa: NPY002
    model.learn(60)
    np.testing.assert_equal(np.random.get_state()[1:3], before)  # noqa: NPY002
    assert capsys.readouterr() == ("", "")
    assert not list(tmp_path.iterdir())


def test_the_cheetahs_covariance_is_not_decomposed_every_generation_nor_saved_with_the_model(tmp_path):
    model = small(
        "CMAES",
        gym.make("devrl_envs:DevRL/HalfCheetah-v0", max_episode_steps=1),
        population_size=25,
        policy_kwargs={"net_arch": [50, 25]},
    )
    model.learn(76).save(tmp_path / "model")
    assert (model._strategy.countiter, model._strategy.sm.count_eigen) == (3, 0)
    assert (tmp_path / "model.zip").stat().st_size < 100_000
