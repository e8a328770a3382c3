from typing import Annotated

from typer import Option

from malsift.cli.console import progress_display, remark
from malsift.cli.options import (
    METHODS_HELP,
    Cluster,
    Data,
    Jobs,
    Json,
    RoleOptions,
    Seed,
    StudyFolders,
    with_option_groups,
)
from malsift.cli.page import PageOption
from malsift.runtime.cluster import on_cluster


@with_option_groups
def compare(
    data: Data,
    method: Annotated[list[str], Option(metavar="NAME[:OPTION=VALUE,...]", help=f"Repeatable. {METHODS_HELP}")],
    folders: StudyFolders,
    roles: RoleOptions,
    page: PageOption,
    learner: Annotated[str, Option(metavar="NAME", help="To search and test with.")] = "forest",
    evaluations: Annotated[int, Option(metavar="N", min=1, help="Each method's budget.")] = 1000,
    max_features: Annotated[int | None, Option(metavar="K", min=1, help="At most this many features.")] = None,
    objective: Annotated[str | None, Option(metavar="NAME", help="One objective for all methods.")] = None,
    balance: Annotated[bool, Option("--balance", help="Even out the training classes with SMOTE.")] = False,
    impute: Annotated[str, Option(metavar="HOW", help="Fill missing cells by median or by model.")] = "median",
    tune: Annotated[bool, Option("--tune", help="Tune the learner after each search.")] = False,
    metric: Annotated[str, Option(metavar="NAME", help="What to rank by; n_features is the size.")] = "accuracy",
    repeats: Annotated[int, Option("--repeats", "--seeds", metavar="N", min=1, help="Splits and seeds.")] = 5,
    test: Annotated[str | None, Option(metavar="DATA", help="A given test set.")] = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    cluster: Cluster = None,
    json: Json = False,
) -> None:
    """Compare methods at equal budgets on each data set, beside all columns, the ranking and random search."""
    page.check([*data, test, roles.metadata])
    with progress_display() as progress, on_cluster(cluster):
        from malsift.report.json_output import to_json
        from malsift.report.study_files import write_study
        from malsift.report.study_tables import study_text
        from malsift.study import comparison

        study = comparison.compare(
            data,
            method,
            learner=learner,
            evaluations=evaluations,
            max_features=max_features,
            objective=objective,
            balance=balance,
            impute=impute,
            tune=tune,
            metric=metric,
            repeats=repeats,
            test=test,
            seed=seed,
            jobs=jobs,
            checkpoint=folders.cells,
            progress=progress,
            **vars(roles),
        )
    print(to_json(study) if json else study_text(study))
    write_study(study, folders.output)
    remark([f"Tables and plots are in {folders.output}."])
    page.write(study)
