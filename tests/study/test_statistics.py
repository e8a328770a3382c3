import csv
from importlib.resources import files

import numpy as np
import pytest
from scipy import stats

from malsift.study.statistics import critical_difference, friedman, holm, rank_tests, stability


def test_golden_values_from_the_aoafs_papers_sizes():
    rows = [
        row
        for row in csv.reader(files("malsift.study.papers").joinpath("aoafs.csv").read_text().splitlines())
        if row[2] == "n_features"
    ]
    tests = rank_tests(
        np.array([row[3:] for row in rows], float).T, [row[1] for row in rows], "size", True, "data sets"
    )
    assert [8 * rank for rank in tests.mean_ranks.values()] == [9, 50.5, 30, 52.5, 40, 44.5, 52, 25.5, 56]
    assert (tests.friedman, tests.friedman_p) == pytest.approx((32.873033, 6.4918e-5), rel=1e-5)
    assert [(test.statistic, test.p) for test in tests.wilcoxon] == [(1, 0.015625)] + [(0, 0.0078125)] * 7
    assert {test.holm_p for test in tests.wilcoxon} == {0.0625}
    assert tests.critical_difference == pytest.approx(4.2472, abs=1e-4)


@pytest.mark.parametrize(("methods", "blocks", "expected"), [(5, 7, 2.30539), (10, 29, 2.5157), (10, 10, 4.2841)])
def test_golden_critical_differences(methods, blocks, expected):
    assert critical_difference(methods, blocks) == pytest.approx(expected, abs=5e-4)  # the sources round q


@pytest.mark.parametrize("seed", range(5))
def test_friedman_equals_scipys_with_ties(seed):
    values = np.random.default_rng(seed).integers(4, size=(9, 5))
    assert friedman(stats.rankdata(values, axis=1)) == pytest.approx(tuple(stats.friedmanchisquare(*values.T)))


def test_holm_and_identical_methods():
    assert holm(np.array([0.04, 0.01, 0.03])) == pytest.approx([0.06, 0.03, 0.06])
    tests = rank_tests(np.ones((4, 2)), ["a", "b"], "accuracy", False, "repeats")
    assert (tests.friedman_p, tests.wilcoxon[0].p) == (1, 1)


def test_stability():
    rng = np.random.default_rng(0)
    assert stability([[1, 2], [1, 2]], 10) == 1
    assert stability([rng.choice(100, 20, replace=False) for _ in range(50)], 100) == pytest.approx(0, abs=0.02)
    assert stability([[0, 1, 2], [0, 1, 3]], 10) == pytest.approx((2 * 10 - 9) / (3 * 7))  # Kuncheva's, for equal sizes
