"""What a list of runs shows of each: its sources and its best result."""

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
