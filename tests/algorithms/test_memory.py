import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stable_baselines3.common.vec_env import VecNormalize

from devrl_sb3.algorithms.memory import Batch, Memory
from devrl_sb3.maths.replay import empty_sample, recall, remember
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
    settings = settings | {"policy_kwargs": {"normalize_critic_input": False}}
    model, seen = small(name, VecNormalize(several(1, tail_sensor=lambda x: x + 100)), **settings), []
    model.policy.critic.dense[0].register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0][:, :4].detach()))
    observations, following, rewards = remembered(model.learn(10))
    env = Limbed(tail_sensor=lambda x: x + 100)
    np.testing.assert_allclose(observations[0], env.reset(seed=0)[0])
    for step, action in enumerate(model.get_env().get_attr("received")[0][:5]):
        observation, reward, *_ = env.step(action)
        np.testing.assert_allclose(following[step], observation, atol=1e-4)
        assert rewards[step] == pytest.approx(reward)
    assert seen[-1].abs().max() < 5


@given(
    st.lists(st.tuples(*[st.sampled_from(["on", "on", "terminated", "truncated"])] * 2), min_size=1, max_size=20),
    st.integers(1, 8),
    st.integers(1, 5),
)
def test_a_recalled_return_follows_one_trajectory_and_stops_at_its_end(endings, capacity, n_steps):
    """An observation, an action and a reward each name their step and their environment."""
    shapes = [(1,), (1,), (), (1,), (), ()]
    memory = tuple(np.zeros((capacity, 2, *shape), np.float32) for shape in shapes)
    for time, ending in enumerate(np.array(endings)):
        names = np.float32([[time + 1], [time + 101]])
        remember(memory, time % capacity, (names, names, names[:, 0], -names, ending == "terminated", ending != "on"))
    size = min(len(endings), capacity)
    sample = empty_sample(memory, 2 * size, n_steps)
    recall(memory, size, (len(endings) - 1) % capacity, (np.arange(2 * size) + 0.5) / (2 * size), sample)

    assert sorted(sample[0].ravel()) == [t + env for env in (1, 101) for t in range(len(endings) - size, len(endings))]
    for (first,), (action,), rewards, (last,), terminated, length in zip(*sample, strict=True):
        env, start = divmod(int(first) - 1, 100)
        ahead = [each[env] for each in endings[start : start + n_steps]]
        expected = next((index + 1 for index, each in enumerate(ahead) if each != "on"), len(ahead))
        assert (action, length, last) == (first, expected, -(first + expected - 1))
        assert rewards.tolist() == [first + index if index < expected else 0 for index in range(n_steps)]
        assert terminated == (ahead[expected - 1] == "terminated")


def cuts(model):
    return np.flatnonzero(model.replay_buffer.timeouts).tolist()


def test_no_return_runs_across_a_reset_or_an_unlock():
    model = small("ThesisDDPG", development=[{"limb": "tail", "control": 2, "unit": "steps"}]).learn(8).learn(7)
    assert [cut for cut in cuts(model) if cut < 15] == [1, 4, 7, 12]


def test_a_stored_memory_without_marks_gets_them_when_it_is_loaded(tmp_path):
    model, fresh = small("ThesisDDPG").learn(12), small("ThesisDDPG")
    model.replay_buffer.timeouts[:] = 0
    model.save_replay_buffer(tmp_path / "memory")
    fresh.load_replay_buffer(tmp_path / "memory")
    assert [cut for cut in cuts(fresh) if cut < 12] == [4, 9, 11]
