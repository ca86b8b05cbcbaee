"""The report's extracted facts, with their evidence."""

from collections.abc import Sequence
from typing import Any

from tasks.core.database import Database
from tasks.report.samples import segments
from tasks.report.statistics import RunStep, of_stage
from tasks.runs.results import place_of

FACTS_SHOWN = 20


def sections(steps: Sequence[RunStep], database: Database) -> dict[str, Any]:
    """Return the template's variable `facts`, from the run's first extractor."""
    if not (extraction := next(iter(of_stage(steps, "extract")), None)):
        return {"facts": []}
    for table in ("extractions", "evidence"):
        database.view(table, extraction.output.path / table)
    facts = database.rows(
        "extract/facts", least=extraction.manifest.facts["confidence"]["threshold"], top=FACTS_SHOWN
    )
    for fact in facts:
        best = fact["evidence"][0]
        marks = [
            {
                "start": best[f"{end}_start"] - best["start"],
                "stop": best[f"{end}_stop"] - best["start"],
                "kind": kind,
            }
            for end, kind in (("head", ""), ("tail", "alias"))
        ]
        fact["segments"] = segments(best["text"], sorted(marks, key=lambda mark: mark["start"]))
        fact["place"] = place_of(best)
    return {"facts": facts}
