import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint

from malsift import MalsiftError, minimize
from malsift.search.continuous import METHODS
from malsift.search.continuous.chaos_game import wavelet
from malsift.study.engineering import PROBLEMS

CENTRE, BOUNDS = np.array([31.0, -57, 12, 80, -5]), [(-100, 100)] * 5


def shifted_sphere(x):
    return ((x - CENTRE) ** 2).sum(axis=-1)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_keeps_budget_and_bounds_and_repeats(method):
    seen = []

    def recorded(x):
        seen.append(x)
        return shifted_sphere(x)

    result = minimize(recorded, BOUNDS, method, 3001)
    assert len(seen) == result.nfev == 3001
    assert np.abs(seen).max() <= 100
    assert result.fun == shifted_sphere(result.x) == shifted_sphere(np.array(seen)).min()
    assert np.array_equal(
        minimize(shifted_sphere, Bounds([-100] * 5, [100] * 5), method, 3001, vectorized=True).x, result.x
    )


def test_aoa_finds_an_optimum_at_the_origin():
    """Its multiplying moves draw it there, so elsewhere it does worse than random points."""
    assert minimize(lambda x: (x**2).sum(axis=1), BOUNDS, "aoa", 9000, vectorized=True).fun < 1e-9


@pytest.mark.parametrize("method", [method for method in METHODS if method != "aoa"])
def test_every_other_method_beats_random_points_away_from_the_origin(method):
    found = [minimize(shifted_sphere, BOUNDS, method, 9000, seed, vectorized=True).fun for seed in range(7)]
    drawn = [shifted_sphere(np.random.default_rng(seed).uniform(-100, 100, (9000, 5))).min() for seed in range(7)]
    assert np.median(found) < np.median(drawn)


def test_golden_wavelet_and_the_released_form():
    assert wavelet(np.array(0.5), np.array(4)) == pytest.approx(-0.353503, abs=1e-6)
    assert minimize(shifted_sphere, BOUNDS, vectorized=True, options={"released": True}).fun < 1e-6


POINTS = {
    "pressure vessel": (0.778169, 0.384649, 40.319619, 200),
    "spring": (0.051689, 0.356718, 11.28898),
    "welded beam": (0.205730, 3.470489, 9.036624, 0.205730),
    "three-bar truss": (0.788675, 0.408248),
    "car side impact": (0.5, 1.116366, 0.5, 1.302197, 0.5, 1.5, 0.5, 0.345, 0.192, -19.56154, 0),
}


@pytest.mark.parametrize("name", PROBLEMS)
def test_icgo_comes_within_a_percent_of_each_known_optimum(name):
    problem, point = PROBLEMS[name], np.array([POINTS[name]])
    assert problem.value(point)[0] == pytest.approx(problem.optimum, rel=1e-5)
    assert problem.constraints(point).max() == pytest.approx(0, abs=2e-5)  # the points are rounded
    runs = [
        minimize(problem.value, problem.bounds, random_state=seed, constraints=problem.constraints, vectorized=True)
        for seed in range(10)
    ]
    best = min((run for run in runs if run.success), key=lambda run: run.fun)
    assert problem.constraints(best.x[None]).max() <= 0
    assert 1 - 1e-5 <= best.fun / problem.optimum <= 1.01


@pytest.mark.parametrize(
    "constraint", [lambda x: 1 - x.sum(), LinearConstraint([[1, 1]], 1), NonlinearConstraint(np.sum, 1, 5)]
)
def test_constraints_in_each_form(constraint):
    assert minimize(lambda x: x @ x, [(-2, 2)] * 2, max_evaluations=6000, constraints=constraint).x == pytest.approx(
        [0.5, 0.5], abs=0.01
    )


def test_a_start_nan_and_no_feasible_point():
    assert minimize(shifted_sphere, BOUNDS, max_evaluations=1, x0=CENTRE).fun == 0
    assert minimize(lambda x: np.nan if x[0] < 0 else x[0], [(-1, 1)], max_evaluations=2000).fun == pytest.approx(
        0, abs=1e-3
    )
    result = minimize(np.sum, [(0, 1)], max_evaluations=500, constraints=lambda x: 3 - x[0])
    assert (result.success, result.constr_violation) == (False, 2)
    with pytest.raises(MalsiftError, match="choose from icgo, cgo"):
        minimize(np.sum, BOUNDS, "nelder-mead")
    with pytest.raises(MalsiftError, match="one value for each"):
        minimize(np.sum, BOUNDS, vectorized=True)


def test_reproduce_icgo(cli, tmp_path):
    suites = cli("reproduce", "icgo", "--evaluations", 130, "--repeats", 1, "-o", tmp_path, "--json").json["suites"]
    assert [(len(suite["runs"]), suite["tests"]["control"]) for suite in suites] == [
        (50, "icgo"),
        (290, "icgo"),
        (100, "icgo"),
    ]
    assert all(
        run["values"][0] is None or run["values"][0] >= run["optimum"] for suite in suites for run in suite["runs"]
    )
    assert len(list(tmp_path.glob("*/ranks.md"))) == 3
