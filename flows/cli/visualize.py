"""The commands that plot a model's attention or masking weights."""

from pathlib import Path
from typing import Annotated, Any

import typer

from flows.cli.inference import open_model
from flows.cli.options import (
    JsonOption,
    ModelOption,
    PlotOption,
    RunOption,
    WorkspaceOption,
    print_json,
    text_option,
    valid_text,
)
from tasks.core.workspace import DEFAULT_WORKSPACE, Workspace


def attention(
    *,
    head: Annotated[str, text_option("X", "An entity's id or name.")],
    relation: Annotated[str | None, text_option("R", "An id or name. kgbert-relation needs none.")] = None,
    tail: Annotated[str, text_option("Y", "An entity's id or name.")],
    model: ModelOption = "kgbert",
    layer: Annotated[int | None, typer.Option(metavar="N", help="From 1; by default the last.")] = None,
    run: RunOption = None,
    out: PlotOption = Path("attention.svg"),
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    as_json: JsonOption = False,
) -> None:
    """Draw the attention heads of one layer of a KG-BERT model, for one triple."""
    from tasks.visualize.plots import draw_attention, plot_format, save

    plot_format(out)  # Before the slow imports.
    from tasks.visualize.weights import attention_of

    found = attention_of(open_model(Workspace(workspace), model, run), head, relation, tail, layer)
    save(draw_attention, found, out)
    _print_plot(found, out, as_json)


def mask(
    entity: Annotated[str, text_option("X", "An id or name; with --description, also a new name.")],
    relation: Annotated[str, text_option("R", "A relation's id or name.")],
    model: ModelOption = "conmask",
    description: Annotated[str | None, text_option("TEXT", "Read this as the entity's description.")] = None,
    run: RunOption = None,
    out: PlotOption = Path("mask.svg"),
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    as_json: JsonOption = False,
) -> None:
    """Draw a ConMask model's weights over the words of a description, for one relation."""
    from tasks.visualize.plots import draw_mask, plot_format, save

    plot_format(out)  # Before the slow imports.
    from tasks.visualize.weights import mask_of

    found = mask_of(open_model(Workspace(workspace), model, run), entity, relation, description)
    save(draw_mask, found, out)
    _print_plot(found, out, as_json)


def _print_plot(weights: Any, out: Path, as_json: bool) -> None:
    file = valid_text(str(out))
    print_json(vars(weights) | {"file": file}) if as_json else print(f"Wrote {file}")
