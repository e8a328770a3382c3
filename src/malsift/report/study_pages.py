"""The pages of `compare` and `reproduce`."""

import numpy as np
from matplotlib.figure import Figure

from malsift.report import study_tables as tables
from malsift.report.page import Page, Section
from malsift.report.study_plots import critical_difference, study_plots
from malsift.study.optimisers import Contest
from malsift.study.reproduction import Reproduction
from malsift.study.statistics import ALPHA, RankTests
from malsift.study.summary import Study

_CAPTIONS = {
    "convergence": "The cost that each search minimised. It is no estimate of performance.",
    "boxes": "The spread over repeats.",
    "critical-difference": "Mean ranks. A bar joins methods that Nemenyi's test cannot tell apart.",
}


def _plots(study: Study) -> dict[str, Figure]:
    return {_CAPTIONS[name]: figure for name, figure in study_plots(study).items()}


def _verdict(tests: RankTests | None) -> str:
    if tests is None:
        return "One repeat on one data set is too little to rank the methods."
    best = min(tests.mean_ranks.values())
    leaders = " and ".join(method for method, rank in tests.mean_ranks.items() if rank == best)
    behind = [method for method, rank in tests.mean_ranks.items() if rank - best > tests.critical_difference]
    clear = (
        f"It is clearly ahead of {', '.join(behind)}."
        if behind and tests.friedman_p < ALPHA
        else "Its lead could be chance."
    )
    return f"On {tests.metric}, over {tests.n_blocks} {tests.blocks}, the best mean rank goes to {leaders}. {clear}"


def study_page(study: Study) -> Page:
    means = f"Mean and standard deviation over {study.repeats} repeats, on outer test rows."
    sections = [Section("Results", means, tables=[tables.summary_table(study)], plots=_plots(study))]
    if study.tests:
        sections.append(
            Section("Rank tests", tables.friedman_sentence(study.tests), tables=[tables.ranks_table(study.tests)])
        )
    return Page(f"Methods compared on {', '.join(study.datasets)}", _verdict(study.tests), sections)


def reproduction_page(reproduction: Reproduction) -> Page:
    rows = [row for result in reproduction.experiments for row in result.rows if row.metric == "accuracy"]
    printed = [(row.printed, row.paper_split, row.repeats_together) for row in rows if row.printed is not None]
    means = np.mean(printed or [(0, row.paper_split, row.repeats_together) for row in rows], axis=0)
    conclusion = (
        f"Mean accuracy is {means[1]:.1%} with the paper's kind of split, "
        f"and {means[2]:.1%} with repeated rows kept together."
        + f" The paper prints {means[0]:.1%} for the same entries."
        * bool(printed)
    )
    sections = [Section("", bullets=reproduction.remarks)]
    for result in reproduction.experiments:
        study = result.studies["repeats_together"]
        text = f"With repeats kept together: {_verdict(study.tests)}"
        sections.append(
            Section(result.name.capitalize(), text, tables=[tables.experiment_table(result)], plots=_plots(study))
        )
    return Page(f"{reproduction.paper}, {reproduction.profile} profile", conclusion, sections)


def contest_page(contest: Contest) -> Page:
    ranks = "; ".join(f"{suite.tests.mean_ranks['icgo']:.1f} on {suite.name}" for suite in contest.suites)
    sections = [
        Section(
            suite.name,
            _verdict(suite.tests),
            tables=[tables.ranks_table(suite.tests), tables.optimisers_table(suite)],
            plots={_CAPTIONS["critical-difference"]: critical_difference(suite.tests)},
        )
        for suite in contest.suites
    ]
    return Page("ICGO beside its rivals", f"ICGO's mean rank among ten methods is {ranks}.", sections)
