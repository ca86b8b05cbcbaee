"""Reads a file that is one document, with the reader of its format."""

from collections.abc import Callable
from pathlib import Path

from kgmodels.errors import BadInput
from tasks.parse.documents.content import Content, UnreadableFile, over_limit
from tasks.parse.formats import format_of
from tasks.parse.records import DocumentFile, PlainDocument
from tasks.readers.compressed import COMPRESSED, MAX_LINE_CHARACTERS, open_unpacked

# Text has up to four bytes to a character, markup is held as a tree, and
# PDF and Word files are mostly pictures.
MAX_BYTES = {"text": 64 << 20, "markdown": 8 << 20, "html": 32 << 20, "word": 512 << 20, "pdf": 512 << 20}


def read_file(file: DocumentFile) -> tuple[PlainDocument, tuple[int, ...]]:
    """Return a file's document and the numbers of its scanned pages, or raise UnreadableFile."""
    format = str(format_of(file.path))
    data = _bytes(file.path, MAX_BYTES[format])
    content = _reader(format)(data) if data else Content("")
    if not content.text.strip():
        raise UnreadableFile("It has no text.", "document without text")
    if len(content.text) > MAX_LINE_CHARACTERS:
        raise over_limit(f"{MAX_LINE_CHARACTERS:,} characters")
    name = Path(file.relative)
    stem = Path(name.stem).stem if name.suffix.lower() in COMPRESSED else name.stem
    # A text file takes its id from its title, as released, so that a titles file can name its entity.
    origin, given_id = (file.name, None) if format == "text" else (file.relative, file.relative)
    title = content.title or stem
    document = PlainDocument(origin, given_id, title, content.text, [], file.relative, content.pages)
    return document, content.scanned_pages


def _bytes(path: Path, limit: int) -> bytes:
    too_large = over_limit(f"{limit >> 20} MiB")
    if path.stat().st_size > limit:
        raise too_large
    try:
        with open_unpacked(path) as (stream, _):
            data = stream.read(limit + 1)
    except BadInput as error:
        raise UnreadableFile(str(error).replace(str(path), "It")) from error
    if len(data) > limit:
        raise too_large
    return data


def _reader(format: str) -> Callable[[bytes], Content]:
    # Imported late: a worker on a wiki's dump needs none of these libraries.
    from tasks.parse.documents import html, markdown, pdf, text, word

    return {
        "text": text.read_text,
        "markdown": markdown.read_markdown,
        "html": html.read_html,
        "word": word.read_word,
        "pdf": pdf.read_pdf,
    }[format]
