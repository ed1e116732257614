"""Models saved by a release open, whole, in every later one. The files are never made again.

Each is `small(name, development=DEVELOPMENT)` after 20 steps, and `actions.json` has what it then predicted.
"""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

import devrl_sb3
from tests.toys import ALL, GRADIENT, Limbed, acts, received, reloaded, small, weights

FORMAT_1 = Path(__file__).parent / "format-1"
RELEASED = [name for name in ALL if name != "LeanTD3"]
DEVELOPMENT = [{"limb": "tail", "perceive": 2, "control": 6}]


@pytest.mark.parametrize("name", RELEASED)
def test_a_model_of_format_1_predicts_as_it_did_and_goes_on_developing(name):
    model = getattr(devrl_sb3, name).load(FORMAT_1 / name, Limbed(), device="cpu")
    stored = json.loads((FORMAT_1 / "actions.json").read_text(encoding="utf-8"))
    np.testing.assert_allclose(acts(model, np.float32(stored["observations"])), stored[name], atol=1e-5)
    assert model.development == DEVELOPMENT
    assert (received(model.learn(20))[:, 2] == 0).tolist() == [True] * 10 + [False] * 10


@pytest.mark.parametrize("name", ["NFAC", "PeNFAC", "ThesisDDPG"])
def test_a_model_of_format_1_goes_on_with_the_loss_that_it_had(name):
    load = getattr(devrl_sb3, name).load
    assert load(FORMAT_1 / name).error_clip is None
    assert reloaded(load(FORMAT_1 / name)).error_clip is None
    assert reloaded(load(FORMAT_1 / name, error_clip=6)).error_clip == 6


@pytest.mark.parametrize("error_clip", [None, 3, 6])
def test_a_stored_error_clip_outlives_the_default(error_clip):
    assert reloaded(small("PeNFAC", error_clip=error_clip)).error_clip == error_clip


def test_a_stored_penfac_keeps_its_networks_and_settings():
    model = devrl_sb3.PeNFAC.load(FORMAT_1 / "PeNFAC")
    assert (model.sigma, model.gae_lambda, model.actor_steps) == (0.2, 0.8, 30)
    assert any(isinstance(module, torch.nn.LeakyReLU) for module in model.policy.actor.modules())


def test_a_model_of_a_later_format_is_refused():
    model = small("NFAC")
    model.format_version += 1
    with pytest.raises(ValueError, match="upgrade"):
        reloaded(model)


@pytest.mark.parametrize("is_in_other_coordinates", [False, True])
def test_a_search_of_format_1_goes_on_from_its_mean_if_that_is_weights(is_in_other_coordinates):
    stored = devrl_sb3.CMAES.load(FORMAT_1 / "CMAES")
    mean = (weights(stored) + 0.5) * (1e6 if is_in_other_coordinates else 1)
    model = devrl_sb3.CMAES.load(FORMAT_1 / "CMAES", Limbed(), custom_objects={"search_mean": mean}).learn(6)
    assert np.array_equal(model.replay_buffer.mean, weights(stored) if is_in_other_coordinates else mean)


def test_an_actor_that_was_saved_alone_in_format_1_opens(tmp_path):
    """Its file holds its masks as a pickled module, with the attributes of that time."""
    actor = small("DevTD3", development=[{"limb": "tail", "perceive": "never", "neutral": 0.1}]).actor
    observations = torch.ones(2, 4)
    expected, body = actor(observations), actor.body
    body.register_buffer("neutral_action", vars(body).pop("neutral_action"))
    for layer in body.children():
        del layer.is_on, layer.mask_kind
    actor.save(tmp_path / "actor")
    assert torch.equal(type(actor).load(tmp_path / "actor", "cpu")(observations), expected)


@pytest.mark.parametrize("name", [name for name in GRADIENT if name in RELEASED])
def test_a_model_of_format_1_goes_on_with_no_gradient_clip_and_its_own_networks(name):
    model = reloaded(getattr(devrl_sb3, name).load(FORMAT_1 / name), env=Limbed()).learn(20)
    assert (model.max_grad_norm, model.exploration, model.noise_correlation) == (None, "gaussian", 0)
    assert model.policy.critic.typical_norm() == 0
    assert not model.policy.critic.layer_norms
