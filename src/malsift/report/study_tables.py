"""A study's and a reproduction's results as tables and text."""

import numpy as np

from malsift.report.tables import TextTable
from malsift.report.terminal import paragraph
from malsift.study.cells import METRICS
from malsift.study.optimisers import Contest, Suite
from malsift.study.reproduction import ExperimentResult, Reproduction
from malsift.study.statistics import RankTests
from malsift.study.summary import Study, Summary


def _number(value: float | None, metric: str) -> str:
    if value is not None and metric == "parameters":
        return f"{value:,.0f}"
    return "-" if value is None else f"{value:.1f}" if metric in ("n_features", "seconds") else f"{value:.4f}"


def _spread(summary: Summary, metric: str) -> str:
    mean = _number(summary.mean.get(metric), metric)
    return f"{mean} ± {_number(summary.sd[metric], metric)}" if metric in summary.sd else mean


def cells_table(study: Study) -> TextTable:
    """Tidy: one row for each cell."""
    rows = [["dataset", "method", "repeat", "seed", "evaluations", *METRICS]]
    for cell in study.cells:
        figures = [
            cell.repeat,
            cell.outcome.seed,
            cell.outcome.evaluations,
            *(cell.outcome.metrics.get(m, "") for m in METRICS),
        ]
        rows.append([cell.dataset, cell.method, *map(str, figures)])
    return TextTable(rows, 2)


def summary_table(study: Study) -> TextTable:
    metrics = list(dict.fromkeys([study.metric, "accuracy", "n_features"]))
    rows = [["dataset", "method", *metrics, "stability", "evaluations", "seconds"]]
    for one in study.summaries:
        stability = "-" if one.stability is None else f"{one.stability:.2f}"
        effort = f"{one.evaluations:,.0f}", f"{one.mean['seconds']:.1f}"
        rows.append([one.dataset, one.method, *(_spread(one, metric) for metric in metrics), stability, *effort])
    return TextTable(rows, 2)


def ranks_table(tests: RankTests) -> TextTable:
    paired = {test.method: [f"{test.p:.4f}", f"{test.holm_p:.4f}"] for test in tests.wilcoxon}
    rows = [[method, f"{rank:.2f}", *paired.get(method, ["-", "-"])] for method, rank in tests.mean_ranks.items()]
    return TextTable([["method", "mean rank", f"Wilcoxon p against {tests.control}", "Holm p"], *rows])


def friedman_sentence(tests: RankTests) -> str:
    return (
        f"Ranks on {tests.metric} over {tests.n_blocks} {tests.blocks}: Friedman chi-square {tests.friedman:.2f}, "
        f"p = {tests.friedman_p:.4f}; Nemenyi's critical difference {tests.critical_difference:.2f}."
    )


def study_text(study: Study) -> str:
    parts = [
        f"Mean and standard deviation over {study.repeats} repeats, on outer test rows:",
        summary_table(study).terminal(),
    ]
    if study.tests:
        caveat = " Repeats share rows, so these tests speak of this data set alone." * (study.tests.blocks == "repeats")
        parts += ["", paragraph(friedman_sentence(study.tests) + caveat), ranks_table(study.tests).terminal()]
    return "\n".join(parts)


def experiment_table(result: ExperimentResult) -> TextTable:
    rows = [["dataset", "method", "metric", "printed", "paper's split", "repeats together"]]
    for row in result.rows:
        values = row.printed, row.paper_split, row.repeats_together
        rows.append([row.dataset, row.method, row.metric, *(_number(value, row.metric) for value in values)])
    return TextTable(rows, 3)


def confusions_table(study: Study, classes: dict[str, list[str]]) -> TextTable:
    """Tidy: each model's confusion matrix, summed over folds."""
    rows = [["dataset", "method", "true", "predicted", "rows"]]
    for one in study.summaries:
        counts, names = (
            np.sum([np.array(o.confusion) for o in study.outcomes(one.dataset, one.method)], axis=0),
            classes[one.dataset],
        )
        rows += [[one.dataset, one.method, names[a], names[b], str(count)] for (a, b), count in np.ndenumerate(counts)]
    return TextTable(rows, 4)


def optimisers_table(suite: Suite) -> TextTable:
    rows = [["problem", "method", "optimum", "best", "mean", "feasible runs"]]
    for runs in suite.runs:
        found = [value for value in runs.values if value is not None]
        figures = [f"{min(found):.7g}", f"{sum(found) / len(found):.7g}"] if found else ["-", "-"]
        rows.append([runs.problem, runs.method, f"{runs.optimum:.7g}", *figures, str(len(found))])
    return TextTable(rows, 2)


def _contest_text(contest: Contest) -> str:
    parts = [
        f"ICGO, {contest.repeats} runs of {contest.evaluations:,} evaluations. "
        "The paper has it first on 124 of 126 CEC cases."
    ]
    for suite in contest.suites:
        values = [optimisers_table(suite).terminal()] * (suite.name == "engineering")
        parts += [
            "",
            f"{suite.name}:",
            *values,
            paragraph(friedman_sentence(suite.tests)),
            ranks_table(suite.tests).terminal(),
        ]
    return "\n".join(parts)


def reproduction_text(reproduction: Reproduction | Contest) -> str:
    if isinstance(reproduction, Contest):
        return _contest_text(reproduction)
    parts = [f"{reproduction.paper}, {reproduction.profile} profile, mean of {reproduction.repeats} repeats."]
    for result in reproduction.experiments:
        parts += ["", f"{result.name.capitalize()}:", experiment_table(result).terminal()]
        if tests := result.studies["paper_split"].tests:
            parts.append(paragraph(f"With the paper's split. {friedman_sentence(tests)}", "  "))
    return "\n".join(parts)
