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
TRIPLES_SHOWN = 5
MAIN_TABLES = {
    "parse": ("documents", "links", "given_mentions", "infoboxes"),
    "graph": ("entities", "relations", "triples", "negatives"),
    "link": ("aliases", "sentences", "mentions"),
}


def show_table(columns: Sequence[str], rows: Iterable[Sequence[Any]], target: Console | None = None) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, padding=(0, 1, 0, 0))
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


def show_graph(found: dict[str, Any]) -> None:
    splits = ", ".join(f"{count:,} {split}" for split, count in found["splits"].items())
    print(f"{found['triples']:,} triples" + (f" ({splits})" if splits else ""), end="")
    print(f" and {found['negatives']:,} labelled false" if found["negatives"] else "")
    print(f"{found['relations']:,} relations")
    details = ", ".join(f"{found[kind]:,} {kind}" for kind in ("named", "described", "aliased", "typed"))
    print(f"{found['entities']:,} entities ({details})\n")
    show_table(["head", "relation", "tail"], found["first"][:TRIPLES_SHOWN])
    print()
    show_table(["read as", "file"], found["files"].items())
    if found["drops"]:
        print()
        show_table(["left out", "count", "example"], (list(row.values()) for row in found["drops"]))
    for warning in found["warnings"]:
        print(f"\nWarning: {warning}")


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
    console.print(f"{outcome:>8}  {stage.label}" + (f": {', '.join(counts)}" if counts else ""))


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}".removeprefix("0")


def _caveat(main: str, metrics: dict[str, Any]) -> str:
    if metrics["queries"] < ENOUGH_QUERIES:
        return "too few queries"
    if metrics[f"{main}_low"] <= metrics[f"baseline_{main}"]:
        return "not clearly above the baseline"
    if metrics[f"{main}_low"] <= metrics.get(f"lookup_{main}", 0):
        return "not clearly above a lookup by ids and types"
    if metrics[main] < metrics.get(f"shortlist_{main}", 0):
        return f"below its shortlist's own {_figure(metrics[f'shortlist_{main}'])}"
    return ""


def result_rows(record: RunRecord) -> list[dict[str, Any]]:
    rows = []
    for model, tasks in record.results.items():
        for task, result in tasks.items():
            main, metrics = result["main"], result["metrics"]
            score = f"{main} {_figure(metrics[main])}"
            if metrics[main] is not None:
                score += f" ({_figure(metrics[f'{main}_low'])}-{_figure(metrics[f'{main}_high'])})"
            if metrics.get(f"{main}_std") is not None:
                score += f" sd {_figure(metrics[f'{main}_std'])}"
            rows.append(
                {"model": model, "task": task, "score (95%)": score}
                | {name: _figure(metrics.get(f"{name}_{main}")) for name in ("baseline", "lookup")}
                | {"queries": metrics["queries"], "note": result["reason"] or _caveat(main, metrics)}
            )
    return rows


def show_results(record: RunRecord, target: Console) -> None:
    rows = result_rows(record)
    notes = [f"  {row['model']} {row['task']}: {note}" for row in rows if (note := row.pop("note"))]
    if all(row["lookup"] == "-" for row in rows):
        rows = [{key: value for key, value in row.items() if key != "lookup"} for row in rows]
    if rows:
        target.print(f"\nOn {record.settings['evaluate']['split']} data:")
        show_table(list(rows[0]), (list(row.values()) for row in rows), target)
    if notes:
        target.print("\n".join(["\nMind:", *notes]), markup=False, highlight=False, soft_wrap=True)
