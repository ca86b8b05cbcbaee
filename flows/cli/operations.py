"""The commands that look after a workspace: `lineage`, `gc`, `ui` and `schedule`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from flows.cli.options import (
    JsonOption,
    ModelsOption,
    RecipeArgument,
    SetOption,
    WorkspaceOption,
    model_names,
    print_json,
)
from kgmodels.errors import BadInput, nearest
from tasks.core.workspace import DEFAULT_WORKSPACE
from tasks.tracking.server_urls import MLFLOW_PORT, PREFECT_PORT

PortOption = Annotated[int, typer.Option(min=0, max=65535, help="If it is taken, a free one is used.")]


def lineage(
    run: Annotated[
        str | None, typer.Argument(help="A run's id or a unique prefix; by default the latest.")
    ] = None,
    against: Annotated[
        str | None,
        typer.Option(metavar="RUN", help="List the settings and sources that differ from this run's."),
    ] = None,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    as_json: JsonOption = False,
) -> None:
    """Trace each metric back to its sources' checksums, or compare two runs."""
    from flows.cli.output import show_table
    from tasks.core.workspace import Workspace
    from tasks.runs.lineage import Lineage, differences, tree_lines
    from tasks.runs.records import find_run

    space = Workspace(workspace)
    traced = Lineage.of(record := find_run(space, run), space)
    if against:
        rows = differences(traced, other := Lineage.of(find_run(space, against), space))
        if as_json:
            print_json({"run": record.run, "against": other.record.run, "differences": rows})
        elif rows:
            show_table(["differs", record.run, other.record.run], (list(row.values()) for row in rows))
        else:
            print("The two runs have the same settings, sources and code.")
    elif as_json:
        print_json({"run": record.run, "code": record.code, "trees": traced.trees()})
    else:
        print(
            f"Run {record.run} of {record.recipe} ({record.status})",
            *tree_lines(traced.trees(), record.run),
            sep="\n",
        )


def gc(
    keep: Annotated[int, typer.Option(min=0, metavar="N", help="Finished runs to keep of each recipe.")] = 3,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list what would be freed.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first on a terminal.")] = False,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    as_json: JsonOption = False,
) -> None:
    """Free the outputs that only older runs use. Registered models and running steps are spared."""
    from rich.console import Console
    from rich.filesize import decimal

    from flows.cli.output import show_table
    from tasks.core.workspace import Workspace
    from tasks.tracking.server_urls import require_team_servers

    space = Workspace(workspace)
    if not space.exists:
        raise BadInput(f"{space.root} is not a workspace. Name one with --workspace.")
    require_team_servers("MLflow")
    from tasks.cleanup import Collector

    collector, console = Collector(space, keep), Console(stderr=as_json)
    if found := collector.find():
        rows = ((item.what, decimal(item.bytes), item.folder.relative_to(space.root)) for item in found)
        show_table(["to free", "size", "folder"], rows, console)
    if found and not dry_run:
        if sys.stdin.isatty() and not yes:
            typer.confirm(f"Free {decimal(sum(item.bytes for item in found))}?", abort=True, err=True)
        found = list(filter(collector.free, found))
    size = sum(item.bytes for item in found)
    console.print(f"{'Would free' if dry_run else 'Freed'} {decimal(size)}.", highlight=False)
    if as_json:
        outputs = [{"what": item.what, "path": item.folder, "bytes": item.bytes} for item in found]
        print_json({"freed": not dry_run, "bytes": size, "outputs": outputs})


def ui(
    prefect_port: PortOption = PREFECT_PORT,
    mlflow_port: PortOption = MLFLOW_PORT,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    as_json: JsonOption = False,
) -> None:
    """Serve the Prefect and MLflow UIs on 127.0.0.1, until Ctrl-C."""
    import signal

    from flows.orchestration.ui_servers import serving
    from tasks.core.workspace import Workspace
    from tasks.tracking.server_urls import require_team_servers

    require_team_servers()
    with serving(Workspace(workspace), prefect_port, mlflow_port) as urls:
        _announce(urls, as_json)
        while True:
            signal.pause()


def schedule(
    recipe: RecipeArgument,
    cron: Annotated[str, typer.Option(metavar="WHEN", help='"0 3 * * 1" is each Monday at 03:00.')],
    timezone: Annotated[str, typer.Option(metavar="ZONE", help="For --cron, such as Europe/Paris.")] = "UTC",
    assignments: SetOption = None,
    models: ModelsOption = None,
    prefect_port: PortOption = PREFECT_PORT,
    mlflow_port: PortOption = MLFLOW_PORT,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    as_json: JsonOption = False,
) -> None:
    """Run a recipe on a schedule, and serve both UIs, until Ctrl-C."""
    when = _parse_schedule(cron, timezone)
    from contextlib import chdir, redirect_stdout
    from tempfile import TemporaryDirectory

    from flows.orchestration.ui_servers import serving
    from flows.planning.plan import make_plan
    from flows.recipes.loader import load_recipe
    from tasks.core.workspace import Workspace
    from tasks.tracking.server_urls import require_team_servers

    require_team_servers()
    space, chosen = Workspace(workspace), model_names(models)
    # A mistake should show now, and not at three in the morning.
    make_plan(load_recipe(recipe, assignments or []), space, chosen)
    parameters = {"recipe": recipe, "folder": str(Path.cwd()), "workspace": str(space.root)}
    with serving(space, prefect_port, mlflow_port) as urls, TemporaryDirectory() as empty, chdir(empty):
        from prefect.types.entrypoint import EntrypointType

        from flows.deployed import run_recipe

        _announce(urls, as_json)
        with redirect_stdout(sys.stderr):
            run_recipe.serve(
                name="".join(letter if letter.isalnum() else "-" for letter in Path(recipe).stem),
                schedule=when,
                parameters=parameters | {"settings": assignments, "models": chosen},
                global_limit=1,
                print_starting_message=False,
                entrypoint_type=EntrypointType.MODULE_PATH,
            )


def _parse_schedule(cron: str, timezone: str) -> Any:
    """Return Prefect's schedule, or refuse a mistake before any server starts."""
    from zoneinfo import available_timezones

    if timezone not in (known := available_timezones()):
        raise BadInput(f"--timezone: there is no time zone '{timezone}'. {nearest(timezone, sorted(known))}")
    from prefect.schedules import Cron

    try:
        return Cron(cron, timezone=timezone)
    except ValueError as error:
        raise BadInput(f"--cron: {error}. Give five fields: minute, hour, day, month, weekday.") from error


def _announce(urls: dict[str, str], as_json: bool) -> None:
    if as_json:
        print_json(urls)
    else:
        print(f"Prefect: {urls['prefect_runs']}\nMLflow:  {urls['mlflow_runs']}\nCtrl-C stops them.")
    sys.stdout.flush()
