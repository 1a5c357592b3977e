import numpy as np
import pytest

from jaxveh_fitting.uncertainty import confounded, interval, resample


@pytest.mark.parametrize("groups", [8, 40])
def test_the_interval_of_a_mean_covers_the_truth(groups):
    data = np.random.default_rng(0).normal(size=(groups, 2000))
    low, high = interval(resample(groups, 200, 0) @ data / groups, groups)
    assert 0.92 < np.mean((low < 0) & (high > 0)) < 0.975


def test_parameters_that_act_alike_are_named():
    a, b, c = np.random.default_rng(0).normal(size=(3, 100))
    jacobian = np.stack([a, b, 1e3 * a + c, 0 * a, c**2])
    found = confounded(jacobian @ jacobian.T, ["front", "mass", "rear", "unused", "drag"])
    assert sorted(found) == [("front", "rear"), ("unused",)]
