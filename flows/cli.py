"""The `kgloom` command. Each subcommand imports only what it uses, since the libraries are slow to load."""

import logging
import os
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer

from kgmodels.errors import BadInput

ROWS_SHOWN = 200
TELEMETRY_OFF = {
    "DO_NOT_TRACK": "true",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
}

app = typer.Typer(
    help="From Wikipedia, or your own triples and text, to trained and honestly evaluated knowledge models.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

DEFAULT_WORKSPACE = Path("kgloom-work")
WorkspaceOption = Annotated[
    Path, typer.Option("--workspace", envvar="KGLOOM_WORKSPACE", metavar="DIR", help="Where runs are kept.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON value and nothing else.")]
RunOption = Annotated[
    str | None,
    typer.Option("--run", metavar="RUN", help="A run's id or a unique prefix; by default the latest."),
]
ModelOption = Annotated[
    str, typer.Option("--model", metavar="M", help="A model's name in the run, or a model folder.")
]
PictureOption = Annotated[Path, typer.Option("--out", metavar="FILE", help="An .svg, .png or .pdf file.")]


def valid_text(text: str | None) -> str | None:
    """Replaces an argument's bytes that are not UTF-8, which no table can hold."""
    return text and text.encode(errors="replace").decode()


def text_option(metavar: str, meaning: str) -> Any:
    return typer.Option(metavar=metavar, help=meaning, callback=valid_text)


def print_json(value: Any) -> None:
    sys.stdout.buffer.write(msgspec.json.Encoder(enc_hook=str, decimal_format="number").encode(value) + b"\n")


@app.command()
def run(
    recipe: Annotated[str, typer.Argument(help="A built-in recipe's name, or a YAML file.")],
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Change a setting. May be repeated."),
    ] = None,
    models: Annotated[str | None, typer.Option(metavar="A,B", help="Only these models.")] = None,
    until: Annotated[str, typer.Option(metavar="STAGE", help="Stop after this stage.")] = "report",
    rerun: Annotated[
        str | None,
        typer.Option(metavar="STAGE", help="Redo this stage, and what follows if its output changes."),
    ] = None,
    plan: Annotated[bool, typer.Option("--plan", help="Only list what would run or be downloaded.")] = False,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    as_json: JsonOption = False,
) -> None:
    """Run a recipe. Stages: fetch, parse, graph, split, link, examples, train, evaluate."""
    from rich.console import Console

    from flows import answers
    from flows.display import show_results
    from flows.launch import launch
    from flows.plan import make_plan, stage_number
    from flows.recipe import load_recipe
    from tasks.workspace import Workspace

    space = Workspace(workspace)
    # Libraries that print must not spoil --json.
    with redirect_stdout(sys.stderr):
        if rerun and stage_number(rerun, "--rerun") > stage_number(until, "--until"):
            raise BadInput(f"--rerun {rerun} comes after --until {until}, so it would not run. Change one.")
        loaded = load_recipe(recipe, assignments or [])
        chosen = None if models is None else [name.strip() for name in models.split(",") if name.strip()]
        steps = make_plan(loaded, space, chosen, until)
        record = None if plan else launch(recipe, loaded, steps, space, rerun)
    if record is None:
        answer = answers.plan_answer(steps, space, rerun)
        (print_json if as_json else answers.show_plan)(answer)
        return
    show_results(record, Console(stderr=as_json))
    if as_json:
        print_json(answers.run_answer(record, space))


@app.command()
def recipes(
    name: Annotated[str | None, typer.Argument(help="Print this recipe, to copy and change.")] = None,
    workspace: Annotated[Path | None, typer.Option(hidden=True)] = None,
    as_json: JsonOption = False,
) -> None:
    """List the built-in recipes, or print one."""
    from flows.catalogue import built_in_recipes, recipe_file

    summaries = built_in_recipes()
    if name:
        text = recipe_file(name).read_text(encoding="utf-8")
        print_json({"name": name, "yaml": text}) if as_json else print(text, end="")
    elif as_json:
        print_json([{"name": name, "summary": summary} for name, summary in summaries.items()])
    else:
        width = max(map(len, summaries))
        print("\n".join(f"{name:<{width}}  {summary}" for name, summary in summaries.items()))


@app.command()
def inspect(
    path: Annotated[str, typer.Argument(help="A file of triples, or a graph's folder.")],
    columns: Annotated[
        str | None, typer.Option(help="Such as head,tail,relation; or head=company,relation=link,tail=other.")
    ] = None,
    subset: Annotated[str | None, typer.Option(help="Which graph, where the folder holds several.")] = None,
    file_format: Annotated[str | None, typer.Option("--format", help="tsv, csv, jsonl or parquet.")] = None,
    workspace: Annotated[Path | None, typer.Option(hidden=True)] = None,
    as_json: JsonOption = False,
) -> None:
    """Read a graph as a run would, and show what was found."""
    from flows.display import show_graph
    from tasks.graph import GraphSettings, inspect_graph
    from tasks.settings import checked

    values = {"path": path, "columns": columns, "subset": subset, "format": file_format}
    (print_json if as_json else show_graph)(inspect_graph(checked(GraphSettings, values, "--")))


@app.command()
def runs(workspace: WorkspaceOption = DEFAULT_WORKSPACE, as_json: JsonOption = False) -> None:
    """List past runs, newest first."""
    from flows.answers import run_answer
    from flows.display import show_table
    from tasks.runs import list_runs
    from tasks.workspace import Workspace

    space = Workspace(workspace)
    records = list_runs(space)
    if as_json:
        print_json([run_answer(record, space) for record in records])
        return
    show_table(
        ["run", "started (UTC)", "recipe", "status", "seconds", "ran", "cached", "evaluated"],
        (
            [record.run, record.started[:19].replace("T", " "), record.recipe, record.status]
            + [record.seconds and round(record.seconds)]
            + [sum(stage.status == status for stage in record.stages) for status in ("ran", "cached")]
            + [", ".join(record.results)]
            for record in records
        ),
    )


@app.command()
def sql(
    query: Annotated[str, typer.Argument(help="DuckDB SQL. SHOW TABLES lists the views.")],
    run: RunOption = None,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    as_json: JsonOption = False,
) -> None:
    """Query a run's tables."""
    from flows.display import show_table
    from tasks.runs import find_run
    from tasks.views import query_run
    from tasks.workspace import Workspace

    space = Workspace(workspace)
    with query_run(space, find_run(space, run), query) as result:
        columns = [column[0] for column in result.description or ()]
        rows = result.fetchall() if as_json else result.fetchmany(ROWS_SHOWN + 1)
    if as_json:
        print_json([dict(zip(columns, row, strict=True)) for row in rows])
        return
    show_table(columns, rows[:ROWS_SHOWN])
    if len(rows) > ROWS_SHOWN:
        print(f"Only the first {ROWS_SHOWN} rows are shown; --json gives all.", file=sys.stderr)


@app.command()
def link(
    text: Annotated[str, typer.Argument(help="The text whose entities to find.")],
    run: RunOption = None,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    as_json: JsonOption = False,
) -> None:
    """Link the entities in new text, with a run's aliases."""
    from flows.display import show_table
    from tasks.link import link_text
    from tasks.runs import find_run
    from tasks.workspace import Workspace

    space = Workspace(workspace)
    record = find_run(space, run)
    stage = next((stage for stage in record.stages if stage.stage == "link"), None)
    if not stage:
        raise BadInput(f"Run {record.run} did not reach the link stage. Run that far, or name another --run.")
    mentions = link_text(text, stage.output(space))
    if as_json:
        print_json(mentions)
    elif mentions:
        show_table(list(mentions[0]), ((*list(row.values())[:-1], f"{row['score']:.2f}") for row in mentions))
    else:
        print("No entity was linked.")


@app.command()
def attention(
    *,
    head: Annotated[str, text_option("X", "An entity's id or name.")],
    relation: Annotated[str | None, text_option("R", "An id or name. kgbert-relation needs none.")] = None,
    tail: Annotated[str, text_option("Y", "An entity's id or name.")],
    model: ModelOption = "kgbert",
    layer: Annotated[int | None, typer.Option(metavar="N", help="From 1; by default the last.")] = None,
    run: RunOption = None,
    out: PictureOption = Path("attention.svg"),
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    as_json: JsonOption = False,
) -> None:
    """Draw the attention heads of one layer of a KG-BERT model, for one triple."""
    from tasks.pictures import draw_attention, picture_format, save

    picture_format(out)  # Before the slow imports.
    from tasks.looks import attention_of
    from tasks.trained import open_trained
    from tasks.workspace import Workspace

    found = attention_of(open_trained(Workspace(workspace), model, run), head, relation, tail, layer)
    save(draw_attention, found, out)
    print_picture(found, out, as_json)


@app.command()
def mask(
    entity: Annotated[str, text_option("X", "An id or name; with --description, also a new name.")],
    relation: Annotated[str, text_option("R", "A relation's id or name.")],
    model: ModelOption = "conmask",
    description: Annotated[str | None, text_option("TEXT", "Read this as the entity's description.")] = None,
    run: RunOption = None,
    out: PictureOption = Path("mask.svg"),
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    as_json: JsonOption = False,
) -> None:
    """Draw a ConMask model's weights over the words of a description, for one relation."""
    from tasks.pictures import draw_mask, picture_format, save

    picture_format(out)  # Before the slow imports.
    from tasks.looks import mask_of
    from tasks.trained import open_trained
    from tasks.workspace import Workspace

    found = mask_of(open_trained(Workspace(workspace), model, run), entity, relation, description)
    save(draw_mask, found, out)
    print_picture(found, out, as_json)


def print_picture(shown: Any, out: Path, as_json: bool) -> None:
    file = valid_text(str(out))
    print_json(vars(shown) | {"file": file}) if as_json else print(f"Wrote {file}")


def main() -> None:
    for name, value in TELEMETRY_OFF.items():
        os.environ.setdefault(name, value)
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("Warning: %(message)s"))
    log = logging.getLogger("kgloom")
    log.addHandler(handler)
    log.propagate = False
    try:
        app(prog_name="kgloom")
    except BadInput as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
