"""Installs the last commit into a fresh environment, and times the demo beside modules with our names."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.measure import measure

CHECKOUT = Path(__file__).parents[1].resolve()


def install(how: str, folder: Path) -> Path:
    subprocess.run([sys.executable, "-m", "venv", folder / "environment"], check=True)
    pip, source = folder / "environment/bin/pip", f"git+{CHECKOUT.as_uri()}"
    if how == "wheel":
        subprocess.run([pip, "wheel", "--quiet", "--no-deps", "--wheel-dir", folder, source], check=True)
        source = str(next(folder.glob("*.whl")))
    print(f"install from {how}: {measure([pip, 'install', '-qc', CHECKOUT / 'constraints.txt', source])}")
    return pip.with_name("kgloom")


def time_demo(kgloom: Path, home: Path, name: str, *flags: str) -> None:
    measured = measure([kgloom, "run", "demo", "--json", *flags], home)
    answer = json.loads(measured.output)
    ran = sum(stage["status"] == "ran" for stage in answer["stages"])
    print(
        f"{name}: {measured}; {ran} of {len(answer['stages'])} steps ran, by kgloom {answer['code']}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("how", choices=["wheel", "git"])
    parser.add_argument("--keep", type=Path, metavar="DIR", help="work here, and reuse its environment")
    parser.add_argument("--first-only", action="store_true", help="leave out the cached runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = (arguments.keep or Path(temporary)).resolve()
        kgloom = folder / "environment/bin/kgloom"
        kgloom = kgloom if kgloom.exists() else install(arguments.how, folder)
        (home := folder / "home").mkdir(exist_ok=True)
        (home / "flows").mkdir(exist_ok=True)
        for module in ("tasks.py", "flows/__init__.py"):
            (home / module).write_text("raise SystemExit('shadowed')", encoding="utf-8")

        time_demo(kgloom, home, "first run")
        if arguments.first_only:
            return
        time_demo(kgloom, home, "again, starting its own server")
        with subprocess.Popen([kgloom, "ui", "--json"], cwd=home, stdout=subprocess.PIPE) as ui:
            try:
                next(iter(ui.stdout or ()))
                time_demo(kgloom, home, "again, with `kgloom ui` up")
            finally:
                ui.terminate()
        started = time.perf_counter()
        subprocess.run([kgloom, "--help"], cwd=home, stdout=subprocess.DEVNULL, check=True)
        print(f"kgloom --help: {time.perf_counter() - started:.2f} s")


if __name__ == "__main__":
    main()
