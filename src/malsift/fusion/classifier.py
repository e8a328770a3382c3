"""Any scikit-learn classifiers, fused by a type-3 fuzzy system whose consequents ICGO tunes."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import _safe_indexing, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from malsift.data.splits import Rows
from malsift.fusion.rules import LabelRules, ProbabilityRules
from malsift.runtime.errors import MalsiftError, choose
from malsift.runtime.seeds import as_seed
from malsift.runtime.workers import parallel_map
from malsift.scoring.learners import class_probabilities
from malsift.scoring.scorer import as_folds
from malsift.search.minimize import minimize

_RULES: dict[str, Any] = {"probabilities": ProbabilityRules, "labels": LabelRules}
_F1_SHARE = {"both": 0.5, "f1": 1.0, "accuracy": 0.0}


class FuzzyFusionClassifier(ClassifierMixin, BaseEstimator):
    """`estimators` are classifiers, or (name, classifier) pairs. docs/python.md describes the other parameters.

    The rules are built and tuned on out-of-fold predictions; the members are then refitted on all rows.
    """

    def __init__(
        self,
        estimators: list[Any],
        random_state: Any = 0,
        *,
        inputs: str = "probabilities",
        spread: float = 0.0,
        objective: str = "both",
        cv: Any = 5,
        max_evaluations: int = 6000,
        n_jobs: int | None = None,
    ) -> None:
        self.estimators = estimators
        self.random_state = random_state
        self.inputs = inputs
        self.spread = spread
        self.objective = objective
        self.cv = cv
        self.max_evaluations = max_evaluations
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> "FuzzyFusionClassifier":
        rules, f1_share = choose("kind of inputs", self.inputs, _RULES), choose("objective", self.objective, _F1_SHARE)
        if not self._members():
            raise MalsiftError("estimators must hold at least one classifier")
        cells, y = validate_data(self, X, y, accept_sparse="csr", dtype=None, ensure_all_finite=False)
        X, seed = X if hasattr(X, "columns") else cells, as_seed(self.random_state)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise MalsiftError("y has 1 class only; at least two are needed")
        everything = np.arange(len(y))
        if not isinstance(self.cv, int):
            folds = as_folds(self.cv, X, codes, seed)
        else:
            rows = Rows.of_matrix(cells, codes) if cells.dtype.kind in "biuf" else Rows.of(codes, everything)
            folds = rows.folds(self.cv, seed) or [(everything, everything)]  # too few rows to hold any out

        def fitted(rows: np.ndarray) -> list[Any]:
            return [clone(member).fit(_safe_indexing(X, rows), y[rows]) for member in self._members()]

        by_fold = parallel_map(
            lambda fold: self._predictions(fitted(fold[0]), _safe_indexing(X, fold[1])), folds, self.n_jobs
        )
        predictions, truth = np.concatenate(by_fold, axis=1), codes[np.concatenate([valid for _, valid in folds])]
        self.rules_ = rules(predictions, truth, self.spread, np.random.default_rng(seed))
        fired, starts = self.rules_.fire(predictions), self.rules_.starts
        self.consequents_ = minimize(
            lambda consequents: _costs(self.rules_.decide(fired, consequents), truth, len(self.classes_), f1_share),
            [self.rules_.bounds] * starts.shape[1],
            "icgo",
            self.max_evaluations,
            seed,
            vectorized=True,
            x0=starts,
            options={"agents": 30},
        ).x
        self.estimators_ = fitted(everything)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """The system's outputs, scaled to sum to 1. They rank the classes, but are not calibrated."""
        check_is_fitted(self)
        cells = validate_data(self, X, reset=False, accept_sparse="csr", dtype=None, ensure_all_finite=False)
        predictions = self._predictions(self.estimators_, X if hasattr(X, "columns") else cells)
        return self.rules_.scores(self.rules_.fire(predictions), self.consequents_)

    def predict(self, X: Any) -> np.ndarray:
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]

    def _members(self) -> list[Any]:
        return [member[1] if isinstance(member, tuple) else member for member in self.estimators]

    def _predictions(self, members: list[Any], X: Any) -> np.ndarray:
        places = (np.searchsorted(self.classes_, member.classes_) for member in members)
        return np.array(
            [
                class_probabilities(member, X, own, len(self.classes_))
                for member, own in zip(members, places, strict=True)
            ]
        )

    def __sklearn_tags__(self) -> Any:
        tags, own = super().__sklearn_tags__(), [get_tags(member).input_tags for member in self._members()]
        tags.input_tags.sparse, tags.input_tags.allow_nan = (
            all(one.sparse for one in own),
            all(one.allow_nan for one in own),
        )
        return tags


def _costs(said: np.ndarray, truth: np.ndarray, n_classes: int, f1_share: float) -> np.ndarray:
    """One minus a blend of accuracy and macro F1, for each row of `said`."""
    cells = (np.arange(len(said))[:, None] * n_classes + truth) * n_classes + said
    confusions = np.bincount(cells.ravel(), minlength=len(said) * n_classes**2).reshape(-1, n_classes, n_classes)
    right = confusions.diagonal(axis1=1, axis2=2)
    f1 = 2 * right / np.maximum(1, confusions.sum(axis=1) + confusions.sum(axis=2))
    return 1 - f1_share * f1.mean(axis=1) - (1 - f1_share) * right.sum(axis=1) / len(truth)
