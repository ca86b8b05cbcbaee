"""The report's samples: one of each kind of example that the run made, and plots of attention weights."""

import base64
import itertools
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from kgmodels.base.model import Model
from kgmodels.errors import BadInput
from kgmodels.inference.predictor import Predictor
from kgmodels.models.conmask.model import Conmask
from kgmodels.models.kgbert.cross_encoder import CrossEncoder
from kgmodels.registry import model_class
from tasks.core.database import Database
from tasks.report.statistics import RunStep, of_stage
from tasks.runs.trained_model import TrainedModel
from tasks.visualize.weights import attention_of, mask_of

PARAGRAPH_CHARACTERS = 700
TRIPLES_TRIED = 200

Segment = tuple[str, dict[str, Any] | None]
"""Some text, and its mention if it is one."""


def sections(steps: Sequence[RunStep], database: Database) -> dict[str, Any]:
    """Return the template's variables for the samples."""
    tables = {table for step in steps for table, rows in step.manifest.rows.items() if rows}

    def rows(table: str, query: str, **parameters: int) -> list[dict[str, Any]]:
        return database.rows(f"report/{query}", **parameters) if table in tables else []

    mentions = rows("sentences", "paragraph", characters=PARAGRAPH_CHARACTERS)
    edges = rows("wk_graphs", "wk_graph")
    return {
        "paragraph": mentions and segments(mentions[0]["text"], mentions),
        "is_cut": mentions and len(mentions[0]["text"]) == PARAGRAPH_CHARACTERS,
        "wk_text": edges and edges[0]["text"],
        "wk_anchors": {head: list(own) for head, own in itertools.groupby(edges, lambda edge: edge["head"])},
        "replacement": next((segments(**row) for row in rows("replacements", "replacement")), None),
        "attention": _plot(steps, CrossEncoder, _attention),
        "mask": _plot(steps, Conmask, _mask),
    }


def segments(text: str, mentions: Sequence[dict[str, Any]]) -> list[Segment]:
    """Cut a text at its mentions, which are in order."""
    found: list[Segment] = []
    copied = 0
    for mention in mentions:
        found += [
            (text[copied : mention["start"]], None),
            (text[mention["start"] : mention["stop"]], mention),
        ]
        copied = mention["stop"]
    return [*found, (text[copied:], None)]


def _plot(
    steps: Sequence[RunStep], kind: type[Model], draw: Callable[[TrainedModel, dict[str, str]], bytes]
) -> dict[str, str] | None:
    """Plot with the first model of that kind, for a training triple whose head has a long text."""
    for step in of_stage(steps, "train"):
        if issubclass(model_class(step.manifest.name), kind):
            trained = TrainedModel(str(step.model), Predictor(step.output.path))
            known = trained.predictor.known
            triples = known.graph.triples[:TRIPLES_TRIED]
            triple = triples[known.graph.entities.texts.lengths[triples[:, 0]].argmax()]
            # A text may have no word that the model knows.
            with suppress(BadInput):
                return {
                    "model": trained.name,
                    "svg": base64.b64encode(draw(trained, known.decode(triple))).decode(),
                }
    return None


def _attention(trained: TrainedModel, ids: dict[str, str]) -> bytes:
    from tasks.visualize.plots import draw_attention, render  # matplotlib is slow to import.

    return render(draw_attention, attention_of(trained, ids["head"], ids["relation"], ids["tail"]))


def _mask(trained: TrainedModel, ids: dict[str, str]) -> bytes:
    from tasks.visualize.plots import draw_mask, render

    return render(draw_mask, mask_of(trained, ids["head"], ids["relation"]))
