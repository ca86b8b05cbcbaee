"""The observer that prints a line for each step."""

import traceback

from flows.execution.failures import stops_the_run
from flows.execution.runner import Observer, StepCall, StepResult
from kgmodels.errors import BadInput
from tasks.core.progress import console

MAIN_TABLES = {
    "parse": ("documents", "links", "given_mentions", "infoboxes"),
    "graph": ("entities", "relations", "triples", "negatives"),
    "wikidata": ("wikidata_items", "wikidata_statements"),
    "held_out": ("held_sentences",),
    "link": ("aliases", "sentences", "mentions"),
}


class ConsoleLines(Observer):
    """Prints each step's outcome on standard error."""

    def step_finished(self, call: StepCall, result: StepResult) -> None:
        console.print(step_line(result))

    def step_failed(self, call: StepCall, error: Exception) -> None:
        # An error that ends the run is shown by the caller.
        if call.model and not stops_the_run(error):
            details = "" if isinstance(error, BadInput) else "\n" + "".join(traceback.format_exception(error))
            console.print(f"{'failed':>8}  {call.label}{details}")


def step_line(result: StepResult) -> str:
    """Sum up a finished step in one line: its time, its label and its main counts."""
    record, manifest = result.record, result.output.manifest
    tables = MAIN_TABLES.get(record.name if record.stage != "fetch" else "", [record.name])
    counts = [f"{manifest.rows[table]:,} {table}" for table in tables if manifest.rows.get(table)]
    counts += [f"{count:,} {split} triples" for split, count in manifest.facts.get("triples", {}).items()]
    if "valid_loss" in manifest.facts:
        counts.append(f"validation loss {manifest.facts['valid_loss']:.3f}")
    if "valid_mrr" in manifest.facts:
        counts.append(f"MRR {manifest.facts['valid_mrr']:.3f} on held-out validation queries")
    if skipped := sum(row["count"] for row in manifest.drops):
        counts.append(f"{skipped:,} skipped")
    outcome = "cached" if record.status == "cached" else f"{record.seconds:.1f} s"
    return f"{outcome:>8}  {record.label}" + (f": {', '.join(counts)}" if counts else "")
