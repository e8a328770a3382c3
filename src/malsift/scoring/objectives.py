"""What a search minimises: `objective(y_true, y_pred, mask)`. In these, class 0 is the benign one."""

from collections.abc import Callable

import numpy as np

Objective = Callable[[np.ndarray, np.ndarray, np.ndarray], float]


def error(truth: np.ndarray, predicted: np.ndarray, mask: np.ndarray) -> float:
    return np.count_nonzero(truth != predicted) / len(truth)


def error_and_size(truth: np.ndarray, predicted: np.ndarray, mask: np.ndarray) -> float:
    """The usual wrapper cost; AOAFS, Eq. 11."""
    return 0.99 * error(truth, predicted, mask) + 0.01 * np.count_nonzero(mask) / len(mask)


def _rates(truth: np.ndarray, predicted: np.ndarray) -> tuple[float, float, int]:
    """Recall, the false-alarm rate, and the number of benign rows."""
    passed, alarms, missed, caught = np.bincount(2 * (truth > 0) + (predicted > 0), minlength=4).tolist()
    return caught / max(1, caught + missed), alarms / max(1, alarms + passed), max(1, alarms + passed)


def rates_and_size(truth: np.ndarray, predicted: np.ndarray, mask: np.ndarray) -> float:
    """The Owl paper's weights, on misses, false alarms and size."""
    recall, fpr, _ = _rates(truth, predicted)
    return 0.48 * (1 - recall) + 0.48 * fpr + 0.04 * np.count_nonzero(mask) / len(mask)


def owl_literal(truth: np.ndarray, predicted: np.ndarray, mask: np.ndarray) -> float:
    """Its Eq. 8 as printed, negated. The reciprocal rewards a detector that flags nothing."""
    recall, fpr, n_benign = _rates(truth, predicted)
    return -(0.48 * recall + 0.48 / max(fpr, 0.5 / n_benign) + 0.04 * len(mask) / np.count_nonzero(mask))


def balanced_error(truth: np.ndarray, predicted: np.ndarray, mask: np.ndarray) -> float:
    rows = np.bincount(truth)
    return float(np.mean(np.bincount(truth, truth != predicted)[rows > 0] / rows[rows > 0]))


OBJECTIVES: dict[str, Objective] = {
    "error-size": error_and_size,
    "error": error,
    "balanced-error": balanced_error,
    "rates-size": rates_and_size,
    "owl-literal": owl_literal,
}


def with_labels(objective: str | Objective | None, classes: np.ndarray) -> str | Objective | None:
    """A user's own objective sees the labels as they were given."""
    if not callable(objective):
        return objective
    return lambda truth, predicted, mask: objective(classes[truth], classes[predicted], mask)
