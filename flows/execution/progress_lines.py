"""The line that a finished step prints."""

from tasks.core.step import Output
from tasks.runs.records import StepRecord

MAIN_TABLES = {
    "parse": ("documents", "links", "given_mentions", "infoboxes"),
    "graph": ("entities", "relations", "triples", "negatives"),
    "wikidata": ("wikidata_items", "wikidata_statements"),
    "held_out": ("held_sentences",),
    "link": ("aliases", "sentences", "mentions"),
}


def step_line(stage: StepRecord, output: Output) -> str:
    manifest = output.manifest
    tables = MAIN_TABLES.get(stage.name if stage.stage != "fetch" else "", [stage.name])
    counts = [f"{manifest.rows[table]:,} {table}" for table in tables if manifest.rows.get(table)]
    counts += [f"{count:,} {split} triples" for split, count in manifest.facts.get("triples", {}).items()]
    if "valid_loss" in manifest.facts:
        counts.append(f"validation loss {manifest.facts['valid_loss']:.3f}")
    if "valid_mrr" in manifest.facts:
        counts.append(f"MRR {manifest.facts['valid_mrr']:.3f} on kept-back validation queries")
    if dropped := sum(row["count"] for row in manifest.drops):
        counts.append(f"{dropped:,} in drops")
    outcome = "cached" if stage.status == "cached" else f"{stage.seconds:.1f} s"
    return f"{outcome:>8}  {stage.label}" + (f": {', '.join(counts)}" if counts else "")
