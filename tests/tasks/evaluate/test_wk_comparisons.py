"""Entity prediction in WK graph completion, and graph models on CoLAKE's queries."""

import numpy as np
import pytest
import torch
from scipy.stats import rankdata

from kgmodels.data.example_specs import ENTITY, MASKED, RELATION, WK_TASKS
from kgmodels.errors import BadInput
from kgmodels.models.colake import Colake
from kgmodels.persistence import load_model
from tests.support.corpora import ALL_FOR_TRAINING, document, write_source
from tests.support.probe_runs import ON_CPU
from tests.support.stages import rows

TRAIN = [("a", "r", "x"), ("b", "r", "x"), ("c", "r", "y"), ("c", "s", "x"), ("d", "s", "z"), ("y", "s", "z")]
TEST = [("c", "r", "x"), ("d", "r", "y"), ("a", "s", "z")]
TEXT = "{c} fights {x} and {x|Oslo}.\n{d} fights {y}.\n{a} fights {z} and {b}.\n{untied} fights."
ENTITIES = "wk_entity_completion"


@pytest.fixture
def recipe(tmp_path, encoders):
    source = write_source(tmp_path / "source", [document(TEXT)], train=TRAIN, test=TEST)
    brief = ON_CPU | {"max_steps": 2}
    return {
        "corpus": {"path": str(source / "corpus.jsonl")},
        "graph": {"path": str(source)},
        "link": {"find_unlinked": False},
        "split": ALL_FOR_TRAINING,
        "encoder": str(encoders["bert"]),
        "models": {
            "colake": brief | {"max_length": 32},
            "transe": brief,
            "complex": brief,
            "dkrl": brief | {"max_length": 32},
        },
        "evaluate": {"tasks": list(WK_TASKS), "controls": ["transe"]},
    }


def ranks(output):
    return {(row["head"], row["relation"], row["tail"]): row["rank"] for row in rows(output, "ranks")}


@torch.no_grad()
def test_graph_models_answer_colakes_queries_and_the_tail_is_hidden(probed, recipe, monkeypatch):
    asked, score_tails = [], Colake.score_tails
    monkeypatch.setattr(
        Colake, "score_tails", lambda self, rows: asked.extend(rows.to_pylist()) or score_tails(self, rows)
    )
    with torch.enable_grad():
        done = probed(**recipe)
    for name in recipe["models"]:
        assert (
            sorted(ranks(done[name, "wk_completion"])) == sorted(ranks(done[name, ENTITIES])) == sorted(TEST)
        )
    gains = done[None, "report"].manifest.facts["gains"]
    assert {(gain["model"], gain["task"]) for gain in gains} >= {
        ("colake", ENTITIES),
        ("dkrl", "wk_completion"),
    }

    # x is the commonest tail of r; y is second; z is the commonest of s.
    metrics = done["colake", ENTITIES].manifest.facts["result"]["metrics"]
    assert (metrics["baseline_mrr"], metrics["candidates"]) == (pytest.approx((1 + 1 / 2 + 1) / 3), 8)

    model = load_model(done["complex", "complex"].path)
    entities, relations = (
        nodes.table["id"].to_pylist() for nodes in (model.graph.entities, model.graph.relations)
    )
    vectors, roles = (torch.complex(*table.chunk(2, dim=1)) for table in (model.entities, model.roles))
    for (head, relation, tail), rank in ranks(done["complex", ENTITIES]).items():
        scores = (
            (vectors[entities.index(head)] * roles[2 * relations.index(relation)]) @ vectors.conj().T
        ).real
        rivals = [n for n, other in enumerate(entities) if (head, relation, other) not in TRAIN + TEST]
        assert rank == rankdata(-scores[[entities.index(tail), *rivals]].numpy())[0]

    # Both mentions of x are masked, and y's own triple does not hang from its masked node.
    graphs = {row["head"]: row for row in asked}
    for head, hidden, triples in (("c", 2, 3), ("d", 1, 2)):
        ids, types, clique = (
            np.array(graphs[head]["node_ids"]),
            np.array(graphs[head]["node_types"]),
            graphs[head]["clique"],
        )
        assert (ids[:clique][types[:clique] == ENTITY] == MASKED).sum() == hidden
        assert ids[graphs[head]["tail_nodes"][0]] == MASKED and "oslo" not in graphs[head]["nodes"]
        assert (ids[types == RELATION] >= 0).sum() == triples


def test_without_a_corpus_the_task_asks_for_one(probed, recipe):
    with pytest.raises(BadInput, match=r"corpus\.path"):
        probed(**recipe | {"corpus": {}, "models": {"transe": None}})
