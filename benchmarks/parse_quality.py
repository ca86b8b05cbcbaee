"""How many articles `parse` keeps of the real dumps, how clean their text is, and how long it takes.

KGLOOM_DATA=FOLDER python -m benchmarks.parse_quality [--show]
"""

import re
import sys
import tempfile
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks.measure import data_folder
from flows.execution.runner import Runner
from tasks.core.step import Output
from tasks.core.workspace import Workspace
from tasks.parse.step import CorpusSettings, parse_step

DUMPS = (
    "enwiki-sample-pages-articles-multistream.xml.bz2",
    "enwiki-latest-pages-articles1.xml-p000000010p000030302-shortened.bz2",
    "enwiki-2025-no-siteinfo.xml.bz2",
)
DROPPED_ARTICLES = ("disambiguation page", "page without prose")

# Shares nothing with the scanner, and errs on the strict side: text that an author meant, such as `f()` or
# `|x|`, counts too.
DEFECTS = {
    "brackets or braces": r"\[\[|\]\]|[{}]",
    "bar": r"\|",
    "tag or comment": r"</?[A-Za-z][^<>]*>|<ref|<!--|-->",
    "entity": r"&#?\w+;",
    "emphasis": r"''",
    "heading, list or switch": r"==|^[*#:;!=]|^----|__[A-Z]+__",
    "picture, category or attribute": r"(?i)\b(file|image|category):\S|\b\d+px\b|\b\w+=[\"']",
    "URL": r"https?://",
    "LaTeX": r"\\[A-Za-z]{2,}",
    "control character": r"[\x00-\x1f]",
    "emptied brackets": r"\([\s,;:.–—/-]*\)|\[[\s,;:]*\]|\(\s*[,;:]|[,;:]\s*\)|(?<!\S)\"\"(?!\w)",
}


def defects(paragraph: str) -> list[tuple[str, str]]:
    """Return each kind of defect in the paragraph, with the text around it."""
    found = ((kind, re.search(pattern, paragraph)) for kind, pattern in DEFECTS.items())
    return [(kind, paragraph[max(at.start() - 50, 0) : at.end() + 50]) for kind, at in found if at]


def paragraphs_of(output: Output) -> list[str]:
    parts = sorted((output.path / "documents").iterdir())
    texts = (text for part in parts for text in pq.read_table(part)["text"].to_pylist())
    return [paragraph for text in texts for paragraph in text.split("\n")]


def main() -> None:
    data = data_folder()
    print("| Dump | Articles kept | Links | Paragraphs | With markup or emptied brackets | Seconds |")
    print("|---|---|---|---|---|---|")
    for dump in DUMPS:
        with tempfile.TemporaryDirectory() as folder:
            workspace = Workspace(Path(folder))
            settings = CorpusSettings(path=str(data / "enwiki" / dump))
            output = Runner(workspace).output(parse_step(settings, workspace))
            paragraphs = paragraphs_of(output)
        rows = output.manifest.rows
        dropped = sum(row["count"] for row in output.manifest.drops if row["reason"] in DROPPED_ARTICLES)
        defective = [found for paragraph in paragraphs if (found := defects(paragraph))]
        print(
            f"| {dump} | {rows['documents']} of {rows['documents'] + dropped} | {rows['links']:,} "
            f"| {len(paragraphs):,} | {len(defective)} ({len(defective) / len(paragraphs):.2%}) "
            f"| {output.manifest.seconds:.1f} |"
        )
        if "--show" in sys.argv:
            for kind, excerpt in sorted(found[0] for found in defective):
                print(f"    {kind}: {excerpt!r}")


if __name__ == "__main__":
    main()
