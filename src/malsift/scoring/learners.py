"""What each learner's name means, as a scikit-learn classifier."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse, special

from malsift.runtime.errors import MalsiftError, choose
from malsift.runtime.extras import import_extra
from malsift.runtime.workers import worker_count

# name: module, class, and settings that differ from the library's defaults
_CLASSES: dict[str, tuple[str, str, dict[str, Any]]] = {
    "forest": ("sklearn.ensemble", "RandomForestClassifier", {}),
    "tree": ("sklearn.tree", "DecisionTreeClassifier", {}),
    "knn": ("sklearn.neighbors", "KNeighborsClassifier", {}),
    "svm": ("sklearn.svm", "SVC", {}),
    "linear-svm": ("sklearn.svm", "LinearSVC", {}),
    "logistic": ("sklearn.linear_model", "LogisticRegression", {}),
    "bayes": ("sklearn.naive_bayes", "GaussianNB", {}),
    "mlp": ("sklearn.neural_network", "MLPClassifier", {}),
    "lightgbm": ("lightgbm", "LGBMClassifier", {"verbose": -1, "deterministic": True, "force_col_wise": True}),
    "xgboost": ("xgboost", "XGBClassifier", {}),
    "extra-trees": ("sklearn.ensemble", "ExtraTreesClassifier", {}),
    "gradient-boosting": ("sklearn.ensemble", "GradientBoostingClassifier", {}),
    "deep-mlp": (
        "sklearn.neural_network",
        "MLPClassifier",
        {"hidden_layer_sizes": (256, 128, 64), "early_stopping": True},
    ),
    "stacking": ("malsift.scoring.stacking", "stacking", {}),
}
LEARNERS = tuple(_CLASSES)
NEEDS_SCALING = ("knn", "svm", "linear-svm", "logistic", "mlp", "deep-mlp", "stacking")
_MOST_DENSE_CELLS = 2**26
_MOST_CELLS_FOR_ONE_THREAD = 2**21

# A name, or any scikit-learn classifier.
Learner = Any


def learner_name(learner: Learner) -> str:
    return learner if isinstance(learner, str) else type(learner).__name__


def is_binary(X: Any) -> bool:
    values = X.data if sparse.issparse(X) else X
    return bool(((values == 0) | (values == 1)).all())


def make_learner(
    learner: Learner, binary: bool, seed: int, params: Mapping[str, Any] | None = None, n_jobs: int = 1
) -> Any:
    """An unfitted classifier. `binary` says that all columns are 0/1, for which naive Bayes is the Bernoulli kind."""
    if isinstance(learner, str):
        module, name, settings = choose("learner", learner, _CLASSES)
        model = getattr(import_extra(module), "BernoulliNB" if learner == "bayes" and binary else name)(**settings)
        if learner in ("forest", "extra-trees", "knn", "lightgbm", "xgboost"):
            model.set_params(n_jobs=n_jobs)
    elif hasattr(learner, "fit") and hasattr(learner, "get_params"):
        from sklearn.base import clone

        model = clone(learner)
    else:
        raise MalsiftError(f"a learner is a scikit-learn classifier or one of {', '.join(LEARNERS)}; got {learner!r}")
    unseeded = [name for name, value in model.get_params().items() if name.endswith("random_state") and value is None]
    return model.set_params(**{**dict.fromkeys(unseeded, seed), **(params or {})})


def class_probabilities(model: Any, X: Any, present: np.ndarray, n_classes: int) -> np.ndarray:
    """`present` gives the column of each class that the model was fitted on. The softmax of margins may stand in."""
    if hasattr(model, "predict_proba"):
        known = model.predict_proba(X)
    elif hasattr(model, "decision_function"):
        margins = model.decision_function(X)
        known = special.softmax(np.column_stack([-margins, margins]) if margins.ndim == 1 else margins, axis=1)
    else:
        known = model.predict(X)[:, None] == model.classes_
    probabilities = np.zeros((len(known), n_classes))
    probabilities[:, present] = known
    return probabilities


def threads_for(X: Any, n_jobs: int | None) -> int:
    """Small fits gain nothing from OpenMP's threads, and crawl when those wait for a busy core."""
    return worker_count(n_jobs) if X.shape[0] * X.shape[1] > _MOST_CELLS_FOR_ONE_THREAD else 1


def for_library(X: Any) -> Any:
    """Dense where that is small, since the libraries are faster on it and all of them take it."""
    if not sparse.issparse(X):
        return X
    if X.shape[0] * X.shape[1] <= max(_MOST_DENSE_CELLS, 2 * X.nnz):
        return X.toarray()
    X = sparse.csr_matrix(X)
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return X
