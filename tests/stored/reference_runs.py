"""Short runs of every algorithm and variant: `python -m tests.stored.reference_runs FILE` writes their last weights.

`reference-runs.npz` is from an earlier implementation of the same equations. On one machine, two
commits' files can be compared bit for bit. Another processor rounds otherwise, so the test allows for that.
"""

import sys
from functools import partial

import gymnasium as gym
import numpy as np
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

from devrl_sb3.study.spec.plan import merged
from tests.toys import ALL, OURS, Limbed, several, small, weights

LATE = [{"limb": "tail", "perceive": 2, "control": 23, "unit": "steps", "reset": True}]
GRADUAL = [{"limb": "tail", "perceive": 6, "control": 9, "stochastic": True}]
LINEAR = {"invert_gradients": True, "policy_kwargs": {"output_activation": "linear"}}
#: The defaults that have changed since the references were made.
_THEN = {"max_grad_norm": None, "policy_kwargs": {"layer_norm": False}}
AS_RECORDED = {
    "NFAC": _THEN | {"learning_rate": 2e-4, "sigma": 0.2},
    "PeNFAC": merged(
        _THEN | {"learning_rate": 3e-4, "sigma": 0.15, "target_distance": 0.035, "error_clip": 6},
        {"policy_kwargs": {"activation_fn": "tanh"}},
    ),
    "CACLA": merged(_THEN | {"learning_rate": 3e-4, "sigma": 0.2}, {"policy_kwargs": {"adam_beta2": 0.999}}),
}
VARIANTS = {
    "NFAC": [
        {"trace": "retrace", "off_policy": "actor", "n_steps": 3},
        {"trace": "l2_distance", "critic_first": True, "critic_steps": 2, "reset_critic": True},
        {"actor_rule": "a3c", "exploration": "epsilon_greedy", "reward_clip": 0.5, "error_clip": 1},
    ],
    "NFACQ": [
        {"actor_rule": "sign", "next_value": "taken", "reset_actor": True},
        {"gae_lambda": 0.5, "trace": "tree_backup", "buffer_size": 12},
        LINEAR,
    ],
    "CACLA": [{"learning_rate": lambda left: 0.01 * left, "policy_kwargs": {"optimizer_class": "sgd"}}],
    "DeterministicAC": [LINEAR],
    "ThesisDDPG": [{"n_steps": 3, "gradient_steps": 2, "error_clip": 1}, LINEAR],
}


def _body(name):
    return gym.make(f"devrl_envs:DevRL/{name}-v0", max_episode_steps=12)


def _uneven():
    lengths = iter([2, 3, 7])
    return make_vec_env(lambda: Limbed(length=next(lengths)), 3)


def _run(name, make_env, **settings):
    return weights(small(name, make_env(), **merged(AS_RECORDED.get(name, {}), settings)).learn(60))


RUNS = {}
for name in (name for name in ALL if name != "LeanTD3"):
    RUNS[f"{name}, developing"] = partial(_run, name, Limbed, development=LATE)
    RUNS[f"{name}, three environments"] = partial(_run, name, _uneven)
    RUNS[f"{name}, normalised"] = partial(_run, name, lambda: VecNormalize(several(2)))
    if name != "DevPPO":
        RUNS[f"{name}, stochastic layers"] = partial(_run, name, Limbed, development=GRADUAL)
    for number, settings in enumerate(VARIANTS.get(name, [])):
        RUNS[f"{name}, variant {number}"] = partial(_run, name, Limbed, development=LATE, **settings)
for name in (name for name in OURS if name != "LeanTD3"):
    for body in ("CartPole", "HalfCheetah"):
        RUNS[f"{name}, {body}"] = partial(_run, name, partial(_body, body))

if __name__ == "__main__":
    np.savez_compressed(sys.argv[1], **{key: run() for key, run in RUNS.items()})
