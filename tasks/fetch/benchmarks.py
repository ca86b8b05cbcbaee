"""The benchmarks' files, as `benchmarks.yaml` lists them."""

from importlib.resources import files

import yaml

from kgmodels.errors import BadInput, nearest
from tasks.fetch.download import Remote
from tasks.fetch.http import Web

ORIGIN = "https://raw.githubusercontent.com"


def benchmark_files(name: str, subset: str | None, web: Web) -> list[Remote]:
    """Return the files to download for a benchmark, or for one subset of it."""
    known = yaml.safe_load(files(__package__).joinpath("benchmarks.yaml").read_bytes())
    wanted = f"{name}/{subset}" if subset else name
    if wanted not in known:
        raise BadInput(
            f"graph.benchmark: there is no download of '{wanted}'. {nearest(wanted, known)} Or set "
            "graph.path."
        )
    host = (web.settings.mirror or ORIGIN).rstrip("/")
    return [
        Remote(
            f"{host}/{part['from']}/{file}", part.get("into", "") + file, size, sha256 and f"sha256:{sha256}"
        )
        for part in known[wanted]
        for file, (size, sha256) in part["files"].items()
    ]
