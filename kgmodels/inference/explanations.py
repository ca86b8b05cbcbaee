"""Turns a model's explanation of an answer into JSON, and that into lines of text."""

from typing import Any

from kgmodels.data.graph import Graph, Nodes
from kgmodels.scoring.scorer import Explanation, Grounding

MIN_SHARE_SHOWN = 0.005


def _cell(nodes: Nodes, column: str, index: int) -> str:
    return nodes.table[column][index].as_py()


def _path(graph: Graph, grounding: Grounding, predicts_head: bool) -> dict[str, Any]:
    """Describe a rule grounding as a path, always from the head to the tail."""
    body, entities = list(grounding.body), grounding.entities
    if predicts_head:
        body, entities = [directed ^ 1 for directed in reversed(body)], entities[::-1]
    variables = ["X", *"AB"[: len(body) - 1], "Y"]
    ids = [_cell(graph.entities, "id", entity) for entity in entities]
    text, atoms, triples = _cell(graph.entities, "name", entities[0]), [], []
    for step, directed in enumerate(body):
        relation, is_inverse = divmod(directed, 2)
        name = _cell(graph.relations, "name", relation)
        head, tail = step + is_inverse, step + 1 - is_inverse
        text += f" <-[{name}]- " if is_inverse else f" -[{name}]-> "
        text += _cell(graph.entities, "name", entities[step + 1])
        atoms.append(f"{name}({variables[head]}, {variables[tail]})")
        triples.append([ids[head], _cell(graph.relations, "id", relation), ids[tail]])
    return {
        "rule": " and ".join(atoms),
        "text": text,
        "triples": triples,
        "confidence": grounding.confidence,
        "hits": grounding.support,
        "guesses": grounding.body_groundings,
    }


def explain(graph: Graph, explanation: Explanation, predicts_head: bool) -> dict[str, Any]:
    """Return an explanation as an answer's `reasons` field.

    `lifts` are the components' Shapley values in nats, and `shares` the positive ones, normalised.
    """
    values = explanation.shapley_values
    total = sum(max(value, 0) for value in values.values()) or 1.0
    return {
        "shares": {component: max(value, 0) / total for component, value in values.items()},
        "lifts": values,
        "paths": [_path(graph, grounding, predicts_head) for grounding in explanation.groundings],
    }


def explanation_lines(reasons: dict[str, Any], max_paths: int) -> list[str]:
    """Return a line of the components' shares, and then one for each of the best paths."""
    shares = sorted(reasons["shares"].items(), key=lambda item: -item[1])
    summary = ", ".join(f"{name} {share:.0%}" for name, share in shares if share >= MIN_SHARE_SHOWN)
    return [summary or "no component supports it"] + [
        f"{path['text']} (its rule was right {path['hits']:,} of {path['guesses']:,} times)"
        for path in reasons["paths"][:max_paths]
    ]
