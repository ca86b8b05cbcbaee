import bz2
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

ROOT = Path(__file__).resolve().parents[2]
SAMPLE = ROOT / "flows" / "sample" / "wiki.xml.bz2"
LINK = re.compile(r"\[\[([^|\]]+)")


@pytest.fixture(scope="module")
def pages():
    return ElementTree.fromstring(bz2.decompress(SAMPLE.read_bytes())).findall("{*}page")


@pytest.fixture(scope="module")
def articles(pages):
    texts = {p.findtext("{*}title"): p.findtext(".//{*}text") for p in pages if p.findtext("{*}ns") == "0"}
    return {title: text for title, text in texts.items() if not re.search("#REDIRECT|{{disambiguation", text)}


def infobox_links(text):
    if not text.startswith("{{Infobox"):
        return []
    fields = [field.partition(" =") for field in text.partition("\n\n")[0].split("\n| ")[1:]]
    return [(name, target) for name, _, value in fields for target in LINK.findall(value)]


def test_committed_dump_is_what_the_generator_writes(tmp_path):
    output = tmp_path / "wiki.xml.bz2"
    subprocess.run([sys.executable, "-m", "tools.sample_wiki", "--output", output], cwd=ROOT, check=True)
    # A bool, because pytest takes very long to diff a megabyte.
    same = bz2.decompress(output.read_bytes()) == bz2.decompress(SAMPLE.read_bytes())
    assert same, "run: python -m tools.sample_wiki"


def test_streams_hold_a_header_then_100_pages_each_then_a_footer():
    data, counts = SAMPLE.read_bytes(), []
    while data:
        stream = bz2.BZ2Decompressor()
        counts.append(stream.decompress(data).count(b"<page>"))
        data = stream.unused_data
    assert counts[0] == counts[-1] == 0
    assert set(counts[1:-2]) == {100}


def test_counts(pages, articles):
    triples = [triple for text in articles.values() for triple in infobox_links(text)]
    assert len({page.findtext("{*}title") for page in pages}) == len(pages)
    assert 650 <= len(articles) <= 750
    assert len(triples) >= 2200
    assert len({relation for relation, _ in triples}) >= 25
    assert sum(target in articles for _, target in triples) > 0.75 * len(triples)


def test_redirects_lead_to_articles(pages, articles):
    targets = [tag.get("title") for page in pages for tag in page.findall("{*}redirect")]
    assert len(targets) >= 40
    assert set(targets) <= set(articles)


def test_prose_links_every_infobox_target(articles):
    for title, text in articles.items():
        linked = {target[0].upper() + target[1:] for target in LINK.findall(text.partition("\n\n")[2])}
        assert {target for _, target in infobox_links(text)} <= linked, title
