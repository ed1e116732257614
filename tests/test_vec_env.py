import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack

from devrl_sb3.training.vec_env import LeanVecEnv
from tests.toys import Spaced


class Reusing(gym.Env):
    """Hands out the same observation, info and array in it, every time."""

    observation_space, action_space = spaces.Box(0, 99, (1,)), spaces.Box(-1, 1, (1,))

    def __init__(self, nested):
        self.state = np.zeros(1, np.float32)
        self.info = {"state": self.state} if nested else {}

    def reset(self, *, seed=None, options=None):
        return self.state, {}

    def step(self, action):
        self.state += 1
        self.info["time"] = float(self.state[0])
        return self.state, 1.0, False, False, self.info


@pytest.mark.parametrize(
    "make",
    [
        lambda: gym.make("devrl_envs:DevRL/HalfCheetah-v0", max_episode_steps=30),
        lambda: gym.make("devrl_envs:DevRL/CartPole-v0"),
        lambda: Spaced(spaces.Dict(a=spaces.Box(0, 1, (2,)))),
        lambda: Reusing(nested=True),
        lambda: Reusing(nested=False),
    ],
    ids=["cheetah", "cartpole", "dict", "reused array", "reused info"],
)
@pytest.mark.parametrize("wrap", [lambda env: env, lambda env: VecFrameStack(env, 2)], ids=["bare", "wrapped"])
def test_it_gives_what_dummy_vec_env_gives(make, wrap):
    histories = []
    for cls in (LeanVecEnv, DummyVecEnv):
        env, rng = wrap(make_vec_env(make, 2, seed=0, vec_env_cls=cls)), np.random.default_rng(0)
        env.reset()
        history = [env.step(rng.uniform(-1, 1, (2, *env.action_space.shape)).astype(np.float32)) for _ in range(70)]
        for info in (info for *_, infos in history for info in infos):
            info.get("episode", {}).pop("t", None)
        histories.append(history)
    np.testing.assert_equal(*histories)
