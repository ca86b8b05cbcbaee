"""Writes a title and paragraphs in each format. Equal text gives equal bytes."""

import io
import textwrap
import zipfile
from collections.abc import Sequence
from html import escape

PDF_LINES_PER_PAGE = 24
_OPEN_XML = "http://schemas.openxmlformats.org"

PdfLine = tuple[float, float, float, str]
"""The distances from the page's left and bottom edges, the font size, and the text."""


def text(title: str, paragraphs: Sequence[str]) -> bytes:
    """Return hard-wrapped plain text."""
    blocks = (textwrap.fill(block, 76, break_on_hyphens=False) for block in (title, *paragraphs))
    return ("\n\n".join(blocks) + "\n").encode()


def markdown(title: str, paragraphs: Sequence[str]) -> bytes:
    """Return hard-wrapped Markdown."""
    return text(f"# {title}", paragraphs)


def html(title: str, paragraphs: Sequence[str]) -> bytes:
    """Return a web page with navigation and a footer."""
    body = "".join(f"<p>{escape(paragraph)}</p>\n" for paragraph in paragraphs)
    return (
        f'<!DOCTYPE html>\n<html lang="en">\n<meta charset="utf-8">\n<title>{escape(title)}</title>\n'
        f'<nav><a href=".">All islands</a></nav>\n<h1>{escape(title)}</h1>\n{body}'
        "<footer>A made-up sample, written by a language model.</footer>\n</html>\n"
    ).encode()


def docx(title: str, paragraphs: Sequence[str]) -> bytes:
    """Return a Word document."""
    bold = f"<w:p><w:r><w:rPr><w:b/></w:rPr><w:t>{escape(title)}</w:t></w:r></w:p>"
    return docx_of(bold + "".join(f"<w:p><w:r><w:t>{escape(one)}</w:t></w:r></w:p>" for one in paragraphs))


def docx_of(body: str, compression: int = zipfile.ZIP_STORED) -> bytes:
    """Return a Word document with the given WordprocessingML as its body."""
    parts = {
        "[Content_Types].xml": f'<Types xmlns="{_OPEN_XML}/package/2006/content-types">'
        '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
        '<Override PartName="/word/document.xml" ContentType="application/'
        'vnd.openxmlformats-officedocument.wordprocessingml.document.main+xml"/></Types>',
        "_rels/.rels": f'<Relationships xmlns="{_OPEN_XML}/package/2006/relationships">'
        f'<Relationship Id="rId1" Type="{_OPEN_XML}/officeDocument/2006/relationships/officeDocument" '
        'Target="word/document.xml"/></Relationships>',
        "word/document.xml": f'<w:document xmlns:w="{_OPEN_XML}/wordprocessingml/2006/main">'
        f"<w:body>{body}</w:body></w:document>",
    }
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, xml in parts.items():
            archive.writestr(
                zipfile.ZipInfo(name), f'<?xml version="1.0" encoding="UTF-8"?>{xml}', compression
            )
    return packed.getvalue()


def pdf(title: str, paragraphs: Sequence[str]) -> bytes:
    """Return a PDF with a running header and page numbers. Paragraphs run on from page to page."""
    lines = [line for one in paragraphs for line in (*textwrap.wrap(one, 72, break_on_hyphens=False), "")]
    pages = []
    for number, first in enumerate(range(0, len(lines) - 1, PDF_LINES_PER_PAGE), start=1):
        page: list[PdfLine] = [(72, 800, 8, "A made-up sample, written by a language model")]
        page += [(72, 750, 18, title)] if number == 1 else []
        page += [
            (72, 720 - 16 * row, 12, line) for row, line in enumerate(lines[first:][:PDF_LINES_PER_PAGE])
        ]
        pages.append(pdf_page([*page, (290, 40, 8, f"Page {number}")]))
    return pdf_of(pages)


def pdf_page(lines: Sequence[PdfLine]) -> bytes:
    """Return the content stream that draws the lines."""
    escapes = str.maketrans({character: f"\\{character}" for character in "\\()"})
    drawn = (
        f"BT /F1 {size} Tf {x} {y} Td ({line.translate(escapes)}) Tj ET" for x, y, size, line in lines if line
    )
    return "\n".join(drawn).encode("cp1252")


def pdf_of(pages: Sequence[bytes], trailer: bytes = b"") -> bytes:
    """Return a PDF of A4 pages with the given content streams, and any further entries of its trailer."""
    kids = b" ".join(b"%d 0 R" % (4 + 2 * number) for number in range(len(pages)))
    objects = [
        b"<< /Type /Catalog /Pages 2 0 R >>",
        b"<< /Type /Pages /Kids [%s] /Count %d >>" % (kids, len(pages)),
        b"<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>",
    ]
    for content in pages:
        objects.append(
            b"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] /Resources << /Font << /F1 3 0 R >> >> "
            b"/Contents %d 0 R >>" % (len(objects) + 2)
        )
        objects.append(b"<< /Length %d >>\nstream\n%s\nendstream" % (len(content), content))
    # The second line tells Git and other tools that the file is binary.
    body, table = b"%PDF-1.4\n%\xe2\xe3\xcf\xd3\0\n", b"0000000000 65535 f \n"
    for number, content in enumerate(objects, start=1):
        table += b"%010d 00000 n \n" % len(body)
        body += b"%d 0 obj\n%s\nendobj\n" % (number, content)
    size = len(objects) + 1
    end = b"trailer\n<< /Size %d /Root 1 0 R %s>>\nstartxref\n%d\n%%%%EOF\n" % (size, trailer, len(body))
    return body + b"xref\n0 %d\n" % size + table + end
