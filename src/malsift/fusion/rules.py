"""Rule bases over the members' predictions, which come as (members, rows, classes) of probabilities."""

from itertools import product

import numpy as np

from malsift.fusion.type3 import consequent_weights
from malsift.runtime.errors import MalsiftError

_MOST_MEMBERS = 5  # for probabilities, whose rules triple with each


class LabelRules:
    """The paper's: a rule for each combination of labels seen, aimed at its commonest true class.

    `spread` makes the inputs non-singleton: a fuzzy input of that width reaches each set as a wider set would.
    """

    def __init__(self, predictions: np.ndarray, y: np.ndarray, spread: float, rng: np.random.Generator) -> None:
        labels, self.n_classes, self.width = predictions.argmax(axis=2).T, predictions.shape[2], 1 + spread
        self.centres, rule_of_row = np.unique(labels, axis=0, return_inverse=True)
        counts = rng.random((len(self.centres), self.n_classes)) / 2  # breaks ties
        np.add.at(counts, (rule_of_row, y), 1)
        self.starts = np.repeat(counts.argmax(axis=1), 4)[None].astype(float)
        self.bounds = -0.5, self.n_classes - 0.5
        self._votes = 1 + (labels == y[:, None]).mean(axis=0) / (2 * labels.shape[1])  # the best member settles a tie

    def fire(self, predictions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The consequents' weights, and a constant: the members' vote where no rule fires."""
        labels = predictions.argmax(axis=2).T
        weights = consequent_weights(labels, self.centres, self.width)
        vote = np.einsum("rmc,m->rc", labels[..., None] == np.arange(self.n_classes), self._votes).argmax(axis=1)
        return weights, vote * ~weights.any(axis=1)

    def decide(self, fired: tuple[np.ndarray, np.ndarray], consequents: np.ndarray) -> np.ndarray:
        """(sets of consequents, rows) of classes."""
        return (consequents.astype(np.float32) @ fired[0].T + fired[1]).round().clip(0, self.n_classes - 1).astype(int)

    def scores(self, fired: tuple[np.ndarray, np.ndarray], consequents: np.ndarray) -> np.ndarray:
        return np.eye(self.n_classes)[self.decide(fired, consequents[None])[0]]


class ProbabilityRules:
    """The paper's future work: sets at 0, 0.5 and 1 on each member's probability, and rules that all classes share."""

    bounds = 0.0, 1.0

    def __init__(self, predictions: np.ndarray, y: np.ndarray, spread: float, rng: np.random.Generator) -> None:
        if len(predictions) > _MOST_MEMBERS:
            raise MalsiftError(
                f'probabilities are fused for up to {_MOST_MEMBERS} members; use inputs="labels" for more'
            )
        self.centres, self.width = np.array(list(product((0, 0.5, 1), repeat=len(predictions)))), 0.5 + spread
        weights = self.fire(predictions)
        weights, truth = weights.reshape(-1, weights.shape[2]), (np.arange(predictions.shape[2])[:, None] == y).ravel()
        voting = np.repeat(self.centres.mean(axis=1), 4)
        # The lookup table: how often the class was right where a rule fired, leaning on the vote where it seldom did.
        table = (truth @ weights + voting) / (weights.sum(axis=0) + 1)
        self.starts = np.vstack([table, voting, np.repeat(self.centres.T, 4, axis=1)])

    def fire(self, predictions: np.ndarray) -> np.ndarray:
        """(classes, rows, consequents)."""
        n_members, n_rows, n_classes = predictions.shape
        return consequent_weights(predictions.T.reshape(-1, n_members), self.centres, self.width).reshape(
            n_classes, n_rows, -1
        )

    def decide(self, fired: np.ndarray, consequents: np.ndarray) -> np.ndarray:
        outputs = (consequents.astype(np.float32) @ own.T for own in fired)
        top = next(outputs)
        classes = np.zeros(top.shape, int)
        for label, output in enumerate(outputs, 1):
            classes[output > top] = label
            np.maximum(top, output, out=top)
        return classes

    def scores(self, fired: np.ndarray, consequents: np.ndarray) -> np.ndarray:
        outputs = (fired @ consequents).T + 1e-12
        return outputs / outputs.sum(axis=1, keepdims=True)
