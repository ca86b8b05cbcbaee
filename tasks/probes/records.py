"""Typed records from JSON and JSON Lines, with errors that name the file and line."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from kgmodels.errors import BadInput
from tasks.readers.compressed import decode_lines, open_unpacked

# Why a probe's reader may skip input. The report lists these apart from an evaluation's other counts.
UNNAMED_FILE = "file whose name has none of train, dev, val and test"
RAGGED_ROW = "row with too few or too many cells"
UNANSWERED = "question without an answer"
SKIPPED_INPUT = (UNNAMED_FILE, RAGGED_ROW, UNANSWERED)


def text_lines(file: Path) -> Iterator[tuple[int, str]]:
    """Yield each line of a possibly compressed file, with its number."""
    with open_unpacked(file) as (stream, _):
        yield from enumerate((line.removesuffix("\n") for line in decode_lines(file, stream)), start=1)


def json_lines(file: Path, kind: Any, layout: str) -> Iterator[tuple[int, Any]]:
    """Yield each line's number and its record of type `kind`. `layout` names the format in errors."""
    decoder = msgspec.json.Decoder(kind)
    for number, line in text_lines(file):
        if line.strip():
            yield number, _decoded(decoder, line, f"{file}, line {number}", layout)


def json_value(file: Path, kind: Any, layout: str) -> Any:
    """Return a whole file as one value of type `kind`. `layout` names the format in errors."""
    with open_unpacked(file) as (stream, _):
        return _decoded(
            msgspec.json.Decoder(kind), stream.read().removeprefix(b"\xef\xbb\xbf"), str(file), layout
        )


def _decoded(decoder: msgspec.json.Decoder[Any], text: str | bytes, where: str, layout: str) -> Any:
    try:
        return decoder.decode(text)
    except (msgspec.DecodeError, RecursionError, UnicodeDecodeError) as error:
        raise BadInput(f"{where}: {error}. Expected UTF-8 JSON in the layout of {layout}.") from error
