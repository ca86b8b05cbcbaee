import itertools
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from kgmodels.data.queries import Queries
from kgmodels.jobs import train as jobs
from kgmodels.persistence import load_model
from kgmodels.registry import model_class
from tasks.core.workspace import Workspace
from tests.support.corpora import TOWNS, write_source
from tests.support.encoders import build_encoder
from tests.support.graph_models import (
    BASELINES,
    FULL_GRAPH,
    assert_close,
    build_model,
    collate,
    mean_losses,
    on_cpu,
    run_recipe,
    train_here,
    write_examples,
)
from tests.support.stages import rows

TRAINED = ["kgbert", "kgbert-relation", "kepler", "conmask", "bagat", "transe", "complex", "dkrl"]
TRAINED += BASELINES
BRIEF = {"epochs": 2, "batch_size": 4, "micro_batch_size": 3, "dimension": 8, "learning_rate": 0.01}
BRIEF |= {"filters": 4, "decoder_epochs": 1, "decoder_negatives": 2}


@pytest.fixture
def train(tmp_path, encoders):
    def run(name, examples, folder="job", report=lambda event: None, start=None, seconds=1e9, **values):
        kind, settings = model_class(name), on_cpu(name, **values)
        encoder = encoders["bert"] if kind.encoder_kind(kind.Settings(**settings)) == "encoder" else examples
        job = jobs.TrainingJob(
            name, settings, 0, str(encoder), "", str(examples), "model", seconds, str(start or examples)
        )
        train_here(tmp_path / folder, job, report)
        return tmp_path / folder / "model"

    return run


def weights_in(folder):
    files = folder.rglob("*.safetensors")
    return {f"{file.name}: {name}": value for file in files for name, value in load_file(file).items()}


@pytest.fixture(scope="module")
def two_graphs(tmp_path_factory):
    """A workspace, and two sources that share only their training triples and texts."""
    folder = tmp_path_factory.mktemp("graphs")
    training = [(town, f"r{n % 2}", TOWNS[(n + 1) % 8]) for n, town in enumerate(TOWNS)]
    entities = [(town, town, f"born in {TOWNS[n - 3]}") for n, town in enumerate(TOWNS)]
    others = [t for t in itertools.product(TOWNS, ["r0", "r1"], TOWNS) if t not in training]
    # The new entity and relation would come first in an order by name.
    held_out = [
        (others[:2], others[2:4]),
        ([*others[4::2], ("A", "a", "Oslo")], [*others[5::2], ("B", "b", "A")]),
    ]
    return Workspace(folder / "work"), [
        write_source(folder / str(n), [], train=training, valid=valid, test=test, entities=entities)
        for n, (valid, test) in enumerate(held_out)
    ]


@pytest.mark.parametrize("name", [*TRAINED, "frequency"])
def test_held_out_triples_change_neither_the_examples_nor_the_weights(two_graphs, encoders, name):
    workspace, sources = two_graphs
    models = {model: on_cpu(model, **BRIEF | {"epochs": 1}) for model in (name, "transe")}
    (examples, model), (other_examples, other_model) = (
        run_recipe(workspace, name, graph={"path": str(source)}, encoder=str(encoders["bert"]), models=models)
        for source in sources
    )
    for table in ("numbered_triples", "entity_texts", "relation_texts"):
        assert rows(examples, table) == rows(other_examples, table)
    assert len(rows(examples, "valid_numbered_triples")) < len(rows(other_examples, "valid_numbered_triples"))
    assert model.path != other_model.path
    torch.testing.assert_close(weights_in(model.path), weights_in(other_model.path), rtol=0, atol=0)


@pytest.mark.parametrize("name", [name for name in TRAINED if name != "kgbert-relation"])
def test_where_every_entity_is_a_true_answer_sampling_ends_and_the_loss_is_finite(tmp_path, encoders, name):
    complete = list(itertools.product(range(3), [0], range(3)))
    encoder = None if name in ("conmask", "dkrl") else encoders["bert"]
    sources = ("own", "shared") if on_cpu(name, negative_source="own").get("negative_source") else ("own",)
    sources += ("in_batch",) if name == "conmask" else ()
    for source in sources:
        model = build_model(name, tmp_path, encoder, complete, **on_cpu(name, negative_source=source)).train()
        batch = collate(model, complete)
        sum(model(model.tensors(batch)).values()).backward()
        assert all(p.grad.to_dense().isfinite().all() for p in model.parameters() if p.grad is not None)
        losses = mean_losses(model, batch)
        assert np.isfinite(list(losses.values())).all()
        # No true triple is pushed down for want of a false one.
        if name == "kgbert":
            assert batch["triple_labels"].tolist() == [1] * 9
        elif name in ("transh", "distmult"):
            assert not losses["triple"]
        elif name not in ("kepler", "complex", "conve", "convkb", "rgcn"):
            assert not any(losses.values())


@torch.inference_mode()
def scores_of(model, triples):
    scorer = model.eval().scorer(FULL_GRAPH)
    scores = [scorer.relations(triples[:, 0], triples[:, 2], 4)]
    if "link_prediction" in model.tasks:
        rank, queries = scorer.for_candidates(np.arange(10)), Queries.of(triples)[0]
        scores += [scorer.triples(triples)[:, None], rank(queries).reshape(len(triples), -1)]
    return np.hstack(scores)


@pytest.mark.parametrize(
    ("name", "values"),
    [(name, {}) for name in [*TRAINED, "frequency"]]
    + [("kepler", {"variant": variant}) for variant in ("rel", "cond")]
    + [("bagat", {"halves": half}) for half in ("graph", "text")]
    + [("kbgat", {"decoder": False})],
    ids=str,
)
def test_a_moved_model_scores_the_same_alone_and_in_a_batch(train, tmp_path, monkeypatch, name, values):
    in_memory, save = [], jobs.save_model
    monkeypatch.setattr(
        jobs, "save_model", lambda model, *rest: in_memory.append(model) or save(model, *rest)
    )
    examples = write_examples(tmp_path / "examples")
    moved = Path(shutil.move(train(name, examples, **BRIEF, max_steps=2, **values), tmp_path / "élsewhere"))
    shutil.rmtree(examples)
    model, triples = load_model(moved), np.array([(0, 0, 1), (7, 1, 6), (9, 2, 3), (2, 3, 8)])
    scores = scores_of(model, triples)
    np.testing.assert_array_equal(scores, scores_of(in_memory[0], triples))
    assert not np.isnan(scores).any()
    assert_close(np.vstack([scores_of(model, triple[None]) for triple in triples]), scores)


@pytest.mark.parametrize("name", TRAINED)
def test_a_broken_training_resumes_to_the_same_weights(train, tmp_path, name):
    def stop(event):
        if event.get("step") == 3:
            raise InterruptedError

    examples, events = write_examples(tmp_path / "examples"), []
    values = BRIEF | {"schedule": "linear"}
    whole = train(name, examples, "whole", **values)
    with pytest.raises(InterruptedError):
        train(name, examples, "broken", stop, seconds=0, **values)
    resumed = train(name, examples, "broken", events.append, **values)
    assert (events[0]["done"], events[0]["total"]) == (2, 6)
    torch.testing.assert_close(weights_in(resumed), weights_in(whole), rtol=0, atol=0)


# Entities 0-3 are towns, 4-7 their countries, and the rest people, whose texts name their town.
PEOPLE = range(8, 40)
FACTS = [(person, relation, 4 * relation + person % 4) for person in PEOPLE for relation in (0, 1)]
HELD_OUT = [(person, 1, 4 + person % 4) for person in PEOPLE[:8]]
LEARNING = {
    "kgbert": {"epochs": 150, "learning_rate": 3e-3, "negatives": 2, "redraw_negatives": True},
    "kgbert-relation": {"epochs": 40, "learning_rate": 5e-3},
    "kepler": {"epochs": 40, "learning_rate": 1e-2, "negatives": 8, "mlm_texts": 0.0, "scale": 0.25},
    "conmask": {"epochs": 70, "learning_rate": 5e-2, "negatives": 8},
    "bagat": {"epochs": 40, "learning_rate": 1e-2, "negatives": 8},
    "transe": {"epochs": 80, "learning_rate": 3e-2, "negatives": 8},
    "complex": {"epochs": 60, "learning_rate": 0.3, "dimension": 4, "penalty": 0.05},
    "dkrl": {"epochs": 40, "learning_rate": 2e-2, "negatives": 8},
    "transh": {"epochs": 60, "learning_rate": 3e-2, "negatives": 8, "dimension": 4},
    "transr": {"epochs": 20, "learning_rate": 1e-2, "negatives": 8, "margin": 1.0},
    "transd": {"epochs": 20, "learning_rate": 1e-2, "negatives": 8},
    "distmult": {
        "epochs": 60,
        "negatives": 8,
        "dimension": 8,
        "loss": "softmax",
        "learning_rate": 0.3,
        "penalty": 0.01,
    },
    "conve": {"epochs": 60, "learning_rate": 3e-2, "filters": 4, "loss": "softmax"},
    "convkb": {"epochs": 20, "learning_rate": 1e-2, "negatives": 4, "filters": 4},
    "rgcn": {"epochs": 60, "learning_rate": 3e-2, "negatives": 8},
    "kbgat": {"epochs": 20, "learning_rate": 1e-2, "negatives": 8, "filters": 4, "decoder_epochs": 10},
}


@pytest.mark.parametrize("name", TRAINED)
def test_it_learns_a_persons_country_from_their_town(train, tmp_path, encoders, monkeypatch, name):
    if name == "kgbert":
        # Matching a word of the head with one of the tail takes two layers.
        monkeypatch.setitem(encoders, "bert", build_encoder(tmp_path / "encoder", "bert", layers=2))
    names = [[10 + entity] for entity in range(40)]
    texts = names[:8] + [[60, 10 + person % 4] for person in PEOPLE]
    training = [fact for fact in FACTS if fact not in HELD_OUT]
    examples = write_examples(tmp_path / "examples", training, names, texts)
    common = {"batch_size": 64, "micro_batch_size": 64, "dimension": 16, "dropout": 0.0}
    first = model_class(name).starts_from
    start = train(first, examples, "start", **common | LEARNING[first]) if first else None
    model = load_model(train(name, examples, start=start, **common | LEARNING[name]))
    with torch.inference_mode():
        scorer = model.scorer(model.graph)
        heads, relations, tails = np.array(HELD_OUT if "link_prediction" in model.tasks else FACTS).T
        if "link_prediction" in model.tasks:
            scores = scorer.for_candidates(np.arange(4, 8))(
                Queries(heads, relations, np.zeros(8, dtype=bool))
            )
            assert (4 + scores.argmax(axis=1) == tails).mean() >= 0.75
        else:
            assert (scorer.relations(heads, tails, 2).argmax(axis=1) == relations).all()
