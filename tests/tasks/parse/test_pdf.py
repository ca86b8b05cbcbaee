import pytest

from tasks.parse.documents.pdf import read_pdf
from tools.sample_documents.formats import pdf_of, pdf_page

FULL = "The harbour board met again in the spring and heard a long report on the"


def column(*lines, left=72, top=700):
    return [(left, top - 14 * row, 12, line) for row, line in enumerate(lines)]


def read(*pages):
    return read_pdf(pdf_of([pdf_page(page) for page in pages]))


def test_wrapped_lines_are_joined_and_other_lines_are_not():
    body = column(FULL, "Oslo works.", "", "Members", FULL, "quay.", "• Acme", "• Bolt", "1. One", "2. Two")
    row = [(72, 500, 12, "Acme Ltd"), (300, 500, 12, "Oslo"), (72, 486, 12, "Bolt"), (300, 486, 12, "Moss")]
    assert read([(72, 720, 18, "Minutes"), *body, *row]).text.split("\n") == [
        *("Minutes", f"{FULL} Oslo works.", "Members", f"{FULL} quay."),
        *("Acme", "Bolt", "1. One", "2. Two", "Acme Ltd; Oslo", "Bolt; Moss"),
    ]


@pytest.mark.parametrize(
    ("end", "start", "joined"),
    [
        ("manu-", "facturer.", "manufacturer."),
        ("Rolls-", "Royce.", "Rolls-Royce."),
        ("F-", "16.", "F-16."),
        ("co-", "op, a co-op.", "co-op, a co-op."),
        ("spring-", "report.", "spring-report."),
        ("spring-", "board, a springboard.", "springboard, a springboard."),
    ],
)
def test_a_hyphen_at_the_end_of_a_line_stays_only_in_a_compound(end, start, joined):
    assert read(column(f"{FULL} {end}", start)).text == f"{FULL} {joined}"


def test_a_sentence_runs_on_past_headers_and_footers():
    bodies = [column(FULL, f"{FULL} manu-"), column("facturer.", "Next."), [], column("Last.", "Word.")]
    content = read(
        *(
            body and [(72, 800, 9, "Acme annual report"), *body, (280, 40, 9, f"Page {number} of 4")]
            for number, body in enumerate(bodies, start=1)
        )
    )
    assert content.text == f"{FULL} {FULL} manufacturer.\nNext.\nLast.\nWord."
    assert [(page, content.text[start:][:4]) for page, start in content.pages] == [
        (1, "The "),
        (2, "fact"),
        (4, "Last"),
    ]
    assert content.scanned_pages == ()


def test_headings_and_sentences_that_recur_are_kept():
    pages = [[(72, 760, 18, f"Chapter {n}"), *column("Acme is in Oslo.")] for n in (1, 2, 3)]
    assert read(*pages).text == "\n".join(f"Chapter {n}\nAcme is in Oslo." for n in (1, 2, 3))


def test_two_columns():
    left = column("Acme has made winches and", "cranes for many years in the")
    assert read(left + column("town of Oslo.", left=320)).text == (
        "Acme has made winches and cranes for many years in the town of Oslo."
    )


def test_a_rotated_page():
    page = b"0 1 -1 0 800 0 cm\n" + pdf_page(column(FULL, "Oslo works.", "", "Next."))
    assert read_pdf(pdf_of([page])).text == f"{FULL} Oslo works.\nNext."
