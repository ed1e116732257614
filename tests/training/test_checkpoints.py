"""A resumed run ends as an unbroken one does, bit for bit."""

import subprocess
import sys
import threading
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import SubprocVecEnv, VecFrameStack, VecNormalize

import devrl_sb3
from devrl_sb3 import CACLA, NFAC, DivergenceError
from tests.toys import ALL, CARTPOLE, CHEETAH, OURS, STOCK, Limbed, OnStep, Spaced, acts, received, small, weights

LATE = [
    {"limb": "tail", "perceive": 3, "control": 9, "stochastic": True},
    {"limb": "arm", "control": "auto", "min_episodes": 4, "max_episodes": 12},
]
ANKLES = [{"limb": "ankles", "control": 70, "unit": "steps", "reset": True}]


def uneven():
    lengths = iter([2, 3, 7])
    return make_vec_env(lambda: Limbed(length=next(lengths)), 3)


def short(env_id):
    return partial(gym.make, env_id, max_episode_steps=25)


def outcome(model):
    returns = [episode["r"] for episode in model.ep_info_buffer]
    return weights(model), acts(model), model.num_timesteps, model._n_updates, model.development_progress, returns


def resumed_and_unbroken(name, make_env, path, stop, total, **settings):
    """The checkpoint is written by a callback, of a run that goes on to its end."""
    unbroken = small(name, make_env(), **settings)
    unbroken.learn(total, OnStep(lambda callback: unbroken.checkpoint(path) if callback.n_calls == stop else None))
    resumed = type(unbroken).resume(path, make_env(), device="cpu")
    return resumed.learn(total - resumed.num_timesteps), unbroken


@pytest.mark.parametrize("name", OURS)
@pytest.mark.parametrize("stop", [1, 15, 28])
@pytest.mark.parametrize("make_env", [Limbed, uneven, lambda: VecFrameStack(VecNormalize(uneven()), 2)])
def test_from_a_callback_at_any_step(name, stop, make_env, tmp_path):
    development = None if isinstance(make_env(), VecFrameStack) else LATE
    resumed, unbroken = resumed_and_unbroken(name, make_env, tmp_path / "run", stop, 150, development=development)
    np.testing.assert_equal(outcome(resumed), outcome(unbroken))
    assert np.array_equal(received(resumed), received(unbroken))


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("NFAC", {"trace": "retrace", "n_steps": 3, "reset_critic": True}),
        ("CACLA", {"learning_rate": lambda left: 0.01 * left, "backend": "autograd"}),
        ("ThesisDDPG", {"buffer_size": 20, "n_steps": 3, "exploration": "epsilon_greedy"}),
        ("CMAES", {"diagonal": True}),
    ],
)
def test_with_other_settings(name, settings, tmp_path):
    np.testing.assert_equal(*map(outcome, resumed_and_unbroken(name, Limbed, tmp_path / "run", 33, 90, **settings)))


@pytest.mark.parametrize(
    "make_env",
    [
        short("Pendulum-v1"),
        short("Hopper-v5"),
        short("Ant-v5"),
        short(CARTPOLE),
        lambda: Spaced(gym.spaces.Box(0, 1, (2,))),  # Its state is its space's generator.
        lambda: gym.wrappers.NormalizeObservation(gym.wrappers.TimeAwareObservation(short(CHEETAH)())),
        pytest.param(lambda: make_vec_env(CHEETAH, 2, vec_env_cls=SubprocVecEnv), marks=pytest.mark.slow),
    ],
)
def test_the_environments_go_on_in_their_episodes(make_env, tmp_path):
    resumed, unbroken = resumed_and_unbroken("CACLA", make_env, tmp_path / "run", 33, 120)
    np.testing.assert_equal(outcome(resumed), outcome(unbroken))
    resumed.env.close()
    unbroken.env.close()


def test_in_another_process_from_between_two_calls(tmp_path):
    for name in OURS:
        small(name, short(CHEETAH)(), development=ANKLES).learn(61).checkpoint(tmp_path / name)
    program = f"""
import devrl_sb3, gymnasium as gym
for name in {OURS}:
    model = getattr(devrl_sb3, name).resume(name, gym.make({CHEETAH!r}, max_episode_steps=25))
    assert model.learn(239).is_fused
    model.save(name + "-end")
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    for name in OURS:
        unbroken = small(name, short(CHEETAH)(), development=ANKLES).learn(300)
        np.testing.assert_equal(outcome(getattr(devrl_sb3, name).load(tmp_path / f"{name}-end")), outcome(unbroken))


@pytest.mark.parametrize("name", STOCK)
def test_sb3s_algorithms_go_on_exactly_from_between_two_calls(name, tmp_path):
    unbroken = small(name, development=[{"limb": "tail", "control": 6}]).learn(20)
    unbroken.checkpoint(tmp_path / "run")
    unbroken.learn(30, reset_num_timesteps=False)
    resumed = type(unbroken).resume(tmp_path / "run", Limbed(), device="cpu").learn(30)
    np.testing.assert_equal(outcome(resumed), outcome(unbroken))


@pytest.mark.parametrize("name", STOCK)
def test_from_a_callback_sb3s_algorithms_keep_their_memory_and_draw_new_numbers(name, tmp_path):
    resumed, _ = resumed_and_unbroken(name, Limbed, tmp_path / "run", 23, 50)
    assert resumed.num_timesteps >= 50
    assert len(np.unique(received(resumed), axis=0)) == len(received(resumed))
    if name != "DevPPO":
        assert resumed.replay_buffer.size() >= 49


class Locked(Limbed):
    def __init__(self):
        super().__init__()
        self.lock = threading.Lock()


@pytest.mark.parametrize("name", ALL)
def test_an_environment_that_cant_be_captured_starts_a_new_episode(name, tmp_path):
    model = small(name, Locked()).learn(10 if name == "DevPPO" else 13)
    with pytest.warns(UserWarning, match="Locked can't be captured.*new episode"):
        model.checkpoint(tmp_path / "run")
    env = Locked()
    resumed = type(model).resume(tmp_path / "run", env).learn(10)
    assert (resumed.num_timesteps, env.time, len(env.received)) == (model.num_timesteps + 10, 0, 10)


def test_a_checkpoint_that_fails_leaves_the_earlier_one(tmp_path):
    model = small("NFAC").learn(7)
    model.checkpoint(tmp_path / "run")
    model.learn(7).policy.actor.dense[0].bias.data[0] = np.nan
    with pytest.raises(DivergenceError):
        model.checkpoint(tmp_path / "run")
    assert [path.name for path in tmp_path.iterdir()] == ["run.zip"]
    assert NFAC.load(tmp_path / "run").num_timesteps == 7


def test_what_would_be_another_run_is_refused(tmp_path):
    model = small("NFAC").learn(7)
    model.checkpoint(tmp_path / "run")
    model.save(tmp_path / "saved")
    for cls, name, env, message in [
        (NFAC, "saved", Limbed(), "written by save"),
        (CACLA, "run", Limbed(), "NFAC"),
        (NFAC, "run", uneven(), "1 environment"),
        (NFAC, "run", VecNormalize(make_vec_env(Limbed)), "VecNormalize"),
        (NFAC, "run", gym.Wrapper(Limbed()), "environment is Limbed in Monitor"),
    ]:
        with pytest.raises(ValueError, match=message):
            cls.resume(tmp_path / name, env)
