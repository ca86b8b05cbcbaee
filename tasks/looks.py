"""What a trained model looks at: KG-BERT's attention, and ConMask's weights."""

from dataclasses import dataclass

import numpy as np
import torch

from kgmodels.cross_encoder import CrossEncoder
from kgmodels.errors import BadInput
from kgmodels.graph import TRIPLE
from kgmodels.models.conmask import Conmask
from kgmodels.names import name_of
from tasks.trained import Trained


@dataclass(frozen=True)
class Part:
    """The head, relation or tail, which is `tokens[start:stop]`."""

    part: str
    name: str
    start: int
    stop: int


@dataclass(frozen=True)
class Attention:
    layer: int
    layers: int
    tokens: list[str]
    parts: list[Part]
    weights: list[list[list[float]]]
    """[heads, attending token, attended token]"""


@dataclass(frozen=True)
class Mask:
    entity: str
    relation: str
    masking: str
    """The kind of weights that the model uses."""
    tokens: list[str]
    weights: dict[str, list[float]]


@torch.inference_mode()
def attention_of(
    trained: Trained, head: str, relation: str | None, tail: str, layer: int | None = None
) -> Attention:
    """Layers count from 1, and the default is the last."""
    model = trained.model
    if not isinstance(model, CrossEncoder):
        raise BadInput(
            f"The model '{trained.name}' does not read a triple as one sequence, so it has no such attention "
            "to draw. Name a kgbert or kgbert-relation model with --model."
        )
    layers = model.encoder.config.num_hidden_layers
    layer = layers if layer is None else layer
    if not 1 <= layer <= layers:
        raise BadInput(f"--layer {layer} is out of range: '{trained.name}' has layers 1 to {layers}.")
    graph = trained.graph
    triple = trained.entity(head), 0 if relation is None else trained.relation(relation), trained.entity(tail)
    nodes = graph.entities, graph.relations, graph.entities
    names = dict(zip(TRIPLE, map(name_of, nodes, triple), strict=True))
    if len(model.pieces(graph, np.array([triple]))) == 2:
        del names["relation"]
    elif relation is None:
        raise BadInput(f"The model '{trained.name}' reads the relation too. Give --relation.")
    tokens, weights = model.attention(graph, triple)
    stops = [place for place, token in enumerate(tokens) if token == model.encoder.tokenizer.sep_token]
    parts = [
        Part(part, name, before + 1, stop)
        for (part, name), before, stop in zip(names.items(), [0, *stops], stops, strict=False)
    ]
    return Attention(layer, layers, tokens, parts, weights[layer - 1].tolist())


@torch.inference_mode()
def mask_of(trained: Trained, entity: str, relation: str, description: str | None = None) -> Mask:
    """With a `description`, the entity may be a new one."""
    model = trained.model
    if not isinstance(model, Conmask):
        raise BadInput(
            f"The model '{trained.name}' does not mask descriptions. Name a conmask model with --model."
        )
    asked = trained.relation(relation)
    if description is None:
        graph, number = trained.graph, trained.entity(entity)
    else:
        graph, number = trained.described(entity, description)
    tokens, weights = model.mask(graph, number, asked)
    if not tokens:
        raise BadInput(f"The text of '{entity}' has no word that the model knows. Give a --description.")
    masking = model.settings.masking
    shown = {kind: weights[kind].tolist() for kind in ("mwrw", "mcrw", masking)}
    return Mask(name_of(graph.entities, number), name_of(graph.relations, asked), masking, tokens, shown)
