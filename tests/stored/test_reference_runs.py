"""The same seed and settings go on giving the same run."""

from pathlib import Path

import numpy as np
import pytest

from tests.stored.reference_runs import RUNS


@pytest.mark.parametrize("name", RUNS)
def test_a_run_ends_with_the_weights_of_its_reference(name):
    with np.load(Path(__file__).with_name("reference-runs.npz")) as references:
        np.testing.assert_allclose(RUNS[name](), references[name], atol=2e-4)
