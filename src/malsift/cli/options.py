"""Options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

METHODS_HELP = "auto, aoafs, owl, owl-continuous, abc, pso-ce, ga, pso, aco, sa, hs, fa, ba, cs, random, ranking, nca."
Data = Annotated[list[str], Argument(metavar="DATA...", help="Tables, folders of samples, data-set names, or demo.")]
Model = Annotated[Path, Argument(metavar="MODEL", help="A model file that train wrote.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Jobs = Annotated[int | None, Option(metavar="N", help="Cores to use.  [default: all]")]
Prevalence = Annotated[float | None, Option(metavar="RATE", help="Give the precision where this share is malware.")]
Cluster = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")]
Checkpoint = Annotated[Path | None, Option(metavar="DIR", help="Keep scores here; the same command then resumes.")]
Seed = Annotated[int, Option(metavar="N", help="The same seed gives the same result, on any number of cores.")]


@dataclass(frozen=True)
class RoleOptions:
    label: Annotated[str | None, Option(metavar="COL", help="The label column, if it is not obvious.")] = None
    positive: Annotated[str | None, Option(metavar="VALUE", help="The label that means malware.")] = None
    benign: Annotated[str | None, Option(metavar="VALUE", help="The label that means benign, among families.")] = None
    drop: Annotated[list[str] | None, Option(metavar="COL", help="Leave a column out. Repeatable.")] = None
    group: Annotated[str | None, Option(metavar="COL", help="Keep rows of one value on one side of splits.")] = None
    time: Annotated[str | None, Option(metavar="COL", help="Train on the past and test on the future.")] = None
    metadata: Annotated[Path | None, Option(metavar="FILE", help="A table with the label, time or group.")] = None
    key: Annotated[str | None, Option(metavar="COL", help="The column that joins --metadata.")] = None
    scannable: Annotated[str | None, Option(metavar="apk", help="Use only columns that an APK can give.")] = None
    feature_kinds: Annotated[list[str] | None, Option(metavar="KIND", help="Use only KIND::... features; or owl.")] = (
        None
    )
    min_rows: Annotated[int, Option(metavar="N", min=1, help="Use only features set in N training rows.")] = 1


@dataclass(frozen=True)
class SearchOptions:
    max_features: Annotated[int | None, Option(metavar="K", min=1, help="At most this many features.")] = None
    min_features: Annotated[int, Option(metavar="K", min=1, help="At least this many features.")] = 1
    method: Annotated[str, Option(metavar="NAME", help=METHODS_HELP)] = "auto"
    learner: Annotated[str, Option(metavar="NAME", help="auto, forest, lightgbm, logistic, fusion and others.")] = (
        "auto"
    )
    evaluations: Annotated[int | None, Option(metavar="N", min=1, help="Score this many subsets at most.")] = None
    objective: Annotated[str | None, Option(metavar="NAME", help="What the search minimises.")] = None
    start: Annotated[str, Option(metavar="NAME", help="Where a swarm starts: random or ranking.")] = "random"
    option: Annotated[list[str] | None, Option(metavar="NAME=VALUE", help="A setting of the method. Repeatable.")] = (
        None
    )

    balance: Annotated[bool, Option("--balance", help="Even out the training classes with SMOTE.")] = False
    max_seconds: Annotated[float | None, Option(metavar="S", min=0, help="Stop each search after this long.")] = None

    def plan(self) -> Any:
        from malsift.search.options import parse_options
        from malsift.search.selection import SearchPlan

        sizes = self.max_features, self.min_features
        options = parse_options(self.option or [])
        return SearchPlan(
            self.method,
            self.learner,
            *sizes,
            self.evaluations,
            self.objective,
            self.start,
            options,
            balance=self.balance,
            max_seconds=self.max_seconds,
        )


@dataclass(frozen=True)
class StudyFolders:
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="For tables and plots.")] = Path(
        "malsift-study"
    )
    checkpoint: Annotated[Path | None, Option(metavar="DIR", help="For finished cells.  [default: DIR/cells]")] = None

    @property
    def cells(self) -> Path:
        return self.checkpoint or self.output / "cells"


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer the fields of a parameter that is a dataclass as options of their own."""
    own = inspect.signature(command).parameters
    groups = {name: p.annotation for name, p in own.items() if hasattr(p.annotation, "__dataclass_fields__")}
    parameters = [
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name in own
        for parameter in (inspect.signature(groups[name]).parameters.values() if name in groups else [own[name]])
    ]

    @functools.wraps(command)
    def run(**values: Any) -> None:
        grouped = {name: group(**{f.name: values.pop(f.name) for f in fields(group)}) for name, group in groups.items()}
        command(**values, **grouped)

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
