import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import softmax

from malsift import SubsetSelector
from malsift.search.nca import nca_objective

from helpers import continuous


def test_objective_and_gradient_equal_the_definition():
    X, y = continuous(70, 6, classes=3)

    def defined(weights):
        distances = np.abs(X[:, None] - X) @ weights**2 + np.diag(np.full(70, np.inf))
        return (softmax(-distances, axis=1) * (y[:, None] == y)).sum() - weights @ weights

    weights = np.linspace(0.3, 1.2, 6)
    value, gradient = nca_objective(X, y, weights, 2)
    assert value == pytest.approx(defined(weights), rel=1e-5)
    assert gradient == pytest.approx(approx_fprime(weights, defined, 1e-6), abs=1e-3)


def test_it_finds_columns_that_matter_only_together():
    X = np.random.default_rng(0).normal(size=(600, 30))
    selector = SubsetSelector("nca", max_features=2).fit(X, X[:, 7] * X[:, 20] > 0)
    assert selector.get_support(indices=True).tolist() == [7, 20]
