"""`--report`."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from malsift.cli.console import remark
from malsift.runtime.files import check_output

typed_arguments: list[str] = []  # of this run, for the page's "how to repeat this"


@dataclass(frozen=True)
class PageOption:
    report: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Also write a page that opens offline.")] = (
        None
    )

    def check(self, others: Iterable[object]) -> None:
        if self.report:
            check_output(self.report, others)

    def write(self, result: object) -> None:
        if self.report:
            from malsift.report.outputs import write_report

            write_report(result, self.report, shlex.join(["malsift", *typed_arguments]))
            remark([f"Wrote {self.report}."])
