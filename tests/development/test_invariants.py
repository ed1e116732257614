"""What must hold of development, on every algorithm, judged by the actions that the environment receives."""

import functools

import numpy as np
import pytest
import stable_baselines3
import torch
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

from tests.toys import (
    ALL,
    EPISODE,
    GRADIENT,
    OURS,
    STOCK,
    Limbed,
    OnStep,
    acts,
    probes,
    received,
    reloaded,
    several,
    small,
    weights,
)

every = pytest.mark.parametrize("name", ALL)
stochastic = pytest.mark.parametrize("name", [name for name in ALL if name != "DevPPO"])
NEVER = [{"limb": "tail", "perceive": "never"}]
SDE = [("DevSAC", {"use_sde": True}), ("DevPPO", {"use_sde": True})]
SDE.append(("DevPPO", {"use_sde": True, "policy_kwargs": {"squash_output": True}}))


def tail(**entry):
    return [{"limb": "tail"} | entry]


@pytest.mark.parametrize(("name", "settings"), [(name, {}) for name in ALL] + SDE)
@pytest.mark.parametrize(
    ("n_envs", "bounds", "entry"),
    [
        (1, {}, {"control": 4}),
        (2, {"dtype": np.float64}, {"perceive": 4, "control": 8}),
        (2, {"low": 0.1, "high": 2.3}, {"control": 40, "unit": "steps", "neutral": 0.3}),
    ],
    ids=["lopsided", "several", "given neutral"],
)
def test_a_locked_action_is_exactly_neutral_until_its_point(name, settings, n_envs, bounds, entry):
    model = small(name, several(n_envs, **bounds), development=tail(**entry), **settings).learn(30 * n_envs)
    neutral = np.float32(entry.get("neutral", 0))
    for env in range(n_envs):
        actions = received(model, env)
        assert (actions[:, 2] == neutral).tolist() == [True] * 20 + [False] * 10
        assert np.all(actions[:, :2] != neutral)
    assert model.unlocks[-1] == {"limb": "tail", "kind": "control", "episode": 4 * n_envs, "step": 20 * n_envs}


@pytest.mark.parametrize("name", GRADIENT)
def test_epsilon_greedy_and_autograd_keep_the_lock(name):
    settings = {} if name == "StochasticAC" else {"exploration": "epsilon_greedy", "epsilon": 0.9}
    assert not received(small(name, development=NEVER, backend="autograd", **settings).learn(15))[:, 2].any()


@pytest.mark.parametrize("name", ["ThesisDDPG", "LeanTD3", "NFACQ", "DevDDPG", "DevTD3", "DevSAC"])
@pytest.mark.parametrize("is_stochastic", [False, True])
def test_the_memory_stores_what_was_sent(name, is_stochastic):
    model = small(
        name,
        development=tail(control=5, stochastic=is_stochastic),
        **({} if name == "NFACQ" else {"learning_starts": 15}),
    )
    model.learn(30)
    stored = model.replay_buffer.contents().action if name == "NFACQ" else model.replay_buffer.actions[:30, 0]
    np.testing.assert_allclose(-1 + (stored + 1) * 1.7 / 2, received(model), atol=1e-6)


@every
@pytest.mark.parametrize(
    "wrap", [lambda env: env, lambda env: VecNormalize(VecFrameStack(env, 3))], ids=["bare", "stacked and normalised"]
)
def test_a_locked_sensor_changes_nothing(name, wrap):
    plain, wild = (
        small(name, wrap(several(1, tail_sensor=sensor)), development=NEVER).learn(20)
        for sensor in (None, lambda x: 1000 * x**2 - 77)
    )
    assert np.array_equal(received(plain), received(wild))
    assert np.array_equal(weights(plain), weights(wild))
    changed = probes(plain)
    changed[:, 3::4] = np.nan
    assert np.array_equal(acts(plain, changed), acts(plain))
    changed[:, -2] += 1
    assert not np.array_equal(acts(plain, changed), acts(plain))


@pytest.mark.parametrize("name", GRADIENT)
def test_the_statistics_see_a_locked_sensors_real_values(name):
    policy = small(name, Limbed(tail_sensor=lambda x: x + 50), development=NEVER).learn(40).policy
    mean, variance, _ = policy.actor.normalizer.statistics[:, 3]
    assert 49 < mean < 52
    assert 0.3 < variance < 3


def tail_weights(model):
    """Found by shape, apart from the code under test: inputs are 4 sensors or 4 + 3, and outputs are 3 motors."""
    found = []
    for key, value in model.policy.named_parameters():
        if "target" not in key:  # Polyak averaging rounds even a weight that stands still.
            if value.ndim == 2 and value.shape[1] in (4, 7):
                found += [value[:, 3], value[:, -1]]
            if len(value) == 3:
                found.append(value[2:].ravel())
    return torch.cat(found).detach().numpy().copy()


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *((name, {}) for name in ALL),
        ("NFACQ", {"reset_actor": True, "reset_critic": True}),
        ("NFAC", {"policy_kwargs": {"optimizer_class": "rprop"}}),
        ("NFAC", {"backend": "autograd", "actor_steps": 3}),
        ("DevPPO", {"ent_coef": 0.1}),
    ],
)
def test_locked_weights_start_small_rest_and_learn_once_open(name, settings):
    model = small(name, development=tail(perceive=6), **settings)
    start = tail_weights(model)
    assert np.sort(np.abs(start))[-2] < 0.01  # All but the output's bias, which gives the neutral action.
    resting = []
    model.learn(30, OnStep(lambda callback: resting.append(np.array_equal(tail_weights(model), start))))
    assert all(resting)
    model.learn(10, reset_num_timesteps=False).best_return = -np.inf  # So that a search moves to its next candidate.
    model.learn(10, reset_num_timesteps=False)
    assert np.mean(tail_weights(model) != start) > 0.5


@every
@pytest.mark.parametrize(("bounds", "neutral"), [({}, 0), ({"low": 1, "high": 3}, 2.6)])
def test_actions_hardly_jump_at_an_unlock(name, bounds, neutral):
    model = small(name, Limbed(**bounds), development=tail(perceive=8, neutral=neutral))
    develop, jumps = model.policy.grow, []

    def watched(*openness):
        before = acts(model)
        develop(*openness)
        jumps.append(np.abs(acts(model) - before).max())

    model.policy.grow = watched
    model.learn(40)
    assert model.policy.body.is_whole
    assert 0 < max(jumps) < 0.01


@pytest.mark.parametrize("name", ["CACLA", "DevDDPG"])
def test_adams_first_steps_on_an_open_limb_are_of_the_usual_size(name):
    model = small(name, development=tail(perceive=4), learning_rate=1e-3).learn(19)
    for module in (model.policy.actor, model.policy.critic):
        for state in module.optimizer.state.values():  # As after a long run, but for the weights that have rested.
            state["exp_avg_sq"] /= 1 - 0.999 ** state["step"]
            state["step"].fill_(1e5)
    history = []
    model.learn(6, OnStep(lambda callback: history.append(tail_weights(model))), reset_num_timesteps=False)
    assert 0 < np.abs(np.diff(history, axis=0)).max() < (0.015 if name == "CACLA" else 0.002)


@pytest.mark.parametrize(("name", "settings"), [("DevSAC", {}), ("DevPPO", {}), *SDE])
def test_a_newly_open_action_is_no_wider_than_the_others(name, settings):
    model = small(name, development=tail(control=2), learning_rate=0.0, **settings)
    spread = model.policy.log_std if name == "DevPPO" else model.actor.log_std
    (spread.bias if isinstance(spread, torch.nn.Linear) else spread).data[..., :2] -= 2
    model.learn(2 * EPISODE)
    observations = torch.from_numpy(probes(model))
    if name == "DevPPO":
        widths = model.policy.get_distribution(observations).distribution.scale
    else:
        model.actor(observations)
        widths = model.actor.action_dist.distribution.scale
    assert torch.all(widths[:, 2] <= widths[:, :2].amax(dim=1) + 1e-6)


def test_ppos_density_and_entropy_count_open_actions_only():
    model = small("DevPPO", development=NEVER, policy_kwargs={"log_std_init": -1})
    observations = torch.from_numpy(probes(model))
    actions, _, sampled = model.policy(observations)
    _, evaluated, entropy = model.policy.evaluate_actions(observations, actions)
    gaussian = torch.distributions.Normal(model.policy(observations, deterministic=True)[0][:, :2], np.exp(-1))
    torch.testing.assert_close(sampled, gaussian.log_prob(actions[:, :2]).sum(dim=1))
    torch.testing.assert_close(evaluated, sampled)
    torch.testing.assert_close(entropy, gaussian.entropy().sum(dim=1))


@pytest.mark.parametrize("use_sde", [False, True])
def test_sacs_density_counts_open_actions_only(use_sde):
    model = small("DevSAC", development=NEVER, use_sde=use_sde)
    actions, log_prob = model.actor.action_log_prob(torch.from_numpy(probes(model)))
    gaussian = model.actor.action_dist.distribution
    squashed = torch.distributions.TransformedDistribution(gaussian, torch.distributions.TanhTransform())
    torch.testing.assert_close(log_prob, squashed.log_prob(actions)[:, :2].sum(dim=1), atol=0.01, rtol=0)


@pytest.mark.parametrize(("given", "locked", "whole"), [("auto", -2, -3), (-6, -4, -6)])
def test_sacs_entropy_target_counts_open_actions_only(given, locked, whole):
    model = reloaded(small("DevSAC", development=tail(control=2), target_entropy=given), env=Limbed())
    assert model.target_entropy == pytest.approx(locked)
    assert model.learn(2 * EPISODE).target_entropy == whole


def test_a_traces_density_counts_open_actions_only():
    memory = small("NFAC", development=tail(control=1), trace="retrace").learn(2 * EPISODE).replay_buffer.contents()
    assert memory.is_open.tolist() == [[True, True, False]] * EPISODE + [[True] * 3] * EPISODE


def test_td3s_target_smoothing_cant_move_a_locked_action():
    model = small("DevTD3", development=NEVER)
    observations, actions = torch.from_numpy(probes(model)), torch.zeros(20, 3)
    noisy = actions + torch.tensor([0, 0, 0.5])
    torch.testing.assert_close(*(model.critic_target(observations, each) for each in (actions, noisy)), rtol=0, atol=0)


@pytest.mark.parametrize("name", ["NFAC", "PeNFAC", "DevPPO"])
@pytest.mark.parametrize("entry", [{"control": 3}, {"control": 17, "unit": "steps"}])
def test_no_on_policy_batch_straddles_a_point(name, entry):
    lengths = iter([3, 7])
    env = stable_baselines3.common.env_util.make_vec_env(lambda: Limbed(length=next(lengths)), 2)
    model, batches = small(name, env, development=tail(**entry)), []
    method = "train" if name == "DevPPO" else "update"
    train = getattr(model, method)

    @functools.wraps(train)
    def watched(*args):
        taken = model.rollout_buffer.actions.reshape(-1, 3) if name == "DevPPO" else args[1].action
        is_neutral = taken[:, 2] == model.policy.body.motors.neutral[2].item()
        batches.append((*set(is_neutral.tolist()), not model.policy.body.is_whole))
        train(*args)

    setattr(model, method, watched)
    model.learn(80)
    assert set(batches) == {(True, True), (False, False)}


@every
def test_a_loaded_model_has_the_body_it_had_and_goes_on_developing(name):
    model = small(name, development=tail(perceive=2, control=6)).learn(20)
    assert not acts(reloaded(model))[:, 2].any()
    loaded = reloaded(model, env=Limbed(), development=model.development).learn(20)  # As RL Zoo continues.
    assert (received(loaded)[:, 2] == 0).tolist() == [True] * 10 + [False] * 10
    assert [(each["kind"], each["episode"], each["step"]) for each in reloaded(loaded).unlocks] == [
        ("perceive", 2, 10),
        ("control", 6, 30),
    ]


@pytest.mark.parametrize("name", ["NFAC", "DevTD3"])
def test_a_load_may_give_another_schedule(name):
    opened = reloaded(small(name, development=NEVER).learn(10), env=Limbed(), development=tail(control=3)).learn(10)
    assert (received(opened)[:, 2] == 0).tolist() == [True] * 5 + [False] * 5
    locked = reloaded(opened, env=Limbed(), development=tail(control=5)).learn(10)
    assert (received(locked)[:, 2] == 0).tolist() == [True] * 5 + [False] * 5
    assert [each["episode"] for each in locked.unlocks] == [5]


@every
def test_predict_and_evaluation_never_advance_the_schedule(name):
    model, env = small(name, development=tail(control=3)).learn(10), Limbed()
    evaluate_policy(model, env, 4, deterministic=False, warn=False)
    assert not np.array(env.received)[:, 2].any()
    assert model.development_progress["episodes"] == 2


@every
def test_points_at_0_train_bit_for_bit_as_no_development(name):
    development = [{"limb": "tail", "reset": True}, {"limb": "arm", "control": 0, "stochastic": name != "DevPPO"}]
    plain, developed = (small(name, development=each).learn(30) for each in (None, development))
    assert np.array_equal(received(plain), received(developed))
    assert np.array_equal(weights(plain), weights(developed))
    assert developed.unlocks == []


@pytest.mark.parametrize(("name", "settings"), [(name, {}) for name in STOCK] + SDE)
def test_with_no_development_the_stock_algorithms_train_bit_for_bit_as_their_parents(name, settings):
    parent = getattr(stable_baselines3, name.removeprefix("Dev"))
    theirs, ours = (small(name, several(2), cls=cls, **settings).learn(40) for cls in (parent, None))
    assert np.array_equal(received(ours), received(theirs))
    assert np.array_equal(weights(ours), weights(theirs))


def test_with_no_development_ppo_still_takes_discrete_actions():
    theirs, ours = (small("DevPPO", "CartPole-v1", cls=cls).learn(20) for cls in (stable_baselines3.PPO, None))
    assert np.array_equal(weights(ours), weights(theirs))


@stochastic
def test_a_stochastic_action_is_neutral_or_whole_in_the_scheduled_share(name):
    settings = {"learning_starts": 300, "train_freq": 100} if name in STOCK else {}
    model = small(name, Limbed(length=200), development=tail(control=4, stochastic=True), **settings).learn(1000)
    shares = (received(model)[:, 2] != 0).reshape(5, 200).mean(axis=1)
    assert shares[[0, 4]].tolist() == [0, 1]
    assert shares[1:4] == pytest.approx([0.25, 0.5, 0.75], abs=0.1)
    assert model.unlocks == [{"limb": "tail", "kind": "control", "episode": 4, "step": 800}]


@stochastic
def test_a_deterministic_prediction_draws_nothing_and_multiplies(name):
    model = small(name, development=tail(control=16, stochastic=True)).learn(20)
    state, expected = torch.get_rng_state(), acts(model)
    assert torch.equal(torch.get_rng_state(), state)
    drawn = model.predict(probes(model, 400), deterministic=False)[0]
    assert (drawn[:, 2] != 0).mean() == pytest.approx(0.25, abs=0.08)
    model.policy.body.set_openness(np.ones(4), np.ones(3))
    np.testing.assert_allclose(expected, acts(model) * [1, 1, 0.25], atol=1e-6)


@pytest.mark.parametrize("name", ["ThesisDDPG", "LeanTD3", "DevTD3", "DevSAC"])
def test_target_networks_draw_a_mask_for_each_sample_of_a_batch(name):
    model = small(name, development=tail(perceive=4, stochastic=True)).learn(10)
    same = np.ones((200, 4), np.float32), np.ones((200, 3), np.float32)
    if name in OURS:
        values = model.policy.networks()["critic_target"].forward(*same)
    else:
        model.policy.set_training_mode(True)
        values = model.critic_target(*map(torch.from_numpy, same))[0].detach().numpy().ravel()
    assert len(np.unique(values.round(7))) >= 4  # The sensor and the motor, each open or not.


@pytest.mark.parametrize("name", ["ThesisDDPG", "LeanTD3", "NFACQ", "NFAC", "DevDDPG", "DevTD3", "DevSAC"])
@pytest.mark.parametrize(("reset", "kept"), [(True, 10), (False, 25)])
def test_the_reset_operator_empties_the_memory(name, reset, kept):
    settings = {"trace": "q_lambda"} if name == "NFAC" else {}
    model = small(name, development=tail(control=3, reset=reset), **settings).learn(15)
    before = weights(model)
    model.learn(10, reset_num_timesteps=False)
    assert (model.replay_buffer.size if name.startswith("NFAC") else model.replay_buffer.size()) == kept
    assert not np.array_equal(weights(model), before)
