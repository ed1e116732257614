"""No fast path skips a user's code."""

import numpy as np
import pytest
import torch
from stable_baselines3.common.callbacks import CheckpointCallback
from stable_baselines3.common.vec_env import VecEnvWrapper, VecNormalize
from torch.optim.optimizer import register_optimizer_step_post_hook

import devrl_sb3
from devrl_sb3.policies.thesis import MlpPolicy
from tests.toys import CARTPOLE, GRADIENT, OURS, SEARCHES, Limbed, OnStep, acts, received, several, small, weights


def counting(parent, method):
    """A subclass whose method does the same, and counts its calls."""

    def counted(self, *args):
        subclass.calls += 1
        return getattr(parent, method)(self, *args)

    subclass = type("Counting", (parent,), {method: counted, "calls": 0})
    return subclass


@pytest.mark.parametrize("method", ["_learn_from", "_count_step"])
@pytest.mark.parametrize("name", OURS)
def test_an_override_sees_every_step_and_changes_no_number(name, method):
    cls = counting(getattr(devrl_sb3, name), method)
    model = small(name, Limbed(length=20), cls=cls).learn(60)
    assert cls.calls == 60
    assert np.array_equal(weights(model), weights(small(name, Limbed(length=20)).learn(60)))


@pytest.mark.parametrize("on_class", [False, True])
def test_a_patched_method_is_an_override(monkeypatch, on_class):
    model, steps = small("CACLA", Limbed(length=20)), []
    monkeypatch.setattr(type(model) if on_class else model, "_learn_from", lambda *args: steps.append(args[-1]))
    model.learn(40)
    assert len(steps) == 40


def test_a_subclasss_exploration_is_what_acts():
    class Still(devrl_sb3.NFAC):
        def explore(self, proposed):
            return np.ones_like(proposed)

    assert (received(small("NFAC", cls=Still).learn(10)) == np.float32(0.7)).all()


def test_predict_runs_a_policys_forward_and_its_hooks():
    class Zero(MlpPolicy):
        def forward(self, observation, deterministic=True):
            return 0 * super().forward(observation, deterministic)

    assert not acts(small("NFAC", policy=Zero)).any()
    for module in (lambda policy: policy, lambda policy: policy.actor.dense[-1]):
        model = small("NFAC", Limbed(high=1))
        assert acts(model).any()  # Its networks are bound by now.
        module(model.policy).register_forward_hook(lambda _, __, output: 0 * output)
        assert not acts(model).any()


HOOKS = {
    "gradient": lambda critic, hook: critic.dense[0].weight.register_hook(hook),
    "accumulated gradient": lambda critic, hook: critic.dense[0].weight.register_post_accumulate_grad_hook(hook),
    "backward": lambda critic, hook: critic.dense[-1].register_full_backward_pre_hook(hook),
    "forward": lambda critic, hook: critic.dense[0].register_forward_hook(hook),
    "optimiser": lambda critic, hook: critic.optimizer.register_step_pre_hook(hook),
    "every optimiser": lambda _, hook: register_optimizer_step_post_hook(hook),
    "every module": lambda _, hook: torch.nn.modules.module.register_module_forward_hook(hook),
}


@pytest.mark.parametrize("register", HOOKS.values(), ids=HOOKS)
@pytest.mark.parametrize("step", [0, 7])
def test_a_hook_runs_from_the_step_where_it_is_registered(register, step):
    model, steps, handles = small("CACLA"), set(), []

    def add_hook(callback):
        if callback is None or callback.n_calls == step:
            handles.append(register(model.policy.critic, lambda *_: steps.add(model.num_timesteps)))

    if not step:
        add_hook(None)
    try:
        model.learn(12, OnStep(add_hook))
    finally:
        handles[0].remove()
    assert steps >= set(range(max(step, 1), 13))


@pytest.mark.parametrize("name", ["CACLA", "NFAC", *SEARCHES])
def test_a_layer_that_a_callback_freezes_stays_as_it_is(name):
    model, frozen = small(name, Limbed(tail_sensor=lambda _: 0)), []
    first = model.policy.actor.dense[0]

    def freeze(callback):
        if callback.n_calls == 2:
            frozen.append(first.requires_grad_(False).weight.clone())

    before = weights(model)
    model.learn(400, OnStep(freeze))
    assert torch.equal(first.weight, frozen[0])
    assert not np.array_equal(weights(model), before)


def test_a_reset_network_keeps_its_frozen_layer():
    model = small("NFAC", reset_critic=True)
    before = model.policy.critic.dense[0].requires_grad_(False).weight.clone()
    assert torch.equal(model.learn(10).policy.critic.dense[0].weight, before)


def test_a_patched_callback_of_sb3s_sees_every_step(tmp_path):
    callback, seen = CheckpointCallback(100, str(tmp_path)), []
    callback._on_step = lambda: seen.append(callback.num_timesteps) or True
    small("NFAC").learn(12, callback)
    assert seen == list(range(1, 13))


def test_a_wrapper_around_vec_normalize_reaches_the_memory():
    class Shifted(VecEnvWrapper):
        def reset(self):
            return self.venv.reset() + 100

        def step_wait(self):
            observations, rewards, *rest = self.venv.step_wait()
            return observations + 100, 0 * rewards + 7, *rest

    memory = small("NFACQ", Shifted(VecNormalize(several(1)))).learn(10).replay_buffer.contents()
    assert (memory.obs > 80).all()
    assert (memory.reward == 7).all()


@pytest.mark.parametrize("name", GRADIENT)
def test_a_subclass_that_leaves_acting_alone_stays_on_the_fast_path(name):
    assert small(name, CARTPOLE, cls=counting(getattr(devrl_sb3, name), "dump_logs")).learn(5).is_fused


@pytest.mark.parametrize(
    "settings", [{}, {"n_steps": 3}, {"development": [{"limb": "tail", "control": 3, "unit": "steps"}]}]
)
def test_a_hook_from_the_middle_of_an_episode_runs_in_the_next_update(settings):
    model, steps = small("NFAC", **settings), []

    def add_hook(callback):
        if callback.n_calls == 2:
            model.policy.critic.dense[0].weight.register_hook(lambda _: steps.append(model.num_timesteps))

    model.learn(5, OnStep(add_hook))
    assert steps[0] == (3 if settings else 5)
