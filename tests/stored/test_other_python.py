"""Models that 0.3.0 saved on Python 3.11 with code in their settings. The files are never made again.

Each is `small(name, ...)` after 20 steps, and `actions.json` has what it then predicted for three probes.
"""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

import devrl_sb3
from tests.toys import Limbed, acts, probes, reloaded, small, weights

FOLDER = Path(__file__).parent / "format-1" / "functions"
LAMBDAS = {"NFAC": ["learning_rate", "critic_learning_rate"], "DevPPO": ["learning_rate", "clip_range"]}


def falling(progress_remaining):
    return 1e-3 * (progress_remaining + 0.5)


def load(name, **options):
    return getattr(devrl_sb3, name).load(FOLDER / name, Limbed(), device="cpu", **options)


def assert_predicts_as_it_did(model):
    stored = json.loads((FOLDER / "actions.json").read_text(encoding="utf-8"))
    np.testing.assert_allclose(acts(model, probes(model, 3)), stored[type(model).__name__], atol=1e-5)


@pytest.mark.parametrize("name", LAMBDAS)
def test_it_predicts_and_learns_on_only_once_every_schedule_is_given_again(name):
    model = reloaded(load(name), env=Limbed())
    for setting in LAMBDAS[name]:
        with pytest.raises(ValueError, match=rf"model\.{setting} = "):
            model.learn(20)
        setattr(model, setting, falling)
    assert_predicts_as_it_did(model)
    before = weights(model)
    assert not np.array_equal(weights(model.learn(20)), before)


@pytest.mark.parametrize("name", LAMBDAS)
def test_load_takes_the_schedules_either_way(name):
    given = dict.fromkeys(LAMBDAS[name], falling)
    by_name, as_objects = (weights(load(name, **options).learn(20)) for options in (given, {"custom_objects": given}))
    assert np.array_equal(by_name, as_objects)
    assert not np.array_equal(by_name, weights(load(name)))


def test_a_class_of_the_users_script_is_asked_for():
    with pytest.raises(ValueError, match=r"Python 3\.11.*custom_objects=\{'policy_kwargs': \.\.\.\}"):
        load("DevTD3")
    policy_kwargs = {"net_arch": [8], "activation_fn": torch.nn.SiLU}
    assert_predicts_as_it_did(load("DevTD3", custom_objects={"policy_kwargs": policy_kwargs}))


def test_a_lambda_of_this_python_is_kept():
    assert reloaded(small("NFAC", learning_rate=lambda left: 0.25 * left)).lr_schedule(0.5) == 0.125
