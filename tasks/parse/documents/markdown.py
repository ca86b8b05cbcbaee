"""Reads Markdown: CommonMark, with tables, footnotes and front matter."""

from markdown_it import MarkdownIt
from mdit_py_plugins.footnote import footnote_plugin
from mdit_py_plugins.front_matter import front_matter_plugin
from mdit_py_plugins.tasklists import tasklists_plugin

from tasks.parse.documents.content import Content
from tasks.parse.documents.html import read_markup
from tasks.parse.documents.text import decode

_PARSER = (
    MarkdownIt("commonmark")
    .enable(["table", "strikethrough"])
    .use(front_matter_plugin)
    .use(footnote_plugin)
    .use(tasklists_plugin)
)


def read_markdown(data: bytes) -> Content:
    """Return the prose of a Markdown file."""
    return read_markup(_PARSER.render(decode(data)))
