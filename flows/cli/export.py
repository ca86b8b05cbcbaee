"""The commands that hand work to another place: `job` and `dataset`."""

from pathlib import Path
from typing import Annotated

import typer

from flows.cli.options import JsonOption, RunOption, WorkspaceOption, print_json
from tasks.core.workspace import DEFAULT_WORKSPACE


def job(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    model: Annotated[str, typer.Option(metavar="M", help="A model for which the run has made examples.")],
    run: RunOption = None,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    as_json: JsonOption = False,
) -> None:
    """Write a bundle that trains a model on a node without kgloom or a network."""
    from tasks.core.workspace import Workspace
    from tasks.export.bundle import write_bundle
    from tasks.runs.selection import choose_run_with_stage

    space = Workspace(workspace)
    write_bundle(space, record := choose_run_with_stage(space, run, "examples", model), model, folder)
    if as_json:
        print_json({"path": folder.resolve(), "run": record.run, "model": model})
    else:
        print(f"Wrote {folder}. Its README.md says how to train there, and how to bring the model back.")


def dataset(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where the files go.")],
    run: RunOption = None,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    as_json: JsonOption = False,
) -> None:
    """Write a run's graph and split in Wikidata5M's layout."""
    from flows.cli.output import show_table
    from tasks.core.workspace import Workspace
    from tasks.export.wikidata5m import write_wikidata5m
    from tasks.runs.selection import choose_run_with_stage

    space = Workspace(workspace)
    lines = write_wikidata5m(space, choose_run_with_stage(space, run, "split"), folder)
    if as_json:
        print_json({"path": folder.resolve(), "files": lines})
    else:
        show_table(["file", "lines"], ((folder / file, f"{count:,}") for file, count in lines.items()))
