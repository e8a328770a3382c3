from typing import Annotated

from typer import Argument, Option

from malsift.cli.console import progress_display, remark
from malsift.cli.options import Cluster, Jobs, Json, RoleOptions, Seed, StudyFolders, with_option_groups
from malsift.cli.page import PageOption
from malsift.runtime.cluster import on_cluster


@with_option_groups
def reproduce(
    paper: Annotated[str, Argument(metavar="PAPER", help="aoafs, owl, abc, pso-aga, type3 or icgo.")],
    folders: StudyFolders,
    roles: RoleOptions,
    page: PageOption,
    data: Annotated[list[str] | None, Argument(metavar="[DATA...]", help="By default, the paper's data sets.")] = None,
    full: Annotated[bool, Option("--full", help="The paper's budget and learner, not the quick profile.")] = False,
    experiment: Annotated[list[str] | None, Option(metavar="NAME", help="Only this one. Repeatable.")] = None,
    option: Annotated[list[str] | None, Option(metavar="NAME=VALUE", help="A setting of type3. Repeatable.")] = None,
    learner: Annotated[str | None, Option(metavar="NAME", help="Search with this learner instead.")] = None,
    evaluations: Annotated[int | None, Option(metavar="N", min=1, help="Each search's budget.")] = None,
    repeats: Annotated[int | None, Option("--repeats", "--seeds", metavar="N", min=1, help="Splits and seeds.")] = None,
    test: Annotated[str | None, Option(metavar="DATA", help="A given test set.")] = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    cluster: Cluster = None,
    json: Json = False,
) -> None:
    """Repeat a paper's experiments: its figures, ours with its kind of split, and ours with repeats kept together."""
    page.check([*(data or []), test, roles.metadata])
    with progress_display() as progress, on_cluster(cluster):
        from malsift.report.json_output import to_json
        from malsift.report.study_files import write_reproduction
        from malsift.report.study_tables import reproduction_text
        from malsift.search.options import parse_options
        from malsift.study import reproduction

        result = reproduction.reproduce(
            paper,
            data or None,
            full=full,
            experiments=experiment or (),
            options=parse_options(option or []),
            learner=learner,
            evaluations=evaluations,
            repeats=repeats,
            test=test,
            seed=seed,
            jobs=jobs,
            checkpoint=folders.cells,
            progress=progress,
            **vars(roles),
        )
    print(to_json(result) if json else reproduction_text(result))
    write_reproduction(result, folders.output)
    remark([*result.remarks, f"Tables and plots are in {folders.output}."])
    page.write(result)
