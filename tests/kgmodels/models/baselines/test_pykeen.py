"""Each baseline that PyKEEN has gives PyKEEN's scores from the same weights."""

import importlib
import itertools

import numpy as np
import pytest
import torch

from kgmodels.data.queries import Queries
from kgmodels.models.baselines.projection import in_unit_ball
from tests.support.graph_models import (
    SEEN,
    SEEN_RELATIONS,
    TRAIN,
    assert_close,
    build_model,
    collate,
    mean_losses,
    perturbed,
)

TRIPLES = np.array(list(itertools.product(range(SEEN), range(SEEN_RELATIONS), range(SEEN))))
H, R, T = TRIPLES.T


@pytest.fixture(scope="module")
def peer(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYSTOW_HOME", str(tmp_path_factory.mktemp("pystow")))  # Importing it makes folders.
        return importlib.import_module("pykeen.nn")


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


def check(model, expected, as_triples=True):
    scorer = model.scorer(model.graph)
    tail_queries = Queries.of(TRIPLES[::SEEN])[0].take(slice(None, None, 2))
    assert_close(scorer.for_candidates(np.arange(SEEN))(tail_queries).ravel(), expected)
    if as_triples:
        assert_close(scorer.triples(TRIPLES), expected)


@pytest.mark.parametrize("power", [1, 2])
def test_transh(tmp_path, peer, power):
    model = perturbed(build_model("transh", tmp_path, dimension=5, norm=f"l{power}"))
    relations = torch.nn.functional.normalize(model.normals)[R], model.relations[R]
    interaction = peer.modules.TransHInteraction(power, power_norm=True)
    check(model, interaction(model.entities[H], relations, model.entities[T]))


def test_transr(tmp_path, peer):
    # Under L1, PyKEEN also bounds a projection's L1 norm, where the paper bounds its L2 norm.
    model = perturbed(build_model("transr", tmp_path, dimension=5, relation_dimension=3, norm="l2"))
    entities, relations = in_unit_ball(model.entities), (in_unit_ball(model.relations)[R], model.matrices[R])
    check(model, peer.modules.TransRInteraction(2)(entities[H], relations, entities[T]))


@pytest.mark.parametrize(("power", "width"), [(1, 3), (2, 7)])
def test_transd(tmp_path, peer, power, width):
    model = perturbed(
        build_model("transd", tmp_path, dimension=5, relation_dimension=width, norm=f"l{power}")
    )
    heads, tails = ((in_unit_ball(model.entities)[rows], model.entity_projections[rows]) for rows in (H, T))
    relations = in_unit_ball(model.relations)[R], model.relation_projections[R]
    check(model, peer.modules.TransDInteraction(power)(heads, relations, tails))


def test_distmult(tmp_path, peer):
    model = perturbed(build_model("distmult", tmp_path, dimension=5))
    entities = torch.nn.functional.normalize(model.entities)
    check(model, peer.modules.DistMultInteraction()(entities[H], model.relations[R], entities[T]))


def test_conve(tmp_path, peer):
    model = perturbed(build_model("conve", tmp_path))
    mean_losses(model.train(), collate(model))  # This moves the batch statistics.
    interaction = peer.modules.ConvEInteraction()
    names, weights = interaction.state_dict(), model.network.state_dict().values()
    interaction.load_state_dict(dict(zip(names, weights, strict=True)))
    tails = model.entities[T], model.biases[T]
    check(
        model.eval(), interaction.eval()(model.entities[H], model.relations[2 * R], tails), as_triples=False
    )


def test_convkb(tmp_path, peer):
    model = perturbed(build_model("convkb", tmp_path, dimension=5, filters=7))
    interaction = peer.modules.ConvKBInteraction(embedding_dim=5, num_filters=7)
    convolution = {"conv.weight": model.filters[:, None, None, :3], "conv.bias": model.filters[:, 3]}
    linear = {"linear.weight": model.weights.T.reshape(1, -1), "linear.bias": model.bias}
    interaction.load_state_dict(convolution | linear)
    check(model, interaction(model.entities[H], model.relations[R], model.entities[T]))


@pytest.mark.filterwarnings("ignore:Sparse invariant checks")
@pytest.mark.parametrize(("ours", "theirs"), [("basis", "bases"), ("block", "block")])
def test_rgcn(tmp_path, peer, ours, theirs):
    model = perturbed(build_model("rgcn", tmp_path, dimension=6, decomposition=ours, block_size=3))
    [convolution], [self_loop] = model.convolutions, model.self_loops
    heads, relations, tails = torch.tensor(TRAIN).T
    degrees, entities = torch.cat([heads, tails]).bincount(), self_loop(model.entities)
    # PyKEEN's whole layer normalises otherwise, so its two directions are given the paper's edge weights.
    for side, (sources, targets) in enumerate([(heads, tails), (tails, heads)]):
        size = {"num_bases" if ours == "basis" else "num_blocks": 2}
        direction = peer.message_passing.decomposition_resolver.make(
            theirs, size, num_relations=SEEN_RELATIONS, input_dim=6
        )
        if ours == "basis":
            [bases], [mixtures] = (
                table.parameters()
                for table in (
                    direction.relation_representations.base,
                    direction.relation_representations.weight,
                )
            )
            bases.copy_(convolution.bases.flatten(1))
            mixtures.copy_(convolution.mixtures[side::2])
        else:
            direction.blocks.copy_(convolution.blocks[side::2])
        # It sums the messages at what it calls the source.
        entities = direction(model.entities, targets, sources, relations, 1 / degrees[targets], entities)
    check(model, peer.modules.DistMultInteraction()(entities[H], model.relations[R], entities[T]))
