"""Extracts KG-BERT's attention weights and ConMask's masking weights from a trained model."""

from dataclasses import dataclass

import numpy as np
import torch

from kgmodels.data.graph import TRIPLE
from kgmodels.errors import BadInput
from kgmodels.models.conmask.model import Conmask
from kgmodels.models.kgbert.cross_encoder import CrossEncoder
from tasks.runs.trained_model import TrainedModel


@dataclass(frozen=True)
class Part:
    """The span `tokens[start:stop]` of the head, the relation or the tail."""

    part: str
    name: str
    start: int
    stop: int


@dataclass(frozen=True)
class Attention:
    """One layer's attention weights over a triple's tokens."""

    layer: int
    layers: int
    tokens: list[str]
    parts: list[Part]
    weights: list[list[list[float]]]
    """[heads, attending token, attended token]"""


@dataclass(frozen=True)
class Mask:
    """The masking weights of a description's tokens, for one relation."""

    entity: str
    relation: str
    masking: str
    """The kind of weights that the model uses."""
    tokens: list[str]
    weights: dict[str, list[float]]


@torch.inference_mode()
def attention_of(
    trained: TrainedModel, head: str, relation: str | None, tail: str, layer: int | None = None
) -> Attention:
    """Return a layer's attention over a triple. Layers count from 1, and the default is the last."""
    model = trained.predictor.model
    if not isinstance(model, CrossEncoder):
        raise BadInput(
            f"The model '{trained.name}' does not read a triple as one sequence, so it has no such attention "
            "to draw. Name a kgbert or kgbert-relation model with --model."
        )
    layers = model.encoder.config.num_hidden_layers
    layer = layers if layer is None else layer
    if not 1 <= layer <= layers:
        raise BadInput(f"--layer {layer} is out of range: '{trained.name}' has layers 1 to {layers}.")
    known = trained.predictor.known
    graph, relation_index = known.graph, 0 if relation is None else known.relations.find(relation)
    triple = known.entities.find(head), relation_index, known.entities.find(tail)
    names = {part: known.decode(triple)[f"{part}_name"] for part in TRIPLE}
    if len(model.segments(graph, np.array([triple]))) == 2:
        del names["relation"]
    elif relation is None:
        raise BadInput(f"The model '{trained.name}' reads the relation too. Give --relation.")
    tokens, weights = model.attention(graph, triple)
    stops = [index for index, token in enumerate(tokens) if token == model.encoder.tokenizer.sep_token]
    parts = [
        Part(part, name, before + 1, stop)
        for (part, name), before, stop in zip(names.items(), [0, *stops], stops, strict=False)
    ]
    return Attention(layer, layers, tokens, parts, weights[layer - 1].tolist())


@torch.inference_mode()
def mask_of(trained: TrainedModel, entity: str, relation: str, description: str | None = None) -> Mask:
    """Return the masking weights of an entity's text. With a `description`, the entity may be a new one."""
    model = trained.predictor.model
    if not isinstance(model, Conmask):
        raise BadInput(
            f"The model '{trained.name}' does not mask descriptions. Name a conmask model with --model."
        )
    known = trained.predictor.known
    relation_index = known.relations.find(relation)
    if description is None:
        graph, index = known.graph, known.entities.find(entity)
    else:
        graph, index = known.with_new_entity(entity, description)
    tokens, weights = model.mask(graph, index, relation_index)
    if not tokens:
        raise BadInput(f"The text of '{entity}' has no word that the model knows. Give a --description.")
    masking = model.settings.masking
    shown = {kind: weights[kind].tolist() for kind in ("mwrw", "mcrw", masking)}
    name = graph.entities.table["name"][index].as_py()
    return Mask(name, known.relations.names[relation_index], masking, tokens, shown)
