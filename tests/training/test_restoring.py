"""A run that is copied, restored, interrupted or continued stays the run that it was."""

import copy

import numpy as np
import pytest
import torch
from rich import get_console
from rl_zoo3.callbacks import ParallelTrainCallback
from stable_baselines3.common.callbacks import CallbackList, ProgressBarCallback

from tests.toys import ALL, OURS, Limbed, OnStep, received, reloaded, small, weights

every = pytest.mark.parametrize("name", ALL)
LATE = [{"limb": "tail", "control": 2}]


class Watched(Limbed):
    """Also records where each episode starts."""

    def __init__(self):
        super().__init__()
        self.starts = []

    def reset(self, **kwargs):
        observation, info = super().reset(**kwargs)
        self.starts.append(tuple(observation))
        return observation, info


@every
@pytest.mark.parametrize("overrides", [{}, {"seed": 0}])
def test_a_run_in_pieces_never_draws_the_same_numbers_and_can_be_repeated(name, overrides):
    def in_pieces():
        envs = [Watched() for _ in range(3)]
        model, draws = small(name, envs[0]), []
        for env in (*envs[1:], None):
            draws.append(model._rng.random() if name in OURS else float(torch.rand(())))
            model = reloaded(model.learn(20), env=env, **overrides)
        return [start for env in envs for start in env.starts] + draws

    drawn = in_pieces()
    assert len(set(drawn)) == len(drawn)
    assert drawn == in_pieces()


@pytest.mark.parametrize("name", ["DevTD3", "DevSAC", "DevPPO"])
def test_loading_a_copy_in_a_callback_leaves_the_run_alone(name):
    def load_a_copy(callback):
        if callback.n_calls % 7 == 0:
            reloaded(callback.model)

    assert np.array_equal(received(small(name).learn(30, OnStep(load_a_copy))), received(small(name).learn(30)))


RESTORERS = {
    "set_parameters": lambda model, early: model.set_parameters(early),
    "load_state_dict": lambda model, early: model.policy.load_state_dict(early["policy"]),
}


@every
@pytest.mark.parametrize("restore", RESTORERS.values(), ids=RESTORERS)
def test_restoring_earlier_weights_leaves_an_open_limb_open(name, restore):
    model = small(name, development=LATE)
    early = copy.deepcopy(model.get_parameters())
    model.learn(40, OnStep(lambda callback: restore(model, early) if callback.n_calls == 23 else None))
    assert received(model)[23:, 2].all()


@pytest.mark.parametrize("name", ["NFAC", "DevTD3"])
def test_restoring_later_weights_leaves_a_locked_limb_locked(name):
    grown = small(name, development=LATE).learn(20).get_parameters()
    model, saved = small(name, development=[{"limb": "tail", "control": "never"}]), []

    def restore(_):
        model.set_parameters(copy.deepcopy(grown))
        saved.append(reloaded(model).policy.body.motors.shares[2])

    assert not received(model.learn(6, OnStep(restore)))[:, 2].any()
    assert not any(saved)


def test_the_zoos_parallel_training_is_refused_where_its_copy_would_not_develop():
    with pytest.raises(ValueError, match="ParallelTrainCallback"):
        small("DevSAC", development=LATE).learn(10, [CallbackList([ParallelTrainCallback()])])


def interrupt(callback):
    if callback.n_calls == 5:
        raise KeyboardInterrupt


@pytest.mark.parametrize("how", ["copied", "interrupted"])
def test_after_half_a_step_no_trajectory_runs_into_the_next_episode(how):
    model, copies = small("NFACQ"), []
    if how == "copied":
        model.learn(5, OnStep(lambda callback: copies.append(copy.deepcopy(model)) if callback.n_calls == 5 else None))
        (model,) = copies
    else:
        with pytest.raises(KeyboardInterrupt):
            model.learn(20, OnStep(interrupt))
    memory = model.learn(10, reset_num_timesteps=False).replay_buffer.contents()
    assert np.flatnonzero(memory.ends).tolist() == [4, 9, 14]


@every
@pytest.mark.parametrize("own_bar", [False, True])
def test_an_interrupted_run_closes_its_progress_bar(name, own_bar):
    with pytest.raises(KeyboardInterrupt) as kept:  # It holds the frames, as a notebook does.
        small(name).learn(20, [OnStep(interrupt), *[ProgressBarCallback()] * own_bar], progress_bar=not own_bar)
    assert kept.traceback
    assert not get_console()._live_stack


@every
def test_a_model_needs_no_float64_on_its_device(name):
    model = small(name, Limbed(dtype=np.float64), development=LATE).learn(20)
    assert all(each.dtype != torch.float64 for each in (*model.policy.parameters(), *model.policy.buffers()))
    assert np.array_equal(weights(reloaded(model)), weights(model))
    if name in OURS:
        assert copy.deepcopy(model.policy).to("meta")(torch.zeros(2, 4, device="meta")).shape == (2, 3)
