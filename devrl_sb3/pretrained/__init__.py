"""A trained actor for each body. The files hold tensors and plain data only, so opening one runs no code."""

from pathlib import Path
from typing import Any

import gymnasium as gym
import torch

from devrl_envs import ENV_IDS
from devrl_sb3.policies.thesis import MlpPolicy
from devrl_sb3.settings import unknown

_ACTOR_SETTINGS = (
    "net_arch",
    "activation_fn",
    "output_activation",
    "normalize_actor_input",
    "input_clip",
    "layer_norm",
)


def agent_file(env_id: str) -> Path:
    if env_id not in ENV_IDS:
        raise ValueError(unknown("environment with a pretrained agent", env_id, ENV_IDS))
    return Path(__file__).with_name(f"{env_id.removeprefix('DevRL/')}.pt")


def load_agent(env_id: str) -> tuple[MlpPolicy, dict[str, Any]]:
    """The policy, whose ``predict`` gives its actions, and how it was trained."""
    stored = torch.load(agent_file(env_id), weights_only=True)
    # The first weights that a policy draws would move the caller's generator.
    with gym.make(env_id) as env, torch.random.fork_rng(devices=[]):
        assert isinstance(env.action_space, gym.spaces.Box)
        policy = MlpPolicy(env.observation_space, env.action_space, **stored["settings"])
    policy.load_state_dict(stored["weights"])
    return policy, stored["training"]


def save_agent(policy: MlpPolicy, path: Path, training: dict[str, Any]) -> None:
    """Keep the actor alone, with its input statistics and its body."""
    weights = {
        name: tensor.clone()  # A view would bring all of its storage along.
        for name, tensor in policy.state_dict().items()
        if not name.startswith(("critic", "actor_target"))
    }
    settings = {name: policy.settings[name] for name in sorted(_ACTOR_SETTINGS)}
    torch.save({"settings": settings, "weights": weights, "training": training}, path)
