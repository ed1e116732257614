import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from stable_baselines3.common.vec_env import SubprocVecEnv, VecEnvWrapper

from tests.toys import ALL, Limbed, Spaced, received, reloaded, several, small

TAIL = {"limb": "tail", "control": 100}


@pytest.mark.parametrize("name", ["NFAC", "DevTD3"])
@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"limb": "tails", "control": 1}, r"unknown limb 'tails' \(did you mean 'tail'\?\); known: arm, tail"),
        ({"limb": "tail", "contol": 1}, "unknown key 'contol' .did you mean 'control'"),
        ({"actions": [3], "control": 1}, "action 3 is out of range"),
        ({"observations": [4], "perceive": 1}, "observation 4 is out of range"),
        ({"actions": [-1], "control": 1}, "actions should be greater than or equal to 0"),
        ({"actions": [1, 1], "control": 1}, "action 1 is named twice"),
        ({"actions": [0], "control": 1}, r"action 0 is named twice, first in development\[0\]"),
        ({"limb": "arm", "control": 1}, "named twice"),
        ({"limb": "tail", "control": -1}, "control should be greater than or equal to 0"),
        ({"limb": "tail", "control": 1.5}, "control"),
        ({"limb": "tail", "control": True}, "control"),
        ({"limb": "tail", "control": "later"}, "'never' or 'auto'"),
        ({"limb": "tail", "perceive": 5, "control": 4}, "before it is perceived"),
        ({"limb": "tail", "perceive": "never", "control": 4}, "before it is perceived"),
        ({"limb": "tail", "perceive": "never", "control": "auto"}, "before it is perceived"),
        ({"limb": "tail", "perceive": "auto", "control": 4}, "before it is perceived"),
        ({"limb": "tail", "actions": [1]}, "either a limb or joints or indices"),
        ({"control": 1}, "either a limb or joints or indices"),
        ({"observations": [0], "control": 1}, "no actions"),
        ({"limb": "tail", "control": 1, "unit": "days"}, "unit"),
        ({"limb": "tail", "control": 1, "stochastic": True, "reset": True}, "reset"),
        ({"limb": "tail", "control": "auto", "stochastic": True}, "stochastic"),
        ({"limb": "tail", "control": 1, "max_episodes": 900}, "for 'auto' points"),
        ({"limb": "tail", "control": "auto", "min_episodes": 9, "max_episodes": 8}, "above max_episodes"),
        ({"limb": "tail", "control": 1, "neutral": 0.8}, "exclude the neutral 0.8"),
        ({"limb": "tail", "control": 1, "neutral": [0, 0]}, "2 values for 1 actions"),
        ("tail", "mapping"),
    ],
)
def test_a_bad_entry_is_refused_in_one_line_that_names_it(name, entry, message):
    with pytest.raises(ValueError, match=message) as error:
        small(name, development=[{"limb": "arm", "control": 1}, entry])
    assert str(error.value).startswith("development[1] = ")
    assert "\n" not in str(error.value)


@pytest.mark.parametrize("name", ALL)
def test_every_algorithm_checks_in_its_constructor_and_in_a_load(name):
    with pytest.raises(ValueError, match="should be a list"):
        small(name, development=TAIL)
    with pytest.raises(ValueError, match="give its neutral value"):
        small(name, Limbed(low=0.2), development=[TAIL])
    with pytest.raises(ValueError, match="unknown limb"):
        reloaded(small(name), env=Limbed(), development=[{"limb": "wing"}])


def test_an_environment_without_limbs_is_told_to_use_indices():
    with pytest.raises(ValueError, match="by index"):
        small("NFAC", gym.make("Pendulum-v1"), development=[TAIL])


def test_a_malformed_limb_is_refused():
    env = Limbed()
    env.limbs["tail"] = {"observation": [3], "actions": [2]}
    with pytest.raises(ValueError, match="should map 'observations' and 'actions'"):
        small("NFAC", env, development=[TAIL])


@pytest.mark.parametrize("space", [spaces.Box(0, 1, (2, 2)), spaces.Discrete(3)])
def test_indices_need_a_flat_box(space):
    with pytest.raises(ValueError, match="can't address the observation space"):
        small("NFAC", Spaced(space), development=[{"observations": [0], "perceive": 1}])


def test_ppo_refuses_stochastic_layers():
    with pytest.raises(ValueError, match="'tail' can't be stochastic"):
        small("DevPPO", development=[TAIL | {"stochastic": True}])


def reverse(values):
    return values[::-1].copy()


class ReverseActions(gym.Wrapper):
    def step(self, action):
        return self.env.step(reverse(action))


class ReverseObservations(gym.Wrapper):
    def step(self, action):
        observation, *rest = self.env.step(action)
        return reverse(observation), *rest


class Bonus(gym.Wrapper):
    def step(self, action):
        observation, reward, *rest = self.env.step(action)
        return observation, reward + 1, *rest


@pytest.mark.parametrize(
    "wrap",
    [
        lambda env: gym.wrappers.TransformObservation(env, reverse, env.observation_space),
        lambda env: gym.wrappers.TransformAction(env, reverse, env.action_space),
        lambda env: gym.wrappers.RescaleAction(env, np.float32(-1), np.float32(1)),
        lambda env: gym.wrappers.FlattenObservation(gym.wrappers.FrameStackObservation(env, 2)),
    ],
)
def test_a_wrapper_that_transforms_is_refused_for_names_but_not_for_indices(wrap):
    env = wrap(Limbed())
    with pytest.raises(ValueError, match=f"the wrapper {type(env).__name__} may change"):
        small("NFAC", env, development=[TAIL])
    assert small("NFAC", env, development=[{"actions": [2], "control": 9}]).policy.body.motors.shares[2] == 0


@pytest.mark.parametrize("name", ["NFAC", "DevPPO"])
@pytest.mark.parametrize("wrapper", [ReverseActions, ReverseObservations])
def test_a_plain_wrapper_that_reorders_is_caught_on_the_first_step(name, wrapper):
    model = small(name, Bonus(wrapper(Bonus(Limbed()))), development=[TAIL])
    with pytest.raises(ValueError, match=f"the wrapper {wrapper.__name__} may change"):
        model.learn(10)
    assert model.num_timesteps == 0


@pytest.mark.parametrize(
    "wrap",
    [Bonus, gym.wrappers.NormalizeObservation, gym.wrappers.NormalizeReward, gym.wrappers.RecordEpisodeStatistics],
)
def test_a_wrapper_that_keeps_the_indices_is_accepted(wrap):
    assert not received(small("NFAC", wrap(Limbed()), development=[TAIL]).learn(10))[:, 2].any()


def test_passing_on_the_inner_limbs_is_no_declaration():
    class Forwarding(gym.wrappers.TransformAction):
        def __getattr__(self, name):
            return self.env.limbs if name == "limbs" else object.__getattribute__(self, name)

    with pytest.raises(ValueError, match="the wrapper Forwarding may change"):
        small("NFAC", Forwarding(Limbed(), reverse, None), development=[TAIL])


def test_the_wrappers_of_gym_make_are_accepted():
    env = gym.make("Reacher-v5")
    env.unwrapped.limbs = {"elbow": {"observations": [1, 3, 7], "actions": [1]}}
    small("NFAC", env, development=[{"limb": "elbow", "control": 9}]).learn(5)
    assert (env.unwrapped.data.ctrl != 0).tolist() == [True, False]


def test_a_wrapper_may_declare_its_own_limbs():
    env = ReverseActions(Limbed())
    env.limbs = {"tail": {"observations": [3], "actions": [0]}}
    assert not received(small("NFAC", env, development=[TAIL]).learn(10))[:, 2].any()


def test_an_unknown_vec_wrapper_is_refused():
    class Mine(VecEnvWrapper):
        reset = step_wait = None

    with pytest.raises(ValueError, match="the wrapper Mine may change"):
        small("NFAC", Mine(several(1)), development=[TAIL])


def test_another_environment_must_have_the_same_limbs():
    model, other = small("NFAC", development=[TAIL]), Limbed()
    other.limbs["tail"]["actions"] = [1]
    with pytest.raises(ValueError, match=r"'tail' is .* in this environment"):
        model.set_env(other)
    with pytest.raises(ValueError, match=r"'tail' is .* in this environment"):
        reloaded(model, env=other)


@pytest.mark.slow
def test_limbs_and_wrappers_are_seen_across_processes():
    env = SubprocVecEnv([lambda: Bonus(Limbed())] * 2)
    actions = received(small("NFAC", env, development=[{"limb": "tail", "control": 2}]).learn(20), 1)
    env.close()
    assert (actions[:, 2] != 0).tolist() == [False] * 5 + [True] * 5
    env = SubprocVecEnv([lambda: gym.wrappers.RescaleAction(Limbed(), np.float32(-1), np.float32(1))])
    with pytest.raises(ValueError, match="RescaleAction"):
        small("NFAC", env, development=[TAIL])
    env.close()


@pytest.mark.parametrize("name", ["NFAC", "DevPPO"])
def test_a_point_in_episodes_is_not_awaited_for_ever_where_none_ends(name, monkeypatch):
    monkeypatch.setattr("devrl_sb3.training.episodes.LONGEST_EPISODE", 50)
    small(name, Limbed(length=10**9), development=[{"limb": "tail", "control": 70, "unit": "steps"}]).learn(80)
    with pytest.raises(ValueError, match="development counts episodes, and none has ended"):
        small(name, Limbed(length=10**9), development=[{"limb": "tail", "control": 1}]).learn(300)
