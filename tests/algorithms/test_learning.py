"""Every algorithm solves a task whose optimum is known."""

import copy

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from stable_baselines3.common.envs import IdentityEnvBox
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.noise import NormalActionNoise

import devrl_sb3
from devrl_sb3.cli.registry import zoo_settings

pytestmark = pytest.mark.slow

#: At a constant rate, the A3C actor, PeNFAC and the learners with a memory keep wandering around the optimum.
SETTLING = {"learning_rate": lambda left: 2e-4 * left}
LINEAR = {"policy_kwargs": {"output_activation": "linear"}, "invert_gradients": True}
SEARCH = {"policy_kwargs": {"net_arch": [], "output_activation": "linear"}}
SB3 = {"policy_kwargs": {"net_arch": [32, 32]}, "learning_rate": 3e-3, "batch_size": 64}
NOISE = {"action_noise": NormalActionNoise(np.zeros(1), np.full(1, 0.1))}


class Delayed(gym.Env):
    """The first action sets the state in which the second is taken, and only the second is rewarded.

    The reward is −(state − 0.5)² − (action + state)², so the best actions are 0.5 and then −0.5.
    """

    observation_space, action_space = spaces.Box(-1, 1, (2,)), spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        self.state = None
        return np.zeros(2, np.float32), {}

    def step(self, action):
        if self.state is None:
            self.state = float(action[0])
            return np.float32([1, self.state]), 0.0, False, False, {}
        reward = -((self.state - 0.5) ** 2) - (float(action[0]) + self.state) ** 2
        return np.float32([1, self.state]), reward, True, False, {}


@pytest.mark.parametrize(
    ("name", "steps", "settings"),
    [
        ("NFAC", 6000, {}),
        ("NFAC", 3000, {"backend": "autograd", "critic_iterations": 3, "actor_steps": 2}),
        ("NFAC", 6000, {"gae_lambda": 0}),
        ("NFAC", 6000, {"actor_rule": "td", "critic_first": True}),
        ("NFAC", 6000, {"actor_rule": "a3c"} | SETTLING),
        ("NFAC", 6000, {"trace": "retrace"} | SETTLING),
        ("NFAC", 6000, {"trace": "l2_distance", "off_policy": "actor"} | SETTLING),
        ("PeNFAC", 6000, SETTLING),
        ("CACLA", 10_000, {}),
        ("DeterministicAC", 20_000, {}),
        ("DeterministicAC", 20_000, LINEAR),
        # It maximises the return with noise, whose optimum is nearer a bound if truncation narrows the noise there.
        ("StochasticAC", 20_000, {"sigma": 0.1}),
        ("NFACQ", 6000, {"buffer_episodes": 100}),
        ("NFACQ", 3000, {"buffer_episodes": 100, "gae_lambda": 0.6, "n_draws": 2}),
        ("NFACQ", 6000, {"buffer_episodes": 100, "actor_rule": "sign", "next_value": "taken"}),
        ("ThesisDDPG", 10_000, {}),
        ("ThesisDDPG", 10_000, LINEAR),
        ("ThesisDDPG", 10_000, LINEAR | {"error_clip": 3}),
        ("LeanTD3", 12_000, {}),
        ("CMAES", 3000, SEARCH),
        ("CMAES", 3000, SEARCH | {"diagonal": True}),
        ("RandomSearch", 6000, SEARCH | {"sigma": 0.5}),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, dict) else None,
)
def test_credit_reaches_an_action_whose_reward_comes_later(name, steps, settings):
    model = getattr(devrl_sb3, name)("MlpPolicy", Delayed(), seed=0, **settings).learn(steps)
    first = model.predict(np.zeros(2, np.float32))[0].item()
    second = model.predict(np.float32([1, first]))[0].item()
    assert (first, second) == pytest.approx((0.5, -0.5), abs=0.15)


@pytest.mark.parametrize(
    ("name", "steps", "settings"),
    [
        ("NFAC", 30_000, {"sigma": 0.1, "learning_rate": lambda left: 3e-4 * left}),
        ("PeNFAC", 30_000, {"sigma": 0.1, "learning_rate": lambda left: 3e-4 * left}),
        ("CACLA", 30_000, {"sigma": 0.05, "learning_rate": lambda left: 3e-4 * left}),
        ("DeterministicAC", 30_000, {"sigma": 0.1, "learning_rate": lambda left: 1e-4 * left}),
        ("StochasticAC", 30_000, {"sigma": 0.1, "learning_rate": lambda left: 1e-4 * left}),
        ("NFACQ", 20_000, {"sigma": 0.1}),
        ("ThesisDDPG", 10_000, {"sigma": 0.1}),
        ("CMAES", 60_000, SEARCH | {"sigma": 0.5}),
        ("RandomSearch", 150_000, SEARCH | {"sigma": 0.6}),
        ("DevDDPG", 1500, SB3 | NOISE),
        ("DevTD3", 2000, SB3 | NOISE),
        ("DevSAC", 2500, SB3),
        ("DevPPO", 12_000, SB3 | {"n_steps": 256, "n_epochs": 4}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_identity_env_box_is_solved(name, steps, settings):
    env = IdentityEnvBox(eps=0.1 if "Search" in name or name == "CMAES" else 0.15, ep_length=50)
    env.action_space.seed(0)
    discount = {} if name in ("CMAES", "RandomSearch") else {"gamma": 0.0}
    model = getattr(devrl_sb3, name)("MlpPolicy", env, seed=0, **discount, **copy.deepcopy(settings)).learn(steps)
    assert evaluate_policy(model, model.get_env(), n_eval_episodes=5)[0] >= 45


@pytest.mark.parametrize("name", ["NFAC", "PeNFAC"])
def test_with_its_defaults_the_cheetah_moves_forward(name):
    model = getattr(devrl_sb3, name)("MlpPolicy", "devrl_envs:DevRL/HalfCheetah-v0", seed=0)
    returns = []
    while len(returns) < 20 and max(returns, default=0) < 150:  # Lying still scores about 0.
        returns.append(evaluate_policy(model.learn(50_000), model.get_env(), n_eval_episodes=1)[0])
    assert max(returns) >= 150


def test_with_its_zoo_settings_thesis_ddpg_learns_before_and_after_its_ankles_open():
    settings = zoo_settings("thesis_ddpg", "DevRL/HalfCheetah-v0")
    del settings["n_timesteps"]
    late = [{"limb": "ankles", "control": 60_000, "unit": "steps"}]
    model = devrl_sb3.ThesisDDPG(env="devrl_envs:DevRL/HalfCheetah-v0", seed=0, development=late, **settings)

    def train(steps):
        """What its better training episodes earn, which its falls don't blur."""
        model.learn(steps, reset_num_timesteps=False)
        return np.quantile([episode["r"] for episode in model.ep_info_buffer], 0.9)

    locked = train(59_999)
    assert locked > 30  # Lying still scores below 0, with the cost of its noise.
    assert not model.unlocks
    assert any(train(20_000) > locked + 50 for _ in range(8))
    assert model.unlocks[0]["step"] == 60_000
