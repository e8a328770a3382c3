"""`train`: read, split, select, fit, set the threshold, test, and refit on all rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from malsift.data.dataset import Dataset
from malsift.data.giveaways import giveaways
from malsift.data.loading import load_dataset
from malsift.data.roles import Roles
from malsift.data.sources import Source
from malsift.data.splits import Rows
from malsift.detector.detector import Detector
from malsift.detector.evidence import Evidence
from malsift.detector.field import check_prevalence, drift, outlook, roc_points
from malsift.detector.figures import TrainingReport
from malsift.detector.graph_export import export_graph
from malsift.detector.model_file import Contents, Manifest
from malsift.detector.procedure import Settings, highest_score
from malsift.detector.testing import Tests, Trained, outer_splits, run_procedure, untested_remarks
from malsift.detector.threshold import support_remarks
from malsift.detector.tuning import tuning_evaluations
from malsift.runtime.errors import listing
from malsift.runtime.progress import Progress, silent
from malsift.scoring.learners import Learner, learner_name
from malsift.scoring.objectives import Objective
from malsift.search.selection import SearchPlan

_BACKGROUND_ROWS = 100


@dataclass(frozen=True)
class TrainingResult:
    detector: Detector
    report: TrainingReport
    evidence: Evidence = field(repr=False)


def train(
    data: Source | Sequence[Source],
    *,
    test: Source | Sequence[Source] | None = None,
    folds: int | None = None,
    max_features: int | None = None,
    min_features: int = 1,
    method: str = "auto",
    learner: Learner = "auto",
    objective: str | Objective | None = None,
    start: str = "random",
    options: Mapping[str, Any] | None = None,
    evaluations: int | None = None,
    balance: bool = False,
    tune: bool | int = False,
    max_seconds: float | None = None,
    fpr: float = 0.01,
    prevalence: float | None = None,
    seed: int = 0,
    jobs: int | None = None,
    progress: Progress = silent,
    **roles: Any,
) -> TrainingResult:
    """Trains a detector on a path, a data-set name, a data frame, or a list of those.

    The arguments are the command's options. `roles` are those that describe the data: label, drop, group and so on.
    """
    plan = SearchPlan(
        method,
        learner,
        max_features,
        min_features,
        evaluations,
        objective,
        start,
        options or {},
        balance=balance,
        max_seconds=max_seconds,
    )
    settings = Settings(plan, fpr, seed, jobs, progress, tuning_evaluations(tune))
    progress("Reading", None)
    return train_on(load_dataset(data, Roles(**roles), test, jobs), settings, folds, prevalence)


def train_on(
    dataset: Dataset, settings: Settings, folds: int | None = None, prevalence: float | None = None
) -> TrainingResult:
    check_prevalence(prevalence)
    rows = Rows.of(dataset.y, dataset.fingerprints, dataset.groups, dataset.times)
    kind, splits = outer_splits(dataset, rows, folds, settings.seed)
    tests = Tests(dataset, rows)
    for split in splits:
        trained = run_procedure(dataset, rows, split[0], settings)
        tests.add(trained, split)
        if trained.search.interrupted:
            break
    evidence = Evidence(dataset, trained, split)
    if len(splits) > 1 and not trained.search.interrupted:
        trained = run_procedure(dataset, rows, np.arange(len(dataset.y)), settings)

    fitted, split_summary = trained.fitted, tests.split(kind)
    remarks = dataset.remarks + untested_remarks(dataset, kind, tests.tested) + _remarks(dataset, trained, tests)
    if tests.is_too_wide:
        remarks.append("The baseline on all features is LightGBM, the one learner that is quick on a table this large.")
    if split_summary.overlap:
        share = split_summary.overlap / split_summary.test_rows
        remarks.append(f"{split_summary.overlap:,} test rows ({share:.1%}) equal a training row.")
    test, tested, (predicted, scores) = (
        tests.figures("selected"),
        rows.take(tests.tested),
        tests.predictions("selected"),
    )
    report = TrainingReport(
        source=dataset.source,
        rows=len(dataset.y),
        distinct_rows=len(np.unique(dataset.fingerprints)),
        columns=dataset.n_columns,
        label=dataset.label,
        classes=dataset.classes,
        class_rows=np.bincount(dataset.y, minlength=len(dataset.classes)).tolist(),
        positive=dataset.positive,
        benign=None if dataset.benign is None else dataset.classes[dataset.benign],
        ignored_columns=dataset.ignored,
        unlabelled_rows=dataset.unlabelled_rows,
        features=[trained.procedure.prepared.features[column].name for column in fitted.columns],
        learner=learner_name(fitted.recipe.learner),
        learner_params=dict(fitted.recipe.params),
        threshold=fitted.threshold.value if fitted.threshold else None,
        target_fpr=settings.fpr,
        test=test,
        baselines={name: tests.figures(name) for name in ("all_features", "ranking")},
        roc=roc_points(tested.y, scores, dataset.benign),
        drift=drift(
            tested.y,
            predicted,
            None if dataset.times is None else dataset.times[tests.tested],
            len(dataset.classes),
            dataset.benign,
        ),
        outlook=outlook(test, prevalence),
        split=split_summary,
        search=trained.procedure.summarise(trained.search),
        seed=settings.seed,
        remarks=remarks,
    )
    settings.progress("Refitting on all rows", None)
    return TrainingResult(_final_detector(dataset, trained, report), report, evidence)


def _remarks(dataset: Dataset, trained: Trained, tests: Tests) -> list[str]:
    procedure, threshold = trained.procedure, trained.fitted.threshold
    was_cut_short = trained.search.interrupted or trained.search.timed_out
    remarks = ["The search was interrupted; these are the best columns that it had found."] * was_cut_short
    if threshold is None:
        return [*remarks, "No class is benign, so every sample gets a family. If one is, name it with --benign."]
    benign_rows = (
        len(np.unique(rows.vectors[rows.y == dataset.benign]))
        for rows in (procedure.rows, tests.rows.take(tests.tested))
    )
    remarks += threshold.remarks + support_remarks(procedure.settings.fpr, *benign_rows)
    if found := giveaways(procedure.X, procedure.rows.y != dataset.benign):
        names = listing([procedure.prepared.features[column].name for column, _ in found], most=4)
        remarks.append(
            f"One column nearly gives the label alone (up to {found[0][1]:.1%} balanced accuracy): {names}. "
            "If that comes from how the data was gathered, leave it out with --drop."
        )
    return remarks


def _final_detector(dataset: Dataset, trained: Trained, report: TrainingReport) -> Detector:
    procedure, fitted = trained.procedure, trained.fitted
    X, y = procedure.prepared.X[:, fitted.columns], dataset.y
    classifier = fitted.recipe.fit(X, y)
    if (
        dataset.benign is not None
        and fitted.threshold
        and highest_score(classifier, X, y, dataset.benign) <= fitted.threshold.value
    ):
        X, y, classifier = procedure.X[:, fitted.columns], procedure.rows.y, fitted.classifier
        report.remarks.append("Refitted on all rows the detector would flag nothing, so the tested one is kept.")
    graph = export_graph(classifier, X, procedure.settings.jobs)
    manifest = Manifest(
        features=[procedure.prepared.features[column] for column in fitted.columns],
        classes=dataset.classes,
        benign=dataset.benign,
        threshold=report.threshold,
        kinds=dataset.kinds,
        table_columns=dataset.table_columns,
        headerless_width=dataset.headerless_width,
        extractor=dataset.extractor,
        training=report,
    )
    background = X[np.sort(np.random.default_rng(report.seed).permutation(len(y))[:_BACKGROUND_ROWS])].toarray()
    return Detector(Contents(manifest, graph.serialised, np.unique(dataset.fingerprints), background), graph)
