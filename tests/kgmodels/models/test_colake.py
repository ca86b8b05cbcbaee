import numpy as np
import pyarrow as pa
import pytest
import torch
from torch.nn.functional import gelu, layer_norm

from kgmodels.data.example_specs import ENTITY, MASKED, RELATION, WORD
from kgmodels.data.wk_graph_batch import GraphBatch
from kgmodels.models.colake import Colake, ColakeSettings
from kgmodels.persistence import load_model, save_model
from kgmodels.text.transformer import Encoder
from tasks.core.tables import write_table
from tests.support.encoders import FAMILIES

# <s> fights </s> A B C r1 r2 r3, with (A, r1, B), (A, r2, C) and (B, r3, C).
WORKED = {
    "node_ids": [7, 8, 9, 0, 1, 2, 0, 1, 2],
    "node_types": [0, 0, 0, 1, 1, 1, 2, 2, 2],
    "positions": [0, 2, 4, 1, 3, 3, 2, 2, 4],
    "clique": 5,
    "head_nodes": [3, 3, 4],
    "tail_nodes": [4, 5, 5],
}
LONG = {
    "node_ids": [7] + [8] * 40 + [9] + [0, 1, 2, 3] * 5,
    "node_types": [0] * 42 + [1] * 20,
    "positions": list(range(62)),
    "clique": 62,
    "head_nodes": [],
    "tail_nodes": [],
}
FREQUENCIES = [1, 16, 81, 256]


@pytest.fixture
def colake(tmp_path, encoders):
    names = {"id": list("abcd"), "name": ["New Delhi", "Oslo", "Lima", ""], "frequency": FREQUENCIES}
    write_table(tmp_path / "entity_vocabulary", pa.table(names))
    write_table(tmp_path / "relation_vocabulary", pa.table({"name": ["born in", "died", "works"]}))

    def make(family="bert", attention="sdpa", **settings):
        model = Colake(ColakeSettings(**settings), Encoder(encoders[family], attention=attention), tmp_path)
        model.initialise({})
        return model.eval()

    return make


def table(*graphs):
    return pa.Table.from_pylist([WORKED, *graphs]).slice(1)


def encode(model, *graphs):
    return model.encode(model.tensors(GraphBatch.read(table(*graphs))._asdict())).detach()


@pytest.mark.parametrize("attention", ["eager", "sdpa"])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_node_changes_only_the_nodes_that_see_it(colake, family, attention):
    model = colake(family, attention)
    before = encode(model, WORKED, LONG)[0, :9]
    seen_by = {1: {0, 1, 2, 3, 4}, 5: {5, 7, 8}, 6: {6, 3, 4}, 3: {0, 1, 2, 3, 4, 6, 7}}
    for node, watchers in seen_by.items():
        ids = [id + (index == node) for index, id in enumerate(WORKED["node_ids"])]
        after = encode(model, WORKED | {"node_ids": ids}, LONG)[0, :9]
        assert {index for index in range(9) if not torch.equal(before[index], after[index])} == watchers


@pytest.mark.parametrize("family", FAMILIES)
def test_words_alone_give_the_stock_encoders_output(colake, family):
    model = colake(family)
    ids = model.encoder.tokenizer("Oslo fights Lima")["input_ids"]
    words = LONG | {
        "node_ids": ids,
        "node_types": [0] * len(ids),
        "positions": list(range(len(ids))),
        "clique": len(ids),
    }
    logits = model.encoder.word_logits(encode(model, words, LONG)[0, : len(ids)])
    torch.testing.assert_close(logits, model.encoder.network(torch.tensor([ids])).logits[0])


def test_entities_and_relations_start_from_their_names(colake):
    model = colake("roberta")
    words, tokenizer = model.encoder.words.weight, model.encoder.tokenizer
    for vector, tokens in (
        (model.entities.weight[0], ["ĠNew", "ĠDelhi"]),
        (model.relations.weight[0], ["Ġborn", "Ġin"]),
    ):
        torch.testing.assert_close(vector, words[tokenizer.convert_tokens_to_ids(tokens)].mean(dim=0))
    assert not model.types.weight.any()
    assert model.relations.weight.requires_grad


def test_the_papers_masking(colake):
    model = colake()
    batch = model.collate(table(*[LONG] * 1000), np.random.default_rng(0))
    original = np.array([LONG["node_ids"]] * 1000)
    targets = batch["word_targets"] | batch["entity_targets"]
    assert not targets[:, [0, 41]].any()
    assert (batch["ids"] == original)[~targets].all()
    for name, kind, nodes in (("word", WORD, 40), ("entity", ENTITY, 20)):
        shown = batch["ids"][batch[f"{name}_targets"]]
        assert (batch[f"{name}_labels"] == original[batch[f"{name}_targets"]]).all()
        assert len(shown) / (1000 * nodes) == pytest.approx(0.15, abs=0.01)
        assert np.mean(shown == model.mask_ids[kind]) == pytest.approx(0.8, abs=0.03)
        assert np.mean(shown == batch[f"{name}_labels"]) == pytest.approx(
            0.1 + 0.1 / model.sizes[kind], abs=0.02
        )


def test_the_codes_masking_takes_every_anchor_and_at_least_one_of_each_type(colake):
    model = colake(masking="code")
    batch = model.collate(table(*[WORKED, LONG] * 500), np.random.default_rng(0))
    assert (batch["word_targets"].sum(axis=1) == [1, 6] * 500).all()
    assert (batch["relation_targets"].sum(axis=1) == [1, 0] * 500).all()
    assert batch["entity_targets"][1::2, 42:].all()
    # Three of twenty anchors are masked 80% of the time, and the other seventeen 10%.
    assert np.mean(batch["ids"][1::2, 42:] == model.mask_ids[ENTITY]) == pytest.approx(4.1 / 20, abs=0.02)


def test_negatives_follow_frequency_to_the_power_of_three_quarters(colake):
    batch = colake().collate(table(*[LONG] * 50), np.random.default_rng(0))
    drawn = batch["candidates"][batch["target_candidates"][:, 1:]]
    assert drawn.shape[1] == 200
    assert np.bincount(drawn.ravel()) / drawn.size == pytest.approx([0.01, 0.08, 0.27, 0.64], abs=0.01)


@pytest.mark.parametrize("candidates", ["paper", "code"])
def test_the_losses_equal_a_slow_reference(colake, candidates):
    model = colake(mask_rate=0.6, entity_negatives=2, entity_candidates=candidates)
    batch = model.tensors(model.collate(table(WORKED, WORKED, WORKED), np.random.default_rng(1)))
    vectors = model.encode(batch)

    def head(layers, vector):
        return layer_norm(
            gelu(layers[0].weight @ vector + layers[0].bias), [32], layers[2].weight, layers[2].bias
        )

    expected = {"word": 0, "entity": 0, "relation": 0}
    for n, (vector, gold) in enumerate(
        zip(vectors[batch["entity_targets"]], batch["entity_labels"], strict=True)
    ):
        competitors = (
            batch["candidates"][batch["target_candidates"][n]]
            if candidates == "paper"
            else batch["candidates"]
        )
        rows = model.entities.weight[
            [int(gold), *(int(competitor) for competitor in competitors if competitor != gold)]
        ]
        expected["entity"] -= (rows @ head(model.entity_head, vector)).log_softmax(0)[0]
    for vector, gold in zip(vectors[batch["relation_targets"]], batch["relation_labels"], strict=True):
        expected["relation"] -= (model.relations.weight[:3] @ head(model.relation_head, vector)).log_softmax(
            0
        )[gold]
    for vector, gold in zip(vectors[batch["word_targets"]], batch["word_labels"], strict=True):
        expected["word"] -= model.encoder.network.cls(vector).log_softmax(0)[gold]
    torch.testing.assert_close(model(batch), expected)


@pytest.mark.parametrize("candidates", ["paper", "code"])
def test_a_type_without_targets_adds_zero(colake, candidates):
    model = colake(mask_rate=1e-9, entity_candidates=candidates)
    losses = model(model.tensors(model.collate(table(WORKED), np.random.default_rng(0))))
    sum(losses.values()).backward()
    assert {name: loss.item() for name, loss in losses.items()} == {"word": 0, "entity": 0, "relation": 0}


def test_a_moved_folder_scores_the_same_alone_and_in_a_batch(colake, tmp_path):
    model = colake("roberta")
    query = WORKED | {"node_ids": [7, 8, 9, MASKED, 1, 2, 0, MASKED, 2]}
    longer = LONG | {"node_ids": [*LONG["node_ids"], MASKED], "node_types": [*LONG["node_types"], RELATION]}
    longer |= {"positions": list(range(63)), "head_nodes": [42], "tail_nodes": [43]}
    save_model(model, tmp_path / "saved", tmp_path, {"model": "colake"})
    loaded = load_model((tmp_path / "saved").rename(tmp_path / "moved"))
    torch.testing.assert_close(loaded.score(table(longer, query))[1], model.score(table(query))[0])
    assert {file.suffix for file in (tmp_path / "moved").rglob("*.*")} == {
        ".json",
        ".safetensors",
        ".parquet",
    }


def test_an_unknown_entity_is_masked_and_never_a_target(colake):
    model = colake(mask_rate=1.0)
    graph = WORKED | {"node_ids": [7, 8, 9, 0, 1, MASKED, 0, 1, 2]}
    batch = model.collate(table(graph), np.random.default_rng(0))
    assert (batch["ids"][0, 5], list(batch["entity_labels"])) == (model.mask_ids[ENTITY], [0, 1])
