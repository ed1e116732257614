"""Each rule on a case small enough to work out by hand.

The states are 1, 2, 3. Networks are linear and learn by SGD at the rate 0.1, with γ = 0.5. At first π(s) = 0.1 s,
V(s) = 0.5 s and Q(s, a) = 0.5 s + a. The agent takes π(s) + 0.2, and any other draw from μ gives π(s) + 0.1.
Weights are listed with the bias last.
"""

import functools

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from scipy.stats import truncnorm

from devrl_sb3 import CACLA, NFAC, NFACQ, DeterministicAC, PeNFAC, StochasticAC, ThesisDDPG

TERMINATED, TRUNCATED, BOTH = (True, False), (False, True), (True, True)
ONE_STEP, TWO_STEPS = [0.25], [-0.1, 0.5]


class Script(gym.Env):
    observation_space, action_space = spaces.Box(0, 9, (1,)), spaces.Box(-1, 1, (1,))

    def __init__(self, rewards, ending):
        self.rewards, self.ending = rewards, ending

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return np.float32([1]), {}

    def step(self, action):
        self.time += 1
        ending = self.ending if self.time == len(self.rewards) else (False, False)
        return np.float32([1 + self.time]), self.rewards[self.time - 1], *ending, {}


@pytest.fixture(params=["compiled", "autograd"])
def run(request):
    def run(cls, rewards, ending, steps=None, offsets=(), **settings):
        plain = {"net_arch": [], "output_activation": "linear", "optimizer_class": "sgd"}
        plain |= {"normalize_actor_input": False, "normalize_critic_input": False}
        settings = {"learning_rate": 0.1, "critic_learning_rate": 0.1, "gamma": 0.5, "reward_scale": 1} | settings
        settings, offsets = {"max_grad_norm": None, "exploration": "gaussian"} | settings, iter(offsets)

        class Scripted(cls):
            is_updating = False

            def explore(self, proposed):
                return proposed + (0.1 if self.is_updating else next(offsets, 0.2))

            @staticmethod
            @functools.wraps(cls.update)
            def update(*arguments):
                Scripted.is_updating = True
                Scripted.errors = cls.update(*arguments)
                Scripted.is_updating = False

        model = Scripted("MlpPolicy", Script(rewards, ending), policy_kwargs=plain, backend=request.param, **settings)
        for name, module in model.policy.named_children():
            if name.startswith(("actor", "critic")):
                module.dense[0].weight.data[0] = torch.tensor([0.1] if "actor" in name else [0.5, 1][: module.sizes[0]])
                module.dense[0].bias.data[0] = 0
        return model.learn(steps or len(rewards))

    return run


def has(module, *expected):
    found = torch.cat([parameter.ravel() for parameter in module.parameters()]).tolist()
    np.testing.assert_allclose(found[: len(expected)], expected, atol=1e-6)
    return True


@pytest.mark.parametrize(
    ("ending", "critic", "actor"),
    [
        (TRUNCATED, (0.525, 0.025), (0.12, 0.02)),  # δ = 0.25 + 0.5 × 1 − 0.5
        (TERMINATED, (0.475, -0.025), (0.1, 0)),  # δ = 0.25 − 0.5
        (BOTH, (0.475, -0.025), (0.1, 0)),
    ],
)
def test_cacla(run, ending, critic, actor):
    policy = run(CACLA, ONE_STEP, ending).policy
    assert has(policy.critic, *critic)
    assert has(policy.actor, *actor)


def test_cacla_takes_no_optimiser_step_when_the_surprise_is_bad():
    model = CACLA("MlpPolicy", Script([-100.0], TERMINATED), reward_scale=1, seed=0).learn(3)
    assert {state["step"].item() for state in model.policy.actor.optimizer.state.values()} == {0}
    assert {state["step"].item() for state in model.policy.critic.optimizer.state.values()} == {3}


def test_the_reward_scale_and_both_schedules_apply(run):
    schedules = {"learning_rate": lambda left: 0.2 + left, "critic_learning_rate": lambda left: 0.01 + left}
    policy = run(CACLA, ONE_STEP, TERMINATED, reward_scale=4, **schedules).policy  # δ = 1 − 0.5
    assert has(policy.critic, 0.505, 0.005)
    assert has(policy.actor, 0.14, 0.04)


@pytest.mark.parametrize(
    ("ending", "settings", "critic", "actor"),
    [
        # δ = (−0.1, 0.25), so A = (0.0125, 0.25), and both actions are imitated.
        (TRUNCATED, {}, (0.525625, 0.013125), (0.16, 0.04)),
        # δ = (−0.1, −0.5), so A = (−0.325, −0.5), and neither is.
        (TERMINATED, {}, (0.43375, -0.04125), (0.1, 0)),
        (TRUNCATED, {"gae_lambda": 0}, (0.52, 0.0075), (0.14, 0.02)),
        (TRUNCATED, {"actor_rule": "td"}, (0.525625, 0.013125), (0.14, 0.02)),
        # The full return's advantages are (0.025, 0.25).
        (TRUNCATED, {"actor_rule": "a3c"}, (0.525625, 0.013125), (0.1105, 0.0055)),
        (TERMINATED, {"actor_rule": "a3c"}, (0.43375, -0.04125), (0.073, -0.017)),
        # The second step holds the first state at 0.1, so its errors are (0.06, −0.1).
        (TRUNCATED, {"actor_rule": "td", "actor_steps": 2}, (0.525625, 0.013125), (0.154, 0.024)),
        # Left out, that state has no error.
        (
            TRUNCATED,
            {"actor_rule": "td", "actor_steps": 2, "hold_other_states": False},
            (0.525625, 0.013125),
            (0.16, 0.03),
        ),
        # After one step of the critic, A = (−0.00278125, 0.230625).
        (TRUNCATED, {"critic_first": True}, (0.525625, 0.013125), (0.14, 0.02)),
        (TRUNCATED, {"critic_iterations": 2}, (0.5485484375, 0.0245171875), (0.16, 0.04)),
        # The targets stay (0.5125, 1.25).
        (TRUNCATED, {"critic_steps": 2}, (0.542875, 0.02109375), (0.16, 0.04)),
        # Two pieces, the first bootstrapped: δ = −0.1, then 0.5 − V(2) = −0.47.
        (TERMINATED, {"n_steps": 1}, (0.396, -0.057), (0.1, 0)),
    ],
)
def test_nfac(run, ending, settings, critic, actor):
    settings = {"gae_lambda": 0.9, "critic_iterations": 1, "actor_steps": 1} | settings
    policy = run(NFAC, TWO_STEPS, ending, **settings).policy
    assert has(policy.critic, *critic)
    assert has(policy.actor, *actor)


def test_nfac_resets_the_critic_after_computing_its_targets(run):
    settings = {"gae_lambda": 0.9, "critic_iterations": 1, "reset_critic": True}
    assert (
        np.abs(run(NFAC, TWO_STEPS, TRUNCATED, critic_learning_rate=0, **settings).policy.critic.dense[0].weight.item())
        < 0.06
    )
    # The line through the old critic's targets, (1, 0.5125) and (2, 1.25).
    fitted = run(NFAC, TWO_STEPS, TRUNCATED, critic_learning_rate=0.5, critic_steps=500, **settings)
    assert has(fitted.policy.critic, 0.7375, -0.225)


def retrace_weights(taken, then, now):
    old, new = (truncnorm.pdf(taken, (-1 - mean) / 0.3, (1 - mean) / 0.3, mean, 0.3) for mean in (then, now))
    return np.minimum(new / old, 1)


OFF_POLICY = {"gae_lambda": 0.9, "critic_iterations": 1, "actor_steps": 1, "sigma": 0.3, "trace": "retrace"}


def test_nfac_weights_old_episodes_for_the_critic(run):
    # The first episode is test_nfac's. The second takes π(s) − 0.2 = (0, 0.16), and imitates it in state 2 only.
    policy = run(NFAC, TWO_STEPS, TRUNCATED, 4, [0.2, 0.2, -0.2, -0.2], **OFF_POLICY).policy
    assert has(policy.actor, 0.12, 0.02)
    states, deltas = np.array([1, 2]), np.array([-0.1065625, 0.230625])
    corrections = np.zeros(2)
    for taken, then in (([0.3, 0.4], [0.1, 0.2]), ([0, 0.16], [0.2, 0.36])):
        own = retrace_weights(np.array(taken), np.array(then), 0.12 * states + 0.02)
        corrections += own * [deltas[0] + 0.45 * own[1] * deltas[1], deltas[1]]
    assert has(policy.critic, 0.525625 + 0.025 * corrections @ states, 0.013125 + 0.025 * corrections.sum())


def test_nfac_weights_old_episodes_for_the_actor(run):
    # The first episode imitates −0.1 and 0, which leaves π(s) = 0.04 s − 0.04. The second takes (0.2, 0.24).
    offsets = [-0.2, -0.2, 0.2, 0.2]
    settings = OFF_POLICY | {"off_policy": "actor", "critic_learning_rate": 0}
    policy = run(NFAC, TWO_STEPS, TRUNCATED, 4, offsets, **settings).policy
    old = retrace_weights(np.array([-0.1, 0]), np.array([0.1, 0.2]), np.array([0, 0.04]))
    assert old.tolist() == [1, 1]
    errors = np.array([-0.1, -0.04]) + 0.2
    assert has(policy.actor, 0.04 + 0.1 * errors @ [1, 2], -0.04 + 0.1 * errors.sum())
    # An L2 trace gives the old episode the weights 1 − (0.1, 0.04) / 2, and its first advantage stays positive.
    policy = run(NFAC, TWO_STEPS, TRUNCATED, 4, offsets, **settings | {"trace": "l2_distance"}).policy
    errors = np.array([-0.1 * 0.95, -0.04 * 0.98]) + 0.2
    assert has(policy.actor, 0.04 + 0.1 * errors @ [1, 2], -0.04 + 0.1 * errors.sum())


@pytest.mark.parametrize(
    ("ending", "settings", "actor", "penalty"),
    [
        # The first step, weighted by A = (0.0125, 0.25), moves π by (0.0155, 0.02575), whose RMS is 0.0213.
        (TRUNCATED, {"actor_steps": 1}, (0.11025, 0.00525), 1),
        (TRUNCATED, {"actor_steps": 30}, (0.11025, 0.00525), 1),
        (TRUNCATED, {"actor_steps": 2, "target_distance": 0.1}, (0.115843125, 0.007774375), 0.5),
        (TRUNCATED, {"actor_steps": 2, "target_distance": 0.01}, (0.105793125, 0.001586875), 2),
        (TERMINATED, {"actor_steps": 30}, (0.1, 0), 0.01),
        # The critic goes first, and leaves A = (−0.0028, 0.230625).
        (TRUNCATED, {"actor_steps": 1, "critic_learning_rate": 0.1}, (0.109225, 0.0046125), 1),
        (TRUNCATED, {"episodes_per_update": 2}, (0.1, 0), 1),
    ],
)
def test_penfac(run, ending, settings, actor, penalty):
    common = {"gae_lambda": 0.9, "episodes_per_update": 1, "critic_iterations": 1, "critic_learning_rate": 0}
    model = run(PeNFAC, TWO_STEPS, ending, **common | {"target_distance": 0.03} | settings)
    assert has(model.policy.actor, *actor)
    assert model.state.penalty == penalty


@pytest.mark.parametrize(
    ("ending", "settings", "critic", "actor"),
    [
        (TRUNCATED, {}, (0.51, 1.003, 0.01), (0.2003, 0.1003)),  # δ = 0.25 + 0.5 Q(2, 0.3) − Q(1, 0.3) = 0.1
        (TERMINATED, {}, (0.445, 0.9835, -0.055), (0.19835, 0.09835)),  # δ = 0.25 − 0.8
        (TRUNCATED, {"invert_gradients": True}, (0.51, 1.003, 0.01), (0.145135, 0.045135)),  # × (1 − 0.1) / 2
    ],
)
def test_deterministic_ac(run, ending, settings, critic, actor):
    policy = run(DeterministicAC, ONE_STEP, ending, **settings).policy
    assert has(policy.critic, *critic)
    assert has(policy.actor, *actor)


@pytest.mark.parametrize("cls", [DeterministicAC, StochasticAC])
def test_sarsa_bootstraps_from_the_action_really_taken_next(run, cls):
    policy = run(cls, [-0.1, 0, 0], TRUNCATED, steps=2, offsets=[0.2, -0.3]).policy
    assert has(policy.critic, 0.455, 0.9865, -0.045)  # δ = −0.1 + 0.5 Q(2, −0.1) − 0.8


@pytest.mark.parametrize(("ending", "action_weight"), [(TRUNCATED, 1.003), (TERMINATED, 0.9835)])
def test_stochastic_ac(run, ending, action_weight):
    change = 0.1 * (action_weight * (0.3 - 0.2)) * 0.2 / 0.5**2
    assert has(run(StochasticAC, ONE_STEP, ending, sigma=0.5).policy.actor, 0.1 + change, change)


@pytest.mark.parametrize(
    ("ending", "settings", "state_weight"),
    [
        # Q(s, a) = (0.8, 1.4), and the weight moves by 0.05 (δ₀ + 2δ₁).
        (TRUNCATED, {}, 0.485),  # Next values (1.2, 1.8), so δ = (−0.3, 0).
        (TERMINATED, {}, 0.395),  # δ = (−0.3, −0.9).
        (TRUNCATED, {"next_value": "taken"}, 0.495),  # (1.4, 1.9), so δ = (−0.2, 0.05).
        (TERMINATED, {"next_value": "taken"}, 0.4),
        (TRUNCATED, {"next_value": "mean"}, 0.4925),  # (1.3, 1.9), so δ = (−0.25, 0.05).
        (TRUNCATED, {"gae_lambda": 0.8}, 0.4935),  # Δ₀ = −0.25 + 0.4 × 0.05
        (TERMINATED, {"gae_lambda": 0.8}, 0.3795),  # Δ₀ = −0.25 − 0.4 × 0.9
        (TRUNCATED, {"gae_lambda": 0.8, "trace": "importance_sampling"}, 0.49375),
        (TRUNCATED, {"buffer_size": 1, "next_value": "mean"}, 0.51),  # The last transition alone.
    ],
)
def test_nfacq_critic(run, ending, settings, state_weight):
    assert has(run(NFACQ, TWO_STEPS, ending, critic_iterations=1, **settings).policy.critic, state_weight)


@pytest.mark.parametrize(
    ("ending", "settings", "actor"),
    [
        (TRUNCATED, {}, (0.25, 0.1)),  # ∂Q/∂a = 1 in both states.
        (TRUNCATED, {"actor_steps": 2, "iterations": 3}, (1.0, 0.6)),
        (TRUNCATED, {"invert_gradients": True}, (0.1625, 0.0425)),  # × (0.45, 0.4)
        (TRUNCATED, {"actor_rule": "sign"}, (0.14, 0.02)),  # V = (0.7, 1.3, 1.9), so δ = (−0.15, 0.15).
        (TERMINATED, {"actor_rule": "sign"}, (0.1, 0)),
    ],
)
def test_nfacq_actor(run, ending, settings, actor):
    assert has(
        run(NFACQ, TWO_STEPS, ending, critic_learning_rate=0, **{"actor_steps": 1} | settings).policy.actor, *actor
    )


def test_nfacq_resets_both_networks(run):
    still = {"learning_rate": 0, "critic_learning_rate": 0, "seed": 0}
    policy = run(NFACQ, TWO_STEPS, TRUNCATED, reset_actor=True, reset_critic=True, **still).policy
    assert np.abs(policy.parameters_to_vector()).max() < 0.05


@pytest.mark.parametrize(
    ("ending", "critic", "actor"),
    [
        (TRUNCATED, (0.505, 1.0015, 0.005), (0.20015, 0.10015)),  # δ = 0.25 + 0.5 Q(2, 0.2) − 0.8 = 0.05
        (TERMINATED, (0.445, 0.9835, -0.055), (0.19835, 0.09835)),
    ],
)
def test_thesis_ddpg(run, ending, critic, actor):
    policy = run(ThesisDDPG, ONE_STEP, ending, batch_size=1, tau=0.25, buffer_size=10, learning_starts=0).policy
    assert has(policy.critic, *critic)
    assert has(policy.actor, *actor)
    assert has(policy.critic_target, *(0.25 * np.array(critic) + 0.75 * np.array([0.5, 1, 0])))
    assert has(policy.actor_target, *(0.25 * np.array(actor) + 0.75 * np.array([0.1, 0])))


def test_thesis_ddpg_bootstraps_from_its_target_networks(run):
    settings = {"batch_size": 1, "tau": 1e-9, "buffer_size": 10, "gradient_steps": 2, "learning_starts": 0}
    # The target stays 0.85, and Q(1, 0.3) has become 0.81045.
    assert has(run(ThesisDDPG, ONE_STEP, TRUNCATED, **settings).policy.critic, 0.505 + 0.1 * (0.85 - 0.81045))


@pytest.mark.parametrize(
    ("ending", "n_steps", "target"),
    [
        (TRUNCATED, 1, 0.5),  # −0.1 + 0.5 Q(2, 0.2)
        (TRUNCATED, 2, 0.6),  # −0.1 + 0.5 × 0.5 + 0.25 Q(3, 0.3)
        (TRUNCATED, 3, 0.6),
        (TERMINATED, 3, 0.15),
    ],
)
def test_thesis_ddpg_sums_several_rewards(run, ending, n_steps, target):
    frozen = {"learning_rate": 0, "critic_learning_rate": 0, "learning_starts": 0, "buffer_size": 10, "seed": 0}
    model = run(ThesisDDPG, TWO_STEPS, ending, steps=20, batch_size=20, n_steps=n_steps, **frozen)
    second = 0.5 + (0.5 * 1.8 if ending == TRUNCATED else 0)
    assert np.unique(model.errors) == pytest.approx(sorted([0.8 - target, 1.4 - second]), abs=1e-6)


def test_thesis_ddpg_clips_the_critics_error(run):
    settings = {"batch_size": 1, "buffer_size": 10, "learning_starts": 0, "error_clip": 0.4}
    assert has(run(ThesisDDPG, ONE_STEP, TERMINATED, **settings).policy.critic, 0.478, 0.9934, -0.022)  # 0.4 × −0.55


@pytest.mark.parametrize(("cls", "settings"), [(NFAC, {}), (PeNFAC, {"episodes_per_update": 1})])
def test_the_fitted_learners_clip_the_critics_error(run, cls, settings):
    # δ = (0.04, −1), whose typical size is ((0.2 + 1) / 2)² = 0.36, so the second counts as −0.72.
    model = run(cls, [0.04, 0], TERMINATED, gae_lambda=0, critic_iterations=1, error_clip=2, **settings)
    assert has(model.policy.critic, 0.43, -0.034)


@pytest.mark.parametrize("cls", [CACLA, NFAC])
def test_a_clipped_reward_is_learned_from_and_the_true_one_is_logged(run, cls):
    settings = {"critic_iterations": 1} if cls is NFAC else {}
    model = run(cls, [-1000.0], TERMINATED, reward_clip=2, reward_scale="auto", **settings)
    assert has(model.policy.critic, 0.35, -0.15)  # The reward becomes −2, then −1, so δ = −1.5.
    assert model.ep_info_buffer[0]["r"] == -1000
