"""Fact extraction on real documents, with the recipe `documents` at its default settings.

Each run gets the graph without its test facts. What `kgloom extract` then lists is compared with them.
"""

import argparse
import csv
import gzip
import json
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import pyarrow as pa

from benchmarks.measure import Measured, data_folder, measure
from kgmodels.data.graph import TRIPLE
from kgmodels.models.extractor.tables import COVERING_SPLITS
from tasks.core.database import Database
from tasks.core.step import Resources

CORPORA = ("webnlg", "re-docred", "bc5cdr")
FIRST, SHOWN = 100, 30
BINS = (0.3, 0.5, 0.7, 0.9)


def kgloom(workspace: Path, *arguments: Any) -> Measured:
    return measure([Path(sys.executable).with_name("kgloom"), *arguments, "--workspace", workspace])


def read_rows(file: Path) -> set[tuple[str, ...]]:
    with file.open(encoding="utf-8") as lines:
        return set(map(tuple, csv.reader(lines, delimiter="\t", quoting=csv.QUOTE_NONE)))


def triple(fact: dict[str, Any]) -> tuple[str, ...]:
    return tuple(fact[part] for part in TRIPLE)


def baseline_f1(run: dict[str, Any], test: set[tuple[str, ...]], scratch: Path) -> float:
    """Return the F1 of `fact_extraction`'s co-occurrence baseline."""
    folders = {step["stage"]: Path(step["path"]) for step in run["stages"]}
    database = Database(Resources(), scratch / "spill")
    for stage, table in (("split", "triples"), ("split", "entities"), ("extract", "readings")):
        database.view(table, folders[stage] / table)
    database.connection.register("wanted", pa.table(list(zip(*test, strict=True)), names=list(TRIPLE)))
    database.keep("covered_readings", "extract/covered_readings", splits=list(COVERING_SPLITS))
    database.keep("guesses", "evaluate_extraction/guesses")
    [counts] = database.rows("evaluate_extraction/baseline", earlier=["train", "valid"])
    return 2 * counts["hits"] / (counts["listed"] + len(test))


def score(facts: list[dict[str, Any]], test: set[tuple[str, ...]], source: Path) -> None:
    right = [fact for fact in facts if triple(fact) in test]
    print(
        f"  F1 {2 * len(right) / (len(facts) + len(test)):.3f}, precision {len(right) / len(facts):.3f}, "
        f"recall {len(right) / len(test):.3f}; {len(facts):,} listed; "
        f"{sum(triple(fact) in test for fact in facts[:FIRST])} of the first {FIRST} are right"
    )
    for low, high in zip(BINS, (*BINS[1:], 1), strict=True):
        if found := [triple(fact) in test for fact in facts if low <= fact["confidence"] < high]:
            print(f"  confidence {low} to {high}: {sum(found) / len(found):.2f} of {len(found):,} are right")
    if (source / "stated.tsv").exists():
        stated = read_rows(source / "stated.tsv")
        shown = sum((fact["evidence"][0]["document"], *triple(fact)) in stated for fact in right)
        print(
            f"  the first evidence of {shown / len(right):.3f} of the right facts is a text that states them"
        )
    for fact in facts[:SHOWN]:
        if triple(fact) not in test:
            names = " | ".join(fact[f"{part}_name"] for part in TRIPLE)
            print(f"  wrong among the first {SHOWN}: {names}: {fact['evidence'][0]['text']:.300}")


def speed(corpus: Path, workspace: Path, scratch: Path, times: float) -> None:
    """Time `link --file` and `extract` on the corpus repeated. A last sentence makes each document new."""
    with gzip.open(corpus, "rt", encoding="utf-8") as lines:
        documents = list(map(json.loads, lines))
    count, file = round(times * len(documents)), scratch / "new.jsonl"
    with file.open("w", encoding="utf-8") as out:
        for number in range(count):
            document = documents[number % len(documents)]
            text = f"{document['text']} C{'o' * (1 + number // len(documents))}py."
            print(json.dumps(document | {"id": f"new {number}", "text": text}), file=out)
    for command in (["link", "--file", file], ["extract", file]):
        measured = kgloom(workspace, *command, "--out", scratch / "out.parquet")
        print(f"  {command[0]}, {count:,} new documents: {measured}, {count / measured.seconds:.0f} a second")


def run_case(name: str, folder: Path, times: float, flags: list[str]) -> None:
    source, workspace = data_folder() / name, folder / "workspace"
    shutil.copytree(
        source / "graph", folder / "graph", ignore=shutil.ignore_patterns("test.*"), dirs_exist_ok=True
    )
    paths = [
        "--set",
        f"corpus.path={source / 'documents.jsonl.gz'}",
        "--set",
        f"graph.path={folder / 'graph'}",
    ]
    measured = kgloom(workspace, "run", "documents", *paths, *flags, "--json")
    run, test = json.loads(measured.output), read_rows(source / "graph/test.tsv")
    cached = sum(step["status"] == "cached" for step in run["stages"])
    print(f"{name}: {measured}" + (f", with {cached} steps cached" if cached else ""))
    print(f"  co-occurrence baseline: F1 {baseline_f1(run, test, folder):.3f}")
    score(json.loads(kgloom(workspace, "extract", "--json").output), test, source)
    if times:
        speed(source / "documents.jsonl.gz", workspace, folder, times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--only", choices=CORPORA)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the workspaces here, and reuse them")
    parser.add_argument("--times", type=float, default=0, help="also time this many times the corpus as new")
    arguments, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as temporary:
        for name in [arguments.only] if arguments.only else CORPORA:
            run_case(name, (arguments.keep or Path(temporary)).resolve() / name, arguments.times, flags)


if __name__ == "__main__":
    main()
