"""Nothing is published under a checksum that it was not made from."""

import hashlib
import os
import shutil
from dataclasses import replace

import pytest

from kgmodels.errors import BadInput
from tasks.core import local_files
from tasks.core.checksums import FileStatus
from tasks.core.step import Step
from tasks.fetch.encoders import encoder_step, resolve_encoder
from tasks.fetch.local import local_step
from tasks.fetch.word_vectors import encoder_words_step, file_words_step
from tasks.graph.settings import GraphSettings
from tasks.graph.step import graph_step
from tasks.parse.step import CorpusSettings, parse_step
from tasks.probes.facts import facts_step
from tasks.train.model_folder import folder_step
from tasks.train.step import train_step
from tests.support.stages import rows, run


@pytest.fixture(autouse=True)
def old_files(monkeypatch):
    """The tests' files are treated as if written long ago, so only their status shows a change."""
    monkeypatch.setattr(local_files, "TIMESTAMP_RESOLUTION_NS", 0)


@pytest.fixture
def file(tmp_path):
    (tmp_path / "source").mkdir()
    (file := tmp_path / "source/a.txt").write_text("clean")
    return file


def write(file, text):
    """Keeps the file's modification time."""
    before = FileStatus.of(file)
    while FileStatus.of(file) == before:
        file.write_text(text)
        os.utime(file, ns=(before.modified_ns, before.modified_ns))


def reader(file, workspace, function=None):
    def read(context):
        context.facts["text"] = file.read_text()

    return Step(
        "parse", "parse", 1, {}, {"corpus": local_step("corpus", [file], workspace)}, function or read
    )


def text_of(step, workspace):
    return run(step, workspace).manifest.facts["text"]


def test_a_graph_edited_after_planning_is_refused_and_the_restored_one_is_read(workspace, tmp_path):
    (file := tmp_path / "triples.tsv").write_text("a\tr\tb\n")
    settings = GraphSettings(path=str(file))
    planned = graph_step(settings, None, workspace)
    write(file, "x\tr\tb\n")
    with pytest.raises(BadInput, match=r"triples\.tsv changed during the run"):
        run(planned, workspace)
    write(file, "a\tr\tb\n")
    assert [
        row["head"] for row in rows(run(graph_step(settings, None, workspace), workspace), "triples")
    ] == ["a"]


def test_a_source_that_was_only_touched_after_planning_is_read(workspace, file):
    planned = reader(file, workspace)
    write(file, "clean")
    assert text_of(planned, workspace) == "clean"


@pytest.mark.parametrize("error", [None, ValueError("half a line"), KeyboardInterrupt()])
def test_an_edit_that_is_undone_during_the_read_leaves_nothing_behind(workspace, file, error):
    def read(context):
        write(file, "dirty")
        (context.scratch / "shard").write_text(file.read_text())
        write(file, "clean")
        if error:
            raise error

    def resume(context):
        shard = context.scratch / "shard"
        context.facts["text"] = (shard if shard.exists() else file).read_text()

    with pytest.raises(
        KeyboardInterrupt if isinstance(error, KeyboardInterrupt) else local_files.SourceChanged
    ):
        run(reader(file, workspace, read), workspace)
    assert text_of(reader(file, workspace, resume), workspace) == "clean"


def test_a_recent_file_is_hashed_again_since_its_timestamps_may_miss_a_write(workspace, file, monkeypatch):
    status = FileStatus.of(file)
    monkeypatch.setattr(local_files, "TIMESTAMP_RESOLUTION_NS", 10**12)
    monkeypatch.setattr(FileStatus, "of", lambda path: status)
    planned = reader(file, workspace)
    file.write_text("dirty")
    with pytest.raises(local_files.SourceChanged):
        run(planned, workspace)


@pytest.mark.parametrize(("name", "change"), [("b.txt", "was added"), ("a.txt", "was removed")])
def test_a_corpus_folder_that_gains_or_loses_a_file_is_refused(workspace, file, name, change):
    planned = parse_step(CorpusSettings(path=str(file.parent)), workspace)
    other = file.with_name(name)
    other.unlink() if other.exists() else other.write_text("More text.")
    with pytest.raises(BadInput, match=f"{name} {change} during the run"):
        run(planned, workspace)


def test_every_other_reader_of_local_files_is_guarded(workspace, encoders, tmp_path):
    from kgmodels.registry import model_class

    folder = shutil.copytree(encoders["bert"], tmp_path / "encoder")
    (folder / "vectors.txt").write_text("word 1 2\n")
    (facts := folder / "P19.jsonl").write_text("{}")
    source = resolve_encoder(str(folder), workspace)
    steps = [
        encoder_step(source),
        replace(encoder_words_step(source, encoder_step(source)), inputs={}),
        train_step("mlm", model_class("mlm").Settings(), 0, source, None),
        file_words_step(str(folder / "vectors.txt"), workspace),
        folder_step("mlm", str(folder), workspace, None),
        facts_step(str(facts), "probes.lama.path", workspace),
    ]
    write(folder / "vectors.txt", "word 3 4\n")
    write(facts, "[]")
    for step in steps:
        with pytest.raises(local_files.SourceChanged):
            run(step, workspace)
    assert not list(workspace.root.glob("stages/*/*"))


@pytest.mark.parametrize("min_remembered", [0, 1000])
def test_a_source_is_known_by_its_content(workspace, file, monkeypatch, min_remembered):
    monkeypatch.setattr(local_files, "MIN_REMEMBERED_BYTES", min_remembered)

    def checksum():
        return local_step("corpus", [file], workspace).settings["files"][0]["sha256"]

    for text in ("one", "one", "two"):
        write(file, text)
        assert checksum() == hashlib.sha256(text.encode()).hexdigest()
    memos = list(workspace.root.glob("checksums/*"))
    assert len(memos) == (0 if min_remembered else 3)
    for memo in memos:
        memo.write_bytes(b"")
    assert checksum() == hashlib.sha256(b"two").hexdigest()
