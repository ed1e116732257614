"""A compile cache that can't be used costs a compilation, and no more."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from devrl_common.kernel_cache import cached_kernel


@pytest.fixture
def kernel(tmp_path):
    """Each call makes the kernel anew, as another process would."""
    (tmp_path / "twice.py").write_text("def twice(x):\n    return 2 * x\n")
    spec = importlib.util.spec_from_file_location("twice", tmp_path / "twice.py")
    sys.modules["twice"] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    yield lambda dependencies="": cached_kernel(module.twice, dependencies)
    del sys.modules["twice"]


def files(kernel):
    return sorted(Path(kernel.stats.cache_path).glob("twice*.nbc"))


def flip(content):
    return content[:2000] + bytes([content[2000] ^ 1]) + content[2001:]


@pytest.mark.parametrize(
    "damage", [lambda _: b"", lambda content: content[:-50], flip], ids=["empty", "cut", "one bit"]
)
def test_a_damaged_file_is_compiled_again_and_mended(kernel, damage):
    first = kernel()
    assert first(1) == 2
    (path,) = files(first)
    path.write_bytes(damage(path.read_bytes()))
    for hits in (0, 1):
        later = kernel()
        assert (later(2), len(later.stats.cache_hits)) == (4, hits)


def test_a_file_that_can_be_neither_read_nor_replaced(kernel):
    first = kernel()
    first(1)
    (path,) = files(first)
    path.unlink()
    (path / "in the way").mkdir(parents=True)
    assert kernel()(2) == 4
    assert list(path.parent.glob("twice*py3*.*.*")) == [path]


def test_code_for_other_types_or_another_processor_is_never_loaded(kernel):
    first = kernel()
    assert (first(1), first(0.25)) == (2, 0.5)
    one, other = files(first)
    contents = one.read_bytes(), other.read_bytes()
    other.write_bytes(contents[0])
    one.write_bytes(contents[1])
    later = kernel()
    assert (later(1), later(0.25), len(later.stats.cache_hits)) == (2, 0.5, 0)


def test_a_change_in_what_a_kernel_calls_renews_it(kernel):
    kernel("before")(1)
    later = kernel("after")
    assert (later(1), len(later.stats.cache_hits)) == (2, 0)


TRAIN = """
import gymnasium as gym, devrl_envs, devrl_sb3
for name in ("NFAC", "CACLA", "StochasticAC", "ThesisDDPG", "RandomSearch"):
    env = gym.make("DevRL/HalfCheetah-v0", max_episode_steps=4)
    small = {"batch_size": 2, "learning_starts": 2, "buffer_size": 9} if name == "ThesisDDPG" else {}
    small |= {"development": [{"limb": "ankles", "control": 1}], "policy_kwargs": {"net_arch": [3]}}
    model = getattr(devrl_sb3, name)("MlpPolicy", env, seed=0, **small)
    print(*model.learn(8).policy.parameters_to_vector())
for env in map(gym.make, devrl_envs.ENV_IDS):
    env.reset(seed=0)
    print(*env.step([0.5] * env.action_space.shape[0])[0])
"""


@pytest.mark.slow
def test_with_numba_switched_off_the_same_kernels_run_as_python():
    compiled, interpreted = (
        subprocess.check_output([sys.executable, "-c", TRAIN], env=os.environ | {"NUMBA_DISABLE_JIT": switch})
        for switch in "01"
    )
    np.testing.assert_allclose(np.array(interpreted.split(), float), np.array(compiled.split(), float), atol=1e-4)
