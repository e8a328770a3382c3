"""The forest and the single tree as the scorer's engine."""

import numpy as np

from malsift.runtime.workers import parallel_map
from malsift.scoring.engine import Task
from malsift.scoring.forest.forest import Forest
from malsift.scoring.packing import PackedTable


class ForestEngine:
    PARAMS = frozenset({"n_estimators"})
    single = False

    def __init__(self, task: Task) -> None:
        self.folds, self.n_trees = task.folds, 1 if self.single else task.params.get("n_estimators", 100)
        self.forest = Forest(PackedTable(task.X, task.train_rows), task.y, task.n_classes, task.seed, self.single)

    def predict(self, columns: np.ndarray) -> np.ndarray:
        return self.forest.shares(columns, self.folds, self.n_trees, winner_only=True).argmax(axis=1)

    def probabilities(self, columns: np.ndarray, n_jobs: int | None) -> np.ndarray:
        by_fold = parallel_map(lambda fold: self.forest.shares(columns, [fold], self.n_trees), self.folds, n_jobs)
        return np.concatenate(list(by_fold))


class TreeEngine(ForestEngine):
    PARAMS = frozenset()
    single = True
