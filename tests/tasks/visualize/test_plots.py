"""`kgloom attention` and `kgloom mask`, on a run of tiny untrained models."""

import json
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
import torch

from flows.cli import app as cli
from kgmodels.errors import BadInput
from kgmodels.jobs import train as jobs
from kgmodels.registry import model_class
from tasks.core.workspace import Workspace, write_json
from tasks.examples.step import examples_step
from tasks.fetch.encoders import encoder_step, resolve_encoder
from tasks.fetch.word_vectors import encoder_words_step
from tasks.runs.records import RunRecord, StepRecord
from tasks.runs.trained_model import open_trained
from tasks.train import step as train
from tasks.visualize.plots import draw_attention, draw_mask, render
from tasks.visualize.weights import Attention, Mask, Part
from tests.support.corpora import corpus_steps, document, write_source
from tests.support.encoders import build_encoder
from tests.support.stages import run

TABLES = {
    "train": [("Q1", "born_in", "Q2"), ("Q3", "works_in", "Q2"), ("Q4", "born_in", "Q2")],
    "test": [("Q5", "born_in", "Q2")],
    "entities": [
        ("Q1", "Agent", "was born in Oslo"),
        ("Q2", "Oslo", ""),
        ("Q3", "Lima", "fights"),
        ("Q4", "Lima", "works"),
        ("Q5", "Riga", "died in Perth"),
    ],
}
MODELS = [
    ("kgbert", "kgbert", 3, {}),
    ("kgbert", "kgbert", 1, {}),
    ("pairs", "kgbert-relation", 0, {}),
    ("conmask", "conmask", 0, {}),
    ("coded", "conmask", 0, {"masking": "code", "text": "name"}),
]
TRIPLE = ("--head", "Agent", "--relation", "born in", "--tail", "Q2")
ODD = ["$x$", r"$\frac$", "<script>", "東京", "a\x00b"]


@pytest.fixture(scope="module")
def space(tmp_path_factory):
    def run_here(context, job, description):
        write_json(context.scratch / jobs.JOB_FILE, vars(job))
        jobs.train(context.scratch, lambda event: None)

    def keep(step, model=None, seed=None):
        path = run(step, space).path.relative_to(space.root).as_posix()
        record.stages.append(StepRecord(step.stage, step.name, model, "ran", 0, path, seed))

    folder = tmp_path_factory.mktemp("pictures")
    space, record = Workspace(folder / "wörk [1]"), RunRecord("test", {})
    source = resolve_encoder(str(build_encoder(folder / "encoder", "bert", layers=2)), space)
    split = corpus_steps(write_source(folder / "source", [document("and")], **TABLES), space)["split"]
    keep(split)
    encoder = encoder_step(source)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(train, "run_job", run_here)
        for name, model, seed, values in MODELS:
            kind = model_class(model)
            settings = kind.Settings(max_length=32, max_steps=0, device="cpu", precision="fp32", **values)
            words = {"words": encoder_words_step(source, encoder)} if model == "conmask" else {}
            inputs = {"split": split, "encoder": words.get("words", encoder)}
            examples = examples_step(kind.examples(settings), 0, inputs)
            keep(train.train_step(model, settings, seed, source, examples, **words), name, seed)
    record.save(space)
    return space


@pytest.fixture
def kgloom(space, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        cli.app([*arguments, "--workspace", str(space.root), "--json"], standalone_mode=False)
        return json.loads(capsys.readouterr().out)

    return call


def texts(svg):
    return [node.text for node in ElementTree.fromstring(svg).iterfind(".//{*}text")]


def test_attention_gives_the_first_seeds_layers_and_marks_the_parts(kgloom, space, tmp_path):
    last, first = kgloom("attention", *TRIPLE), kgloom("attention", *TRIPLE, "--layer", "1", "--out", "a.PNG")
    trained = open_trained(space, "kgbert")
    assert json.loads((trained.predictor.folder / "model.json").read_text())["seed"] == 3
    with torch.inference_mode():
        _, weights = trained.predictor.model.attention(trained.predictor.model.graph, (0, 0, 1))
    np.testing.assert_allclose([first["weights"], last["weights"]], weights, atol=1e-6)
    assert {
        part["part"]: " ".join(last["tokens"][part["start"] : part["stop"]]) for part in last["parts"]
    } == {
        "head": "agent , was born in oslo",
        "relation": "born in",
        "tail": "oslo",
    }
    assert {"Attention head 2", "head: Agent", "oslo"} <= set(texts((tmp_path / last["file"]).read_bytes()))
    assert (tmp_path / "a.PNG").read_bytes().startswith(b"\x89PNG")


def test_a_run_and_a_moved_folder_know_held_out_entities(kgloom, space, tmp_path):
    found = kgloom("attention", "--model", "pairs", "--head", "riga", "--tail", "Oslo")
    assert " ".join(found["tokens"]) == "[CLS] riga , died in perth [SEP] oslo [SEP]"
    assert [part["part"] for part in found["parts"]] == ["head", "tail"]
    asked = ("mask", "--relation", "born_in", "--entity")
    folder = str(shutil.copytree(open_trained(space, "conmask").predictor.folder, tmp_path / "copy"))
    assert kgloom(*asked, "Q5", "--model", folder) == kgloom(*asked, "Q5")


def test_mask_reads_new_text_as_it_reads_a_known_description(kgloom, tmp_path):
    asked = ("mask", "--relation", "born_in", "--entity")
    known = kgloom(*asked, "Q1")
    assert list(known["weights"]) == ["mwrw", "mcrw"]
    assert known["weights"]["mwrw"][known["tokens"].index("born")] == pytest.approx(1)
    assert kgloom(*asked, "Q1", "--description", "was born in Oslo") == known
    assert kgloom(*asked, "Turin", "--description", "fights")["tokens"] == ["turin", ",", "fights"]
    assert list(kgloom(*asked, "Q5", "--model", "coded", "--out", "m.pdf")["weights"])[-1] == "code"
    assert (tmp_path / "m.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("attention --head Olso --relation born_in --tail Q2", r"no entity 'Olso'. The nearest: 'Q2' \(Oslo"),
        ("attention --head Lima --relation born_in --tail Q2", r"ambiguous.*'Q3' \(Lima\), 'Q4'"),
        ("attention --head Q1 --tail Q2", "Give --relation"),
        ("attention --head Q1 --tail Q2 --layer 0", "layers 1 to 2"),
        ("attention --head Q1 --tail Q2 --layer 3", "layers 1 to 2"),
        ("attention --head Q1 --tail Q2 --model conmask", "Name a kgbert"),
        ("mask --entity Q1 --relation born", "no relation 'born'. The nearest: 'born_in'"),
        ("mask --entity \udcff --relation born_in", "no entity"),
        ("mask --entity Q1 --relation born_in --model pairs", "Name a conmask"),
        ("mask --entity Q1 --relation born_in --model conmsk", "Did you mean 'conmask'"),
        ("mask --entity Q1 --relation born_in --model coded --description and", "reads no descriptions"),
        ("mask --entity Q1 --relation born_in --out m.jpg", "must end in .svg"),
        ("mask --entity Q1 --relation born_in --out missing/m.svg", "cannot be written"),
    ],
)
def test_mistakes_are_named(kgloom, arguments, message):
    with pytest.raises(BadInput, match=message):
        kgloom(*arguments.split())


def test_a_damaged_folder_is_named(space, tmp_path):
    folder = shutil.copytree(open_trained(space, "conmask").predictor.folder, tmp_path / "copy")
    (folder / "heads.safetensors").write_bytes(b"cut")
    with pytest.raises(BadInput, match="damaged"):
        open_trained(space, str(folder))


@pytest.mark.filterwarnings("error")
def test_any_text_stays_text_and_long_text_wraps():
    attention = Attention(1, 1, ODD, [Part("head", "$x$", 1, 3)], np.full((1, 5, 5), 0.2).tolist())
    mask = Mask("$x$", "<script>", "mcrw", ODD * 6, {"mwrw": [-0.5] * 30, "mcrw": [1.0] * 30})
    for draw, shown in ((draw_attention, attention), (draw_mask, mask)):
        svg = render(draw, shown)
        assert {*ODD[:4], "a b"} <= set(texts(svg))
        assert b"<script" not in svg
        assert render(draw, shown, "png")
    assert texts(svg).count("MWRW") > 1
    assert svg == render(draw, shown)


def test_the_summaries_of_recipes_line_up(capsys):
    cli.app(["recipes"], standalone_mode=False)
    lines = capsys.readouterr().out.splitlines()
    assert len({len(line) - len(line.split(maxsplit=1)[1]) for line in lines}) == 1
