"""Large inputs, made by repeating the real samples under new titles and ids, or made up."""

import bz2
import gzip
import random
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.measure import data_folder

WIKIPEDIA = "enwiki/enwiki-sample-pages-articles-multistream.xml.bz2"
WIKIDATA = "wikidata/wikidata-20151109-first1000.json.bz2"
PAGES_PER_STREAM = 100
IDS_PER_COPY = 10**8
STATEMENTS_PER_ITEM, PROPERTIES = 5, 800
ITEM = (
    '{"id":"Q%(id)d","labels":{"en":{"value":"Item %(id)d"}},"descriptions":{"en":{"value":"%(words)s"}},'
    '"sitelinks":{"enwiki":{"title":"Article %(id)d"}},"claims":{%(claims)s}}'
)
CLAIM = '"P%d":[{"mainsnak":{"datavalue":{"value":{"entity-type":"item","numeric-id":%d}}}}]'


def enlarged_wikipedia(folder: Path, megabytes: int) -> Path:
    """Repeat the sample as a multistream dump. Each copy's links lead to its own pages."""
    if (file := folder / f"wiki-{megabytes}.xml.bz2").exists():
        return file
    text = bz2.decompress((data_folder() / WIKIPEDIA).read_bytes())
    pages = re.findall(rb"  <page>.*?</page>\n", text, re.DOTALL)
    titles = {re.findall(rb"<title>(.*?)</title>", page)[0] for page in pages}

    def renamed(page: bytes, copy: int) -> bytes:
        def link(found: re.Match[bytes]) -> bytes:
            return (
                b"[[%s %d%s" % (found[1], copy, found[2] or b"|" + found[1])
                if found[1] in titles
                else found[0]
            )

        page = re.sub(rb'(?=</title>)|(?=" />\s*<revision>)', b" %d" % copy, page)
        page = re.sub(rb"<id>(\d+)", lambda found: b"<id>%d" % (int(found[1]) + copy * IDS_PER_COPY), page)
        return re.sub(rb"\[\[([^\[\]|]+)(\|)?", link, page)

    chosen, size = list[bytes](), 0
    while size < megabytes * 1e6:
        copy, place = divmod(len(chosen), len(pages))
        chosen.append(renamed(pages[place], copy) if copy else pages[place])
        size += len(chosen[-1])
    groups = (
        b"".join(chosen[first : first + PAGES_PER_STREAM])
        for first in range(0, len(chosen), PAGES_PER_STREAM)
    )
    with ThreadPoolExecutor() as threads:
        file.write_bytes(
            b"".join(threads.map(bz2.compress, [text[: text.index(b"  <page>")], *groups, b"</mediawiki>\n"]))
        )
    return file


def enlarged_wikidata(folder: Path, copies: int) -> Path:
    """Repeat 1,000 entities in all their languages. Each copy's statements stay within it."""
    if (file := folder / f"wikidata-{copies}.json.gz").exists():
        return file
    lines = [
        line.rstrip(b",") for line in bz2.decompress((data_folder() / WIKIDATA).read_bytes()).splitlines()
    ]
    pieces = re.split(
        rb'("numeric-id":|"id":"Q(?=\d+")|"site":"enwiki","title":")',
        b",\n".join(line for line in lines if len(line) > 1),
    )

    def packed(copy: int) -> bytes:
        parts = list(pieces)
        parts[1::2] = [mark + b"%d" % (100 + copy) for mark in pieces[1::2]]
        return gzip.compress(
            b"".join([b",\n" if copy else b"[\n", *parts, b"\n]\n" * (copy == copies - 1)]), 6
        )

    with ThreadPoolExecutor(2) as threads:
        file.write_bytes(b"".join(threads.map(packed, range(copies))))
    return file


def made_up_wikidata(folder: Path, items: int) -> Path:
    """Write a dump as dense as Wikidata5M, with hubs. The real sample's statements mostly lead out of it."""
    if (file := folder / f"made-up-{items}.json.gz").exists():
        return file
    rng = random.Random(0)
    with gzip.open(file, "wt", 1, encoding="utf-8") as dump:
        for number in range(1, items + 1):
            relations = [31, *rng.sample(range(32, 32 + PROPERTIES), STATEMENTS_PER_ITEM - 1)]
            claims = ",".join(CLAIM % (relation, items ** rng.random()) for relation in relations)
            line = ITEM % {"id": number, "words": rng.randbytes(200).hex(" ", 4), "claims": claims}
            dump.write(("[\n" if number == 1 else ",\n") + line)
        dump.write("\n]\n")
    return file
