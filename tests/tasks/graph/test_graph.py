from tasks.graph.settings import GraphSettings
from tasks.graph.step import graph_step
from tasks.parse.step import CorpusSettings, parse_step
from tests.support.stages import drops, rows, run


def read(workspace, folder, files, parse=None):
    for name, content in files.items():
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return run(graph_step(GraphSettings(path=str(folder) if files else None), parse, workspace), workspace)


def triples(output):
    return [(row["head"], row["relation"], row["tail"]) for row in rows(output, "triples")]


def test_names_aliases_and_types(workspace, tmp_path):
    files = {
        "triples.tsv": "a\tpart_of\tb\na\tpart_of\tb\nb\tP1\tc\n",
        "entities.tsv": "id\tdescription\tname\na\tan insect\tAnt\na\tagain\tLater\n",
        "relations.tsv": "P1\teats\twhat it eats\n",
        "aliases.tsv": "a\tEmmet\tPismire\nb\tHive\tColony\n",
        "types.tsv": "a\tP31\tinsect\na\tanimal\n",
    }
    output = read(workspace, tmp_path, files)
    assert [tuple(row.values()) for row in rows(output, "entities")] == [
        ("a", "Ant", "an insect", ["Emmet", "Pismire"], ["animal", "insect"]),
        ("b", "Hive", "", ["Colony", "Hive"], []),
        ("c", "c", "", [], []),
    ]
    assert [row["name"] for row in rows(output, "relations")] == ["eats", "part of"]
    assert drops(output) == {"repeated triple": 1, "later row for an id that is already described": 1}


def test_infoboxes_give_the_graph_when_none_is_given(workspace, tmp_path):
    text = """{{Infobox country
| Largest city = [[Oslo]] | language2 = [[Sami]] | image_caption = [[Fjord]] | name = [[Norway]]}}
'''Norway''' is a country in [[Europe]].

It is long."""
    dump = tmp_path / "wiki.xml"
    dump.write_text(
        f"<mediawiki><page><title>Norway</title><ns>0</ns><revision><text>{text}</text></revision></page></mediawiki>"
    )
    output = read(workspace, tmp_path, {}, parse_step(CorpusSettings(path=str(dump)), workspace))
    assert triples(output) == [("Norway", "language", "Sami"), ("Norway", "largest_city", "Oslo")]
    entities = {row["id"]: row for row in rows(output, "entities")}
    assert entities["Norway"]["types"] == ["country"]
    assert entities["Norway"]["description"] == "Norway is a country in Europe."
    assert "Europe" in entities
    assert drops(output)["infobox link to its own article"] == 1


def test_a_files_role_is_part_of_the_key(workspace, tmp_path):
    as_folder = read(workspace, tmp_path, {"train.tsv": "a\tr\tb\n", "notes.md": "hello"})
    as_file = run(graph_step(GraphSettings(path=str(tmp_path / "train.tsv")), None, workspace), workspace)
    assert [rows(output, "triples")[0]["split"] for output in (as_folder, as_file)] == ["train", None]
    assert drops(as_folder) == {"file that is not part of the graph": 1}
