"""Work in shards, on a process pool or a cluster. A finished shard is committed, and survives a crash."""

import itertools
import multiprocessing
import os
import signal
import threading
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from kgmodels.data.parquet import parts
from kgmodels.runtime.gc_tuning import collect_garbage_rarely
from tasks.core.drops import Drops
from tasks.core.progress import progress
from tasks.core.step import Cluster, StepContext
from tasks.core.tables import ROW_GROUP_ROWS, part_path, regroup, write_part
from tasks.core.workspace import read_json, write_json

Shard = TypeVar("Shard")


@dataclass
class ShardResult:
    tables: dict[str, pa.Table]
    drops: Drops = field(default_factory=Drops)
    group_rows: int = ROW_GROUP_ROWS


def run_shards(
    context: StepContext,
    name: str,
    work: Callable[[Shard], ShardResult],
    shards: Iterable[tuple[Shard, float]],
    total: float | None,
    unit: str,
) -> Path:
    """Runs `work` on each (shard, its share of `total`) and adds the drops to the build.

    Returns a scratch folder with one subfolder of parts per table. `work` must be picklable, and there must
    be at least one shard, so that the tables exist. Shards must be cut without regard to the worker count.
    """
    folder = context.scratch / name
    folder.mkdir(exist_ok=True)
    shards = iter(shards)
    first = list(itertools.islice(shards, 2))
    pending: deque[tuple[int, float, Future[Drops] | None]] = deque()

    # Starting a pool costs more than a single shard does.
    with _workers(context, len(first) > 1) as workers, progress(name, total, unit) as advance:

        def collect() -> None:
            number, size, future = pending[0]
            # Over NFS, a receipt that another machine has just written may not show yet.
            context.drops.merge(future.result() if future else Drops(**read_json(_receipt(folder, number))))
            pending.popleft()
            advance(size)

        try:
            for number, (shard, size) in enumerate(itertools.chain(first, shards)):
                future = None
                if workers and not _receipt(folder, number).exists():
                    future = workers.submit(_commit, work, shard, folder, number)
                else:
                    _commit(work, shard, folder, number)
                pending.append((number, size, future))
                while len(pending) > (2 * workers.size() if workers and future else 0):
                    collect()
            while pending:
                collect()
        finally:
            for _, _, future in pending:
                if future:
                    future.cancel()
    return folder


@dataclass
class _ProcessPool:
    executor: ProcessPoolExecutor
    count: int

    def submit(self, function: Callable[..., Drops], *arguments: Any) -> Future[Drops]:
        return self.executor.submit(function, *arguments)

    def size(self) -> int:
        return self.count


@contextmanager
def _workers(context: StepContext, are_needed: bool) -> Iterator[Cluster | None]:
    count = context.resources.worker_count
    if not are_needed or context.cluster or count == 1:
        yield context.cluster if are_needed else None
        return
    with ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _start_worker) as executor:
        yield _ProcessPool(executor, count)


def join_parts(scratch_table: Path, folder: Path) -> None:
    """Makes a scratch table of very many small parts one part of the output."""
    files = parts(scratch_table)
    batches = (batch for file in files for batch in pq.ParquetFile(file).read().to_batches())
    write_part(part_path(folder), pq.ParquetFile(files[0]).schema_arrow, batches)


def publish_parts(scratch_table: Path, folder: Path) -> None:
    """Makes a scratch table part of the output. Hard links keep the shards committed until all is whole."""
    folder.mkdir()
    for part in parts(scratch_table):
        (folder / part.name).hardlink_to(part)


def text_shards(reader: pa.RecordBatchReader, characters: int) -> Iterator[tuple[pa.Table, float]]:
    """Cuts rows with a `text` column into (shard, its rows), by amount of text. Gives at least one shard."""
    pieces = [reader.schema.empty_table()]
    held = 0
    for table in regroup(reader, 256):
        start = 0
        for row, length in enumerate(pc.utf8_length(table["text"]).to_pylist()):
            if held >= characters:
                # `take` copies: a slice would carry its whole parent to the worker.
                yield _joined([*pieces, table.take(pa.array(range(start, row), pa.int64()))])
                pieces, held, start = [], 0, row
            held += length
        pieces.append(table.take(pa.array(range(start, table.num_rows))))
    yield _joined(pieces)


def _joined(pieces: list[pa.Table]) -> tuple[pa.Table, float]:
    table = pa.concat_tables(pieces)
    return table, table.num_rows


def _receipt(folder: Path, number: int) -> Path:
    return folder / f"done-{number:06d}.json"


def _commit(work: Callable[[Shard], ShardResult], shard: Shard, folder: Path, number: int) -> Drops:
    """A cluster may give a shard to a second worker, if it has lost touch with the first."""
    if _receipt(folder, number).exists():
        return Drops(**read_json(_receipt(folder, number)))
    result, temporary = work(shard), folder / f".{uuid.uuid4().hex}"
    for name, table in result.tables.items():
        write_part(temporary, table.schema, table.to_batches(), result.group_rows)
        temporary.replace(part_path(folder / name, number))
    write_json(_receipt(folder, number), asdict(result.drops))
    return result.drops


def _start_worker() -> None:
    # The parent handles Ctrl-C, and the pool is the only parallelism.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    collect_garbage_rarely()
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
