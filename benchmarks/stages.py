"""The data stages beside their peers, and on a tenth of the input. Run it on a quiet machine.

The inputs are the real samples, repeated under new titles and ids. Times include starting workers.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks import peers
from benchmarks.enlarge import enlarged_wikidata, enlarged_wikipedia
from benchmarks.measure import measure
from tasks.stage import Output

WIKIPEDIA = ("parse", "graph", "split", "link", "passages", "replacements", "wk_graphs")
WIKIDATA = ("wikidata", "wikidata-graph")
MEGABYTES_PER_COPY = 21.2


def built(name: str, source: Path, folder: Path) -> tuple[Output, int]:
    """And its peak memory."""
    measured = measure(
        [sys.executable, "-m", "benchmarks.stage_runner", name, source, folder / f"work {source.name}"]
    )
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=WIKIPEDIA + WIKIDATA, default=WIKIPEDIA + WIKIDATA)
    parser.add_argument("--megabytes", type=int, default=100, help="of XML")
    parser.add_argument("--copies", type=int, default=50, help="of the Wikidata sample")
    parser.add_argument("--wikiextractor", default=shutil.which("wikiextractor"), metavar="PROGRAM")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the inputs here, and reuse them")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        (folder := arguments.keep or Path(temporary)).mkdir(exist_ok=True)
        for name in arguments.only:
            enlarge, size = (
                (enlarged_wikipedia, arguments.megabytes)
                if name in WIKIPEDIA
                else (enlarged_wikidata, arguments.copies)
            )
            megabytes = size if name in WIKIPEDIA else size * MEGABYTES_PER_COPY
            # The first build also makes the inputs, which would count as its memory.
            if name == "passages":
                built(name, enlarge(folder, size // 10), folder)
            (small, small_peak), (large, peak) = (
                built(name, enlarge(folder, amount), folder) for amount in (size // 10, size)
            )
            seconds, written = (
                large.manifest.seconds,
                sum(file["bytes"] for file in large.manifest.files.values()),
            )
            print(
                f"{name}: {seconds:.1f} s for {megabytes:,.0f} MB ({megabytes / seconds:.1f} MB/s), "
                f"{peak / 1e9:.2f} GB of memory, {written / 1e6:.1f} MB written; against a tenth of the "
                "input "
                f"{seconds / small.manifest.seconds:.1f} times the time and {peak / small_peak:.2f} times "
                "the memory"
            )
            for peer, taken in peer_seconds(
                name, enlarge(folder, size), large, arguments.wikiextractor
            ).items():
                print(
                    f"  {peer}: {taken:.1f} s, so kgloom has {taken / seconds:.2f} times its speed",
                    flush=True,
                )


if __name__ == "__main__":
    main()
