import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from kgmodels.jobs.train import TrainingJob
from kgmodels.persistence import load_model
from tests.kgmodels.models.baselines.references import convkb_score, seen_only
from tests.support.graph_models import (
    SEEN,
    TRAIN,
    array,
    assert_close,
    build_model,
    check_scorer,
    collate,
    log_softmax,
    margin_loss,
    mean_losses,
    negatives_in,
    on_cpu,
    perturbed,
    train_here,
    unit,
    write_examples,
)

# No pair is joined by two paths of two steps. One such path has the same relation twice.
TRIPLES = [(0, 0, 1), (0, 1, 1), (1, 0, 2), (2, 2, 3), (4, 1, 3), (3, 1, 5), (6, 2, 6), (7, 0, 4), (7, 2, 3)]
TWO_HOP = [(0, (0, 0), 2), (1, (0, 2), 3), (2, (2, 1), 5), (4, (1, 1), 5), (7, (2, 1), 5)]


def elu(values):
    return np.where(values > 0, values, np.expm1(values))


def attended(layer, entities, relations, paths):
    """Return each head's sums [E, D], from one vector for each path."""
    for projection, attention in zip(array(layer.projections), array(layer.attention), strict=True):
        sums = np.zeros((SEEN, len(attention)))
        for target in {t for _, _, t in paths}:
            inputs = [
                np.concatenate([entities[t], entities[h], relations[list(steps)].sum(axis=0)])
                for h, steps, t in paths
                if t == target
            ]
            messages = np.array(inputs) @ np.vstack(projection)
            logits = messages @ attention
            sums[target] = np.exp(log_softmax(np.maximum(logits, 0.2 * logits))) @ messages
        yield sums


def graph_vectors(model, paths):
    entities, relations = np.array([unit(row) for row in array(model.entities)]), array(model.relations)
    hidden = elu(np.hstack(list(attended(model.inner, entities, relations, paths))))
    relations = relations @ array(model.relation_projection)
    last = elu(np.mean(list(attended(model.last, hidden, relations, paths)), axis=0))
    return np.array([unit(row) for row in entities @ array(model.entity_projection) + last]), relations


def test_a_two_hop_message_sums_its_relations_and_a_batch_needs_only_its_neighbourhood(tmp_path):
    model = perturbed(build_model("kbgat", tmp_path, triples=TRIPLES, dimension=6))
    expected, _ = graph_vectors(model, [(h, (r,), t) for h, r, t in TRIPLES] + TWO_HOP)
    for wanted in (list(range(SEEN)), [5], [0], [2, 6, 7]):
        assert_close(array(model.graph_vectors(torch.tensor(wanted))), expected[wanted])


def test_without_the_decoder_it_is_a_translation(tmp_path):
    model = perturbed(build_model("kbgat", tmp_path, dimension=6, two_hop=0, negatives=3, decoder=False))
    entities, relations = graph_vectors(model, [(h, (r,), t) for h, r, t in TRAIN])

    def energy(h, r, t):
        return abs(entities[h] + relations[r] - entities[t]).sum()

    check_scorer(model, seen_only(lambda *triple: -energy(*triple)))
    batch = collate(model)
    expected = {"triple": margin_loss(energy, negatives_in(batch), 5)}
    assert mean_losses(model, batch) == pytest.approx(expected, rel=1e-4)


def train(folder, examples, report=lambda event: None, seconds=1e9, **values):
    brief = {"epochs": 1, "batch_size": 6, "dimension": 4, "filters": 4, "decoder_batch_size": 4}
    settings = on_cpu("kbgat", **brief, decoder_epochs=1, reflexive="all", **values)
    job = TrainingJob("kbgat", settings, 0, "", "", str(examples), "model", seconds, str(examples))
    train_here(folder, job, report)
    return folder / "model"


def test_the_decoder_starts_from_the_attentions_embeddings_and_gives_the_scores(tmp_path):
    examples = write_examples(tmp_path / "examples")
    alone = load_model(train(tmp_path / "alone", examples, decoder=False))
    model = load_model(train(tmp_path / "both", examples, decoder_learning_rate=1e-9))
    assert_close(array(model.decoder.entities), array(alone.embeddings()))
    assert_close(array(model.decoder.relations), array(alone.relation_vectors()))
    check_scorer(model, convkb_score(model.decoder))


def test_a_training_that_breaks_as_the_decoder_starts_resumes_to_the_same_weights(tmp_path):
    def stop(event):
        if event.get("unit") == "decoder steps":
            raise InterruptedError

    examples, events = write_examples(tmp_path / "examples"), []
    whole = train(tmp_path / "whole", examples)
    with pytest.raises(InterruptedError):
        train(tmp_path / "broken", examples, stop)
    resumed = train(tmp_path / "broken", examples, events.append)
    assert [(event["done"], event["total"]) for event in events if "done" in event] == [(2, 2), (0, 3)]
    found, expected = (load_file(folder / "heads.safetensors") for folder in (resumed, whole))
    torch.testing.assert_close(found, expected, rtol=0, atol=0)
