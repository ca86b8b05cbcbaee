"""`make demo` in a fresh clone of the last commit, then again, then with one model's setting changed."""

import json
import subprocess
import tempfile
from pathlib import Path

from benchmarks.measure import measure


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        clone = Path(folder) / "kgloom"
        subprocess.run(["git", "clone", "--quiet", Path(__file__).parents[1], clone], check=True)
        print(f"install: {measure(['make', 'install'], clone)}")
        first = measure(["make", "demo"], clone)
        print(f"{first.output}\nmake demo: {first}")
        for name, extra in (
            ("second run", []),
            ("one setting changed", ["--set", "models.wklm.max_steps=20"]),
        ):
            again = measure([clone / ".venv/bin/kgloom", "run", "demo", "--json", *extra], clone)
            stages = json.loads(again.output)["stages"]
            ran = [f"{stage['stage']} {stage['model']}" for stage in stages if stage["status"] == "ran"]
            print(f"{name}: {again}; {len(stages) - len(ran)} steps cached; ran: {', '.join(ran) or 'none'}")


if __name__ == "__main__":
    main()
