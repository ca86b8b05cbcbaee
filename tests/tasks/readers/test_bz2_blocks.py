import bz2
import random

import pytest

from kgmodels.errors import BadInput
from tasks.core.workspace import Workspace
from tasks.parse.step import CorpusSettings, parse_step
from tasks.readers import bz2_blocks
from tasks.readers.bz2_blocks import Records, cut
from tests.support.dumps import page, wiki
from tests.support.stages import drops, rows, run


def lines(seed):
    """Some are longer than a block, which at level 1 holds 100 kB."""
    rng = random.Random(seed)
    return [rng.randbytes(rng.choice([3, 50, 4000, 4000, 90_000])).hex().encode() for _ in range(24)]


@pytest.mark.parametrize("span_bytes", [9_000, 70_001])
@pytest.mark.parametrize("stream_bytes", [1 << 30, 150_000, 33_333])
def test_each_line_lies_in_exactly_one_span(tmp_path, monkeypatch, span_bytes, stream_bytes):
    monkeypatch.setattr(bz2_blocks, "SPAN_BYTES", span_bytes)
    monkeypatch.setattr(bz2_blocks, "SEARCH_BYTES", 10_007)
    text = b"\n".join(lines(span_bytes + stream_bytes))
    streams = [
        bz2.compress(text[first : first + stream_bytes], 1) for first in range(0, len(text), stream_bytes)
    ]
    (file := tmp_path / "a.bz2").write_bytes(bz2.compress(b"").join(streams))
    readers = [Records(span, b"\n") for span in cut(file)]
    pieces = list(map(b"".join, readers))
    assert b"".join(pieces) == text and len(list(filter(None, pieces))) > 1
    assert all(piece.startswith(b"\n") for piece in pieces[1:] if piece)
    assert sum(reader.reaches_end for reader in readers) == 1


@pytest.mark.parametrize("split", range(1, 7))
def test_an_opening_across_two_blocks_is_found(tmp_path, monkeypatch, split):
    monkeypatch.setattr(bz2_blocks, "SPAN_BYTES", 30)
    blocks = [b"head<page>one" + b"<page>"[:split], b"<page>"[split:] + b"two", b"<page>three"]
    (file := tmp_path / "a.bz2").write_bytes(b"".join(map(bz2.compress, blocks)))
    pieces = [b"".join(Records(span, b"<page>", b"</page>")) for span in cut(file)]
    assert list(filter(None, pieces)) == [b"head<page>one<page>two", b"<page>three"]


def test_any_damage_is_noticed(tmp_path, monkeypatch):
    monkeypatch.setattr(bz2_blocks, "SPAN_BYTES", 500)
    rng = random.Random(0)
    streams = [bz2.compress(rng.randbytes(300).hex().encode() + b"\n") for _ in range(4)]
    whole, second = b"".join(streams), len(streams[0])
    places = [second - 7, second + 1, second + 5, second + 11, second + 200, len(whole) - 6]
    broken = [whole[:at] + bytes([whole[at] ^ 16]) + whole[at + 1 :] for at in places] + [
        whole[:-20],
        whole[:-2],
    ]
    for content in broken:
        (file := tmp_path / "a.bz2").write_bytes(content)
        with pytest.raises(BadInput, match="cut off or damaged"):
            [list(Records(span, b"\n")) for span in cut(file)]


@pytest.mark.parametrize(
    "name",
    [
        "enwiki-sample-pages-articles-multistream.xml.bz2",
        "enwiki-latest-pages-articles1.xml-p000000010p000030302-shortened.bz2",
    ],
)
def test_a_real_dump_in_spans_gives_the_tables_of_one_read_in_order(tmp_path, monkeypatch, data, name):
    def parsed(span_bytes):
        monkeypatch.setattr(bz2_blocks, "SPAN_BYTES", span_bytes)
        workspace = Workspace(tmp_path / str(span_bytes))
        output = run(parse_step(CorpusSettings(path=str(data / "enwiki" / name)), workspace), workspace)
        return {table: rows(output, table) for table in output.manifest.rows}, drops(output)

    assert parsed(600_000) == parsed(1 << 30)


def test_a_dump_that_ends_between_two_streams_is_refused(tmp_path, workspace, monkeypatch):
    monkeypatch.setattr(bz2_blocks, "SPAN_BYTES", 100)
    head, *pages = wiki(page(title, "It is a town.") for title in "ABC").split(b"  <page>")
    pages[-1] = pages[-1].removesuffix(b"</mediawiki>\n")
    (file := tmp_path / "a.xml.bz2").write_bytes(
        b"".join(map(bz2.compress, [head, *(b"  <page>" + one for one in pages)]))
    )
    with pytest.raises(BadInput, match="cut off before its closing"):
        run(parse_step(CorpusSettings(path=str(file)), workspace), workspace)
    file.write_bytes(file.read_bytes() + bz2.compress(b"</mediawiki>\n"))
    assert (
        run(parse_step(CorpusSettings(path=str(file)), workspace), workspace).manifest.rows["documents"] == 3
    )
