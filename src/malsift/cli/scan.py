from typing import Annotated

import typer

from malsift.cli.console import remark
from malsift.cli.options import Jobs, Json, Model

FOUND_MALWARE, FOUND_UNREADABLE = 1, 2


def scan(
    model: Model,
    inputs: Annotated[
        list[str], typer.Argument(metavar="INPUT...", help="Files, folders, or tables with the model's columns.")
    ],
    jobs: Jobs = None,
    json: Json = False,
) -> None:
    """Give a verdict for each file, report or row.

    Exits with 1 if anything is malware, otherwise with 2 if anything could not be read, otherwise with 0.
    """
    from malsift.detector.detector import load
    from malsift.report.json_output import verdict_lines
    from malsift.report.terminal import verdict_line

    detector = load(model, jobs)
    total, malware, errors, first_error = 0, 0, 0, ""
    for batch in detector.scan_batches(inputs, keep_going=True):
        print(verdict_lines(batch) if json else "\n".join(verdict_line(one, detector.threshold) for one in batch))
        failed = [verdict.error for verdict in batch if verdict.error is not None]
        first_error = first_error or next(iter(failed), "")
        total, malware, errors = (
            total + len(batch),
            malware + sum(one.is_malware for one in batch),
            errors + len(failed),
        )
    unread = f", {errors:,} not read (first: {first_error})" if errors else ""
    remark([f"{malware:,} malware, {total - malware - errors:,} benign{unread}."])
    raise typer.Exit(FOUND_MALWARE if malware else FOUND_UNREADABLE if errors else 0)
