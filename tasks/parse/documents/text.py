"""Reads plain text."""

from tasks.parse.documents.content import Content, UnreadableFile


def read_text(data: bytes) -> Content:
    """Return the paragraphs of a text file."""
    return Content(join_lines(decode(data)))


def decode(data: bytes) -> str:
    """Return the text of a UTF-8 file."""
    remedy = "It is not UTF-8 text, or holds a NUL character. Save it as UTF-8, without any."
    if b"\0" in data:
        raise UnreadableFile(remedy)
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise UnreadableFile(remedy) from error


def join_lines(text: str) -> str:
    """Put each paragraph on one line. Blank lines separate paragraphs; without any, each line is one."""
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    blocks = "\n".join(map(str.strip, lines)).strip().split("\n\n")
    if len(blocks) > 1:
        blocks = [block.strip().replace("\n", " ") for block in blocks if block.strip()]
    return "\n".join(blocks)
