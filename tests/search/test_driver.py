import numpy as np
import pytest

from malsift.search.driver import PROPOSALS_PER_EVALUATION, Batch, Search
from malsift.search.subset.space import SubsetSpace


def make(cost, budget=None, fewest=1, most=8):
    calls = []

    def evaluate(masks, fidelity):
        calls.extend(masks.tolist())
        return np.array([[cost(mask)] for mask in masks], float)

    return Search(SubsetSpace(8, fewest, most, lambda: np.arange(8)), evaluate, 0, budget), calls


def propose(*batches):
    for batch in batches:  # noqa: UP028 - the driver sends scores, which a tuple cannot take
        yield batch


def test_masks_are_repaired_before_they_are_scored():
    search, calls = make(lambda mask: 0, fewest=2, most=3)
    search.run(propose(np.array([[False] * 8, [True] * 8])))
    assert [sum(mask) for mask in calls] == [2, 3]


def test_of_equal_costs_the_smaller_subset_wins():
    search, _ = make(lambda mask: 0.5)
    masks = np.tri(8, dtype=bool)
    assert search.run(propose(masks[[5, 3]], masks[[1]], masks[[4]])).best.sum() == 2


def test_repeats_are_free_and_a_converged_search_ends():
    def stuck(search):
        for _ in search.steps(1):
            yield np.ones((5, 8), bool)

    search, calls = make(lambda mask: 0, budget=20)
    search.run(stuck(search))
    assert (len(calls), search.evaluations, search.proposals) == (1, 1, 20 * PROPOSALS_PER_EVALUATION)


def test_the_budget_cuts_a_batch_short():
    search, calls = make(lambda mask: -mask.sum(), budget=3)
    assert search.run(propose(np.tri(8, dtype=bool))).best.sum() == len(calls) == 3


def test_low_fidelity_and_nan_never_win():
    search, _ = make(lambda mask: np.nan if mask.sum() == 1 else -mask.sum())
    masks = np.tri(8, dtype=bool)
    assert search.run(propose(masks[:3], Batch(masks, "rough"))).best.sum() == 3


def test_ctrl_c_keeps_the_best_so_far():
    def cost(mask):
        if mask.sum() == 8:
            raise KeyboardInterrupt
        return -mask.sum()

    masks = np.tri(8, dtype=bool)
    search = make(cost)[0].run(propose(masks[:4], masks[4:]))
    assert (search.interrupted, search.best.sum()) == (True, 4)
    with pytest.raises(KeyboardInterrupt):
        make(cost)[0].run(propose(masks))
