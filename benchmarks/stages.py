"""The data stages beside their peers, and on a tenth of the input. Run it on a quiet machine.

The inputs are the real samples, repeated under new titles and ids; the large graph is made up. Times include
starting workers.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks import peers
from benchmarks.enlarge import enlarged_wikidata, enlarged_wikipedia, made_up_wikidata
from benchmarks.measure import measure
from tasks.core.step import Output

WIKIPEDIA = ("parse", "graph", "split", "link", "passages", "replacements", "wk_graphs")
GRAPH = ("wikidata-graph", "wikidata-split")
STEPS = (*WIKIPEDIA, "wikidata", *GRAPH)


def built(name: str, source: Path) -> tuple[Output, int]:
    """Build a step in a child, and return its output and its peak memory, without that of its inputs."""
    workspace = source.with_name(f"work {source.name}")
    command = [sys.executable, "-m", "benchmarks.stage_runner", name, str(source), str(workspace)]
    subprocess.run([*command, "only its inputs"], check=True)
    measured = measure(command)
    return Output.open(Path(measured.output.strip())), measured.peak_bytes


def peer_seconds(name: str, source: Path, output: Output, program: str | None) -> dict[str, float]:
    root = output.path.parents[2]
    inputs = {role: Output.open(root / given["path"]) for role, given in output.manifest.inputs.items()}
    if name == "parse":
        return {"bz2 alone": peers.bz2_alone(source)} | (
            {"wikiextractor": peers.wikiextractor(program, source)} if program else {}
        )
    if name == "wikidata":
        return {"json.loads": peers.json_loop(source, output)}
    if name == "link":
        return {"PhraseMatcher": peers.phrase_matcher(inputs["parse"], output)}
    return (
        {"the tokeniser": peers.tokeniser(inputs["parse"], inputs["split"], inputs["encoder"].path)}
        if "encoder" in inputs
        else {}
    )


def compare(name: str, tenth: Path, whole: Path, wikiextractor: str | None) -> None:
    (small, small_peak), (large, peak) = (built(name, source) for source in (tenth, whole))
    seconds, written = large.manifest.seconds, sum(file["bytes"] for file in large.manifest.files.values())
    print(f"{name} of {whole.name}: {seconds:.1f} s, {peak / 1e9:.2f} GB, {written / 1e6:.1f} MB written")
    print(
        f"  against a tenth: time x {seconds / small.manifest.seconds:.1f}, memory x {peak / small_peak:.2f}"
    )
    for peer, taken in peer_seconds(name, whole, large, wikiextractor).items():
        print(f"  {peer}: {taken:.1f} s, so kgloom has {taken / seconds:.2f} times its speed", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=STEPS, default=STEPS)
    parser.add_argument("--megabytes", type=int, default=100, help="of XML")
    parser.add_argument("--copies", type=int, default=50, help="of the Wikidata sample, 21 MB each unpacked")
    parser.add_argument("--items", type=int, default=1_000_000, help="of the made-up graph")
    parser.add_argument("--wikiextractor", default=shutil.which("wikiextractor"), metavar="PROGRAM")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the inputs here, and reuse them")
    arguments = parser.parse_args()
    inputs: dict[str, tuple[Callable[[Path, int], Path], int]]
    inputs = dict.fromkeys(WIKIPEDIA, (enlarged_wikipedia, arguments.megabytes))
    inputs |= {"wikidata": (enlarged_wikidata, arguments.copies)}
    inputs |= dict.fromkeys(GRAPH, (made_up_wikidata, arguments.items))
    with tempfile.TemporaryDirectory() as temporary:
        (folder := arguments.keep or Path(temporary)).mkdir(exist_ok=True)
        for name in arguments.only:
            make, size = inputs[name]
            compare(name, make(folder, size // 10), make(folder, size), arguments.wikiextractor)


if __name__ == "__main__":
    main()
