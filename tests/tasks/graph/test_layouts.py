"""The publishers' layouts: made-up miniatures, and the real data against its published counts."""

import json
import zipfile

import pytest

from kgmodels.errors import BadInput
from tasks.graph.settings import GraphSettings
from tasks.graph.step import graph_step, inspect_graph
from tasks.split.step import SplitSettings, split_step
from tests.support.stages import drops, rows, run


def read(workspace, folder, files, path=".", **values):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return run(graph_step(GraphSettings(path=str(folder / path), **values), None, workspace), workspace)


def texts(output, table="entities"):
    return {row["id"]: (row["name"], row["description"]) for row in rows(output, table)}


def splits(output, table="triples"):
    return [(row["head"], row["split"]) for row in rows(output, table)]


def test_kgbert_lemmas_and_glosses(workspace, tmp_path):
    files = {
        "train.tsv": "01\t_part\t02\n",
        "entities.txt": "01\n02",
        "entity2text.txt": '01\twheel, a round part; "it turns, slowly"\n02\tcart, a vehicle\n03\tox, a cow',
        "relation2text.txt": "_part\tis part of",
    }
    output = read(workspace, tmp_path, files)
    assert texts(output) == {"01": ("wheel", 'a round part; "it turns, slowly"'), "02": ("cart", "a vehicle")}
    assert texts(output, "relations") == {"_part": ("is part of", "")}
    assert drops(output)["publisher's text for an entity that is not in this graph"] == 1


def test_kgbert_names_keep_their_commas_beside_long_texts(workspace, tmp_path):
    files = {
        "train.tsv": "a\tr\tb\nb\tr\tc\n",
        "entity2text.txt": "a\tParis, Texas\nb\tOslo\nc",
        "entity2textlong.txt": 'b\tThe \\"tiger city\\".\\nIt is cold.',
    }
    assert texts(read(workspace, tmp_path, files)) == {
        "a": ("Paris, Texas", ""),
        "b": ("Oslo", 'The "tiger city". It is cold.'),
        "c": ("c", ""),
    }


def test_codex(workspace, tmp_path):
    files = {f"triples/codex-{size}/train.txt": "Q1\tP1\tQ2\n" for size in "sm"}
    files |= {
        "triples/codex-s/test_negatives.txt": "Q2\tP1\tQ1\n",
        "entities/en/entities.json": {
            id: {"label": id.lower(), "description": "short"} for id in ("Q1", "Q2")
        },
        "relations/en/relations.json": {id: {"label": "likes", "description": ""} for id in ("P1", "P2")},
        "types/entity2types.json": {"Q1": ["Q5"], "Q9": ["Q5"]},
    }
    with pytest.raises(BadInput, match="one of: codex-m, codex-s"):
        read(workspace, tmp_path, files)
    with zipfile.ZipFile(tmp_path / "entities/en/extracts.zip", "w") as archive:
        archive.writestr("extracts/Q1.txt", "A long\ntext.")
    output = read(workspace, tmp_path, files, subset="codex-s")
    assert texts(output) == {"Q1": ("q1", "A long text."), "Q2": ("q2", "short")}
    assert texts(output, "relations") == {"P1": ("likes", "")}
    assert [row["types"] for row in rows(output, "entities")] == [["Q5"], []]
    assert splits(output, "negatives") == [("Q2", "test")]
    assert read(workspace, tmp_path, files, "triples/codex-s").path == output.path


def test_grails_test_graph_is_never_training_data(workspace, tmp_path):
    files = {f"g_v1/{name}.txt": f"{name}\tr\tx\n" for name in ("train", "valid", "test")}
    files |= {f"g_v1_ind/{name}.txt": f"new {name}\tr\ty\n" for name in ("train", "valid", "test")}
    output = read(workspace, tmp_path, files | {"text/g/entity2text.txt": "y\tWhy"})
    expected = [("new test", "test"), ("new train", "context"), ("train", "train"), ("valid", "valid")]
    assert splits(output) == expected
    assert texts(output)["y"] == ("Why", "")
    assert drops(output) == {"file that is not part of the graph": 2}
    with pytest.raises(BadInput, match="is the test graph of g_v1"):
        read(workspace, tmp_path, files, "g_v1_ind")


def test_wikidata5m(workspace, tmp_path):
    files = {
        "wikidata5m_transductive_train.txt": "Q1\tP1\tQ2\n",
        "wikidata5m_inductive_train.txt": "Q1\tP1\tQ3\n",
        "wikidata5m_inductive_test.txt": "Q4\tP1\tQ5\n",
        "alias/wikidata5m_entity.txt": "Q1\tOslo\tChristiania\nQ2\tLima\n",
        "alias/wikidata5m_relation.txt": "P1\ttwin town\tsister city\n",
        "wikidata5m_text.txt": "Q1\tOslo is\ta city.\n",
    }
    output = read(workspace, tmp_path, files, subset="inductive")
    assert splits(output) == [("Q1", "train"), ("Q4", "test")]
    assert list(texts(output).items())[:2] == [("Q1", ("Oslo", "Oslo is a city.")), ("Q3", ("Q3", ""))]
    assert rows(output, "entities")[0]["aliases"] == ["Christiania", "Oslo"]
    assert texts(output, "relations") == {"P1": ("twin town", "")}


@pytest.mark.parametrize(
    ("path", "subset", "entities", "relations", "sizes"),
    [
        ("umls", None, 135, 46, [5216, 652, 661]),
        ("wn18rr", None, 40943, 11, [86835, 3034, 3134]),
        ("fb15k-237", None, 14541, 237, [272115, 17535, 20466]),
        ("codex", "codex-s", 2034, 42, [32888, 1827, 1828]),
        ("codex", "codex-m", 17050, 51, [185584, 10310, 10311]),
    ],
)
def test_real_benchmarks_have_their_published_sizes(data, path, subset, entities, relations, sizes):
    found = inspect_graph(GraphSettings(path=str(data / path), subset=subset))
    assert (found["entities"], found["relations"], list(found["splits"].values())) == (
        entities,
        relations,
        sizes,
    )
    assert found["warnings"] == []


def test_real_grail_wn11_and_dbpedia(data):
    grail = inspect_graph(GraphSettings(path=str(data / "grail"), subset="WN18RR_v1"))
    assert grail["splits"] == {"train": 5410, "valid": 630, "test": 188, "context": 1618}
    assert grail["described"] == grail["entities"] == 2746 + 922
    wn11 = inspect_graph(GraphSettings(path=str(data / "wn11")))
    repeats = next(row["count"] for row in wn11["drops"] if row["reason"] == "repeated triple")
    assert wn11["triples"] + wn11["negatives"] + repeats == 112581 + 5218 + 21088
    assert wn11["negatives"] == pytest.approx(2609 + 10544, abs=56)
    with pytest.raises(BadInput, match="look like entities"):
        inspect_graph(GraphSettings(path=str(data / "dbpedia50")))
    dbpedia = inspect_graph(GraphSettings(path=str(data / "dbpedia50"), columns=["head", "tail", "relation"]))
    assert (dbpedia["entities"], dbpedia["relations"]) == (30449, 365)


def test_the_audit_finds_wn18rrs_unseen_entities(data, workspace):
    graph = graph_step(GraphSettings(path=str(data / "wn18rr")), None, workspace)
    audit = rows(run(split_step(SplitSettings(), 0, graph, None), workspace), "audit")
    test = {row["finding"]: row["count"] for row in audit if row["split"] == "test"}
    assert (test["triples"], test["entity in no training triple"], test["triple also in train"]) == (
        3134,
        210,
        0,
    )


def test_openke(workspace, tmp_path):
    files = {
        "entity2id.txt": "3\nada\t0\nben lee\t2\ncy\t1\n",
        "relation2id.txt": "2\nknows\t0\nhelps\t1\n",
        "train2id.txt": "1\n0 2 1\n",
        "test2id.txt": "1\n1\t0\t0\n",
    }
    found = [tuple(row.values())[:4] for row in rows(read(workspace, tmp_path, files), "triples")]
    assert found == [("ada", "helps", "ben lee", "train"), ("cy", "knows", "ada", "test")]
    for content, message in (("2\n0 2 1\n", "announces 2 rows, but 1"), ("1\n0 1 2\n", "line 2: expected")):
        with pytest.raises(BadInput, match=message):
            read(workspace, tmp_path, files | {"train2id.txt": content})


def test_edges_and_nodes_are_a_graph_where_there_is_no_other(workspace, tmp_path):
    files = {
        "town [Edges].csv": "Source,Target,Type,Label\n0,1,Directed,near\n",
        "town [Nodes].csv": "Id,Label,timeset\n0,Mill,\n1,Pond,\n",
    }
    assert texts(read(workspace, tmp_path, files)) == {"0": ("Mill", ""), "1": ("Pond", "")}
    assert list(texts(read(workspace, tmp_path, {"triples.tsv": "a\tr\tb\n"}))) == ["a", "b"]


def test_real_hetionet_and_fb13(data):
    for path, counts in (("hetionet-sample", [47031, 24, 99676]), ("fb13", [75043, 13, 345873])):
        found = inspect_graph(GraphSettings(path=str(data / path)))
        assert [found[key] for key in ("entities", "relations", "triples", "warnings")] == [*counts, []]
