"""Reads JSON Lines, with a document on each line."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import msgspec

from kgmodels.errors import BadInput
from tasks.parse.records import PlainDocument
from tasks.readers.compressed import MAX_LINE_CHARACTERS, decode_lines
from tasks.readers.surrogates import LONE_SURROGATE, has_lone_surrogate

# Mentions may overlap, and each is cut from the text, so without a limit the time could be quadratic.
MAX_MENTION_CHARACTERS = 10 * MAX_LINE_CHARACTERS


class _Line(msgspec.Struct):
    text: str
    id: str | int | None = None
    title: str | int | None = None
    mentions: list[tuple[int, int, str | int]] | None = None


_DECODER = msgspec.json.Decoder(_Line)


def read_json_lines(path: Path, name: str, stream: BinaryIO) -> Iterator[PlainDocument]:
    """Yield the document on each line, with its mentions checked against its text."""
    for number, line in enumerate(decode_lines(path, stream), start=1):
        if line.isspace():
            continue
        try:
            row = _DECODER.decode(line)
        except (msgspec.DecodeError, RecursionError) as error:
            if _is_json_with_lone_surrogate(line):
                raise BadInput(f"{path}, line {number}: the document {LONE_SURROGATE}") from error
            raise BadInput(
                f"{path}, line {number}: {error}. Write one object on each line, such as "
                '{"text": "Oslo is cold.", "id": "a", "title": "Oslo", "mentions": [[0, 4, "Q585"]]}; '
                'only "text" is required.'
            ) from error
        if (
            sum(min(max(stop - start, 0), len(row.text)) for start, stop, _ in row.mentions or ())
            > MAX_MENTION_CHARACTERS
        ):
            raise BadInput(
                f"{path}, line {number}: the mentions together are over the limit of "
                f"{MAX_MENTION_CHARACTERS:,} characters. Remove those that overlap."
            )
        mentions = []
        for start, stop, entity in row.mentions or ():
            words = row.text[start:stop]
            if not 0 <= start < stop <= len(row.text) or words.isspace():
                raise BadInput(
                    f"{path}, line {number}: the mention [{start}, {stop}] is empty or outside the text, "
                    f"which has {len(row.text)} characters. Count code points from 0, with stop exclusive."
                )
            if not str(entity).strip():
                raise BadInput(
                    f"{path}, line {number}: the mention [{start}, {stop}] names no entity. Give its id, or "
                    "remove it."
                )
            # A substitute would swallow a space at either end, and so give itself away.
            start += len(words) - len(words.lstrip())
            mentions.append((start, start + len(words.strip()), str(entity)))
        yield PlainDocument(f"{name}:{number}", _as_text(row.id), _as_text(row.title), row.text, mentions)


def _is_json_with_lone_surrogate(line: str) -> bool:
    try:
        return has_lone_surrogate(json.loads(line))
    except (ValueError, RecursionError):
        return False


def _as_text(value: str | int | None) -> str | None:
    return None if value is None or not str(value).strip() else str(value)
