"""Folders of documents: which files are read, their ids and pages, and those that are skipped."""

import gzip
import os
import zipfile

import pytest

from kgmodels.errors import BadInput
from tasks.parse.step import CorpusSettings, parse_step
from tests.support.stages import drops, rows, run
from tests.tasks.parse.test_parse import WHOLE, column, tuples
from tools.sample_documents.__main__ import EXAMPLE
from tools.sample_documents.formats import docx, docx_of, pdf_of, pdf_page

PICTURE = b"q 595 0 0 842 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID \x80 EI Q\n"
LOCK = b"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O (%s) /U (%s) >> /ID [(a) (a)] " % (
    b"o" * 32,
    b"u" * 32,
)


def page(text):
    return pdf_page([(72, 700, 12, text)])


MIXED = {
    "a/report.PDF": pdf_of([page("One."), page("Two.")]),
    "a/report.docx": docx("Head", ["Three."]),
    "b/c/report.md": "# Title\nFour.",
    "index.html.gz": gzip.compress(b"<p>Five."),
    "note.txt": "Six.",
}


def test_a_mixed_folder(parse):
    beside = {"a/~$report.docx": "x", ".DS_Store": "x", "README.md": "N", "sitemap.xml": "<urlset/>"}
    output = parse(MIXED | beside | {"triples.csv": "head,relation,tail\na,b,c\n"})
    assert [row[:3] for row in tuples(output, "documents")] == [
        ("a/report.PDF", "report", "One.\nTwo."),
        ("a/report.docx", "report", "Head\nThree."),
        ("b/c/report.md", "Title", "Title\nFour."),
        ("index.html.gz", "index", "Five."),
        ("note", "note", "Six."),
    ]
    assert tuples(output, "pages") == [
        ("a/report.PDF", "a/report.PDF", 1, 0),
        ("a/report.PDF", "a/report.PDF", 2, 5),
        ("a/report.docx", "a/report.docx", None, 0),
        ("b/c/report.md", "b/c/report.md", None, 0),
        ("index.html.gz", "index.html.gz", None, 0),
        ("note", "note.txt", None, 0),
    ]
    assert drops(output) == {"file that is not part of the corpus": 4}
    assert rows(output, "skipped_files") == []


@pytest.mark.parametrize(
    ("path", "ids"),
    [("b/c/report.md", ["report.md"]), ("b", ["c/report.md"]), ("**/*.md", ["b/c/report.md"])],
)
def test_ids_are_relative_to_the_path(parse, path, ids):
    assert column(parse(MIXED, path=path), "documents", "id") == ids


def test_a_file_that_moves_within_the_folder_is_not_served_from_the_cache(parse, tmp_path):
    assert column(parse({"a/x.md": "One."}), "documents", "id") == ["a/x.md"]
    (tmp_path / "corpus/a").rename(tmp_path / "corpus/b")
    assert column(parse({}), "documents", "id") == ["b/x.md"]


def test_a_name_that_is_not_utf_8(parse):
    assert column(parse({os.fsdecode(b"caf\xe9.md"): "One."}), "documents", "id") == ["caf\\xe9.md"]


def test_each_file_that_cannot_be_read_is_named_and_counted(parse, caplog):
    bad = {
        "big.docx": (docx_of("<w:p/>" * 3_000_000, zipfile.ZIP_DEFLATED), "file over a limit"),
        "blank.md": ("\n", "document without text"),
        "cut.docx": (MIXED["a/report.docx"][:500], "unreadable file"),
        "cut.pdf": (b"%PDF-1.4 and no more", "unreadable file"),
        "cut.txt.gz": (gzip.compress(b"Some text.")[:-9], "unreadable file"),
        "deep.html": ("<div>" * 20_000 + "Deep.", "file over a limit"),
        "empty.pdf": ("", "document without text"),
        "latin.html": (b"<p>Caf\xe9.", "unreadable file"),
        "latin.txt": (b"Caf\xe9.", "unreadable file"),
        "locked.docx": (b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "encrypted file"),
        "locked.pdf": (pdf_of([page("Secret.")], LOCK), "encrypted file"),
        "old.doc": ("x", "unsupported format"),
        "part.pdf": (pdf_of([PICTURE, page("Kept."), PICTURE + page("Stamp")]), "scanned page"),
        "rows.csv": ("id,text\n1,One.\n", "table beside other documents"),
        "scan.pdf": (pdf_of([PICTURE]), "scanned file"),
    }
    output = parse({name: content for name, (content, _) in bad.items()})
    assert tuples(output, "pages") == [("part.pdf", "part.pdf", 2, 0), ("part.pdf", "part.pdf", 3, 6)]
    assert [row[:2] for row in tuples(output, "skipped_files")] == [(name, bad[name][1]) for name in bad]
    assert (drops(output)["unreadable file"], drops(output)["scanned page"]) == (5, 2)
    assert all(f"{name}: {reason}." in caplog.text for name, (_, reason) in bad.items())
    assert "Run OCR on pages 1, 3." in caplog.text
    assert {record.name for record in caplog.records} == {"kgloom"}, "the command shows only this logger"


def test_a_file_without_read_permission_is_skipped(parse, monkeypatch):
    # The tests may run as root, who can read anything.
    access = os.access
    monkeypatch.setattr(
        os, "access", lambda file, mode: not str(file).endswith("b.md") and access(file, mode)
    )
    output = parse({"a.md": "One.", "b.md": "Two."})
    assert tuples(output, "skipped_files") == [
        ("b.md", "unreadable file", "Permission is denied. Make it readable.")
    ]


def test_many_skipped_files_are_all_listed(parse, caplog):
    output = parse({"a.md": "One."} | {f"{number}.pdf": "x" for number in range(25)})
    assert len(rows(output, "skipped_files")) == 25
    assert "And 5 more files" in caplog.text


def test_a_corpus_without_a_readable_file_is_refused(parse):
    with pytest.raises(BadInput, match=r"gives no document\. scan\.pdf: .* Run OCR"):
        parse({"scan.pdf": pdf_of([PICTURE])})


@pytest.mark.parametrize(
    ("corpus", "ids"), [({"a.jsonl": '{"text": "One."}'}, ["a.jsonl:1"]), ({"a.xml": WHOLE}, ["A", "B"])]
)
def test_documents_beside_json_lines_or_a_dump_are_not_read(parse, corpus, ids):
    output = parse(corpus | MIXED | {"rows.csv": "text\nOne.\n"})
    assert column(output, "documents", "id") == ids
    assert column(output, "skipped_files", "file") == ["a/report.PDF", "a/report.docx"]


def test_a_text_file_keeps_the_id_that_its_title_gives(parse):
    files = {"Oslo.txt": "One.", "Moss.txt": "Two.", "SOURCE.md": "N", "entities.csv": "id,text\nQ1,A town\n"}
    assert column(parse(files, titles="Oslo\tQ1\n"), "documents", "id") == ["Moss", "Q1"]


def test_workers_read_the_files(parse, monkeypatch):
    monkeypatch.setattr("tasks.parse.corpus.SHARD_CHARACTERS", 1)
    output = parse(MIXED | {"bad.pdf": "x"}, workers=2, limit=4)
    assert column(output, "documents", "text") == ["One.\nTwo.", "Head\nThree.", "Title\nFour.", "Five."]
    assert column(output, "skipped_files", "file") == ["bad.pdf"]


def test_the_bundled_sample_is_read_whole(workspace):
    output = run(parse_step(CorpusSettings(path=str(EXAMPLE / "documents")), workspace), workspace)
    assert (output.manifest.rows["documents"], drops(output)) == (60, {})
    for document in rows(output, "documents"):
        title, *paragraphs = document["text"].split("\n")
        assert all(paragraph.endswith(".") for paragraph in paragraphs), title
        assert "made-up sample" not in document["text"]
