"""Builds one data step afresh and prints its folder. It imports little, so that memory is the step's own."""

import sys
from pathlib import Path

from flows.execution.runner import Runner
from kgmodels.runtime.gc_tuning import collect_garbage_rarely
from tasks.core.step import Resources, Step
from tasks.core.workspace import Workspace
from tasks.graph.settings import GraphSettings
from tasks.graph.step import graph_step, wikidata_of
from tasks.link.settings import LinkSettings
from tasks.link.step import link_step
from tasks.parse.step import CorpusSettings, parse_step
from tasks.split.step import SplitSettings, split_step

ENCODER = "google/bert_uncased_L-2_H-128_A-2"
RESOURCES = Resources(memory_mb=256)


def named_step(name: str, source: str, workspace: Workspace) -> Step:
    if name.startswith("wikidata"):
        settings = GraphSettings(path=source, format="wikidata")
        read = wikidata_of(settings, workspace)
        assert read
        graph = graph_step(settings, None, workspace, None, read)
        split = split_step(SplitSettings(kind="transductive", max_triples=5000), 0, graph, None)
        return {"wikidata": read, "wikidata-graph": graph, "wikidata-split": split}[name]
    steps = {"parse": (parse := parse_step(CorpusSettings(path=source), workspace))}
    steps["graph"] = graph_step(GraphSettings(), parse, workspace)
    steps["split"] = split_step(SplitSettings(), 0, steps["graph"], parse)
    steps["link"] = link_step(LinkSettings(), parse, steps["graph"], steps["split"])
    if name in steps:
        return steps[name]
    from kgmodels.data.example_specs import Passages, Replacements, WkGraphs
    from tasks.examples.step import examples_step
    from tasks.fetch.encoders import encoder_step, resolve_encoder

    requests = Passages(512), Replacements(512, 1, 0.5, "aliases"), WkGraphs(256, 1, 80, 0.5, 15)
    inputs = {role: steps[role] for role in ("parse", "split", "link")}
    inputs["encoder"] = encoder_step(resolve_encoder(ENCODER, workspace))
    return examples_step(next(one for one in requests if one.table == name), 0, inputs)


def main() -> None:
    collect_garbage_rarely()
    name, source, folder, *only_inputs = sys.argv[1:]
    step = named_step(name, source, workspace := Workspace(Path(folder)))
    runner = Runner(workspace, RESOURCES)
    for needed in step.inputs.values():
        runner.output(needed)
    if not only_inputs:
        runner.rerun = step.stage
        print(runner.output(step).path)


if __name__ == "__main__":
    main()
