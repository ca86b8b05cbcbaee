"""Whole recipes on real data, each from an empty workspace: time, peak memory and metrics.

With --keep, a run on validation data can be followed by one on test data that retrains nothing. A step's
seconds are always those of the run that built it. Other flags, such as --models, go to `kgloom run`.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import data_folder, measure
from tasks.runs.records import step_label

SAMPLE = "enwiki/enwiki-sample-pages-articles-multistream.xml.bz2"
# Each case's recipe, and its paths under $KGLOOM_DATA.
CASES = {
    "wikipedia": ("wikipedia", {"corpus.path": SAMPLE}),
    "wikipedia-kg": (
        "wikipedia",
        {"corpus.path": SAMPLE, "corpus.titles": "enwiki-kg/title2qid.tsv", "graph.path": "enwiki-kg"},
    ),
    "wikipedia-2016": (
        "wikipedia",
        {"corpus.path": "enwiki/enwiki-latest-pages-articles1.xml-p000000010p000030302-shortened.bz2"},
    ),
    "wikipedia-2025": ("wikipedia", {"corpus.path": "enwiki/enwiki-2025-no-siteinfo.xml.bz2"}),
    "aligned": ("aligned", {"corpus.path": "trex-aligned/sentences.jsonl.gz", "graph.path": "trex-aligned"}),
    "knowledge-gain": ("knowledge-gain", {}),
    "wklm-ablation": ("wklm-ablation", {}),
    "colake-ablation": ("colake-ablation", {}),
    "kepler-ablation": ("kepler-ablation", {"graph.path": "grail"}),
    "kgbert-ablation": ("kgbert-ablation", {"graph.path": "umls"}),
    "bagat-ablation": ("bagat-ablation", {"graph.path": "wn18rr"}),
    "codex-s": ("codex-s", {"graph.path": "codex"}),
    "open-world": ("open-world", {"graph.path": "codex/triples/codex-s"}),
    "conmask-open": ("conmask-ablation", {"graph.path": "codex"}),
    "conmask-closed": ("conmask-ablation", {"graph.path": "codex"}),
    "inductive": ("inductive", {"graph.path": "wn18rr"}),
    "baselines-umls": ("baselines", {"graph.path": "umls"}),
    "baselines-codex-s": ("baselines", {"graph.path": "codex/triples/codex-s"}),
}
CASES |= {
    name: (name, {"graph.path": name})
    for name in ("umls", "wn11", "wn18rr", "fb15k-237", "dbpedia50", "grail")
}
# These are another case with another `graph.subset`.
SUBSETS = {
    "codex-m": ("codex-s", "codex-m"),
    "grail-v2": ("grail", "WN18RR_v2"),
    "grail-fb": ("grail", "fb237_v1"),
}
# What a case sets besides its paths.
SETTINGS = {"conmask-closed": {"split.kind": "given"}}


def run_case(name: str, split: str, workspace: Path, flags: list[str]) -> None:
    case, subset = SUBSETS.get(name, (name, None))
    recipe, paths = CASES[case]
    settings = {key: data_folder() / path for key, path in paths.items()} | {"evaluate.split": split}
    settings |= {"graph.subset": subset} if subset else {}
    settings |= SETTINGS.get(name, {})
    assignments = [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]
    kgloom = Path(sys.executable).with_name("kgloom")
    measured = measure([kgloom, "run", recipe, *assignments, *flags, "--workspace", workspace, "--json"])
    answer = json.loads(measured.output)
    cached = sum(stage["status"] == "cached" for stage in answer["stages"])
    print(f"{name} on {split} data: {measured}" + (f", with {cached} steps cached" if cached else ""))
    for stage in answer["stages"]:
        if stage["stage"] in ("train", "evaluate"):
            seconds = json.loads(Path(stage["path"], "manifest.json").read_bytes())["seconds"]
            print(f"  {step_label(stage['stage'], stage['name'], stage['model'])}: {seconds:.0f} s")
    for model, tasks in answer["metrics"].items():
        for task, metrics in tasks.items():
            figures = ", ".join(
                f"{key} {round(value, 3)}" for key, value in metrics.items() if value is not None
            )
            print(f"  {model} {task}: {figures}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("cases", nargs="+", choices=[*CASES, *SUBSETS])
    parser.add_argument("--split", choices=["valid", "test"], default="test")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the workspaces here, and reuse them")
    arguments, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.cases:
            run_case(name, arguments.split, (arguments.keep or Path(folder)) / name, flags)


if __name__ == "__main__":
    main()
