"""A study's or a reproduction's folder of tables and plots."""

import re
from pathlib import Path

from malsift.report.json_output import to_json
from malsift.report.plotting import image
from malsift.report.study_plots import critical_difference, study_plots
from malsift.report.study_tables import (
    cells_table,
    confusions_table,
    experiment_table,
    optimisers_table,
    ranks_table,
    summary_table,
)
from malsift.report.tables import TextTable
from malsift.runtime.files import atomic_write, make_folder
from malsift.study.optimisers import Contest
from malsift.study.reproduction import Reproduction
from malsift.study.summary import Study


def _write(path: Path, content: str | bytes) -> None:
    make_folder(path.parent)
    with atomic_write(path) as stream:
        stream.write(content.encode() if isinstance(content, str) else content)


def _write_table(table: TextTable, folder: Path, name: str) -> None:
    for ending, text in {"csv": table.csv(), "md": table.markdown(), "tex": table.latex()}.items():
        _write(folder / f"{name}.{ending}", text)


def write_study(study: Study, folder: Path) -> None:
    _write(folder / "results.json", to_json(study))
    _write(folder / "results.csv", cells_table(study).csv())
    _write_table(summary_table(study), folder, "summary")
    if study.tests:
        _write_table(ranks_table(study.tests), folder, "ranks")
    for name, figure in study_plots(study).items():
        _write(folder / f"{name}.png", image(figure, "png"))


def write_reproduction(reproduction: Reproduction | Contest, folder: Path) -> None:
    if isinstance(reproduction, Contest):
        for suite in reproduction.suites:
            own = folder / re.sub(r"\W+", "-", suite.name)
            _write_table(optimisers_table(suite), own, "figures")
            _write_table(ranks_table(suite.tests), own, "ranks")
            _write(own / "critical-difference.png", image(critical_difference(suite.tests), "png"))
        return
    for result in reproduction.experiments:
        own = folder / result.name.replace(" ", "-")
        _write_table(experiment_table(result), own, "figures")
        for split, study in result.studies.items():
            write_study(study, own / split.replace("_", "-"))
            if result.classes:
                _write(own / split.replace("_", "-") / "confusions.csv", confusions_table(study, result.classes).csv())
