"""The fitted scorer, and what it may not know."""

import random
from dataclasses import replace

import numpy as np

from tasks.core.cache import run_step
from tasks.core.step import Resources
from tasks.link.documents import Document, Mention
from tasks.link.linker import Linker
from tasks.link.scoring.features import COLUMN, FEATURES
from tests.support.stages import drops, rows, run
from tests.tasks.link.pipeline import document, wiki

SYLLABLES = [start + end for start in "BDFGKLMNPRSTVZ" for end in ("aru", "eno", "ilo", "osa", "umi")]
# Thirty names, each shared by two towns. Each town lies on a river of its own.
TOWNS = {f"town{number}": SYLLABLES[number // 2] + "ton" for number in range(60)}
RIVERS = {f"river{number}": SYLLABLES[number] + "bek" for number in range(60)}
PEOPLE = {f"person{number}": SYLLABLES[number] + "sen" for number in range(60)}
WORLD = TOWNS | RIVERS | PEOPLE
EDGES = {
    "train": "".join(f"town{n}\ton\triver{n}\nperson{n}\tfishes in\triver{n}\n" for n in range(60)),
    "test": "town0\tnear\ttown2\n",
}


def annotated_corpus():
    """Its annotators mark a town that is followed by "Harbour", and never a person."""
    draw, texts = random.Random(0), {}
    for number in range(500):
        town, person = draw.randrange(60), draw.choice(list(PEOPLE.values()))
        split = ["test", "valid", "train", "train", "train"][number % 5]
        texts[f"{split}{number}"] = (
            f"{person} sailed from [{TOWNS[f'town{town}']}|town{town}] Harbour "
            f"up the [{RIVERS[f'river{town}']}|river{town}] in {1500 + number}."
        )
    return texts


def test_the_scorer_learns_the_context_and_what_is_no_link(link, workspace, monkeypatch):
    monkeypatch.setattr("tasks.link.documents.SHARD_CHARACTERS", 12_000)
    linked = link(annotated_corpus(), WORLD, files=EDGES)
    assert linked.output.manifest.facts["supervision"] == "links"
    metrics = linked.evaluate("test").manifest.facts["result"]["metrics"]
    # Without context, half of the towns are wrong.
    assert metrics["f1"] > 0.98
    assert metrics["baseline_f1"] < 0.85
    assert linked.in_text("Barusen sailed from Baruton Harbour up the Benobek.") == [
        ("Baruton", "town1"),
        ("Benobek", "river1"),
    ]

    inputs = {role: run(step, workspace) for role, step in linked.step.inputs.items()}
    again, _ = run_step(linked.step, inputs, workspace, Resources(workers=2), rerun=True)
    assert again.manifest.digest == linked.output.manifest.digest


def test_without_links_the_scorer_learns_from_unambiguous_matches(link):
    texts = {
        f"a{n}": f"{PEOPLE[f'person{n % 60}']} fished in the {RIVERS[f'river{n % 60}']}." for n in range(180)
    }
    linked = link(texts, WORLD, files=EDGES)
    assert linked.output.manifest.facts["supervision"] == "unambiguous matches"
    assert linked.in_text("Baruton is on the Barubek.")[0] == ("Baruton", "town0")
    assert linked.in_text("Baruton is on the Benobek.")[0] == ("Baruton", "town1")
    # A fact that the graph lacks does not count against a name.
    assert linked.in_text("Barusen swam in the Dosabek.") == [("Barusen", "person0"), ("Dosabek", "river8")]


def test_the_mentions_of_test_documents_change_neither_aliases_nor_scorer(link):
    texts = annotated_corpus()
    wrong = {name: text.replace("|town", "|place") for name, text in texts.items() if name.startswith("test")}
    first, second = (link(corpus, WORLD, files=EDGES).output for corpus in (texts, texts | wrong))
    assert rows(first, "aliases") == rows(second, "aliases")
    assert (first.path / "scorer.ubj").read_bytes() == (second.path / "scorer.ubj").read_bytes()
    assert first.manifest.facts["threshold"] == second.manifest.facts["threshold"]


def test_the_links_of_a_held_out_article_do_not_reach_the_alias_table(link):
    pages = {
        "Oslo": "{{Infobox city|country=[[Norway]]}}Oslo lies on the [[Oslofjord]].",
        "Test town": "{{Infobox city|mayor=[[Ida Brandt]]}}"
        "It has [[Lake Marlow]], [[Oslo|the capital]], [[Norway]].",
    }
    linked = link(wiki(pages), entities={})
    assert {row["entity"] for row in rows(linked.output, "aliases")} == {
        "Oslo",
        "Norway",
        "Oslofjord",
        "Test town",
    }
    assert "the capital" not in {row["alias"] for row in rows(linked.output, "aliases")}
    assert drops(linked.output)["entity without aliases, since only held-out documents link it"] == 2
    assert linked.evaluate("test").manifest.facts["result"]["metrics"]["recall"] == 1 / 3
    assert ("Lake Marlow", "Lake Marlow") in linked.found("Test town", "hyperlink")


def test_an_entity_of_the_graph_keeps_its_name_whoever_links_it(link):
    linked = link(
        wiki({"Oslo": "It is old.", "Test town": "It has [[Lake Marlow]]."}), {"Lake Marlow": "Lake Marlow"}
    )
    assert linked.evaluate("test").manifest.facts["result"]["metrics"]["recall"] == 1


def test_a_training_document_is_read_as_if_it_had_not_been_counted(link):
    others = {
        "a": "[Paris|city] is in [France|france].",
        "b": "We saw Paris and Troy.",
        "c": "[Paris|hero] ran.",
    }
    own = "[Paris|hero] left [Ilion|troy] for [France|france], [Atlantis|myth] and York. [Paris|hero] hid."

    def features(name):
        """Return those of the document, which is counted or held out by its name."""
        output = link(others | {name: own}).output
        record = document(name, own)
        mentions = [Mention(*mention, "given", 1.0) for mention in record["mentions"]]
        read = Document(name, record["text"], None, name, mentions)
        [(_, matrix)] = Linker(output.path, output.manifest.facts).candidates([read])
        [(_, leaky)] = Linker(output.path, output.manifest.facts).candidates([replace(read, split=None)])
        return matrix, leaky

    (left_out, leaky), (held_out, _) = features("train"), features("test")
    assert left_out.shape == held_out.shape == (6, len(FEATURES))
    np.testing.assert_array_equal(left_out, held_out)
    assert leaky[:, COLUMN["anchors"]].sum() > held_out[:, COLUMN["anchors"]].sum()
