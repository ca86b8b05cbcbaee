import gzip
import re

import pytest
import torch
from transformers import AutoModel

from kgmodels.errors import BadInput
from kgmodels.persistence import load_model
from tasks.core.drops import Drops
from tasks.fetch import word_vectors
from tasks.fetch.word_vectors import read_vectors
from tests.support.corpora import write_source
from tests.support.graph_models import on_cpu, run_recipe
from tests.support.stages import drops, rows

VECTORS = {"oslo": [1, 2], "lima": [-0.5, 0.25], "born": [3, 0], "in": [0, -1], ",": [4, 4], "1990": [5, 6]}
LINES = [f"{word} {x} {y}" for word, (x, y) in VECTORS.items()]
PLAIN = "".join(f"{line}\n" for line in LINES)


def read(tmp_path, content, name="vectors.txt"):
    file, dropped = tmp_path / name, Drops()
    file.write_bytes(gzip.compress(content.encode()) if name.endswith(".gz") else content.encode())
    return {word: vector.tolist() for word, vector in read_vectors(file, dropped).items()}, dropped.counts


@pytest.fixture
def untrained(tmp_path, workspace):
    entities = [("a", "Oslo", "born in Narnia, 1990"), ("b", "Lima", ""), ("c", "Mordor", "")]
    source = write_source(
        tmp_path / "source", [], train=[("a", "born_in", "b"), ("b", "born_in", "c")], entities=entities
    )

    def run(name, **values):
        models = {name: on_cpu(name, **{"max_steps": 0} | values)}
        examples, trained = run_recipe(workspace, name, graph={"path": str(source)}, models=models)
        return examples, load_model(trained.path)

    return run


def vectors_of(model, ids):
    return model.encoder.words.weight[ids].tolist()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain.txt", PLAIN),
        ("packed.txt.gz", PLAIN),
        ("windows.txt", "\ufeff" + "\r\n".join(LINES)),
        ("word2vec.vec", "6 2\n" + PLAIN.replace("\n", " \n")),
        ("tabs.tsv", PLAIN.replace(" ", "\t") + "\n"),
    ],
    ids=lambda value: value[:8],
)
def test_each_form_of_file_gives_the_same_vectors(tmp_path, name, content):
    assert read(tmp_path, content, name) == (VECTORS, {})


def test_a_word_may_hold_spaces_and_the_first_of_a_repeat_counts(tmp_path):
    found = read(tmp_path, "a 1 2\n. . . 3 4\nno\u00a0break 5e-1 6\na 7 8\n")
    assert found == ({"a": [1, 2], ". . .": [3, 4], "no\u00a0break": [0.5, 6]}, {"repeated word vector": 1})


def test_words_past_the_limit_are_counted(tmp_path, monkeypatch):
    monkeypatch.setattr(word_vectors, "MAX_WORDS", 2)
    vectors, dropped = read(tmp_path, PLAIN)
    assert (list(vectors), dropped) == (["oslo", "lima"], {"word vector after the first 2": 4})


@pytest.mark.parametrize("line", ["x", "x 1", "x 1 two", "x 1 nan", "x 1,5 2", "x -0.1 2 3", "x 1e-05 2 3"])
def test_a_bad_line_is_named(tmp_path, line):
    with pytest.raises(BadInput, match=r"vectors\.txt, line 4: expected a word and 2 numbers"):
        read(tmp_path, f"3 2\na 1 2\n\n{line}\nb 3 4\n")


@pytest.mark.parametrize("content", ["", "0 300\n"])
def test_a_file_without_vectors_is_refused(tmp_path, content):
    with pytest.raises(BadInput, match="holds no word vector"):
        read(tmp_path, content)


@pytest.mark.parametrize("name", ["conmask", "dkrl"])
def test_a_recipe_reads_texts_with_the_files_vectors_and_counts_words_without_one(untrained, tmp_path, name):
    file = tmp_path / "glove.txt.gz"
    file.write_bytes(gzip.compress(PLAIN.replace("\n", "\r\n").encode()))
    examples, model = untrained(name, word_vectors=str(file))
    texts = [vectors_of(model, row["token_ids"]) for row in rows(examples, "entity_texts")]
    words = [["oslo", ",", "born", "in", ",", "1990"], ["lima"], []]
    assert texts == [[VECTORS[word] for word in text] for text in words]
    assert vectors_of(model, rows(examples, "relation_texts")[0]["name_ids"]) == [[3, 0], [0, -1]]
    assert drops(examples) == {"word without a vector": 2}

    _, trained = untrained(name, word_vectors=str(file), max_steps=2)
    assert trained.encoder.words.weight.isfinite().all()
    assert not torch.equal(trained.encoder.words.weight, model.encoder.words.weight)


def test_a_cased_file_keeps_case_and_a_changed_file_is_read_again(untrained, tmp_path):
    file = tmp_path / "glove.txt"
    for content, expected in (("lima 1 2\n", [[1, 2]]), ("lima 1 2\nLima 3 4\n", [[3, 4]])):
        file.write_text(content)
        examples, model = untrained("dkrl", word_vectors=str(file))
        assert vectors_of(model, rows(examples, "entity_texts")[1]["token_ids"]) == expected


def test_a_recipe_names_a_missing_file_and_a_bad_line(untrained, tmp_path):
    file = tmp_path / "glove.txt"
    with pytest.raises(BadInput, match=re.escape(f"word_vectors: {file} is not a file")):
        untrained("conmask", word_vectors=str(file))
    file.write_text(PLAIN + "riga 1\n")
    with pytest.raises(BadInput, match=re.escape(f"{file}, line 7")):
        untrained("conmask", word_vectors=str(file))


def test_without_a_file_the_vectors_are_the_encoders(untrained, encoders):
    _, model = untrained("conmask", encoder=str(encoders["bert"]))
    stock = AutoModel.from_pretrained(encoders["bert"])
    assert torch.equal(model.encoder.words.weight, stock.get_input_embeddings().weight)
