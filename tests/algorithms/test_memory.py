import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stable_baselines3.common.vec_env import VecNormalize

from devrl_sb3.algorithms.memory import Batch, Memory
from tests.toys import Limbed, several, small


@given(st.lists(st.integers(1, 6), min_size=1, max_size=12), st.integers(1, 15), st.none() | st.integers(1, 4))
def test_the_memory_keeps_the_latest_transitions_in_one_allocation(lengths, capacity, trajectories):
    memory, episodes, addresses = Memory(capacity, trajectories), [], set()
    for length in lengths:
        rewards = sum(map(len, episodes)) + np.arange(length)
        episodes.append(rewards)
        memory.add(Batch(*[rewards] * 8, ends=rewards == rewards[-1]))
        expected = np.concatenate(episodes[-(trajectories or len(episodes)) :])[-capacity:]
        assert memory.contents().rewards.tolist() == expected.tolist()
        addresses.add(memory.contents().rewards.ctypes.data)
    assert len(addresses) == 1


def remembered(model):
    if hasattr(model, "memory"):
        batch = model.memory.contents()
        return batch.observations, batch.next_observations, batch.rewards
    memory = model.replay_buffer
    return tuple(each[: memory.pos, 0] for each in (memory.observations, memory.next_observations, memory.rewards))


WITH_MEMORY = pytest.mark.parametrize(
    ("name", "settings"), [("NFAC", {"trace": "retrace"}), ("NFACQ", {}), ("ThesisDDPG", {})]
)


@WITH_MEMORY
def test_a_memory_is_saved_apart(name, settings, tmp_path):
    model, fresh = small(name, **settings).learn(15), small(name, **settings)
    model.save_replay_buffer(tmp_path / "memory")
    fresh.load_replay_buffer(tmp_path / "memory", truncate_last_traj=True)
    for theirs, ours in zip(remembered(model), remembered(fresh.learn(5)), strict=True):
        assert len(ours) == 20
        assert np.array_equal(ours[:15], theirs)
    with pytest.raises(ValueError, match="spaces"):
        small(name, "Pendulum-v1", **settings).load_replay_buffer(tmp_path / "memory")


@WITH_MEMORY
def test_under_vec_normalize_a_memory_holds_raw_experience_and_trains_on_normalised(name, settings):
    model, seen = small(name, VecNormalize(several(1, tail_sensor=lambda x: x + 100)), **settings), []
    fit = model._fit_critic
    model._fit_critic = lambda *args: (seen.append(model._critic._latest[0]), fit(*args))
    observations, following, rewards = remembered(model.learn(10))
    env = Limbed(tail_sensor=lambda x: x + 100)
    np.testing.assert_allclose(observations[0], env.reset(seed=0)[0])
    for step, action in enumerate(model.get_env().get_attr("received")[0][:5]):
        observation, reward, *_ = env.step(action)
        np.testing.assert_allclose(following[step], observation, atol=1e-4)
        assert rewards[step] == pytest.approx(reward)
    assert np.abs(seen[-1]).max() < 5
