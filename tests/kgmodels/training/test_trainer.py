import json
import subprocess
import sys
from dataclasses import asdict

import pyarrow as pa
import pytest
import torch
from safetensors.torch import load_file

from kgmodels.base.settings import TrainingSettings
from kgmodels.data import example_stream
from kgmodels.data.example_stream import ExampleStream
from kgmodels.errors import BadInput
from kgmodels.jobs.train import TrainingJob
from kgmodels.models.colake import Colake, ColakeSettings
from kgmodels.models.wklm import Wklm, WklmSettings
from kgmodels.text.transformer import Encoder
from kgmodels.training import trainer
from kgmodels.training.trainer import Trainer, learning_rate_factor
from tasks.core.tables import part_path, write_part
from tests.support.corpora import agents

ON_CPU = {"device": "cpu", "precision": "fp32", "max_length": 32}


@pytest.fixture
def numbered(tmp_path, monkeypatch):
    monkeypatch.setattr(example_stream, "WINDOW_ROWS", 100)
    for part in range(3):
        table = pa.table({"n": range(200 * part, 200 * part + 200), "length": [n % 5 for n in range(200)]})
        write_part(part_path(tmp_path, part), table.schema, table.to_batches(), group_rows=30)
    return ExampleStream(tmp_path, ["n"], batch_size=16, seed=0)


def test_each_epoch_gives_every_example_once_in_a_new_order(numbered):
    batches = [batch["n"].to_pylist() for batch in numbered.batches(epochs=2)]
    first, second = batches[: numbered.batches_in(0)], batches[numbered.batches_in(0) :]
    assert len(second) == numbered.batches_in(1)
    assert first != second
    assert max(map(len, batches)) <= 16
    for epoch in (first, second):
        assert sorted(n for batch in epoch for n in batch) == list(range(600))


def test_skipping_gives_the_rest_of_the_same_batches(numbered):
    batches = list(numbered.batches(epochs=2))
    for skip in (1, 13, numbered.batches_in(0), len(batches)):
        assert list(numbered.batches(epochs=2, skip=skip)) == batches[skip:]


def test_the_first_batch_reads_only_a_window(numbered, monkeypatch):
    read, sizes = numbered._read, []
    monkeypatch.setattr(numbered, "_read", lambda window: sizes.append(len(read(window))) or read(window))
    next(numbered.batches(epochs=1))
    assert len(sizes) == 1
    assert sizes[0] < 130


def test_the_learning_rate_warms_up_and_decays():
    settings = TrainingSettings(schedule="linear", warmup=1 / 3)
    assert [learning_rate_factor(settings, step, 6) for step in range(6)] == [0.5, 1, 1, 0.75, 0.5, 0.25]
    assert learning_rate_factor(TrainingSettings(), 5, 6) == 1


def examples_for(make_examples, kind, settings):
    documents, triples, types = agents(20)
    return make_examples(kind.examples(settings), documents, split={}, train=triples, types=types).path


def train_wklm(make_examples, encoders, tmp_path, **values):
    settings = WklmSettings(**ON_CPU, **values)
    examples = examples_for(make_examples, Wklm, settings)
    torch.manual_seed(0)
    model = Wklm(settings, Encoder(encoders["bert"], dropout=0), examples)
    model.dropout.p = 0
    events = []
    Trainer(model, examples, 0, events.append).train(tmp_path / "none", checkpoint_seconds=1e9)
    return model, events


def test_accumulation_gives_the_whole_batchs_step(make_examples, encoders, tmp_path):
    # A large epsilon keeps Adam from blowing rounding errors up into whole steps.
    values = {"max_steps": 3, "batch_size": 32, "mask_rate": 0, "learning_rate": 0.1, "adam_epsilon": 0.1}
    whole, events = train_wklm(make_examples, encoders, tmp_path, micro_batch_size=32, **values)
    accumulated, _ = train_wklm(make_examples, encoders, tmp_path, micro_batch_size=5, **values)
    torch.testing.assert_close(accumulated.state_dict(), whole.state_dict())
    assert not torch.allclose(whole.encoder.words.weight, Encoder(encoders["bert"]).words.weight)
    curves = [(event["step"], name) for event in events for name in event.get("metrics", ())]
    assert {(step, name) for step in (1, 2, 3) for name in ("train_loss", "valid_loss")} <= set(curves)


def test_a_diverging_training_says_so(make_examples, encoders, tmp_path):
    with pytest.raises(BadInput, match="Lower the model's learning_rate"):
        train_wklm(make_examples, encoders, tmp_path, learning_rate=1e30, batch_size=8)


def test_a_training_resumed_between_two_points_of_its_curve_reports_the_same_whole_curve(
    make_examples, encoders, tmp_path, monkeypatch
):
    monkeypatch.setattr(trainer, "CURVE_POINTS", 2)
    settings = WklmSettings(**ON_CPU, max_steps=8, batch_size=4)
    examples = examples_for(make_examples, Wklm, settings)

    def curves(name, stop_after=None):
        reported = {}

        def report(event):
            for metric, value in event.get("metrics", {}).items():
                reported.setdefault(metric, []).append([event["step"], value])
            if event["event"] == "advance" and training.progress.step == stop_after:
                raise KeyboardInterrupt

        torch.manual_seed(0)
        training = Trainer(Wklm(settings, Encoder(encoders["bert"]), examples), examples, 0, report)
        training.train(tmp_path / name, checkpoint_seconds=0)
        assert reported == training.progress.curves
        return reported

    with pytest.raises(KeyboardInterrupt):
        curves("broken", stop_after=7)
    resumed = curves("broken")
    assert [step for step, _ in resumed["train_loss"]] == [4, 8]
    assert resumed == curves("whole")


def test_a_killed_training_resumes_to_the_same_weights(make_examples, encoders, tmp_path):
    settings = ColakeSettings(max_length=32, device="cpu", batch_size=8, epochs=12, schedule="linear")
    examples = examples_for(make_examples, Colake, settings)
    job = TrainingJob("colake", asdict(settings), 0, str(encoders["bert"]), "", str(examples), "model", 0)

    def start(folder):
        folder.mkdir(exist_ok=True)
        (folder / "job.json").write_text(json.dumps(asdict(job)))
        return subprocess.Popen([sys.executable, "-m", "kgmodels", "train", folder], stdout=subprocess.PIPE)

    with start(tmp_path / "whole") as whole:
        whole.communicate()
    with start(tmp_path / "broken") as broken:
        next(line for line in broken.stdout if json.loads(line).get("step", 0) >= 9)
        broken.kill()
    with start(tmp_path / "broken") as resumed:
        first = json.loads(resumed.communicate()[0].splitlines()[0])

    assert (whole.returncode, resumed.returncode) == (0, 0)
    assert 0 < first["done"] < first["total"]
    for name in ("heads.safetensors", "encoder/model.safetensors"):
        weights = [load_file(tmp_path / folder / "model" / name) for folder in ("whole", "broken")]
        torch.testing.assert_close(*weights, rtol=0, atol=0)
    curves = [(tmp_path / folder / "model/curves.json").read_text() for folder in ("whole", "broken")]
    assert curves[0] == curves[1]
