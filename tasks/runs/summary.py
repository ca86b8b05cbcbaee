"""A run's sources and its best result."""

from pathlib import Path

from tasks.core.workspace import Workspace
from tasks.runs.lineage import Lineage
from tasks.runs.records import RunRecord
from tasks.runs.results import format_metric

SOURCE_KEYS = {"graph": ("path", "benchmark"), "corpus": ("path", "wiki")}


def sources(record: RunRecord) -> list[str]:
    """Return the path, URL or name of the run's graph and of its corpus, where it has them."""
    named = (
        next(filter(None, map((record.settings.get(section) or {}).get, keys)), None)
        for section, keys in SOURCE_KEYS.items()
    )
    return list(filter(None, named))


def reads_file(record: RunRecord, workspace: Workspace, file: Path) -> bool:
    """Return whether the file is one of the run's sources. Relative paths start at the current folder."""
    paths = [Path(source).resolve() for source in sources(record)]
    if file.resolve() in paths or not any(map(file.resolve().is_relative_to, paths)):
        return file.resolve() in paths
    fetched = (manifest for _, manifest in Lineage.of(record, workspace).steps if manifest.stage == "fetch")
    return any(read["name"] == file.name for manifest in fetched for read in manifest.facts.get("files", ()))


def headline(record: RunRecord) -> str:
    """Name the best model at link prediction, or else at the last task, such as "fusion mrr .509"."""
    scores: dict[str, list[tuple[float, str]]] = {}
    for model, tasks in record.results.items():
        for task, result in tasks.items():
            if (value := result["metrics"][result["main"]]) is not None:
                scores.setdefault(task, []).append(
                    (value, f"{model} {result['main']} {format_metric(value)}")
                )
    return max(scores.get("link_prediction") or next(reversed(scores.values())))[1] if scores else ""
