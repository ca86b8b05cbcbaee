"""A small graph as integer ids, graph models built on it, and checks of their scorers against references."""

import itertools
from dataclasses import asdict, fields
from functools import cache
from unittest import mock

import numpy as np
import pyarrow as pa
import torch
from safetensors.torch import save_file
from tokenizers import Tokenizer, models

from flows.planning.plan import make_plan
from flows.recipes.schema import Recipe
from kgmodels.data.graph import Graph, Nodes
from kgmodels.data.queries import Queries
from kgmodels.jobs import train as jobs
from kgmodels.persistence import open_encoder
from kgmodels.registry import model_class
from tasks.core.tables import write_table
from tasks.core.workspace import write_json
from tasks.train import step as train
from tests.support.stages import run

_rng = np.random.default_rng(0)


def _token_lists(*lengths):
    return [_rng.integers(9, 80, length).tolist() for length in lengths]


# The last two entities and the last relation are in no training triple.
SEEN, SEEN_RELATIONS = 8, 3
NAMES, TEXTS = _token_lists(1, 2, 3, 1, 2, 3, 2, 2, 1, 2), _token_lists(1, 2, 3, 5, 8, 9, 13, 20, 4, 11)
RELATION_NAMES, RELATION_TEXTS = _token_lists(1, 2, 3, 2), _token_lists(2, 4, 12, 3)
TRAIN = [(0, 0, 1), (0, 0, 2), (0, 1, 3), (1, 1, 2), (2, 2, 4), (3, 0, 4), (4, 1, 5), (5, 2, 4), (6, 2, 6)]
TRAIN += [(7, 0, 1), (7, 2, 1)]
WORD_WIDTH = 6
BASELINES = ["transh", "transr", "transd", "distmult", "conve", "convkb", "rgcn", "kbgat"]


def nodes(names, texts):
    labels = dict.fromkeys(["id", "name", "text"], pa.array(map(str, range(len(names)))))
    lists = {"name_ids": names, "token_ids": texts}
    return pa.table(labels | {name: pa.array(ids, pa.list_(pa.int32())) for name, ids in lists.items()})


FULL_GRAPH = Graph(Nodes(nodes(NAMES, TEXTS)), Nodes(nodes(RELATION_NAMES, RELATION_TEXTS)), np.array(TRAIN))


def table(triples):
    return pa.table(list(np.array(triples).T), names=["head", "relation", "tail"])


def write_examples(folder, triples=TRAIN, names=NAMES, texts=TEXTS):
    """Write a graph model's examples, with word vectors and the weights that TransE would leave."""
    entities, relations = np.max(np.array(triples)[:, [0, 2]]) + 1, max(r for _, r, _ in triples) + 1
    write_table(folder / "entity_texts", nodes(names[:entities], texts[:entities]))
    write_table(folder / "relation_texts", nodes(RELATION_NAMES[:relations], RELATION_TEXTS[:relations]))
    write_table(folder / "numbered_triples", table(triples))
    for added in ("unseen_entity", "unseen_relation", "valid_entity", "valid_relation"):
        write_table(folder / f"{added}_texts", nodes([], []).cast(nodes(NAMES, TEXTS).schema))
    for kind in ("true", "false"):
        write_table(folder / f"valid_{kind}_triples", table(triples).slice(0, 0))
    torch.manual_seed(0)
    save_file({"vectors": torch.randn(80, WORD_WIDTH)}, folder / "words.safetensors")
    Tokenizer(models.WordLevel({str(n): n for n in range(80)}, "0")).save(str(folder / "tokenizer.json"))
    start = {"entities": torch.randn(entities, 5), "relations": torch.randn(relations, 5)}
    save_file(start, folder / "heads.safetensors")
    return folder


def on_cpu(name, **values):
    """Return those of the values that the model has as settings, for a training in this process."""
    known = {field.name for field in fields(model_class(name).Settings)}
    values = {"device": "cpu", "precision": "fp32", "max_length": 32} | values
    return {key: value for key, value in values.items() if key in known}


def build_model(name, folder, encoder=None, triples=TRAIN, texts=TEXTS, **values):
    """Return an untrained model in evaluation mode. A translation scores self-loops as its paper does."""
    kind, examples = model_class(name), write_examples(folder / "examples", triples, texts=texts)
    settings = kind.Settings(**on_cpu(name, reflexive="all") | values)
    model = kind(settings, open_encoder(kind.encoder_kind(settings), encoder or examples), examples)
    model.initialise({"examples": examples, "encoder": encoder, "start": examples})
    return model.eval()


@torch.no_grad()
def perturbed(model):
    """Move the weights outside the encoder off their initial values, whose symmetries would hide mistakes."""
    for name, parameter in model.named_parameters():
        if not name.startswith("encoder."):
            parameter += 0.3 * torch.randn_like(parameter)
    return model


def array(tensor):
    return tensor.detach().double().numpy()


def unit(vector):
    return vector / max(np.linalg.norm(vector), 1e-12)


def log_softmax(scores):
    return np.array(scores) - np.logaddexp.reduce(scores)


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4)


def collate(model, triples=TRAIN, seed=0):
    return model.collate(table(triples), np.random.default_rng(seed))


@torch.no_grad()
def mean_losses(model, batch):
    sums = model(model.tensors(batch))
    return {name: total.item() / len(batch[f"{name}_labels"]) for name, total in sums.items()}


def corrupted(triple, entity, predicts_head):
    head, relation, tail = triple
    return (int(entity), relation, tail) if predicts_head else (head, relation, int(entity))


def false_triples(triple, predicts_head, entities=range(SEEN)):
    return [other for entity in entities if (other := corrupted(triple, entity, predicts_head)) not in TRAIN]


def negatives_in(batch, triples=TRAIN):
    """Return, for each triple of a translational model's batch, its tail and its head corruptions."""
    drawn = np.broadcast_to(batch["entities"][batch["negatives"]], batch["usable"].shape)
    return [
        [
            [corrupted(triple, entity, side) for entity in drawn[2 * n + side][batch["usable"][2 * n + side]]]
            for side in (0, 1)
        ]
        for n, triple in enumerate(triples)
    ]


def margin_loss(energy, negatives, margin):
    """Return the mean, over the training triples' two sides, of the mean hinge over that side's negatives."""
    return np.mean(
        [
            np.mean([max(0, margin + energy(*triple) - energy(*false)) for false in side] or [0])
            for triple, sides in zip(TRAIN, negatives, strict=True)
            for side in sides
        ]
    )


@torch.inference_mode()
def check_scorer(model, score, asked=None, entities=(0, 2, 3, 6, 7, 8, 9), relations=range(4)):
    """Compare a model's scorer with the reference `score(h, r, t)`.

    `asked(h, r, t, predicts_head)` is the reference for rankings, if that differs. A query that the model
    knows nothing about may be given any order, but no NaN.
    """
    score, scorer = cache(score), model.scorer(FULL_GRAPH)
    triples = list(itertools.product(entities, relations, entities))
    assert_close(scorer.triples(np.array(triples)), [score(*triple) for triple in triples])

    pairs = list(itertools.product(entities, entities))
    expected = [[score(head, relation, tail) for relation in relations] for head, tail in pairs]
    assert_close(scorer.relations(*np.array(pairs).T, len(relations)), expected)

    queries = list(itertools.product(relations, entities, (False, True)))
    relation, anchor, predicts_head = map(np.array, zip(*queries, strict=True))
    rankings = scorer.for_candidates(np.array(entities))(Queries(anchor, relation, predicts_head))
    assert not np.isnan(rankings).any()
    for found, (relation, anchor, predicts_head) in zip(rankings, queries, strict=True):
        candidates = [corrupted((anchor, relation, anchor), entity, predicts_head) for entity in entities]
        if np.isfinite([score(*triple) for triple in candidates]).any():
            assert_close(found, [asked(*one, predicts_head) if asked else score(*one) for one in candidates])


def train_here(folder, job, report=lambda event: None):
    """Run a training job in this process, which saves a child process's seconds of imports."""
    folder.mkdir(parents=True, exist_ok=True)
    write_json(folder / jobs.JOB_FILE, asdict(job))
    jobs.train(folder, report)


def run_recipe(workspace, name, **recipe):
    """Return the outputs of the model's `examples` and `train` steps."""
    plan = make_plan(Recipe.model_validate(recipe), workspace, [name], until="train")
    [step] = [step for step, model in plan.steps.items() if (step.stage, model) == ("train", name)]
    with mock.patch.object(train, "run_job", lambda context, job, _: train_here(context.scratch, job)):
        return run(step.inputs["examples"], workspace), run(step, workspace)
