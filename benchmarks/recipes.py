"""Whole recipes on real data, each from an empty workspace: time, peak memory and metrics."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import data_folder, measure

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
}


def run_case(name: str, split: str, workspace: Path) -> None:
    recipe, paths = CASES[name]
    settings = {key: data_folder() / path for key, path in paths.items()} | {"evaluate.split": split}
    assignments = [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]
    kgloom = Path(sys.executable).with_name("kgloom")
    measured = measure([kgloom, "run", recipe, *assignments, "--workspace", workspace, "--json"])
    print(f"{name}: {measured}")
    for model, tasks in json.loads(measured.output)["metrics"].items():
        for task, metrics in tasks.items():
            figures = ", ".join(
                f"{key} {round(value, 3)}" for key, value in metrics.items() if value is not None
            )
            print(f"  {model} {task}: {figures}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", choices=list(CASES))
    parser.add_argument("--split", choices=["valid", "test"], default="test")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the workspaces in this new folder")
    arguments = parser.parse_args()
    if arguments.keep and arguments.keep.exists():
        parser.error(f"{arguments.keep} exists, and a cached run would be no measurement")
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.cases:
            run_case(name, arguments.split, (arguments.keep or Path(folder)) / name)


if __name__ == "__main__":
    main()
