"""What commands print for people. Users' text is never read as markup."""

from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from tasks.progress import console
from tasks.runs import RunRecord, StageRecord
from tasks.stage import Output

ENOUGH_QUERIES = 100
MAIN_TABLES = {
    "parse": ("documents", "links", "given_mentions", "infoboxes"),
    "graph": ("entities", "relations", "triples"),
    "link": ("aliases", "sentences", "mentions"),
}


def show_table(columns: Sequence[str], rows: Iterable[Sequence[Any]], target: Console | None = None) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for column in columns:
        table.add_column(Text(column), overflow="fold")
    for row in rows:
        table.add_row(*(Text("" if cell is None else str(cell)) for cell in row))
    target = target or Console()
    if target.is_terminal:
        target.print(table)
        return
    # A file or a pipe has no width to fold to.
    unfolded = Console(width=10_000, force_terminal=False)
    for line in unfolded.render_lines(table, pad=False):
        print("".join(segment.text for segment in line).rstrip(), file=target.file)


def show_stage(stage: StageRecord, output: Output) -> None:
    manifest = output.manifest
    tables = MAIN_TABLES.get(stage.stage, [stage.name])
    counts = [f"{manifest.rows[table]:,} {table}" for table in tables if manifest.rows.get(table)]
    counts += [f"{count:,} {split} triples" for split, count in manifest.facts.get("triples", {}).items()]
    if "valid_loss" in manifest.facts:
        counts.append(f"validation loss {manifest.facts['valid_loss']:.3f}")
    if dropped := sum(row["count"] for row in manifest.drops):
        counts.append(f"{dropped:,} in drops")
    outcome = "cached" if stage.status == "cached" else f"{stage.seconds:.1f} s"
    console.print(f"{stage.label:<46} {outcome:>8}  {', '.join(counts)}".rstrip())


def result_rows(record: RunRecord) -> list[dict[str, Any]]:
    rows = []
    for model, tasks in record.results.items():
        for task, result in tasks.items():
            main, metrics = result["main"], result["metrics"]
            score = baseline = "-"
            note = result["reason"] or ""
            if metrics[main] is not None:
                score = f"{metrics[main]:.3f} ({metrics[f'{main}_low']:.3f}-{metrics[f'{main}_high']:.3f})"
                baseline = f"{metrics[f'baseline_{main}']:.3f} {result['baseline']}"
                if metrics["queries"] < ENOUGH_QUERIES:
                    note = "too few queries"
                elif metrics[f"{main}_low"] <= metrics[f"baseline_{main}"]:
                    note = "not clearly above the baseline"
            rows.append(
                {"model": model, "task": task, "metric": main, "score (95%)": score, "baseline": baseline}
                | {"queries": metrics["queries"], "note": note}
            )
    return rows


def show_results(record: RunRecord, target: Console) -> None:
    if rows := result_rows(record):
        target.print(f"\nOn {record.settings['evaluate']['split']} data:")
        show_table(list(rows[0]), (list(row.values()) for row in rows), target)
