"""HTML, Markdown and Word."""

import pytest

from tasks.parse.documents.html import read_html
from tasks.parse.documents.markdown import read_markdown
from tasks.parse.documents.word import read_word
from tools.sample_documents.formats import docx_of


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<p>Ac<b>me</b> is\n in&nbsp;Os&shy;lo &amp; Ås.<p>Two.", "Acme is in Oslo & Ås.\nTwo."),
        ("<h2>Towns</h2><ul><li>Oslo<ul><li>Ås</ul><li>Moss</ul>End", "Towns\nOslo\nÅs\nMoss\nEnd"),
        ("<table><tr><th>Firm<th>Seat<tr><td>Acme<td><td><p>Oslo<p>Ås</table>", "Firm; Seat\nAcme; Oslo, Ås"),
        ("<table><tr><td>Left<td><p>One.<p>Two.</table>", "Left\nOne.\nTwo."),
        ("<p>Acme is<br>in Oslo<br>Bolt is not", "Acme is in Oslo\nBolt is not"),
        ("<pre>One\nline.\n\nTwo.</pre><pre><code>x = 1</code></pre>", "One line.\nTwo."),
        ("<script>a()</script><style>p{}</style><!-- c --><p hidden>h<p>Kept.<sup><a href=#n>1</a>", "Kept."),
        ("<header>Site</header><nav>Home</nav><div class=menu>Go</div>Some prose.<footer>©", "Some prose."),
        ("<div>Cookies</div><main><header>By day</header><p>Kept.</main>", "By day\nKept."),
        ("<div class=sidebar><p>The whole page.</div>", "The whole page."),
        ("<div>" * 3000 + "Deep.", "Deep."),
    ],
    ids=lambda value: value[:20],
)
def test_html(html, text):
    assert read_html(html.encode()).text == text


def test_html_is_read_in_the_encoding_that_it_declares():
    content = read_html("<meta charset=windows-1252><title>Café</title><p>Ås".encode("cp1252"))
    assert (content.title, content.text) == ("Café", "Ås")
    assert read_html("<p>Ås".encode("utf-16")).text == "Ås"


def test_markdown():
    content = read_markdown(
        b"---\ntags: [a]\n---\n# Acme\n\n**Acme** is\nin [Oslo](o.md).[^1] ![logo](a.png)\n\n"
        b"- one\n- [x] two\n\n"
        b"| Firm | Seat |\n|--|--|\n| Bolt | Moss |\n\n```\ncode\n```\n\n"
        b"<script>a()</script>\n\n[^1]: Since May.\n"
    )
    assert content.title == "Acme"
    assert content.text == "Acme\nAcme is in Oslo.\none\ntwo\nFirm; Seat\nBolt; Moss\nSince May."


def test_word():
    def run(text):
        return f'<w:r><w:t xml:space="preserve">{text}</w:t></w:r>'

    changed = f"<w:del><w:r><w:delText>Moss</w:delText></w:r></w:del><w:ins>{run('Oslo.')}</w:ins>"
    cells = "".join(f"<w:tc><w:p>{run(cell)}</w:p></w:tc>" for cell in ("Bolt", "Ås"))
    body = f"<w:p>{run('Ac')}{run('me is in ')}{changed}</w:p><w:p/><w:tbl><w:tr>{cells}</w:tr></w:tbl>"
    assert read_word(docx_of(body)).text == "Acme is in Oslo.\nBolt; Ås"
