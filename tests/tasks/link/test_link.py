import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import pyarrow as pa
import pytest

from kgmodels.errors import BadInput
from tasks.core.cache import run_step
from tasks.core.step import Output, Resources
from tasks.core.tables import write_table
from tasks.graph.settings import GraphSettings
from tasks.graph.step import graph_step
from tasks.link.settings import LinkSettings
from tasks.link.step import link_step, link_text, linking_evaluation_step
from tasks.parse.step import CorpusSettings, parse_step
from tasks.split.step import SplitSettings, split_step
from tests.support.stages import drops, rows, run

ENTITIES = {
    "city": "Paris",
    "hero": "Paris",
    "troy": "Troy",
    "france": "France",
    "york": "York",
    "ada": "Ada Lovelace",
    "planet": "Mercury (planet)",
    "tin": "can",
    "paper": "The world",
}
CITY = {f"train{number}": f"[Paris|city] has {number} parks." for number in range(3)}
HERO = {"train-myth": "They sang of [Paris|hero]."}


def document(name, marked):
    """A JSON Lines record from text in which `[words|entity]` is a given mention."""
    text, mentions = "", []
    for plain, words, entity in re.findall(r"([^[]*)(?:\[(.*?)\|(.*?)\])?", marked, re.DOTALL):
        text += plain + words
        if entity:
            mentions.append([len(text) - len(words), len(text), entity])
    return {"id": name, "title": ENTITIES.get(name), "text": text, "mentions": mentions}


def with_named_splits(split):
    """Holds out the documents whose ids start with "valid" or "test"."""

    def build_split(context):
        split.function(context)
        ids = sorted(row["id"] for row in rows(context.inputs["parse"], "documents"))
        splits = [re.match("valid|test|", name)[0] or "train" for name in ids]
        write_table(context.out / "document_splits", pa.table({"id": ids, "split": splits}))

    return replace(split, function=build_split)


class Pipeline:
    def __init__(self, folder, workspace, corpus, entities=ENTITIES, language="en", held_out="", **settings):
        (folder / "graph").mkdir(exist_ok=True)
        graph_files = {
            "entities": "".join(f"{entity}\t{name}\n" for entity, name in entities.items()),
            "types": "ada\tQ5\n",
            "train": "hero\tfrom\ttroy\ncity\tin\tfrance\n",
            "test": held_out or "york\tnear\tfrance\n",
        }
        for name, content in graph_files.items():
            (folder / "graph" / f"{name}.tsv").write_text(content, encoding="utf-8")
        if isinstance(corpus, str):
            path, content = folder / "wiki.xml", corpus
        else:
            path, content = (
                folder / "texts.jsonl",
                "\n".join(json.dumps(document(*x)) for x in corpus.items()),
            )
        path.write_text(content, encoding="utf-8")
        self.workspace, self.settings = workspace, LinkSettings(**settings)
        parse = parse_step(CorpusSettings(path=str(path), language=language), workspace)
        graph = graph_step(GraphSettings(path=str(folder / "graph")), parse, workspace)
        self.sources = parse, graph, with_named_splits(split_step(SplitSettings(), 0, graph, parse))
        self.step = link_step(self.settings, *self.sources)
        self.output = run(self.step, workspace)
        self.texts = {row["id"]: row["text"] for row in rows(run(parse, workspace), "documents")}

    def _spans(self, table, name):
        found = [row for row in rows(self.output, table) if row["document"] == name]
        return [(self.texts[name][row["start"] : row["stop"]], row) for row in found]

    def found(self, name, source="alias"):
        return [
            (text, row["entity"]) for text, row in self._spans("mentions", name) if row["source"] == source
        ]

    def sentences(self, name):
        return [text for text, _ in self._spans("sentences", name)]

    def evaluate(self, split_name):
        step = linking_evaluation_step(self.settings, split_name, 0, self.step, *self.sources)
        return run(step, self.workspace)


@pytest.fixture
def link(tmp_path, workspace):
    return lambda *arguments, **settings: Pipeline(tmp_path, workspace, *arguments, **settings)


def test_priors_and_link_probability_count_training_documents_only(link):
    held_out = {"valid": "[Paris|hero] and [Ilion|troy].", "test": "[Paris|hero] fled."}
    aliases = rows(link(CITY | HERO | held_out | {"plain": "We saw Paris."}).output, "aliases")
    paris = [row for row in aliases if row["alias"] == "Paris"]
    # The name adds one to each count: 4 of 6 and 2 of 6. Four of five documents link it: 4.5 of 6.
    assert [(row["entity"], row["count"], row["prior"], row["link_probability"]) for row in paris] == [
        ("city", 3, 4 / 6, 0.75),
        ("hero", 1, 2 / 6, 0.75),
    ]
    assert "Ilion" not in {row["alias"] for row in aliases}


def test_context_beats_the_prior(link):
    texts = {
        "test1": "We saw Paris.",
        "test2": "[Paris|hero] ran. Then Paris hid.",
        "test3": "Paris left Troy.",
    }
    linked = link(CITY | HERO | texts)
    assert linked.found("test1") == [("Paris", "city")]
    assert linked.found("test2") == [("Paris", "hero")]
    assert linked.found("test3") == [("Paris", "hero"), ("Troy", "troy")]


def test_subject_is_found_without_its_qualifier_and_by_surname(link):
    linked = link(
        {
            "ada": "Ada Lovelace wrote notes. Lovelace died young, unlike Ralph Lovelace.",
            "planet": "Mercury is small.",
            "other": "Lovelace is a word.",
        }
    )
    assert linked.found("ada") == [("Ada Lovelace", "ada"), ("Lovelace", "ada")]
    assert linked.found("planet") == [("Mercury", "planet")]
    assert linked.found("other") == []


def test_a_shortened_name_yields_to_a_well_known_one(link):
    texts = {"a": "[York|york] is old.", "b": "[York|york] is big.", "c": "[He|duke] never saw York."}
    assert link(texts, ENTITIES | {"duke": "York (duke)"}).found("c") == [("York", "york")]


def test_nothing_is_linked_when_unsure(link):
    texts = {
        "tie": "We saw Paris.",
        "words": "The world is wide, and you can see the world. An apple fell.",
        "parts": "The New York team met the Duke of York at York Minster, in Yorkshire, on France 24.",
        "whole": "In York it rained.",
    }
    linked = link(texts, ENTITIES | {"fruit": "apple"})
    assert [linked.found(name) for name in texts] == [[], [], [], [("York", "york")]]
    assert drops(linked.output)["alias match is part of a longer name"] == 4
    assert drops(linked.output)["alias match too unsure to link"] == 2


def test_a_nationality_before_a_noun_is_not_the_language(link):
    linked = link({"a": "It is a French company.", "b": "It is in French and short."}, {"language": "French"})
    assert (linked.found("a"), linked.found("b")) == ([], [("French", "language")])


def test_an_unsure_anchor_with_an_article_does_not_hide_the_name(link):
    linked = link({"a": "They rode to [the Alps|alps].", "b": "We saw the Alps."}, {"alps": "Alps"})
    assert linked.found("b") == [("Alps", "alps")]


def test_a_capitalised_common_word_is_not_a_name(link):
    texts = {"a": "Time flies.", "b": "There is no time.", "c": "It took time."}
    assert link(texts, {"magazine": "Time"}).found("a") == []


def test_find_unlinked_off_keeps_only_the_given_mentions(link):
    linked = link({"a": "[Troy|troy] is not in France."}, find_unlinked=False)
    assert (linked.found("a"), linked.found("a", "given")) == ([], [("Troy", "troy")])


def test_hyperlinks_redirects_and_disambiguation_pages(link):
    def page(title, text, extra=""):
        return f"<page><title>{title}</title><ns>0</ns>{extra}<revision><text>{text}</text></revision></page>"

    pages = [
        page("Oslo", "Oslo, once Christiania, is in [[Norway]]. Norway is not [[Bergen (other)|Norway]]."),
        page("Christiania", "#REDIRECT [[Oslo]]", '<redirect title="Oslo"/>'),
        page("Bergen (other)", "Bergen may mean several things.\n{{disambiguation}}"),
    ]
    linked = link(f"<mediawiki>{''.join(pages)}</mediawiki>")
    assert linked.found("Oslo", "hyperlink") == [("Norway", "Norway")]
    assert linked.found("Oslo") == [("Oslo", "Oslo"), ("Christiania", "Oslo"), ("Norway", "Norway")]
    assert drops(linked.output)["hyperlink names no entity"] == 1


def test_sentences_keep_to_paragraphs_and_never_cut_a_mention(link):
    text = (
        '😀 We like [Wow! Radio|radio] in 🇫🇷 France. "It is 3.5 km," he said.  \n\nA heading\n[Two\nlines|x].'
    )
    linked = link({"a": text})
    assert linked.sentences("a") == [
        "😀 We like Wow! Radio in 🇫🇷 France.",
        '"It is 3.5 km," he said.',
        "A heading",
        "Two",
        "lines.",
    ]
    assert (linked.found("a"), linked.found("a", "given")) == (
        [("France", "france")],
        [("Wow! Radio", "radio")],
    )
    assert drops(linked.output)["mention is blank or crosses a paragraph"] == 1


@pytest.mark.parametrize(
    ("language", "name", "sentences"),
    [
        ("zh", "台灣", ["我住在台灣。", "「它有3.5萬人。」"]),
        ("ja", "パリ", ["パリは大きい。", "パリティではない。"]),
        ("ko", "서울", ["서울은 크다.", "사람이 많다."]),
        ("simple", "Oslo", ["Mr. Li saw Oslo.", "He left."]),
        ("no-such", "Oslo", ["Oslo ha parcs.", "Els èn bels."]),
        ("qqq", "Осло", ["Вижу я Осло.", "Там море."]),
    ],
)
def test_languages(link, language, name, sentences):
    text = ("" if language in ("zh", "ja") else " ").join(sentences)
    linked = link({"a": text}, {"place": name}, language)
    assert linked.sentences("a") == sentences
    assert linked.found("a") == [(name, "place")]


def test_spacy_model_is_loaded_or_refused(link, tmp_path):
    import spacy

    pipeline = spacy.blank("en")
    pipeline.add_pipe("sentencizer", config={"punct_chars": [";"]})
    pipeline.to_disk(tmp_path / "model")
    assert link({"a": "One; Two. Three"}, spacy_model=str(tmp_path / "model")).sentences("a") == [
        "One;",
        "Two. Three",
    ]
    with pytest.raises(BadInput, match=r"link\.spacy_model: 'absent_model'"):
        link({"a": "Text."}, spacy_model="absent_model")


def test_held_out_triples_change_nothing(link):
    texts = CITY | HERO | {"test": "Paris is far from York."}
    first, second = (link(texts, held_out=f"{head}\tnear\tyork\n").output for head in ("hero", "city"))
    assert first.path != second.path
    assert first.manifest.digest == second.manifest.digest


def test_workers_and_hash_seed_change_nothing(link, workspace, monkeypatch):
    monkeypatch.setattr("tasks.link.documents.SHARD_CHARACTERS", 60)
    monkeypatch.setenv("PYTHONHASHSEED", "7")
    linked = link(CITY | HERO | {"test": "Paris left Troy.", "ada": "Lovelace saw [York|york] and France."})
    inputs = {role: run(step, workspace) for role, step in linked.step.inputs.items()}
    again, _ = run_step(linked.step, inputs, workspace, Resources(workers=2), rerun=True)
    assert len(list((again.path / "mentions").iterdir())) > 1
    assert again.manifest.digest == linked.output.manifest.digest


def test_link_text_needs_only_the_link_folder(link, workspace, tmp_path):
    copy = shutil.copytree(link(CITY | HERO).output.path, tmp_path / "copy")
    shutil.rmtree(workspace.root)
    (mention,) = link_text("😀 Can we see Ada Lovelace?", Output.open(copy))
    assert 0.5 < mention.pop("score") <= 1
    assert mention == {
        "start": 13,
        "stop": 25,
        "text": "Ada Lovelace",
        "entity": "ada",
        "name": "Ada Lovelace",
    }
    assert link_text("", Output.open(copy)) == []


def test_importing_the_stage_leaves_spacy_out():
    code = "import sys, tasks.link; sys.exit('spacy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_metrics_by_hand(link):
    # Troy is right, its repeat is not judged, France is wrong, and no alias finds "the isle".
    texts = {"a": "You can go.", "test": "[Troy|troy] fell. Troy can see France from [the isle|york]."}
    output = link(texts | {"valid": "[York|york] can wait."}).evaluate("test")
    outcomes = {row.pop("system"): list(row.values())[1:] for row in rows(output, "linking_outcomes")}
    # The word "can" has a link probability of 0.25, so validation puts the threshold just above.
    assert outcomes == {
        "linker": [0.5, 2, 1, 1, 1],
        "most_common_sense": [None, 2, 1, 2, 1],
        "link_probability": [0.3, 2, 1, 1, 1],
    }
    assert output.manifest.facts["result"] == {
        "metrics": dict.fromkeys(["f1", "precision", "recall", "f1_low", "f1_high", "baseline_f1"], 0.5)
        | {"baseline_most_common_sense_f1": 0.4, "baseline_link_probability_f1": 0.5}
        | {"queries": 2, "unjudged": 1},
        "main": "f1",
        "baseline": "link probability",
        "reason": None,
    }


def test_without_gold_mentions_the_metrics_are_null(link):
    result = link(CITY).evaluate("test").manifest.facts["result"]
    assert result["metrics"].pop("queries") == 0
    assert set(result["metrics"].values()) == {None}
    assert result["reason"] == "no test document has a hyperlink or a given mention"
