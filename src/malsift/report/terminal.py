"""Results as plain text. Every name from the data passes through `printable`."""

import textwrap

from malsift.detector.figures import EvaluationReport, Figures, SelectionReport, Split, TrainingReport, Verdict
from malsift.report.tables import TextTable
from malsift.runtime.text import printable

_WIDTH = 110
_SPLITS = {
    "distinct rows": "repeated rows kept on one side",
    "rows": "split by row, since there are few distinct ones",
    "groups": "groups and repeated rows kept on one side",
    "time": "the latest rows",
    "given": "the given split",
}


def paragraph(text: str, indent: str = "") -> str:
    return textwrap.fill(
        printable(text),
        _WIDTH,
        initial_indent=indent,
        subsequent_indent=indent,
        break_on_hyphens=False,
        break_long_words=False,
    )


def _rate(figures: Figures, name: str) -> str:
    value, digits = getattr(figures, name), 2 if name == "fpr" else 1
    if value is None:
        return "-"
    low, high = figures.intervals[name]
    return f"{value:.{digits}%} ({100 * low:.{digits}f}-{100 * high:.{digits}f})"


def _figures_table(entries: dict[str, Figures], has_benign: bool) -> str:
    rates = ({"recall": "recall", "false alarms": "fpr"} if has_benign else {}) | {"accuracy": "accuracy"}

    def row(title: str, figures: Figures) -> list[str]:
        rated = (_rate(figures, name) for name in rates.values())
        return [title, f"{figures.rows:,}", *rated, f"{figures.macro_f1:.3f}", f"{figures.mcc:.3f}"]

    rows = [["", "rows", *rates, "macro F1", "MCC"], *(row(title, figures) for title, figures in entries.items())]
    distinct = {title: figures.distinct for title, figures in entries.items() if figures.distinct}
    if any(once.rows < entries[title].rows for title, once in distinct.items()):
        rows += [["counting repeats once:"] + [""] * (len(rows[0]) - 1), *map(row, distinct, distinct.values())]
    return TextTable(rows).terminal()


def _ignored(ignored: dict[str, str]) -> list[str]:
    listed = ", ".join(f"{name or '(unnamed)'} ({reason})" for name, reason in ignored.items())
    return [paragraph(f"Left out: {listed}.")] if ignored else []


def _tested_on(split: Split) -> str:
    folds = f" in {split.folds} outer folds" if split.folds > 1 else ""
    return f"Tested on {split.test_rows:,} untouched rows{folds} ({_SPLITS[split.kind]}), with 95% intervals:"


def training_text(report: TrainingReport) -> str:
    roles = {report.positive: "malware, ", report.benign: "benign, "}
    classes = ", ".join(
        f"{name} ({'' if roles.get(name, '').startswith(name.lower() + ',') else roles.get(name, '')}{count:,})"
        for name, count in zip(report.classes, report.class_rows, strict=True)
    )
    baselines = report.baselines
    entries = {
        "this detector": report.test,
        f"all {baselines['all_features'].n_features:,} features": baselines["all_features"],
        f"top {baselines['ranking'].n_features:,} of a ranking": baselines["ranking"],
    }
    threshold = (
        ""
        if report.threshold is None
        else f", threshold {report.threshold:.4f} for {100 * report.target_fpr:g}% false alarms"
    )
    return "\n".join(
        [
            paragraph(
                f"{report.source}: {report.rows:,} rows ({report.distinct_rows:,} distinct), "
                f"{report.columns:,} columns."
            ),
            paragraph(f"Label {report.label}: {classes}."),
            *_ignored(report.ignored_columns),
            "",
            f"Detector: {report.learner} on {len(report.features):,} features{threshold}.",
            paragraph(", ".join(report.features[:100]) + (", ..." if len(report.features) > 100 else ""), "  "),
            *([paragraph(f"Settings: {report.learner_params}")] if report.learner_params else []),
            "",
            _tested_on(report.split),
            _figures_table(entries, report.benign is not None),
        ]
    )


def evaluation_text(report: EvaluationReport) -> str:
    seen = "" if report.seen_rows is None else f", of which the model has seen {report.seen_rows:,}"
    is_mixed = report.test.rows < report.rows
    entries = ({"unseen rows": report.test} if is_mixed else {}) | {"all rows": report.all_rows}
    title = paragraph(f"{report.source}: {report.rows:,} rows{seen}. With 95% intervals:")
    return f"{title}\n{_figures_table(entries, report.threshold is not None)}"


def selection_text(report: SelectionReport) -> str:
    return "\n".join(map(printable, report.features))


def selection_remarks(report: SelectionReport) -> list[str]:
    chosen = f"Chose {len(report.features):,} features from {report.columns:,} columns."
    front = report.search.front
    chosen += (
        f" The front has subsets of {[len(point.features) for point in front.points]}; --json lists them."
        if front
        else ""
    )
    return [chosen, *(" ".join(text.split()) for text in _ignored(report.ignored_columns)), *report.remarks]


def verdict_line(verdict: Verdict, threshold: float | None) -> str:
    if verdict.error is not None:
        return printable(f"{verdict.id}: error: {verdict.error}")
    against = "" if threshold is None else f", threshold {threshold:.4f}"
    return printable(f"{verdict.id}: {verdict.verdict} (score {verdict.score:.4f}{against})")
