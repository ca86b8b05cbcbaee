"""Corpora that are a table with a text column."""

import io

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from kgmodels.errors import BadInput
from tests.tasks.parse.test_parse import column, tuples


def parquet(**columns):
    pq.write_table(pa.table(columns), file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    "files",
    [
        {"a.csv": 'Doc ID,Title,Body\n7,Acme,"One, two\nthree.\n\nFour."\n8,,\n,,Five.\n'},
        {"a.csv": '\ufeffid;title;text;abstract\r\n7;Acme;"One, two three.\r\nFour.";x\r\n8\r\n;;Five.\r\n'},
        {"a.tsv": 'id\ttitle\ttext\n7\tAcme\t"One, two three.\nFour."\n8\t\t\n\t\tFive.\n', "README.md": "N"},
        {
            "a.parquet": parquet(
                id=[7, 8, None], title=["Acme", None, ""], text=["One, two three.\nFour.", None, "Five."]
            )
        },
    ],
)
def test_each_row_is_a_document(parse, files):
    output, name = parse(files), next(iter(files))
    assert [row[:3] for row in tuples(output, "documents")] == [
        ("7", "Acme", "One, two three.\nFour."),
        (f"{name}:3", None, "Five."),
    ]
    assert tuples(output, "pages") == [("7", name, None, 0), (f"{name}:3", name, None, 0)]


def test_a_table_of_one_column(parse):
    output = parse({"a.csv": 'text\nOne; two.\nThree; four.\n"Five, six; seven."\n'})
    assert column(output, "documents", "text") == ["One; two.", "Three; four.", "Five, six; seven."]


@pytest.mark.parametrize("columns", [{"text": "body", "id": "Key"}, "text=body,id=key"])
def test_the_setting_settles_an_ambiguous_table(parse, columns):
    files = {"a.csv": "Key,abstract,body\nk,Short.,Long.\n"}
    with pytest.raises(BadInput, match=r"line 1: abstract or body .* --set corpus.columns.text=abstract"):
        parse(files)
    assert column(parse(files, columns={"text": "abstract"}), "documents", "text") == ["Short."]
    assert tuples(parse(files, columns=columns), "documents")[0][:3] == ("k", None, "Long.")


def test_rows_that_repeat_an_id_are_warned_of(parse, caplog):
    assert column(parse({"a.csv": "id,text\n1,One.\n1,Two.\n"}), "documents", "text") == ["One."]
    assert "corpus.columns.id" in caplog.text


@pytest.mark.parametrize(
    ("files", "columns", "message"),
    [
        ({"a.csv": "key,note\n1,One.\n"}, {}, r"line 1: none of the columns \(key, note\)"),
        ({"a.csv": "id,text\n1,One.\n"}, {"title": "name"}, "corpus.columns.title is 'name', but"),
        ({"a.csv": "text,text\nOne.,Two.\n"}, {}, "several columns are named text"),
        ({"a.csv": "id,text\n1,One.\n2,Two, three.\n"}, {}, "line 3: 3 cells under a header of 2"),
        ({"a.csv": "id,text\n"}, {}, "gives no document"),
        ({"a.parquet": parquet(text=[["One."]])}, {}, "the column text holds list"),
        ({"a.parquet": parquet(text=["One."])[:-9]}, {}, "is cut off or is not a Parquet file"),
    ],
)
def test_bad_tables(parse, files, columns, message):
    with pytest.raises(BadInput, match=message):
        parse(files, columns=columns)
