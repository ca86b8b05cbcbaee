"""Reads Word's .docx files."""

import io
import zipfile

import mammoth

from tasks.parse.documents.content import Content, UnreadableFile, encrypted, over_limit
from tasks.parse.documents.html import read_markup

# The XML is held as a tree, at some 50 times its size.
MAX_XML_BYTES = 16 << 20
# An encrypted document is a compound file that holds a stream of this name.
_ENCRYPTED_STREAM = "EncryptedPackage".encode("utf-16-le")


def read_word(data: bytes) -> Content:
    """Return the body and the notes of a document, with tracked changes accepted."""
    if not zipfile.is_zipfile(io.BytesIO(data)) and _ENCRYPTED_STREAM in data:
        raise encrypted()
    try:
        _check_size(data)
        html = mammoth.convert_to_html(
            io.BytesIO(data),
            style_map="p[style-name='Title'] => h1:fresh\np[style-name^='toc '] => !",
            convert_image=lambda image: [mammoth.html.element("img")],
            include_embedded_style_map=False,
            external_file_access=False,
        ).value
    except (UnreadableFile, MemoryError):
        raise
    except Exception as error:  # Mammoth has no error of its own: a damaged part may raise anything.
        raise UnreadableFile("It is damaged, or is not a .docx file. Save it again from Word.") from error
    content = read_markup(html)
    if not content.text and "<img" in html:
        raise UnreadableFile("It has pictures and no text. Run OCR on it.", "scanned file")
    return content


def _check_size(data: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        # Pictures are never unpacked. A part may have any name, so one that packs as well as XML counts too.
        parts = [
            part.file_size
            for part in archive.infolist()
            if part.filename.endswith((".xml", ".rels"))
            or part.file_size > max(MAX_XML_BYTES, 20 * part.compress_size)
        ]
    if sum(parts) > MAX_XML_BYTES:
        raise over_limit(f"{MAX_XML_BYTES >> 20} MiB of unpacked XML")
