"""The four environments of Matthieu Zimmer's thesis (2018), on MuJoCo, and the two earlier ones of its figure 4.5.

Importing this package registers their ids with Gymnasium. MuJoCo loads only when one is made.
"""

import gymnasium as gym

from devrl_common.errors import DivergenceError

__all__ = ["ALL_ENV_IDS", "EARLY_ENV_IDS", "ENV_IDS", "DivergenceError"]

# id: (entry point, decisions an episode)
_ENVIRONMENTS = {
    "DevRL/CartPole-v0": ("devrl_envs.cartpole:CartPoleEnv", 500),
    "DevRL/Acrobot-v0": ("devrl_envs.acrobot:AcrobotEnv", 75),
    "DevRL/HalfCheetah-v0": ("devrl_envs.half_cheetah:HalfCheetahEnv", 200),
    "DevRL/Humanoid-v0": ("devrl_envs.humanoid:HumanoidEnv", 1000),
}
_EARLY_ENVIRONMENTS = {
    "DevRL/EarlyCartPole-v0": ("devrl_envs.early:EarlyCartPoleEnv", 500),
    "DevRL/EarlyAcrobot-v0": ("devrl_envs.early:EarlyAcrobotEnv", 15),
}
ENV_IDS, EARLY_ENV_IDS = tuple(_ENVIRONMENTS), tuple(_EARLY_ENVIRONMENTS)
ALL_ENV_IDS = ENV_IDS + EARLY_ENV_IDS

for _id, (_entry_point, _decisions) in (_ENVIRONMENTS | _EARLY_ENVIRONMENTS).items():
    # The environments check their own actions and call order, so `gym.make` need only add the time limit.
    _vector = f"devrl_envs.vector:{_id.removeprefix('DevRL/').removesuffix('-v0')}Vector"
    gym.register(
        _id,
        _entry_point,
        max_episode_steps=_decisions,
        order_enforce=False,
        disable_env_checker=True,
        vector_entry_point=_vector,
    )
