import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

from tests.toys import SEARCHES, acts, reloaded, several, small, weights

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
def test_where_returns_never_vary_predict_has_the_best_of_all_but_the_latest_round(name, lengths):
    each = iter(lengths)
    env = VecNormalize(make_vec_env(lambda: Target(next(each)), len(lengths)), norm_obs=False)
    model = small(name, env).learn(150)
    best_so_far = max(map(score, played(model)))
    kept = score(acts(model.learn(150, reset_num_timesteps=False), ONES))
    assert kept >= best_so_far
    assert model.best_return == pytest.approx(kept, abs=1e-6)


@searches
def test_several_environments_score_different_candidates_at_once(name):
    assert len(set(played(small(name, make_vec_env(Target, 4)).learn(8)))) == 4


class Changing(Target):
    """``extra`` is added to a step's reward. It is given the number of the episode, and the action."""

    def __init__(self, extra):
        super().__init__(length=1)
        self.extra = extra

    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, reward + self.extra(len(self.episodes), action), *rest


@searches
@pytest.mark.parametrize("lucky", [1, 2, 3, 4, 30, 31, 200])
def test_one_lucky_episode_decides_nothing(name, lucky):
    model = small(name, Changing(lambda episode, _: 50.0 * (episode == lucky))).learn(700)
    assert score(acts(model, ONES)) > -0.02
    assert -0.02 < model.best_return <= 0


@searches
def test_a_gamble_with_the_best_single_returns_is_not_kept(name):
    rng = np.random.default_rng(0)
    gamble = Changing(lambda _, action: (20 if rng.random() < 0.03 else -2) if action[0] < 0 else rng.normal(0, 0.01))
    assert score(acts(small(name, gamble).learn(1500), ONES)) > -0.1


def moved(action):
    """Makes the best action -0.3, and every return lower than any before."""
    return -100 - score(action) + score(np.array(action) + 0.8)


@searches
@pytest.mark.parametrize("how", ["in mid-run", "after a load"])
def test_the_kept_weights_follow_a_task_that_changes(name, how):
    model = small(name, Changing(lambda episode, action: moved(action) if episode > 100 else 0)).learn(100)
    if how == "after a load":
        model = reloaded(model, env=Changing(lambda _, action: moved(action)))
    model.learn(900, reset_num_timesteps=False)
    np.testing.assert_allclose(acts(model, ONES), -0.3, atol=0.15)
    assert model.best_return == pytest.approx(-100, abs=0.05)


@searches
def test_weights_that_the_user_sets_are_scored_before_anything_replaces_them(name):
    good = small("CMAES", Target()).learn(600)
    model = small(name, Target(), seed=1)
    model.set_parameters(good.get_parameters())
    assert np.array_equal(acts(model.learn(20), ONES), acts(good, ONES))
    assert model.best_return == pytest.approx(good.best_return)


@searches
def test_the_kept_weights_are_scored_again_when_the_body_changes(name):
    model = small(name, Target(), development=[{"actions": [1], "control": 6}]).learn(12)
    before = acts(model, ONES)
    model.best_return = 99.0  # A score that this body can't give.
    model.learn(2, reset_num_timesteps=False)
    assert played(model)[6] == tuple(before)
    assert model.best_return == pytest.approx(score(before), abs=1e-6)


@searches
def test_a_search_says_when_no_episode_ends(name, monkeypatch):
    with pytest.warns(UserWarning, match="still untrained"):
        small(name, Target(length=9)).learn(5)
    with pytest.raises(ValueError, match=r"none has ended in 1,000 steps.*max_episode_steps"):
        small(name, Target(length=-1)).learn(1000)
    monkeypatch.setattr("devrl_sb3.training.episodes.LONGEST_EPISODE", 50)
    with pytest.raises(ValueError, match="none has ended"):
        small(name, Target(length=-1)).learn(10**9)


def test_a_search_whose_library_has_changed_coordinates_goes_on_from_its_weights():
    model = small("CMAES", Target(), population_size=16, development=[{"actions": [1], "control": "never"}]).learn(2000)
    model.replay_buffer.alleviate_conditioning(1.01)
    assert not model.replay_buffer.gp.isidentity
    model.tournament.drop_generation()
    model.learn(200, reset_num_timesteps=False)
    resting = model.resting_weights()
    np.testing.assert_allclose(model.search_mean[resting], weights(model)[resting])
    continued = reloaded(model, env=Target()).learn(40)
    assert np.median(list(map(score, played(continued)))) > -0.26  # The locked action costs 0.25.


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
    saved = model.replay_buffer
    for loaded, generations, sigma in ((without, 0, model.search_sigma), (whole, saved.countiter, saved.sigma)):
        strategy = loaded.learn(3).replay_buffer
        assert (strategy.countiter, strategy.sigma) == (generations, sigma)
        np.testing.assert_array_equal(strategy.mean, saved.mean)
    with pytest.raises(ValueError, match="diagonal"):
        small("CMAES", Target(), diagonal=not diagonal).load_replay_buffer(tmp_path / "search")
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
    model.learn(90).save(tmp_path / "model")
    assert (model._strategy.countiter, model._strategy.sm.count_eigen) == (3, 0)
    assert (tmp_path / "model.zip").stat().st_size < 100_000


@searches
@pytest.mark.parametrize("n_envs", [1, 3])
def test_a_candidate_is_scored_by_its_discounted_return(name, n_envs):
    def best_return(gamma):
        """Every step of a candidate has the same reward, so that the discount changes no ranking."""
        env = make_vec_env(Target, n_envs, env_kwargs={"length": 3})
        return small(name, env, gamma=gamma).learn(300).best_return

    assert best_return(0.5) == pytest.approx(best_return(1) * (1 + 0.5 + 0.25) / 3)
