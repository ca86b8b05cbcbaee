"""Regenerate the sample wiki: python -m tools.sample_wiki"""

import argparse
from pathlib import Path

from .export import multistream
from .pages import build_pages

SAMPLE = Path(__file__).resolve().parents[2] / "flows" / "sample" / "wiki.xml.bz2"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.sample_wiki", description=__doc__)
    parser.add_argument("--output", type=Path, default=SAMPLE, help="default: the bundled sample")
    output: Path = parser.parse_args().output
    pages = build_pages()
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_bytes(multistream(pages))
    print(f"wrote {len(pages)} pages to {output}")


if __name__ == "__main__":
    main()
