import math

import pytest
import torch
from torch import nn

from devrl_sb3 import DevelopmentalLayer


@pytest.mark.parametrize(
    ("stochastic", "episode", "expected"),
    [
        (False, 0, [1, 0, 0]),
        (False, 3, [1, 0, 0]),
        (False, 4, [1, 1, 0]),
        (True, 0, [1, 0, 0]),
        (True, 1, [1, 0.25, 0]),
        (True, 9, [1, 1, 0]),
    ],
)
def test_openness_follows_the_points(stochastic, episode, expected):
    layer = DevelopmentalLayer(3, {0: 0, 1: 4, 2: math.inf}, stochastic)
    layer.develop(episode)
    assert layer.openness.tolist() == expected


def test_a_locked_input_gives_its_neutral_and_no_gradient_even_if_it_is_not_finite():
    x = torch.tensor([[2.0, math.nan]], requires_grad=True)
    output = DevelopmentalLayer(2, {1: 5}, neutral=0.5)(x)
    output.sum().backward()
    assert output.tolist() == [[2, 0.5]]
    assert x.grad.tolist() == [[1, 0]]


def test_training_draws_for_each_sample_without_rescaling_and_evaluation_multiplies():
    torch.manual_seed(0)
    layer, x = DevelopmentalLayer(2, {1: 4}, stochastic=True), torch.full((4000, 2), 2.0)
    layer.develop(1)
    drawn = layer(x)
    assert drawn[:, 1].unique().tolist() == [0, 2]
    assert drawn.mean(dim=0).tolist() == pytest.approx([2, 0.5], abs=0.05)
    assert layer.eval()(x[:1]).tolist() == [[2, 0.5]]


def test_it_has_nothing_to_train_and_its_state_is_saved():
    trained, fresh = (nn.Sequential(DevelopmentalLayer(2, {0: 1, 1: 5})) for _ in range(2))
    trained[0].develop(2)
    fresh.load_state_dict(trained.state_dict())
    assert not list(trained.parameters())
    assert fresh(torch.ones(2)).tolist() == [1, 0]


@pytest.mark.parametrize(("points", "named"), [({2: 1}, "index 2"), ({-1: 1}, "index -1"), ({0: -1}, "-1")])
def test_bad_points_are_refused(points, named):
    with pytest.raises(ValueError, match=named):
        DevelopmentalLayer(2, points)


@pytest.mark.parametrize("openness", [[1], [0, 2], [0, math.nan]])
def test_bad_openness_is_refused(openness):
    with pytest.raises(ValueError, match="2 numbers"):
        DevelopmentalLayer(2).set_openness(openness)
