"""Running out of memory, and gradient checkpointing."""

import gc
import itertools
import json
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from kgmodels.base.graph_model import encode_all
from kgmodels.data.queries import Queries
from kgmodels.errors import BadInput
from kgmodels.jobs.rank import RankingJob
from kgmodels.models.kepler import KeplerSettings
from kgmodels.runtime.memory import reporting_out_of_memory
from kgmodels.text.recomputation import is_too_large_to_keep
from kgmodels.text.sequences import cls_vectors
from kgmodels.text.transformer import Encoder
from kgmodels.training.trainer import Trainer
from tasks.core import job_runner
from tasks.core.step import Resources
from tasks.core.tables import write_table
from tasks.train.step import train_step
from tests.support.encoders import FAMILIES, build_encoder
from tests.support.graph_models import FULL_GRAPH, TRAIN, build_model, table
from tests.support.pretend_gpu import pretend_gpu

WHOLE = {"batch_size": len(TRAIN), "epochs": 3}


@pytest.fixture(autouse=True)
def no_collections(monkeypatch):
    """Each would scan all that the test session has imported."""
    monkeypatch.setattr(gc, "collect", lambda: 0)


def train(folder, name, encoder=None, fails=lambda call, batch: False, stop_after=None, **values):
    """Return the trained model and the events. A forward pass for which `fails` holds runs out of memory."""
    model, events, calls = build_model(name, folder, encoder, **WHOLE | values), [], itertools.count(1)

    def check(_, inputs, losses):
        if fails(next(calls), inputs[0]):
            raise torch.OutOfMemoryError

    def report(event):
        events.append(event)
        if event["event"] == "advance" and trainer.progress.step == stop_after:
            raise KeyboardInterrupt

    model.register_forward_hook(check)
    write_table(folder / "examples/valid_numbered_triples", table(TRAIN))
    trainer = Trainer(model, folder / "examples", 0, report)
    events.append({"event": "end"} | trainer.train(folder / "checkpoint", checkpoint_seconds=0))
    return model, events


def notes(events):
    return [event["message"] for event in events if event["event"] == "note"]


def assert_same_weights(model, other):
    torch.testing.assert_close(model.state_dict(), other.state_dict(), rtol=0, atol=0)


def test_a_failed_attempt_leaves_no_trace_in_dense_or_sparse_gradients_or_batch_statistics(tmp_path):
    expected, _ = train(tmp_path / "small", "conmask", micro_batch_size=3)
    # By then the first micro-batch has added its gradients.
    found, events = train(tmp_path / "large", "conmask", micro_batch_size=6, fails=lambda call, _: call == 2)
    assert_same_weights(found, expected)
    assert notes(events) == [
        "out of GPU memory with 6 examples at once, so micro-batches now hold 3. batch_size stays 11"
    ]


def test_halving_starts_from_the_real_batch_and_outlasts_a_restart(tmp_path):
    def over_three(_, batch):
        return len(batch["triple_labels"]) > 3

    expected, events = train(tmp_path / "whole", "transe", fails=over_three)
    assert len(notes(events)) == 2 and events[-1]["micro_batch_limit"] == 3
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "broken", "transe", fails=over_three, stop_after=2)
    resumed, events = train(tmp_path / "broken", "transe")
    assert events[0]["note"] == "cpu, fp32, micro-batches of 3, resumed at step 1"
    assert_same_weights(resumed, expected)


def test_the_run_prints_a_jobs_note_and_goes_on(tmp_path, monkeypatch):
    event, printed, start = json.dumps({"event": "note", "message": "halved"}), [], subprocess.Popen
    command = [sys.executable, "-c", f"print({event!r})"]
    monkeypatch.setattr(subprocess, "Popen", lambda _, **options: start(command, **options))
    monkeypatch.setattr(job_runner.console, "print", printed.append)
    job_runner.run_job(SimpleNamespace(scratch=tmp_path, resources=Resources()), RankingJob(""), "kepler")
    assert [line.strip() for line in printed] == ["kepler: halved"]


def test_validation_halves_too(tmp_path):
    _, events = train(tmp_path, "transe", fails=lambda call, _: call == 2)
    assert events[-1]["micro_batch_limit"] == 6 and np.isfinite(events[-1]["valid_loss"])


def test_a_small_gpu_trains_and_scores_in_pieces_until_one_example_is_too_large(tmp_path, encoders):
    triples, settings = np.array(TRAIN), {"device": "cuda", "negatives": 1}
    with pretend_gpu() as gpu:
        gpu.max_activations = 4 * 32 * 64  # Four full sequences, in the feed-forward layer.
        model, events = train(tmp_path / "small", "kgbert", encoders["bert"], **settings)
        assert events[-1]["micro_batch_limit"] <= 3 and events[-1]["steps"] == 3
        with torch.inference_mode():
            scorer = model.eval().scorer(FULL_GRAPH)
            in_pieces = scorer.triples(triples)
            gpu.max_activations = None
            np.testing.assert_allclose(in_pieces, scorer.triples(triples), atol=1e-5)
            gpu.max_activations = 10
            with pytest.raises(BadInput, match="memory is too small"), reporting_out_of_memory():
                scorer.triples(triples)
        with pytest.raises(BadInput, match=r"single example does not fit.*gradient_checkpointing to true"):
            train(tmp_path / "tiny", "kgbert", encoders["bert"], **settings)


def test_encoding_keeps_the_order_and_the_size_that_fitted():
    sizes = []

    def encode(rows):
        sizes.append(len(rows))
        if len(rows) > 100:
            raise torch.OutOfMemoryError
        return torch.from_numpy(rows)[:, None]

    vectors = encode_all(encode, np.arange(600), np.arange(600) % 7)
    assert vectors[:, 0].tolist() == list(range(600))
    assert [size for size in sizes if size > 100] == [256, 128]


@pytest.mark.parametrize("family", FAMILIES)
def test_checkpointing_keeps_less_and_gives_the_same_gradients_under_dropout(tmp_path, family):
    encoder = Encoder(build_encoder(tmp_path, family, layers=3), dropout=0.2, attention="eager").train()
    ids, mask = torch.randint(9, 80, (4, 12)), torch.arange(12) < torch.tensor([[12], [3], [7], [9]])

    def gradients(read, checkpointing):
        encoder.gradient_checkpointing, kept = checkpointing, []
        encoder.zero_grad()
        torch.manual_seed(0)
        with torch.autograd.graph.saved_tensors_hooks(lambda t: kept.append(t.numel()) or t, lambda t: t):
            vectors = read(encoder, ids, mask)
        vectors.sin().sum().backward()
        return {name: p.grad for name, p in encoder.named_parameters() if p.grad is not None}, sum(kept)

    for read in (cls_vectors, Encoder.read):
        (expected, all_kept), (found, kept) = gradients(read, False), gradients(read, True)
        torch.testing.assert_close(found, expected, rtol=0, atol=0)
        assert kept < all_kept / 5


def test_checkpointing_retrains_nothing():
    first, second = (
        train_step("kepler", KeplerSettings(gradient_checkpointing=value), 0, None, None)
        for value in (True, False)
    )
    assert first.key({}) == second.key({})


@pytest.mark.parametrize(("setting", "memory", "runs"), [("auto", 1e9, 1), ("auto", 1e5, 2), (False, 1e5, 1)])
def test_auto_checkpoints_only_on_a_gpu_that_would_be_crowded(tmp_path, encoders, setting, memory, runs):
    values = {"device": "cuda", "gradient_checkpointing": setting}
    with pretend_gpu(memory=memory):
        model, calls = build_model("kepler", tmp_path, encoders["bert"], **values), []
        model.encoder.layers[0].intermediate.register_forward_pre_hook(lambda *_: calls.append(1))
        trainer = Trainer(model, tmp_path / "examples", 0, lambda event: None)
        trainer.step(trainer.prepare(table(TRAIN), 1), 1, 1.0)
    # One pass reads the entities, and one the masked texts.
    assert len(calls) == 2 * runs


def test_keplers_default_micro_batch_of_full_texts_is_checkpointed_on_a_24_gb_card():
    settings = KeplerSettings()
    tokens = settings.micro_batch_size * settings.max_length
    assert settings.gradient_checkpointing == "auto"
    with pretend_gpu(memory=24e9), torch.autocast("cuda"):
        vector = torch.zeros(768, device="cuda")
        assert is_too_large_to_keep(vector.expand(4 * tokens, -1), 12)
        # Texts of WordNet's length are spared the second pass.
        assert not is_too_large_to_keep(vector.expand(4 * settings.micro_batch_size * 30, -1), 12)


@pytest.mark.parametrize("variant", ["wiki", "cond"])
@torch.inference_mode()
def test_kepler_scores_the_same_from_vectors_that_stay_on_the_cpu(tmp_path, encoders, variant):
    def scores(memory):
        with pretend_gpu(memory=memory):
            model = build_model("kepler", tmp_path, encoders["bert"], variant=variant)
            model.to_device("cuda")
            scorer, triples = model.scorer(FULL_GRAPH), np.array(TRAIN)
            ranked = scorer.for_candidates(np.arange(10))(Queries.of(triples)[0])
            return scorer.views[0].device.type, np.append(ranked, scorer.triples(triples))

    (roomy, expected), (crowded, found) = scores(1e9), scores(1e3)
    assert (roomy, crowded) == ("cuda", "cpu")
    np.testing.assert_array_equal(found, expected)
