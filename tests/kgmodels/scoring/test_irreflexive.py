import itertools
from dataclasses import replace

import numpy as np
import pytest
import torch

from kgmodels.data.queries import Queries
from kgmodels.scoring.ranking import LinkQueries
from tests.support.graph_models import (
    FULL_GRAPH,
    SEEN,
    TRAIN,
    assert_close,
    build_model,
    collate,
    false_triples,
    negatives_in,
    perturbed,
)

LOOPING = 2  # TRAIN has (6, 2, 6)


def test_a_stray_self_loop_does_not_make_a_relation_reflexive():
    stray = [(head, 0, head + 1) for head in range(20)] + [(0, 0, 0)]
    # Each head is its own answer, among many others.
    dense = list(itertools.product(range(20), [1], range(20)))
    graph = replace(FULL_GRAPH, triples=np.array(stray + dense + [(0, 2, 1)]))
    assert graph.reflexive.tolist() == [False, True, False, False]


@pytest.mark.parametrize(
    ("name", "values"),
    [("transe", {}), ("dkrl", {}), ("bagat", {}), ("kepler", {}), ("kepler", {"variant": "cond"})]
    + [(name, {"norm": norm}) for name in ("transh", "transr", "transd") for norm in ("l1", "l2")]
    + [("convkb", {"filters": 4}), ("kbgat", {"decoder": False})],
    ids=str,
)
@torch.no_grad()
def test_only_the_self_loops_of_irreflexive_relations_move_and_they_come_last(
    tmp_path, encoders, name, values
):
    encoder = encoders["bert"] if name in ("bagat", "kepler") else None
    model = perturbed(build_model(name, tmp_path, encoder, reflexive="learned", **values))
    learned = model.scorer(FULL_GRAPH)
    model.settings = replace(model.settings, reflexive="all")
    plain = model.scorer(FULL_GRAPH)

    asked = list(itertools.product(range(SEEN), range(3), (False, True)))
    queries, candidates = Queries(*map(np.array, zip(*asked, strict=True))), np.arange(SEEN)[::-1].copy()
    found, expected = (scorer.for_candidates(candidates)(queries) for scorer in (learned, plain))
    is_lowered = (candidates == queries.anchor[:, None]) & (queries.relation[:, None] != LOOPING)
    assert_close(found[~is_lowered], expected[~is_lowered])
    rows = is_lowered.any(axis=1)
    assert (candidates[found[rows].argmin(axis=1)] == queries.anchor[rows]).all()

    triples = np.array([(1, 0, 1), (1, LOOPING, 1), (1, 0, 2)])
    assert (learned.triples(triples) < plain.triples(triples) - 1e-3).tolist() == [True, False, False]

    links = LinkQueries.of(np.array([(1, 0, 5), (3, 1, 2)]), np.arange(SEEN), np.array(TRAIN))
    _, components = links.ranks_by_component(learned, lambda _: None)
    assert components["unconstrained"].tolist() == links.ranks(plain).tolist()


def test_a_self_loop_is_a_negative_only_in_a_reflexive_relation(tmp_path):
    batch = collate(build_model("transe", tmp_path, negatives=700, reflexive="learned"))
    for triple, sides in zip(TRAIN, negatives_in(batch), strict=True):
        for side, drawn in enumerate(sides):
            wanted = {(h, r, t) for h, r, t in false_triples(triple, side) if h != t or r == LOOPING}
            assert set(drawn) == wanted
