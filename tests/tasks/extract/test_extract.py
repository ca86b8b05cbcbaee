"""From documents to facts, in a model-written world where only the sentence tells a fact's relation."""

import csv
import json
import random
import re
from pathlib import Path
from types import SimpleNamespace

import pytest

from flows.cli.app import app
from kgmodels import BadInput
from tasks.core.workspace import Workspace
from tasks.graph.settings import GraphSettings
from tasks.graph.step import inspect_graph
from tasks.runs.lineage import Lineage
from tests.support.corpora import TOWNS, VERBS, write_source
from tests.support.trained_runs import command, recorded_run

NAMES = [f"{first}{last}" for first in ("Al", "Be", "Ci", "Do", "Eg", "Fu", "Gi", "Ho") for last in
         ("bax", "cor", "dun", "fel", "gom", "hix", "jol", "kur", "lem", "mox", "nir", "pav")]  # fmt: skip
NAMES[90] = "<b>Odd</b> Name"
SETTINGS = {"dimension": 32, "max_steps": 200, "batch_size": 500, "learning_rate": 0.01}


def story(name, rng):
    """A text, and its facts: one in a sentence, one across two, and a year. A third town is unrelated."""
    (first, second), towns = rng.sample(sorted(VERBS), 2), rng.sample(TOWNS, 3)
    year = str(rng.randrange(1800, 2000))
    parts = [f"{name} {VERBS[first]} {towns[0]}. Agent {VERBS[second]} {towns[1]}."]
    parts += [f"{name} fights in {year}.", f"{name} and {towns[2]}."]
    rng.shuffle(parts)
    return " ".join(parts), [(name, first, towns[0]), (name, second, towns[1]), (name, "fought", year)]


RNG = random.Random(0)
STORIES = {name: story(name, RNG) for name in NAMES}
# No training or validation fact names the last ten.
MIXED = RNG.sample([fact for name in NAMES[:-10] for fact in STORIES[name][1]], 3 * (len(NAMES) - 10))
TRAIN, VALID, TEST = MIXED[:150], MIXED[150:190], MIXED[190:210]
STRANGERS = [fact for name in NAMES[-10:] for fact in STORIES[name][1]]
MISSING = {*MIXED[210:], *STRANGERS}


def write_documents(folder, texts):
    folder.mkdir(parents=True, exist_ok=True)
    for number, text in enumerate(texts):
        (folder / f"{number}.txt").write_text(text, encoding="utf-8")
    return folder


def run(space, folder, encoders, models=None, tracked=False, **tables):
    tables = {"train": TRAIN, "valid": VALID, "entities": [(name, name) for name in NAMES]} | tables
    (write_source(folder / "graph", [], **tables) / "corpus.jsonl").unlink()
    documents = write_documents(folder / "documents", [text for text, _ in STORIES.values()])
    paths = {"corpus": {"path": str(documents)}, "graph": {"path": str(folder / "graph")}}
    return recorded_run(
        space,
        tracked=tracked,
        **paths,
        encoder=str(encoders["bert"]),
        models=models or {"extractor": SETTINGS},
    )


@pytest.fixture(scope="module")
def world(tmp_path_factory, encoders):
    folder = tmp_path_factory.mktemp("documents")
    space = Workspace(folder / "work")
    return SimpleNamespace(
        space=space, folder=folder, record=run(space, folder, encoders, tracked=True, test=TEST)
    )


@pytest.fixture
def kgloom(world, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: command(world.space, capsys)(*arguments, "--run", world.record.run)


def triples_of(facts):
    return [(fact["head"], fact["relation"], fact["tail"]) for fact in facts]


def test_it_lists_what_the_documents_state_and_the_graph_lacks(kgloom):
    facts = kgloom("extract")
    found = set(triples_of(facts))
    assert found.isdisjoint([*TRAIN, *VALID, *TEST])
    assert len(found & MISSING) > 0.85 * max(len(found), len(MISSING))
    assert len(found & set(STRANGERS)) > 0.8 * len(STRANGERS)
    known_tails = {tail for _, _, tail in [*TRAIN, *VALID, *TEST]}
    assert any(relation == "fought" and tail not in known_tails for _, relation, tail in found & MISSING)
    assert [fact["confidence"] for fact in facts] == sorted(
        (fact["confidence"] for fact in facts), reverse=True
    )
    assert kgloom("extract", "--top", 5) == facts[:5]
    least = facts[10]["confidence"]
    assert kgloom("extract", "--min-confidence", least) == [
        fact for fact in facts if fact["confidence"] >= least
    ]


def test_evidence_is_whole_sentences_of_the_named_file_with_both_entities(kgloom, world):
    facts = kgloom("extract", "--min-confidence", 0)
    for fact in facts:
        for passage in fact["evidence"]:
            text = (world.folder / "documents" / passage["file"]).read_text(encoding="utf-8")
            assert text[passage["start"] : passage["stop"]] == passage["text"]
            assert fact["head"] in passage["text"] and fact["tail"] in passage["text"]
            assert passage["text"].endswith(".") and text[: passage["start"]][-2:] in ("", ". ")
    assert {fact["evidence"][0]["text"].count(".") for fact in facts[:40]} >= {1, 2}
    viewed = kgloom("sql", "SELECT head, relation, tail, document, start, stop, confidence FROM evidence")
    assert set(triples_of(viewed)) >= set(triples_of(facts))


def test_the_metrics_are_those_of_the_list_for_a_graph_without_the_test_facts(
    world, tmp_path, encoders, capsys
):
    record = run(
        world.space,
        tmp_path,
        encoders,
        entities=[(name, name) for name in NAMES] + [(tail, tail) for _, _, tail in TEST],
    )
    listed = set(triples_of(command(world.space, capsys)("extract", "--run", record.run)))
    metrics, right = world.record.metrics["extractor"]["fact_extraction"], len(listed & set(TEST))
    assert metrics["precision"] == pytest.approx(right / len(listed))
    assert metrics["recall"] == pytest.approx(right / len(TEST))
    assert metrics["f1"] == pytest.approx(2 * right / (len(listed) + len(TEST)))
    assert metrics["f1"] > metrics["baseline_co_occurrence_f1"] > 0
    assert record.metrics["extractor"]["fact_extraction"]["f1"] is None
    # So no test fact reached the model.
    assert [step.status for step in record.stages if step.stage == "train"] == ["cached"]


def test_new_documents_cost_only_themselves_and_a_removed_one_loses_its_evidence(world, tmp_path, capsys):
    def extract():
        app(
            [
                "extract",
                str(folder),
                "--workspace",
                str(world.space.root),
                "--run",
                world.record.run,
                "--json",
            ],
            standalone_mode=False,
        )
        printed = capsys.readouterr()
        return json.loads(printed.out), re.findall(r"(?:linking|reading) (\d+) of", printed.err)

    folder = write_documents(tmp_path / "new", [text for text, _ in STORIES.values()])
    before, counts = extract()
    assert counts == ["0", "0"]
    assert before == command(world.space, capsys)("extract", "--run", world.record.run)
    (folder / "more.txt").write_text(f"{NAMES[-1]} fights in 1799. {NAMES[-1]} and Oslo.")
    (folder / "empty.txt").write_text("Nobody is named here.")
    (folder / (gone := before[0]["evidence"][0]["file"])).unlink()
    after, counts = extract()
    assert counts == ["2", "2"]
    assert (NAMES[-1], "fought", "1799") in triples_of(after)
    assert gone not in {passage["file"] for fact in after for passage in fact["evidence"]}
    folder = folder / "empty.txt"
    assert extract() == ([], ["0", "0"])


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "parquet"])
def test_the_output_reads_back_as_facts(kgloom, suffix):
    facts = triples_of(kgloom("extract", "--out", out := Path(f"facts.{suffix}")))
    assert list(map(tuple, inspect_graph(GraphSettings(path=str(out)))["first"])) == facts
    if suffix == "tsv":
        rows = out.read_text(encoding="utf-8").splitlines(keepends=True)[1:]
        Path("graph.tsv").write_text("a\tborn_in\tOslo\n" + "".join(rows), encoding="utf-8")
        assert list(map(tuple, inspect_graph(GraphSettings(path="graph.tsv"))["first"]))[1:] == facts


def test_link_reads_a_file_and_hints_at_the_flag(kgloom, caplog):
    Path("note.md").write_text(f"# Note\n\n**{NAMES[0]}** works in New\nDelhi.")
    found = kgloom("link", "--file", "note.md", "--out", "mentions.csv")
    assert [(row["document"], row["start"], row["entity"]) for row in found] == [
        ("note.md", 5, NAMES[0]),
        ("note.md", 20, "New Delhi"),
    ]
    assert [row["text"] for row in csv.DictReader(Path("mentions.csv").read_text().splitlines())] == [
        NAMES[0],
        "New Delhi",
    ]
    assert kgloom("link", "note.md") == []
    assert "put --file before it" in caplog.text


def test_the_remedy_for_a_table_with_odd_columns_works(kgloom):
    Path("odd.csv").write_text(f"key,summary\nk1,{NAMES[0]} works in Oslo.\n")
    with pytest.raises(BadInput, match="--columns text=NAME"):
        kgloom("link", "--file", "odd.csv")
    found = kgloom("link", "--file", "odd.csv", "--columns", "text=summary,id=key")
    assert [(row["document"], row["entity"]) for row in found] == [("k1", NAMES[0]), ("k1", "Oslo")]
    with pytest.raises(BadInput, match=r"^nowhere does not exist"):
        kgloom("extract", "nowhere")


def test_the_report_marks_the_evidence_and_keeps_it_text(kgloom, world):
    page, first = (
        world.record.report(world.space).read_text(encoding="utf-8"),
        kgloom("extract", "--top", 1)[0],
    )
    assert f'<mark class="alias">{first["tail"]}</mark>' in page.partition('id="facts"')[2]
    assert "<b>Odd" not in page


def test_a_graph_model_joins_in_without_retraining_the_extractor(world, tmp_path, encoders, capsys):
    models = {"extractor": SETTINGS | {"graph_model": "frequency"}}
    record = run(world.space, tmp_path, encoders, models, test=TEST)
    statuses = {step.model: step.status for step in record.stages if step.stage == "train"}
    assert statuses == {"extractor": "cached", "frequency": "ran"}
    [fitted] = [
        manifest.facts["confidence"]
        for step, manifest in Lineage.of(record, world.space).steps
        if step.stage == "extract"
    ]
    assert fitted["graph_mean"] != 0
    kgloom = command(world.space, capsys)
    assert kgloom("extract", tmp_path / "documents", "--run", record.run) == kgloom(
        "extract", "--run", record.run
    )


def test_documents_that_state_no_fact_are_refused(workspace, tmp_path, encoders):
    with pytest.raises(BadInput, match="No document mentions both entities of a training fact"):
        run(workspace, tmp_path, encoders, train=[("x", "r", "y")])


def test_extract_needs_an_extractor_and_spares_its_input(kgloom):
    with pytest.raises(BadInput, match="kgloom run documents"):
        kgloom("extract", "--model", "fusion")
    with pytest.raises(BadInput, match="would be overwritten"):
        kgloom("extract", "texts.csv", "--out", "texts.csv")
