import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from stable_baselines3 import TD3
from stable_baselines3.common.callbacks import CheckpointCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

from devrl_sb3.maths.replay import recall, remember
from devrl_sb3.training.memory import Episodes, Memory
from tests.toys import Limbed, OnStep, Spaced, several, small


@given(st.lists(st.integers(1, 6), min_size=1, max_size=12), st.integers(1, 15), st.none() | st.integers(1, 4))
def test_the_memory_keeps_the_latest_transitions_in_one_allocation(lengths, capacity, trajectories):
    memory, episodes, addresses = Memory(capacity, trajectories), [], set()
    for length in lengths:
        rewards = sum(map(len, episodes)) + np.arange(length)
        episodes.append(rewards)
        memory.add(Episodes(*[rewards] * 8, ends=rewards == rewards[-1]))
        expected = np.concatenate(episodes[-(trajectories or len(episodes)) :])[-capacity:]
        assert memory.contents().reward.tolist() == expected.tolist()
        addresses.add(memory.contents().reward.ctypes.data)
    assert len(addresses) == 1


def remembered(model):
    if isinstance(model.replay_buffer, Memory):
        batch = model.replay_buffer.contents()
        return batch.obs, batch.next_obs, batch.reward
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
    cursor = np.zeros(2, np.int64)
    for time, ending in enumerate(np.array(endings)):
        names = np.float32([[time + 1], [time + 101]])
        remember(memory, cursor, (names, names, names[:, 0], -names, ending == "terminated", ending != "on"))
    size = min(len(endings), capacity)
    sample = recall(memory, size, (len(endings) - 1) % capacity, (np.arange(2 * size) + 0.5) / (2 * size), n_steps)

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


@pytest.mark.parametrize("name", ["NFACQ", "ThesisDDPG", "CMAES"])
def test_a_checkpoint_has_the_memory(name, tmp_path):
    small(name).learn(30, CheckpointCallback(28, str(tmp_path), save_replay_buffer=True))
    fresh = small(name)
    fresh.load_replay_buffer(tmp_path / "rl_model_replay_buffer_28_steps.pkl")
    assert fresh.replay_buffer.popsize == 4 if name == "CMAES" else len(remembered(fresh)[0]) >= 25


class Ending(Limbed):
    """Its odd episodes are truncated, and its even ones terminated. Its observations are in float64."""

    def __init__(self):
        super().__init__()
        self.observation_space = spaces.Box(-np.inf, np.inf, (4,), np.float64)

    def step(self, action):
        observation, reward, _, ended, info = super().step(action)
        is_even = len(self.received) % 10 == 0
        return observation, reward, ended and is_even, ended and not is_even, info


def absorbing(model):
    memory = model.replay_buffer
    return np.flatnonzero(memory.dones[: memory.size()] * (1 - memory.timeouts[: memory.size()])).tolist()


@pytest.mark.parametrize(
    ("writer", "reader"),
    [("DevTD3", "ThesisDDPG"), ("ThesisDDPG", "DevTD3"), ("ThesisDDPG", "TD3"), ("ThesisDDPG",) * 2],
)
def test_a_truncation_never_becomes_a_termination_in_another_classs_memory(writer, reader, tmp_path):
    small(writer, Ending()).learn(20).save_replay_buffer(tmp_path / "memory")
    model = small("DevTD3", Ending(), cls=TD3) if reader == "TD3" else small(reader, Ending())
    model.load_replay_buffer(tmp_path / "memory")
    assert absorbing(model.learn(10)) == [9, 19, 29]
    assert model.replay_buffer.timeouts[[4, 14, 24]].all()


@pytest.mark.parametrize("name", ["ThesisDDPG", "DevTD3"])
@pytest.mark.parametrize("size", [6, 8, 50])
def test_a_loaded_memory_takes_the_models_size_and_keeps_the_latest(name, size, tmp_path):
    saved = small(name, buffer_size=8).learn(11)
    saved.save_replay_buffer(tmp_path / "memory")
    model = small(name, buffer_size=size, n_steps=2)
    kind = type(model.replay_buffer)
    model.load_replay_buffer(tmp_path / "memory")
    memory = model.replay_buffer
    assert (type(memory), memory.buffer_size, memory.size()) == (kind, size, min(size, 8))
    in_order = np.roll(memory.rewards[: memory.size()], -memory.pos)
    assert np.array_equal(in_order, np.roll(saved.replay_buffer.rewards, -3)[-memory.size() :])


@pytest.mark.parametrize("writer", ["NFACQ", "ThesisDDPG", "CMAES", "DevSAC"])
@pytest.mark.parametrize("reader", ["NFAC", "NFACQ", "ThesisDDPG", "CMAES", "DevTD3"])
def test_a_memory_of_another_kind_is_refused_and_leaves_the_models_own(writer, reader, tmp_path):
    small(writer).learn(30).save_replay_buffer(tmp_path / "memory")
    model = small(reader)
    own = model.replay_buffer
    if writer != reader and not {writer, reader} <= {"ThesisDDPG", "DevSAC", "DevTD3"}:
        with pytest.raises(ValueError, match="memory"):
            model.load_replay_buffer(tmp_path / "memory")
        assert model.replay_buffer is own
    else:
        model.load_replay_buffer(tmp_path / "memory")
        assert model.learn(10).num_timesteps == 10


@WITH_MEMORY
@pytest.mark.parametrize("is_dict", [False, True])
def test_stacked_frames_are_remembered_raw_and_trained_on_as_they_were_seen(name, settings, is_dict):
    box = spaces.Box(50, 60, (2,))
    space = spaces.Dict(a=box, b=box) if is_dict else box
    normalizer = VecNormalize(make_vec_env(lambda: Spaced(space)), training=False)
    for statistics in normalizer.obs_rms.values() if is_dict else [normalizer.obs_rms]:
        statistics.mean[:], statistics.var[:] = (54, 56), (4, 9)
    model, seen = (
        small(name, VecFrameStack(normalizer, 3), "MultiInputPolicy" if is_dict else "MlpPolicy", **settings),
        [],
    )
    model.learn(10, OnStep(lambda callback: seen.append(model.policy.flattener.encode(model._last_obs)[0])))
    observations, following, _ = remembered(model)
    assert observations.min() >= 50
    np.testing.assert_allclose(model._normalization.normalized(observations), seen, atol=1e-5)
    np.testing.assert_allclose(following[:4], observations[1:5])
