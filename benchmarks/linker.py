"""The linker beside the longest-match dictionary and the prior alone, on the data sets in $KGLOOM_DATA."""

import argparse
import tempfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.measure import data_folder
from flows.execution.runner import Runner
from kgmodels.data.parquet import read_table
from kgmodels.runtime.gc_tuning import collect_garbage_rarely
from tasks.core.step import Output, Resources, Step
from tasks.core.workspace import Workspace
from tasks.graph.settings import GraphSettings
from tasks.graph.step import graph_step
from tasks.link.baselines import baseline_predictions
from tasks.link.candidates.alias_table import AliasTable
from tasks.link.candidates.finder import find_keys
from tasks.link.candidates.surface_forms import is_number_or_date
from tasks.link.documents import Document
from tasks.link.settings import LinkSettings
from tasks.link.step import link_step, linking_evaluation_step
from tasks.parse.step import CorpusSettings, parse_step
from tasks.split.step import SplitSettings, split_step

SEED = 0
# Each data set's corpus and graph. Without a graph, the infoboxes give one.
DATA_SETS = {
    "trex-aligned": ("trex-aligned/sentences.jsonl.gz", "trex-aligned"),
    "bc5cdr": ("bc5cdr/documents.jsonl.gz", "bc5cdr/graph"),
    "enwiki": ("enwiki/enwiki-sample-pages-articles-multistream.xml.bz2", None),
    "gnwiki": ("gnwiki/gnwiki-20191120-pages-articles-multistream.xml.bz2", None),
}
WEBNLG = ("webnlg/documents.jsonl.gz", "webnlg/graph")

Mentions = set[tuple[str, int, int, str]]


@dataclass(frozen=True)
class LinkingResult:
    """The linker's scores on some gold mentions, and the F1 of its baselines."""

    name: str
    gold: int
    precision: float
    recall: float
    f1: float
    dictionary: float
    most_common_sense: float
    link_probability: float | None
    """The prior with a tuned threshold. It needs a corpus with links."""
    threshold: float
    documents: int
    seconds: float
    """Of the whole link stage."""

    def __str__(self) -> str:
        tuned = "" if self.link_probability is None else f", link probability {self.link_probability:.3f}"
        return (
            f"{self.name}: F1 {self.f1:.3f}, precision {self.precision:.3f}, recall {self.recall:.3f} "
            f"on {self.gold:,} mentions, at a threshold of {self.threshold}\n"
            f"  dictionary {self.dictionary:.3f}, most common sense {self.most_common_sense:.3f}{tuned}\n"
            f"  {self.documents:,} documents linked in {self.seconds:.0f} s"
        )


def measure_linking(name: str, data: Path, runner: Runner, split_name: str = "test") -> list[LinkingResult]:
    """Link one of DATA_SETS with the default settings, and score it. The first result is the whole one."""
    link = _link_step(*DATA_SETS[name], data, runner.workspace)
    linked, parsed = runner.output(link), runner.output(link.inputs["parse"])
    stage = linked.manifest.facts["threshold"], parsed.manifest.rows["documents"], linked.manifest.seconds
    if (gold := data / name / "mentions.tsv").is_file():
        return [
            LinkingResult(name + part, *scores, None, *stage)
            for part, scores in _against(gold, parsed, linked)
        ]
    evaluation = linking_evaluation_step(LinkSettings(), split_name, SEED, link, **link.inputs)
    metrics = runner.output(evaluation).manifest.facts["result"]["metrics"]
    scores = metrics["queries"], metrics["precision"], metrics["recall"], metrics["f1"]
    priors = metrics["baseline_most_common_sense_f1"], metrics["baseline_link_probability_f1"]
    return [LinkingResult(name, *scores, metrics["baseline_dictionary_f1"], *priors, *stage)]


def linked_training_facts(data: Path, runner: Runner) -> tuple[int, int]:
    """Return how many of WebNLG's training facts have both ends linked in one document, and of how many.

    Facts whose tail is a number or a date are left out, since those are not linked.
    """
    link = _link_step(*WEBNLG, data, runner.workspace)
    documents = defaultdict(set)
    for row in read_table(runner.output(link).path / "mentions").to_pylist():
        documents[row["entity"]].add(row["document"])
    triples = read_table(runner.output(link.inputs["split"]).path / "triples").to_pylist()
    facts = [row for row in triples if row["split"] == "train" and not is_number_or_date(row["tail"])]
    return sum(bool(documents[row["head"]] & documents[row["tail"]]) for row in facts), len(facts)


def _link_step(corpus: str, folder: str | None, data: Path, workspace: Workspace) -> Step:
    parse = parse_step(CorpusSettings(path=str(data / corpus)), workspace)
    graph = graph_step(GraphSettings(path=folder and str(data / folder)), parse, workspace)
    return link_step(LinkSettings(), parse, graph, split_step(SplitSettings(), SEED, graph, parse))


def _against(
    file: Path, parsed: Output, linked: Output
) -> Iterator[tuple[str, tuple[int, float, float, float, float, float]]]:
    """Score by exact span and entity against a file of gold mentions that the run has not read."""
    lines = (line.split("\t") for line in file.read_text(encoding="utf-8").splitlines())
    gold = {(document, int(start), int(stop), entity) for document, start, stop, entity in lines}
    columns = read_table(linked.path / "mentions", ["document", "start", "stop", "entity"]).to_pydict()
    found: dict[str, Mentions] = defaultdict(set, linker=set(zip(*columns.values(), strict=True)))
    table = AliasTable(linked.path)
    documents = [Document(**row) for row in read_table(parsed.path / "documents", ["id", "text"]).to_pylist()]
    for document, spans in zip(documents, find_keys(documents, table.hashes), strict=True):
        for system, _, mentions in baseline_predictions(table, document.text, spans):
            found[system].update((document.id, *mention[:3]) for mention in mentions)
    judged = {mention[0] for mention in gold}
    # The candidate rules were developed on the third of the documents whose checksum divides by 3.
    untouched = {document for document in judged if zlib.crc32(document.encode()) % 3}
    for part, ids in (("", judged), (", without the development third", untouched)):
        answers = {mention for mention in gold if mention[0] in ids}
        own, dictionary, prior = (
            _scores({mention for mention in found[system] if mention[0] in ids}, answers)
            for system in ("linker", "dictionary", "most_common_sense")
        )
        yield part, (len(answers), *own, dictionary[-1], prior[-1])


def _scores(found: Mentions, gold: Mentions) -> tuple[float, float, float]:
    correct = len(found & gold)
    return correct / len(found), correct / len(gold), 2 * correct / (len(found) + len(gold))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=["valid", "test"], default="test")
    parser.add_argument("--only", choices=[*DATA_SETS, "webnlg"], nargs="+", default=[*DATA_SETS, "webnlg"])
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()
    collect_garbage_rarely()
    with tempfile.TemporaryDirectory() as folder:
        runner = Runner(Workspace(Path(folder)), Resources(workers=arguments.workers))
        for name in arguments.only:
            if name == "webnlg":
                linked, facts = linked_training_facts(data_folder(), runner)
                print(f"webnlg: {linked:,} of {facts:,} training facts have both ends linked in one document")
            else:
                print(*measure_linking(name, data_folder(), runner, arguments.split), sep="\n", flush=True)


if __name__ == "__main__":
    main()
