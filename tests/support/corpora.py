"""Small made-up corpora and graphs, and the steps that read them."""

import json
import random
import re

from tasks.graph.settings import GraphSettings
from tasks.graph.step import graph_step
from tasks.link.settings import LinkSettings
from tasks.link.step import link_step
from tasks.parse.step import CorpusSettings, parse_step
from tasks.split.step import SplitSettings, split_step

TOWNS = ["Oslo", "Lima", "Cairo", "Perth", "Quito", "Turin", "New Delhi", "Riga"]
VERBS = {"born_in": "was born in", "died_in": "died in", "works_in": "works in"}
WORDS = ["fights", "and", "Agent", *" ".join([*TOWNS, *VERBS.values()]).split()]
ALL_FOR_TRAINING = {"valid_documents": 0, "test_documents": 0}


def document(marked, **fields):
    """A JSON Lines document from text in which `{id|words}` or `{id}` is a mention."""
    text, mentions = "", []
    for number, piece in enumerate(re.split(r"[{}]", marked)):
        if number % 2:
            entity, _, words = piece.partition("|")
            piece = words or entity
            mentions.append([len(text), len(text) + len(piece), entity])
        text += piece
    return {"text": text, "mentions": mentions} | fields


def write_source(folder, documents, **tables):
    """Writes `corpus.jsonl`, and a TSV file for each of the graph's tables."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "corpus.jsonl").write_text("".join(json.dumps(row) + "\n" for row in documents))
    for name, rows in tables.items():
        (folder / f"{name}.tsv").write_text("".join("\t".join(row) + "\n" for row in rows), encoding="utf-8")
    return folder


def agents(count=60):
    """Documents, triples and types of a world in which only the sentence tells a triple's relation."""
    rng = random.Random(0)
    documents, triples = [], []
    for number in range(count):
        agent = f"Agent {number}"
        for (relation, verb), town in zip(VERBS.items(), rng.sample(TOWNS, 3), strict=True):
            triples.append((agent, relation, town))
            documents.append(document(f"{{{agent}}} {verb} {{{town}}}.", id=f"{number} {relation}"))
    types = [(f"Agent {number}", "agent") for number in range(count)] + [(town, "town") for town in TOWNS]
    return documents, triples, types


def corpus_steps(folder, workspace, seed=0, **split_settings):
    parse = parse_step(CorpusSettings(path=str(folder / "corpus.jsonl")), workspace)
    graph = graph_step(GraphSettings(path=str(folder)), parse, workspace)
    split = split_step(SplitSettings(**split_settings), seed, graph, parse)
    return {
        "parse": parse,
        "split": split,
        "link": link_step(LinkSettings(find_unlinked=False), parse, graph, split),
    }
