"""A setting that is assigned, or given to `load`, takes effect or is refused."""

import numpy as np
import pytest

from devrl_sb3 import CMAES, NFAC
from devrl_sb3.settings import constructor_parameters
from tests.toys import ALL, OURS, Limbed, OnStep, received, reloaded, small, weights

#: For each setting, a value that is not the one of `small`, and that changes what a short run does.
OTHER_VALUES = {
    "learning_rate": 0.05,
    "critic_learning_rate": 0.05,
    "gamma": 0.1,
    "gae_lambda": 0.3,
    "sigma": 0.05,
    "reward_scale": 50,
    "reward_clip": 0.01,
    "error_clip": 0.01,
    "batch_size": 10,
    "buffer_size": 8,
    "buffer_episodes": 1,
    "tau": 0.9,
    "n_steps": 2,
    "learning_starts": 20,
    "population_size": 6,
    "diagonal": True,
    "actor_steps": 2,
    "clip_range": 0.001,
    "ent_coef": 0.5,
    "target_entropy": 5,
    "train_freq": 4,
    "backend": "autograd",
    "development": [{"limb": "tail", "control": "never"}],
}


@pytest.mark.parametrize("name", ALL)
def test_an_assigned_setting_gives_the_run_of_the_constructors_or_is_refused(name):
    taken = constructor_parameters(type(small(name)))
    for setting, value in OTHER_VALUES.items():
        if setting not in taken:
            continue
        assigned = small(name)
        before = getattr(assigned, setting)
        try:
            setattr(assigned, setting, value)
        except AttributeError as error:
            assert f"{setting} can't change" in str(error)  # noqa: PT017
            assert getattr(assigned, setting) == before
            continue
        assigned.learn(30)
        given = small(name, **{setting: value}).learn(30)
        assert np.array_equal(received(assigned), received(given)), setting
        assert np.array_equal(weights(assigned), weights(given)), setting


@pytest.mark.parametrize("name", ["CACLA", "NFAC", "DevTD3", "DevPPO"])
def test_a_rate_that_a_callback_assigns_applies_from_there(name):
    model, frozen = small(name), []

    def stop_learning(callback):
        if callback.n_calls == 23:
            model.learning_rate = 0.0
            if name in OURS:
                model.critic_learning_rate = 0.0
            frozen.extend(each.clone() for key, each in model.policy.named_parameters() if "target" not in key)

    model.learn(50, OnStep(stop_learning))
    now = [each for key, each in model.policy.named_parameters() if "target" not in key]
    assert all(map(np.array_equal, (each.detach() for each in now), (each.detach() for each in frozen), strict=True))


@pytest.mark.parametrize(("setting", "value"), [("gamma", 2), ("actor_steps", 10**9), ("off_policy", "actor")])
def test_a_bad_assignment_is_refused_and_changes_nothing(setting, value):
    model = small("NFAC")
    before = getattr(model, setting)
    with pytest.raises(ValueError, match=setting):
        setattr(model, setting, value)
    assert getattr(model, setting) == before


def test_a_trace_is_not_switched_on_over_a_memory_without_densities():
    model = small("NFACQ").learn(10)
    with pytest.raises(ValueError, match="densities"):
        model.gae_lambda = 0.5


@pytest.mark.parametrize("name", ["NFAC", "DevPPO"])
@pytest.mark.parametrize("action", [lambda model: model.learn(1), reloaded])
def test_a_change_in_place_is_refused_and_undone(name, action):
    model = small(name, development=[{"limb": "tail", "control": 5}])
    model.development[0]["control"] = 0
    with pytest.raises(AttributeError, match="development can't change"):
        action(model)
    assert action(model).development == [{"limb": "tail", "control": 5}]


def test_a_dictionary_that_is_used_again_leaves_the_first_model_alone():
    policy_kwargs = {"net_arch": [3]}
    model = NFAC("MlpPolicy", Limbed(), policy_kwargs=policy_kwargs)
    policy_kwargs["net_arch"][0] = 9
    assert reloaded(model).policy.actor.sizes == [4, 3, 3]


@pytest.mark.parametrize("name", ALL)
def test_load_refuses_a_misspelt_setting(name):
    with pytest.raises(TypeError, match="did you mean 'development'"):
        reloaded(small(name), developement=[])


def test_load_takes_the_window_of_the_logs():
    assert reloaded(small("NFAC"), env=Limbed(), stats_window_size=2).learn(20).ep_info_buffer.maxlen == 2


def test_another_sigma_reaches_a_search_that_is_under_way(tmp_path):
    model = small("CMAES").learn(200)
    model.save_replay_buffer(tmp_path / "search")
    loaded = reloaded(model, env=Limbed(), sigma=5)
    with pytest.raises(ValueError, match="new sigma"):
        loaded.load_replay_buffer(tmp_path / "search")
    model.sigma = 5
    for each in (model, loaded):
        assert each.learn(200).replay_buffer.sigma0 == 5


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("CMAES", {"population_size": 1e9}),
        ("CMAES", {"population_size": 100_000, "diagonal": True, "policy_kwargs": {"net_arch": [1000]}}),
        ("ThesisDDPG", {"batch_size": 1e10}),
        ("ThesisDDPG", {"buffer_size": "1e12"}),
        ("NFACQ", {"n_draws": 10**7}),
        ("NFAC", {"critic_iterations": 10**9}),
        ("NFAC", {"policy_kwargs": {"net_arch": [10**9]}}),
        ("NFAC", {"policy_kwargs": {"net_arch": {"pi": [4], "vf": ["1e9"]}}}),
        ("NFAC", {"policy_kwargs": {"net_arch": [4] * 5000}}),
        ("DevPPO", {"policy_kwargs": {"net_arch": {"pi": [60_000, 60_000], "vf": [4]}}}),
        ("DevTD3", {"batch_size": 10**10}),
        ("DevSAC", {"policy_kwargs": {"n_critics": 10**6}}),
    ],
)
def test_a_size_past_its_limit_is_refused(name, settings):
    with pytest.raises(ValueError, match="limit of"):
        small(name, **settings)


def test_sizes_that_people_use_are_within_the_limits():
    model = CMAES("MlpPolicy", Limbed(), population_size=2000, diagonal=True, policy_kwargs={"net_arch": [8192]})
    assert model.population_size == 2000
