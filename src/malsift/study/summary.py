"""From cells to means, stability and rank tests."""

from collections.abc import Sequence

import msgspec
import numpy as np

from malsift.study.cells import LOWER_IS_BETTER, Cell, Outcome
from malsift.study.statistics import RankTests, rank_tests, stability


class Summary(msgspec.Struct):
    dataset: str
    method: str
    mean: dict[str, float]
    sd: dict[str, float]
    evaluations: float
    stability: float | None


class Study(msgspec.Struct, kw_only=True):
    metric: str
    datasets: list[str]
    methods: list[str]
    repeats: int
    summaries: list[Summary]
    tests: RankTests | None  # None where there is nothing to rank over
    cells: list[Cell]

    def outcomes(self, dataset: str, method: str) -> list[Outcome]:
        return [cell.outcome for cell in self.cells if (cell.dataset, cell.method) == (dataset, method)]

    def values(self, dataset: str, method: str) -> list[float]:
        return [outcome.metrics.get(self.metric, np.nan) for outcome in self.outcomes(dataset, method)]


def summarise(cells: Sequence[Cell], metric: str) -> Study:
    datasets, methods = (list(dict.fromkeys(getattr(cell, name) for cell in cells)) for name in ("dataset", "method"))
    repeats = 1 + max(cell.repeat for cell in cells)
    study = Study(
        metric=metric, datasets=datasets, methods=methods, repeats=repeats, summaries=[], tests=None, cells=list(cells)
    )
    study.summaries = [
        _summary(dataset, method, study.outcomes(dataset, method)) for dataset in datasets for method in methods
    ]
    values = np.array([[study.values(dataset, method) for method in methods] for dataset in datasets])
    # Repeats on one data set share rows, so they are blocks only where there is no second data set.
    table, blocks = (values.mean(axis=2), "data sets") if len(datasets) > 1 else (values[0].T, "repeats")
    table = table[~np.isnan(table).any(axis=1)]
    if min(table.shape) > 1:
        study.tests = rank_tests(table, methods, metric, metric in LOWER_IS_BETTER, blocks)
    return study


def _summary(dataset: str, method: str, outcomes: list[Outcome]) -> Summary:
    names = dict.fromkeys(name for outcome in outcomes for name in outcome.metrics)
    values = {name: [one.metrics[name] for one in outcomes if name in one.metrics] for name in names}
    subsets = [outcome.features for outcome in outcomes]
    return Summary(
        dataset,
        method,
        mean={name: float(np.mean(own)) for name, own in values.items()},
        sd={name: float(np.std(own, ddof=1)) for name, own in values.items() if len(own) > 1},
        evaluations=float(np.mean([outcome.evaluations for outcome in outcomes])),
        stability=stability(subsets, outcomes[0].n_candidates) if all(subsets) else None,
    )
