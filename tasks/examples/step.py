"""The `examples` stage: what models train on, as Parquet that a person can read."""

from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from kgmodels.data.example_specs import (
    REPLAY_TABLE,
    Examples,
    LinkedPassages,
    Passages,
    Replacements,
    Triples,
    WkGraphs,
)
from kgmodels.data.parquet import row_count
from kgmodels.errors import BadInput
from tasks.core.database import Database, count_drops, open_database
from tasks.core.shards import publish_parts
from tasks.core.step import Step, StepContext
from tasks.examples.extractor import write_extractor_examples
from tasks.examples.passages import make_passages
from tasks.examples.replacements import make_replacements
from tasks.examples.triples import write_triples
from tasks.examples.wk_graph_examples import make_wk_graphs

Maker = Callable[[StepContext, Database, Any, int, str], Path]
"""Makes one split's examples from a request and a seed, and returns the scratch folder of their parts."""

MAKERS: dict[type[Examples], Maker] = {
    Passages: make_passages,
    Replacements: make_replacements,
    WkGraphs: make_wk_graphs,
}


def examples_step(request: Examples, seed: int, inputs: dict[str, Step]) -> Step:
    """Return the step that makes the examples of `request`.

    `inputs` are those of the steps `parse`, `graph`, `split`, `link` and `encoder` that the examples need.
    """
    settings = asdict(request) | {"seed": seed}
    version = 3 if isinstance(request, Triples) else 2
    return Step("examples", request.table, version, settings, inputs, partial(_build, request, seed))


def _build(request: Examples, seed: int, context: StepContext) -> None:
    positions = (
        context.inputs["encoder"].manifest.facts.get("positions") if "encoder" in context.inputs else None
    )
    if positions and request.max_length > positions and not isinstance(request, LinkedPassages):
        raise BadInput(
            f"max_length is {request.max_length}, but the encoder reads at most {positions} tokens. Lower it."
        )
    with open_database(context) as database:
        if isinstance(request, Triples):
            write_triples(context, database, request, seed)
            return
        if isinstance(request, LinkedPassages):
            write_extractor_examples(context, database, request, seed)
            return
        make = MAKERS[type(request)]
        publish_parts(make(context, database, request, seed, "train"), context.out / request.table)
        has_windows = getattr(request, "windows", None) == "facts"
        if has_windows:
            count_drops(context, database, "examples_passages/unstated_facts")
        if not row_count(context.out / request.table):
            if has_windows:
                raise BadInput(
                    "No training sentence mentions both entities of a training triple, so there is nothing "
                    "to train on. Set the model's `windows` to passages."
                )
            raise BadInput(
                "No training document mentions an entity, so there is nothing to train on. Give a corpus "
                "with hyperlinks or `mentions`, or a graph whose names occur in the text."
            )
        publish_parts(make(context, database, request, seed, "valid"), context.out / f"valid_{request.table}")
        if isinstance(request, Replacements) and request.replay:
            passages = make_passages(context, database, Passages(request.max_length), seed, "train")
            publish_parts(passages, context.out / REPLAY_TABLE)
