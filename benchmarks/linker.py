"""The linker beside its two baselines, on the real data sets in $KGLOOM_DATA."""

import argparse
import tempfile
from pathlib import Path

from benchmarks.measure import data_folder
from flows.execution.runner import Runner
from tasks.core.workspace import Workspace
from tasks.graph.settings import GraphSettings
from tasks.graph.step import graph_step
from tasks.link.settings import LinkSettings
from tasks.link.step import link_step, linking_evaluation_step
from tasks.parse.step import CorpusSettings, parse_step
from tasks.split.step import SplitSettings, split_step

SEED = 0
# Each data set's corpus and graph. Without a graph, the infoboxes give one.
DATA_SETS = {
    "enwiki": ("enwiki/enwiki-sample-pages-articles-multistream.xml.bz2", None),
    "trex-aligned": ("trex-aligned/sentences.jsonl.gz", "trex-aligned"),
}


def measure(name: str, data: Path, split_name: str, workspace: Workspace) -> None:
    corpus, folder = DATA_SETS[name]
    parse = parse_step(CorpusSettings(path=str(data / corpus)), workspace)
    graph = graph_step(GraphSettings(path=folder and str(data / folder)), parse, workspace)
    split = split_step(SplitSettings(), SEED, graph, parse)
    link = link_step(LinkSettings(), parse, graph, split)
    evaluation = linking_evaluation_step(LinkSettings(), split_name, SEED, link, parse, graph, split)
    linked = Runner(workspace).output(link).manifest
    facts = Runner(workspace).output(evaluation).manifest.facts
    metrics = facts["result"]["metrics"]
    sources = ", ".join(f"{count:,} {source}" for source, count in linked.facts["mentions"].items())
    print(f"{name}: linked in {linked.seconds:.0f} s; mentions: {sources}")
    print(
        f"  {metrics['queries']:,} hidden {split_name} mentions; {metrics['unjudged']:,} repeats not judged"
    )
    print(
        "  linker             F1 {f1:.3f} ({f1_low:.3f} to {f1_high:.3f}), "
        "precision {precision:.3f}, recall {recall:.3f}\n"
        "  most common sense  F1 {baseline_most_common_sense_f1:.3f}\n"
        "  link probability   F1 {baseline_link_probability_f1:.3f}, "
        "at a threshold of {link_probability_threshold}".format(**metrics, **facts)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=["valid", "test"], default="test")
    parser.add_argument("--only", choices=list(DATA_SETS))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in [arguments.only] if arguments.only else DATA_SETS:
            measure(name, data_folder(), arguments.split, Workspace(Path(folder)))


if __name__ == "__main__":
    main()
