"""Is the LAMA probe right? BERT-base's P@1, beside the figures usually quoted from Petroni et al. 2019."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import data_folder, measure

ENCODER = "google-bert/bert-base-cased"
PUBLISHED = {
    "trex": 0.311,
    "google_re": 0.098,
    "place_of_birth": 0.149,
    "date_of_birth": 0.015,
    "place_of_death": 0.131,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the workspace here, and reuse it")
    kept = parser.parse_args().keep
    with tempfile.TemporaryDirectory() as folder:
        recipe = {
            "models": {"untouched": {"encoder": ENCODER}},
            "probes": {"lama": {"path": str(data_folder() / "lama")}},
        }
        (file := Path(folder, "lama.yaml")).write_text(json.dumps(recipe), encoding="utf-8")
        kgloom = Path(sys.executable).with_name("kgloom")
        measured = measure([kgloom, "run", file, "--workspace", kept or Path(folder, "work"), "--json"])
    metrics = json.loads(measured.output)["metrics"]["untouched"]["lama"]
    print(f"{ENCODER}: {measured}; {metrics['vocabulary']:,} words")
    print(f"{metrics['trex_queries']:,} facts of T-REx, {metrics['google_re_queries']:,} of Google-RE")
    for name, published in PUBLISHED.items():
        print(f"  {name}: {metrics[f'{name}_precision_at_1']:.3f}, published {published:.3f}")


if __name__ == "__main__":
    main()
