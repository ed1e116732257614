"""torch and the kernels see one set of weights, whatever replaces them."""

import copy
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

import devrl_sb3
from tests.toys import OnStep, acts, probes, received, reloaded, small, weights


class Extractor(BaseFeaturesExtractor):
    def __init__(self, space):
        super().__init__(space, 6)
        self.layers = nn.Sequential(nn.Linear(4, 6), nn.BatchNorm1d(6))

    def forward(self, observations):
        return self.layers(observations)


def set_data(model, donor):
    for ours, theirs in zip(model.policy.parameters(), donor.policy.parameters(), strict=True):
        ours.data = theirs.data.clone()


REPLACEMENTS = {
    "set_parameters": lambda model, donor: model.set_parameters(copy.deepcopy(donor.get_parameters())),
    "load_from_vector": lambda model, donor: model.policy.load_from_vector(weights(donor)),
    "optimiser": lambda model, donor: model.policy.critic.optimizer.load_state_dict(
        copy.deepcopy(donor.policy.critic.optimizer.state_dict())
    ),
    "emptied optimiser": lambda model, donor: model.policy.actor.optimizer.state.clear(),
    "share_memory": lambda model, donor: model.policy.share_memory(),
    "data": set_data,
}


@pytest.mark.parametrize("replace", REPLACEMENTS.values(), ids=REPLACEMENTS)
def test_memory_replaced_in_mid_run_is_bound_again(replace):
    donor = small("CACLA", seed=7).learn(20)
    models = [small("CACLA", backend=backend, learning_rate=0.01) for backend in ("compiled", "autograd")]
    for model in models:
        model.learn(30, OnStep(lambda callback: replace(callback.model, donor) if callback.n_calls == 12 else None))
    np.testing.assert_allclose(*map(weights, models), atol=1e-4)
    np.testing.assert_allclose(*map(received, models), atol=1e-4)


def test_predict_is_torchs_forward_and_a_copy_is_independent():
    model = small("NFAC").learn(20)
    twin, before = copy.deepcopy(model.policy), acts(model)
    np.testing.assert_allclose(model.policy(torch.from_numpy(probes(model))).detach(), before, atol=1e-6)
    model.learn(20)
    assert not np.array_equal(acts(model), before)
    assert np.array_equal(twin.predict(probes(model))[0], before)


@pytest.mark.parametrize(("first", "second"), [("compiled", "autograd"), ("autograd", "compiled")])
def test_a_model_goes_on_under_the_other_backend(first, second):
    model = small("CACLA", backend=first).learn(20)
    same, other = (reloaded(model, env=small("CACLA").env, backend=each).learn(20) for each in (first, second))
    assert other.active_backend == second
    np.testing.assert_allclose(weights(same), weights(other), atol=1e-5)


@pytest.mark.parametrize(
    ("policy_kwargs", "reason"),
    [
        ({"features_extractor_class": Extractor}, "features extractor"),
        ({"activation_fn": nn.ELU}, "activation"),
        ({"optimizer_class": torch.optim.RMSprop}, "optimiser"),
        ({"optimizer_kwargs": {"weight_decay": "1e-2"}}, "optimiser"),
        ({"optimizer_class": "sgd", "optimizer_kwargs": {"momentum": 0.9}}, "optimiser"),
    ],
)
@pytest.mark.parametrize("name", ["CACLA", "ThesisDDPG"])
def test_what_the_kernels_cant_run_goes_to_autograd_and_says_why(name, policy_kwargs, reason, capsys):
    model = small(name, policy_kwargs=policy_kwargs, verbose=1)
    before = weights(model)
    model.learn(12)
    assert model.active_backend == "autograd"
    assert not np.array_equal(weights(model), before)
    assert reason in capsys.readouterr().out
    with pytest.raises(ValueError, match=reason):
        small(name, policy_kwargs=policy_kwargs, backend="compiled")


def test_a_frozen_layer_stays_frozen():
    model = small("CACLA").learn(5)
    first, last = model.policy.actor.linears
    first.requires_grad_(False)
    before = first.weight.clone(), last.weight.clone()
    model.learn(30)
    assert torch.equal(first.weight, before[0])
    assert not torch.equal(last.weight, before[1])


@pytest.mark.slow
@pytest.mark.parametrize("home_is_writable", [True, False])
def test_the_kernels_run_from_a_read_only_install_and_are_cached(tmp_path, home_is_writable):
    package = tmp_path / "site" / "devrl_sb3"
    shutil.copytree(Path(devrl_sb3.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    # A file where the folder should be stops even root.
    for folder in [package, *filter(Path.is_dir, package.rglob("*"))]:
        (folder / "__pycache__").touch()
    home = tmp_path / "home"
    home.mkdir() if home_is_writable else home.touch()
    program = (
        "import devrl_sb3; from devrl_sb3.networks.state import forward;"
        "devrl_sb3.NFAC('MlpPolicy', 'Pendulum-v1').learn(200);"
        "print(devrl_sb3.__file__, len(forward.stats.cache_hits))"
    )
    environment = {key: value for key, value in os.environ.items() if key != "NUMBA_CACHE_DIR"}
    environment |= {"HOME": str(home), "XDG_CACHE_HOME": str(home / "cache")}
    for hits in [0, 1] if home_is_writable else [0]:
        output = subprocess.check_output(
            [sys.executable, "-c", program], cwd=package.parent, env=environment, text=True
        )
        assert output.split() == [str(package / "__init__.py"), str(hits)]
