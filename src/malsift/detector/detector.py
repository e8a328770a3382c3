"""A trained detector. Loading one and scanning with it imports neither Numba nor scikit-learn."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from malsift.data.corpora import Samples
from malsift.data.sources import Source, resolve
from malsift.detector.decision import decide, scores_of
from malsift.detector.figures import EvaluationReport, Verdict
from malsift.detector.graph import Graph
from malsift.detector.model_file import Contents, read_model, write_model
from malsift.detector.scan_input import Rows, read_rows
from malsift.runtime.errors import MalsiftError


class Detector:
    def __init__(self, contents: Contents, graph: Graph, n_jobs: int | None = None) -> None:
        self.contents, self.manifest, self.graph = contents, contents.manifest, graph
        self.n_jobs = n_jobs

    @property
    def features(self) -> list[str]:
        return [feature.name for feature in self.manifest.features]

    @property
    def threshold(self) -> float | None:
        return self.manifest.threshold

    def save(self, path: str | os.PathLike[str]) -> None:
        write_model(self.contents, path)

    def scan(self, inputs: Source | Sequence[Source]) -> list[Verdict]:
        """One verdict for each sample or table row, in order. An unusable table raises MalsiftError."""
        return [verdict for batch in self.scan_batches(inputs) for verdict in batch]

    def scan_batches(self, inputs: Source | Sequence[Source], keep_going: bool = False) -> Iterator[list[Verdict]]:
        """`scan` in bounded memory. With `keep_going`, an unusable input gives one `error` verdict instead."""
        for source in resolve(inputs, self.n_jobs, labelled=False):
            try:
                yield from map(self._verdicts, read_rows(source, self.manifest))
            except MalsiftError as error:
                if not keep_going:
                    raise
                yield [
                    Verdict(
                        str(source) if isinstance(source, str | Samples) else "the data frame",
                        "error",
                        None,
                        str(error),
                    )
                ]

    def evaluate(self, data: Source | Sequence[Source], **roles: Any) -> EvaluationReport:
        """Figures on labelled data. `roles` name the label and other special columns, as for `train`."""
        from malsift.detector.evaluation import evaluate

        return evaluate(self.contents, self.graph, data, self.n_jobs, **roles)

    def _verdicts(self, rows: Rows) -> list[Verdict]:
        classes, benign = self.manifest.classes, self.manifest.benign
        names = ["malware"] * 2 if len(classes) == 2 and benign is not None else list(map(_family_verdict, classes))
        if benign is not None:
            names[benign] = "benign"
        probabilities = self.graph.probabilities(rows.X)
        decided = np.array(names, object)[decide(probabilities, benign, self.threshold)]
        scores = scores_of(probabilities, benign)
        verdicts = list(map(Verdict, rows.ids, decided.tolist(), scores.tolist()))
        unscored = dict.fromkeys(np.flatnonzero(np.isnan(scores)).tolist(), "its values are beyond the model's range")
        doubts = {row: doubt for row, doubt in rows.doubts.items() if not verdicts[row].is_malware}
        for row, fault in (unscored | doubts | rows.faults).items():
            verdicts[row] = Verdict(rows.ids[row], "error", None, fault)
        return verdicts


def _family_verdict(family: str) -> str:
    return f"family {family}" if family in ("benign", "error") else family


def load(path: str | os.PathLike[str], n_jobs: int | None = None) -> Detector:
    """Opens a model file. Nothing in it is run as code, and no other file is read."""
    try:
        contents = read_model(path)
        graph = Graph(contents.graph, n_jobs)
        probe = graph.probabilities(np.zeros((1, len(contents.manifest.features)), np.float32))
        if probe.shape != (1, len(contents.manifest.classes)):
            raise MalsiftError("its graph does not give one probability for each class")
    except MalsiftError as error:
        raise MalsiftError(f"cannot open the model {path}: {error}") from error
    return Detector(contents, graph, n_jobs)
