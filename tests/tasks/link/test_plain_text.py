"""Corpora with no hyperlinks and no given mentions."""

import pytest

from kgmodels.errors import BadInput
from tasks.core.workspace import Workspace
from tasks.graph.settings import GraphSettings
from tasks.graph.step import inspect_graph
from tasks.link.abbreviations import find_definitions
from tests.support.stages import rows
from tests.tasks.link.pipeline import Pipeline

NAMES = {
    "nora": "Nora O'Dwyer",
    "college": "St Brendan's College",
    "port": "Port Halvard",
    "airline": "Kestrel Airways",
    "jose": "José Ibáñez",
    "line": "Eastwick–Halvard line",
    "club": "Colwyn Bay F.C.",
    "failure": "renal failure",
    "seizure": "seizures",
    "anemia": "anemia",
    "drug": "cisplatin",
    "illness": "AIDS",
    "williams": "Williams",
    "albany": "Albany, Oregon",
    "oregon": "Oregon",
    "isbn": "0-7156-3648-0",
    "fat": "4.8 g",
    "year": "1963",
    "day": "1923-11-18",
}


@pytest.fixture(scope="module")
def listed(tmp_path_factory):
    """A list of entities and aliases, with no triples."""
    folder = tmp_path_factory.mktemp("listed")
    corpus = {"a": "We gave cisplatin, and saw kidney failure."}
    return Pipeline(
        folder, Workspace(folder / "work"), corpus, NAMES, files={"aliases": "failure\tkidney failure\n"}
    )


def test_a_list_of_entities_and_aliases_needs_no_triples(listed):
    assert listed.found("a") == [("cisplatin", "drug"), ("kidney failure", "failure")]


def test_one_file_is_a_list_too_unless_it_is_empty(tmp_path):
    (file := tmp_path / "entities.csv").write_text("id,name\nd1,cisplatin\n")
    found = inspect_graph(GraphSettings(path=str(file)))
    assert (found["entities"], found["triples"], found["warnings"]) == (1, 0, [])
    file.write_text("id,name\n")
    with pytest.raises(BadInput, match="lists no entity"):
        inspect_graph(GraphSettings(path=str(file)))


@pytest.mark.parametrize(
    ("text", "mentions"),
    [
        (
            "We met Nora O’Dwyer at St Brendan’s College.",
            [("Nora O’Dwyer", "nora"), ("St Brendan’s College", "college")],
        ),
        ("We flew to Port\nHalvard today.", [("Port\nHalvard", "port")]),
        (
            "KESTREL AIRWAYS ENDS FLIGHTS TO PORT HALVARD",
            [("KESTREL AIRWAYS", "airline"), ("PORT HALVARD", "port")],
        ),
        ("😀 Jose\u0301\u00a0Iba\u0301n\u0303ez ran.", [("Jose\u0301\u00a0Iba\u0301n\u0303ez", "jose")]),
        ("Take the Eastwick-Halvard line.", [("Eastwick-Halvard line", "line")]),
        ("Colwyn Bay F.C. beat Colwyn Bay FC.", [("Colwyn Bay F.C.", "club"), ("Colwyn Bay FC", "club")]),
    ],
)
def test_typography_and_case_hide_no_name(listed, text, mentions):
    assert listed.in_text(text) == mentions


@pytest.mark.parametrize(
    ("text", "mentions"),
    [
        ("Renal failure and cisplatin-induced anaemia.", ["Renal failure", "cisplatin", "anaemia"]),
        ("One seizure, then renal failures.", ["seizure", "renal failures"]),
        ("RF was rare. In renal failure (RF), RFs and ARF differ.", ["RF", "renal failure", "RF"]),
        ("Acute renal failure (ARF) is rare. ARF is not.", ["renal failure"]),
        ("Ibáñez spoke. José Ibáñez left, and Ibáñez waved.", ["José Ibáñez", "Ibáñez"]),
        ("It aids William's work at the port. Halvard is far.", []),
        ("She lives in Albany, Oregon.", ["Albany", "Oregon"]),
        ("In 1963 and on 1923-11-18, book 0-7156-3648-0 weighed 4.8 g.", ["0-7156-3648-0", "4.8 g"]),
    ],
)
def test_what_counts_as_a_mention(listed, text, mentions):
    assert [wording for wording, _ in listed.in_text(text)] == mentions


@pytest.mark.parametrize(
    ("text", "long_form"),
    [
        ("We saw acute renal failure (ARF) twice.", "acute renal failure"),
        ("It needs heat shock transcription factor (HSF; see below).", "heat shock transcription factor"),
        ("Rats got nitroglycerin (NTG).", "nitroglycerin"),
        ("It was sold in Europe (USA).", None),
        ("All rose. Few fell (ARF).", None),
    ],
)
def test_abbreviations_by_hand(text, long_form):
    assert [text[start:stop] for _, start, stop in find_definitions(text)] == [long_form] * bool(long_form)


def test_a_wrapped_name_joins_its_lines_into_one_sentence(link):
    linked = link({"a": "A heading\nWe flew to Port\nHalvard today. It rained."}, NAMES)
    assert linked.sentences("a") == ["A heading", "We flew to Port\nHalvard today.", "It rained."]


def test_unknown_names_are_listed_with_their_sentences(link):
    texts = {
        "a": "Prices rose in May. The Marlow Trust left Port Halvard. We thank the Marlow Trust.",
        "b": "Prices fell in May. Port Halvard wrote to Ida Brandt and to the Marlow Trust.",
    }
    examples = [
        "Port Halvard wrote to Ida Brandt and to the Marlow Trust.",
        "The Marlow Trust left Port Halvard.",
    ]
    assert rows(link(texts, NAMES).output, "unknown_names") == [
        {"name": "Marlow Trust", "documents": 2, "count": 3, "examples": examples}
    ]


def test_a_trained_pipeline_finds_the_unknown_names(link, tmp_path):
    import spacy

    pipeline = spacy.blank("en")
    patterns = [{"label": "DRUG", "pattern": name} for name in ("zorafen", "cisplatin")]
    pipeline.add_pipe("entity_ruler").add_patterns(patterns)
    pipeline.to_disk(tmp_path / "model")
    texts = dict.fromkeys("ab", "We gave Ida Brandt zorafen and cisplatin.")
    linked = link(texts, NAMES, spacy_model=str(tmp_path / "model"))
    assert [row["name"] for row in rows(linked.output, "unknown_names")] == ["zorafen"]
