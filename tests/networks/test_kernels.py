import numpy as np

from devrl_sb3.networks import kernels


def test_tanh_is_within_one_rounding_of_the_true_value_and_keeps_nan():
    sizes = np.concatenate([np.geomspace(1e-30, 1e30, 20_000), np.linspace(0, 12, 200_000), [np.inf]])
    x = np.concatenate([sizes, -sizes]).astype(np.float32)
    found, exact = x.copy(), np.tanh(x.astype(float))
    kernels._activate(found, kernels.TANH)
    assert (np.abs(found - exact) <= 0.51 * np.spacing(np.abs(found))).all()
    assert np.abs(found).max() == 1
    assert np.isnan(kernels.tanh(np.float32("nan")))
