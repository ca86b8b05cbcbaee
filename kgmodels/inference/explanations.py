"""A model's reasons for an answer, in ids and in words."""

import itertools
from typing import Any

from kgmodels.data.graph import Graph, Nodes
from kgmodels.scoring.scorer import Explanation, Grounding

MIN_SHARE_SHOWN = 0.005


def _cell(nodes: Nodes, column: str, number: int) -> str:
    return nodes.table[column][number].as_py()


def _path(graph: Graph, route: Grounding, predicts_head: bool) -> dict[str, Any]:
    """Always from the head to the tail."""
    roles, entities = list(route.body), route.entities
    if predicts_head:
        roles, entities = [role ^ 1 for role in reversed(roles)], entities[::-1]
    variables = ["X", *"AB"[: len(roles) - 1], "Y"]
    ids = [_cell(graph.entities, "id", entity) for entity in entities]
    text, atoms, triples = _cell(graph.entities, "name", entities[0]), [], []
    for step, role in enumerate(roles):
        relation, is_back = divmod(role, 2)
        name, (head, tail) = _cell(graph.relations, "name", relation), (step + is_back, step + 1 - is_back)
        text += f" <-[{name}]- " if is_back else f" -[{name}]-> "
        text += _cell(graph.entities, "name", entities[step + 1])
        atoms.append(f"{name}({variables[head]}, {variables[tail]})")
        triples.append([ids[head], _cell(graph.relations, "id", relation), ids[tail]])
    record = {"confidence": route.confidence, "hits": route.support, "guesses": route.body_groundings}
    return {"rule": " and ".join(atoms), "text": text, "triples": triples} | record


def explain(graph: Graph, reasons: Explanation, predicts_head: bool) -> dict[str, Any]:
    """`shares` divide what speaks for the answer. `lifts` are in nats, and may speak against it."""
    total = sum(max(lift, 0) for lift in reasons.shapley_values.values()) or 1.0
    return {
        "shares": {part: max(lift, 0) / total for part, lift in reasons.shapley_values.items()},
        "lifts": reasons.shapley_values,
        "paths": [_path(graph, route, predicts_head) for route in reasons.groundings],
    }


def in_words(explained: dict[str, Any], paths: int) -> list[str]:
    """A line of shares, and then one for each of the best paths."""
    shares = sorted(explained["shares"].items(), key=lambda item: -item[1])
    said = ", ".join(f"{part} {share:.0%}" for part, share in shares if share >= MIN_SHARE_SHOWN)
    return [said or "no part speaks for it"] + [
        f"{path['text']} (its rule was right {path['hits']:,} of {path['guesses']:,} times)"
        for path in itertools.islice(explained["paths"], paths)
    ]
