"""Regenerate the sample documents and their graph: python -m tools.sample_documents"""

import argparse
from pathlib import Path

from .sample import build_sample

EXAMPLE = Path(__file__).resolve().parents[2] / "docs" / "example"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.sample_documents", description=__doc__)
    parser.add_argument("--output", type=Path, default=EXAMPLE, help="default: docs/example")
    output: Path = parser.parse_args().output
    sample = build_sample()
    sample.write(output)
    print(
        f"wrote {len(sample.files)} files to {output}: {len(sample.stated)} facts, {len(sample.known)} known"
    )


if __name__ == "__main__":
    main()
