import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from stable_baselines3.common.policies import ActorCriticPolicy

from devrl_sb3 import NFAC, DevPPO
from tests.toys import OURS, Limbed, Spaced, reloaded, small


@pytest.mark.parametrize(
    ("name", "settings", "named"),
    [
        ("NFAC", {"gamma": 1.5}, "gamma=1.5"),
        ("NFAC", {"gamma": True}, "gamma=True"),
        ("NFAC", {"learning_rate": -1}, "learning_rate=-1"),
        ("NFAC", {"critic_learning_rate": "fast"}, "critic_learning_rate='fast'"),
        ("NFAC", {"sigma": 0}, "sigma=0"),
        ("NFAC", {"sigma": float("nan")}, "sigma=nan"),
        ("NFAC", {"reward_scale": 0}, "reward_scale=0"),
        ("NFAC", {"gae_lambda": -0.1}, "gae_lambda"),
        ("NFAC", {"critic_iterations": 1.5}, "critic_iterations"),
        ("NFAC", {"actor_rule": "ppo"}, "actor_rule='ppo' should be 'gae', 'td' or 'a3c'"),
        ("NFAC", {"off_policy": "actor"}, "needs a trace"),
        ("NFAC", {"off_policy": "actor", "trace": "retrace", "actor_rule": "a3c"}, "a3c"),
        ("NFAC", {"trace": "retrace", "exploration": "epsilon_greedy"}, "densities"),
        ("NFAC", {"backend": "jax"}, "backend"),
        ("NFAC", {"seed": -1}, "seed"),
        ("NFAC", {"policy_kwargs": {"net_arch": [0]}}, "net_arch"),
        ("NFAC", {"policy_kwargs": {"net_arch": {"pi": [4]}}}, "net_arch"),
        ("NFAC", {"policy_kwargs": {"activation": "relu"}}, "did you mean 'activation_fn'"),
        ("NFAC", {"policy_kwargs": {"activation_fn": "elu"}}, "activation_fn"),
        ("NFAC", {"policy_kwargs": {"optimizer_kwargs": {"lr": 1}}}, "learning_rate"),
        ("NFAC", {"max_grad_norm": 0}, "max_grad_norm=0"),
        ("NFAC", {"sigma": [0.1, 0.2]}, "one for each of the 3 actions"),
        ("NFAC", {"sigma": [0.1, 0.2, 0]}, "sigma"),
        ("NFAC", {"sigma": {"start": 0.5}}, "sigma"),
        ("NFAC", {"sigma": {"start": 0.5, "end": 0}}, "sigma"),
        ("NFAC", {"sigma": {"start": 0.5, "end": [0.1]}}, "one for each of the 3 actions"),
        ("NFAC", {"learning_rate": {"start": 1, "end": 0, "start_fraction": 1}}, "before its end_fraction"),
        ("NFAC", {"learning_rate": {"start": 1, "end": 0, "start_step": 5}}, "an end_step after"),
        ("NFAC", {"learning_rate": {"start": 1, "end": 0, "end_step": 5, "end_fraction": 1}}, "not as both"),
        ("NFAC", {"noise_correlation": 1}, "noise_correlation"),
        ("NFAC", {"trace": "retrace", "noise_correlation": 0.5}, "densities"),
        ("NFAC", {"policy_kwargs": {"n_critics": 2}}, "no use for several critics"),
        ("LeanTD3", {"saturation_penalty": 1, "policy_kwargs": {"output_activation": "linear"}}, "'tanh'"),
        ("PeNFAC", {"episodes_per_update": 0}, "episodes_per_update"),
        ("NFACQ", {"gae_lambda": 0.5, "next_value": "policy"}, "next_value"),
        ("NFACQ", {"invert_gradients": True, "actor_rule": "sign"}, "actor_rule"),
        ("NFACQ", {"invert_gradients": True}, "output_activation"),
        ("ThesisDDPG", {"invert_gradients": True}, "output_activation"),
        ("ThesisDDPG", {"tau": 0}, "tau"),
        ("DeterministicAC", {"invert_gradients": True}, "output_activation"),
        ("StochasticAC", {"exploration": "epsilon_greedy"}, "exploration"),
        ("CMAES", {"population_size": 1}, "population_size"),
        ("CMAES", {"policy_kwargs": {"net_arch": [200, 200]}}, "diagonal=True"),
        ("RandomSearch", {"policy_kwargs": {"normalize_actor_input": True}}, "VecNormalize"),
    ],
)
def test_a_senseless_setting_is_refused_by_name_in_one_line(name, settings, named):
    with pytest.raises(ValueError, match=named) as error:
        small(name, **settings)
    assert "\n" not in str(error.value)


def test_an_unknown_argument_is_refused():
    with pytest.raises(TypeError, match="gama"):
        small("NFAC", gama=0.9)


def test_a_load_checks_what_it_overrides():
    with pytest.raises(ValueError, match="gamma"):
        reloaded(small("NFAC"), gamma=2)


def test_numbers_may_come_as_yaml_or_numpy_gives_them():
    model = small("ThesisDDPG", learning_rate="1e-3", buffer_size="1e2", batch_size=np.int64(4), tau=np.float32(0.5))
    assert (model.learning_rate, model.buffer_size, model.batch_size, model.tau) == (0.001, 100, 4, 0.5)


def test_policy_kwargs_override_the_algorithms_defaults_one_by_one():
    policy = NFAC("MlpPolicy", Limbed(), policy_kwargs={"net_arch": [3]}).policy
    assert policy.actor.sizes == [4, 3, 3]
    assert policy.actor.normalizer is not None


def test_a_saved_model_keeps_the_defaults_that_it_was_made_with(monkeypatch):
    model = small("NFAC")
    monkeypatch.setattr(NFAC, "policy_defaults", {"activation_fn": "tanh"})
    assert reloaded(model).policy.settings == model.policy.settings


@pytest.mark.parametrize("name", OURS)
@pytest.mark.parametrize("space", [spaces.Discrete(2), spaces.Box(-np.inf, 1, (1,)), spaces.Box(0, 5, (1,), int)])
def test_an_unsupported_action_space_is_refused(name, space):
    with pytest.raises(ValueError, match=f"{name} needs a bounded Box"):
        small(name, Spaced(spaces.Box(0, 1, (1,)), space))


def test_an_unsupported_observation_space_is_refused():
    with pytest.raises(ValueError, match="observation space"):
        small("NFAC", Spaced(spaces.Tuple([spaces.Discrete(2)])))


@pytest.mark.parametrize("cls", [NFAC, DevPPO])
def test_a_policy_without_developmental_layers_is_refused(cls):
    with pytest.raises(ValueError, match="policy should"):
        cls(ActorCriticPolicy, gym.make("Pendulum-v1"))


def test_wide_weights_grow_with_the_fan_in():
    actor = small("NFAC", policy_kwargs={"net_arch": [399, 399], "weight_init": "wide"}).policy.actor
    first, second, last = actor.dense
    spreads = [each.std().item() for each in (first.weight, first.bias, second.weight, last.weight)]
    assert spreads == pytest.approx([5**0.5 / 2] * 2 + [10] * 2, rel=0.1)


def test_a_normalised_layer_sees_the_size_of_few_inputs():
    networks = {"net_arch": [64], "normalize_actor_input": False}
    actor = small("NFAC", policy_kwargs=networks).policy.actor
    near, far = actor.layer_norms[0](actor.dense[0](torch.tensor([[0.5] * 4, [2.0] * 4])))
    assert torch.cosine_similarity(near, far, dim=0) < 0.95  # With biases near 0 it is 1.
