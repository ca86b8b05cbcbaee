"""Builds the link stage on a small corpus and graph."""

import json
import re
from dataclasses import replace

import pyarrow as pa

from tasks.core.tables import write_table
from tasks.graph.settings import GraphSettings
from tasks.graph.step import graph_step
from tasks.link.settings import LinkSettings
from tasks.link.step import link_step, link_text, linking_evaluation_step
from tasks.parse.step import CorpusSettings, parse_step
from tasks.split.step import SplitSettings, split_step
from tests.support.stages import rows, run

ENTITIES = {
    "city": "Paris",
    "hero": "Paris",
    "troy": "Troy",
    "france": "France",
    "york": "York",
    "ada": "Ada Lovelace",
    "planet": "Mercury (planet)",
    "tin": "can",
    "paper": "The world",
}
CITY = {f"train{number}": f"[Paris|city] has {number} parks." for number in range(3)}
GRAPH = {
    "types": "ada\tQ5\n",
    "train": "hero\tfrom\ttroy\ncity\tin\tfrance\n",
    "test": "york\tnear\tfrance\n",
}
HERO = {"train-myth": "They sang of [Paris|hero]."}


def document(name, marked):
    """A JSON Lines record from text in which `[words|entity]` is a given mention."""
    text, mentions = "", []
    for plain, words, entity in re.findall(r"([^[]*)(?:\[(.*?)\|(.*?)\])?", marked, re.DOTALL):
        text += plain + words
        if entity:
            mentions.append([len(text) - len(words), len(text), entity])
    return {"id": name, "title": ENTITIES.get(name), "text": text, "mentions": mentions}


def with_named_splits(split):
    """Holds out the documents whose ids start with "valid" or "test"."""

    def build_split(context):
        split.function(context)
        ids = sorted(row["id"] for row in rows(context.inputs["parse"], "documents"))
        splits = [re.match("valid|test|", name.lower())[0] or "train" for name in ids]
        write_table(context.out / "document_splits", pa.table({"id": ids, "split": splits}))

    return replace(split, function=build_split)


class Pipeline:
    def __init__(self, folder, workspace, corpus, entities=ENTITIES, language="en", files=None, **settings):
        (folder / "graph").mkdir(exist_ok=True)
        graph_files = {"entities": "".join(f"{entity}\t{name}\n" for entity, name in entities.items())}
        graph_files |= GRAPH if files is None else files
        for name, content in graph_files.items():
            (folder / "graph" / f"{name}.tsv").write_text(content, encoding="utf-8")
        if isinstance(corpus, str):
            path, content = folder / "wiki.xml", corpus
        else:
            path, content = (
                folder / "texts.jsonl",
                "\n".join(json.dumps(document(*x)) for x in corpus.items()),
            )
        path.write_text(content, encoding="utf-8")
        self.workspace, self.settings = workspace, LinkSettings(**settings)
        parse = parse_step(CorpusSettings(path=str(path), language=language), workspace)
        graph = graph_step(GraphSettings(path=str(folder / "graph") if entities else None), parse, workspace)
        self.sources = parse, graph, with_named_splits(split_step(SplitSettings(), 0, graph, parse))
        self.step = link_step(self.settings, *self.sources)
        self.output = run(self.step, workspace)
        self.texts = {row["id"]: row["text"] for row in rows(run(parse, workspace), "documents")}

    def _spans(self, table, name):
        found = [row for row in rows(self.output, table) if row["document"] == name]
        return [(self.texts[name][row["start"] : row["stop"]], row) for row in found]

    def found(self, name, source="alias"):
        return [
            (text, row["entity"]) for text, row in self._spans("mentions", name) if row["source"] == source
        ]

    def in_text(self, text):
        return [(mention["text"], mention["entity"]) for mention in link_text(text, self.output)]

    def sentences(self, name):
        return [text for text, _ in self._spans("sentences", name)]

    def evaluate(self, split_name):
        step = linking_evaluation_step(self.settings, split_name, 0, self.step, *self.sources)
        return run(step, self.workspace)


def wiki(pages):
    """A MediaWiki export of titles and their wikitext."""
    page = "<page><title>{}</title><ns>0</ns><revision><text>{}</text></revision></page>"
    return f"<mediawiki>{''.join(page.format(*one) for one in pages.items())}</mediawiki>"
