import shutil
import subprocess
import sys

import pytest

from kgmodels.errors import BadInput
from tasks.core.cache import run_step
from tasks.core.step import Output, Resources
from tasks.link.documents import Document, Mention
from tasks.link.step import link_documents, link_text
from tests.support.stages import drops, rows, run
from tests.tasks.link.pipeline import CITY, ENTITIES, GRAPH, HERO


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


def test_the_subject_keeps_its_name_beside_a_link_to_a_namesake(link):
    linked = link({"troy": "Troy fell. The film [Troy|film] shows Troy."}, ENTITIES | {"film": "Troy (film)"})
    assert linked.found("troy") == [("Troy", "troy")] * 2


def test_a_shortened_name_yields_to_a_well_known_one(link):
    texts = {"a": "[York|york] is old.", "b": "[York|york] is big.", "c": "[He|duke] never saw York."}
    assert link(texts, ENTITIES | {"duke": "York (duke)"}).found("c") == [("York", "york")]


def test_stop_words_and_parts_of_longer_names_are_not_linked(link):
    texts = {
        "words": "The world is wide, and you can see the world.",
        "parts": "The New York team met the Duke of York at York Minster, in Yorkshire, on France 24.",
        "whole": "In York it rained.",
    }
    linked = link(texts, ENTITIES)
    assert [linked.found(name) for name in texts] == [[], [], [("York", "york")]]
    assert drops(linked.output)["alias match too unsure to link"] == 4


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
    first, second = (
        link(texts, files=GRAPH | {"test": f"{head}\tnear\tyork\n"}).output for head in ("hero", "city")
    )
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


def test_new_documents_get_the_rows_of_the_stage_and_keep_given_mentions(link):
    text = "He left Troy. Paris is far from York."
    linked = link(CITY | HERO | {"test": "[He|hero] left Troy. Paris is far from York."})
    document = Document("test", text, mentions=[Mention(0, 2, "hero", "given", 1.0)])
    for documents in ([document], [Document("other", "Paris is in France."), document]):
        tables = link_documents(linked.output, documents).tables
        assert tables.keys() == {"mentions", "sentences"}
        for name, table in tables.items():
            expected = [row for row in rows(linked.output, name) if row["document"] == "test"]
            assert [row for row in table.to_pylist() if row["document"] == "test"] == expected
    assert not link_documents(linked.output, []).tables["mentions"].num_rows


def test_importing_the_stage_loads_no_heavy_library():
    code = "import sys, tasks.link.step; sys.exit(bool({'spacy', 'torch', 'xgboost'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_metrics_by_hand(link):
    # Troy is right, its repeat is not judged, France is wrong, and no alias finds "the isle".
    texts = {"a": "You can go.", "test": "[Troy|troy] fell. Troy can see France from [the isle|york]."}
    output = link(texts | {"valid": "[York|york] can wait."}).evaluate("test")
    outcomes = {row.pop("system"): list(row.values())[1:] for row in rows(output, "linking_outcomes")}
    # The word "can" has a link probability of 0.25, so validation puts the threshold just above.
    assert outcomes == {
        "linker": [0.5, 2, 1, 1, 1],
        "dictionary": [None, 2, 1, 2, 1],
        "most_common_sense": [None, 2, 1, 2, 1],
        "link_probability": [0.3, 2, 1, 1, 1],
    }
    assert output.manifest.facts["result"] == {
        "metrics": dict.fromkeys(["f1", "precision", "recall", "f1_low", "f1_high", "baseline_f1"], 0.5)
        | {
            "baseline_dictionary_f1": 0.4,
            "baseline_most_common_sense_f1": 0.4,
            "baseline_link_probability_f1": 0.5,
        }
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
