"""Reads a shard of documents with the extractor."""

from functools import lru_cache
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import torch

from kgmodels.data.parquet import parts
from kgmodels.models.extractor.model import Extractor
from kgmodels.models.extractor.tables import READINGS
from kgmodels.persistence import load_model
from tasks.core.drops import Drops
from tasks.core.shards import ShardResult
from tasks.examples.linked_passages import PassageCutter


@lru_cache(maxsize=1)
def open_extractor(folder: Path) -> Extractor:
    """Load a published model folder, once in each process."""
    model = load_model(folder)
    assert isinstance(model, Extractor)
    return model


def read_shard(folder: Path, cutter: PassageCutter, shard: pa.Table) -> ShardResult:
    """Return the readings of a shard's documents."""
    drops, schema = Drops(), pq.read_schema(parts(folder / READINGS)[0])
    if not (passages := cutter.cut(shard, drops)).num_rows:
        return ShardResult({READINGS: schema.empty_table()}, drops)
    model, threads = open_extractor(folder), torch.get_num_threads()
    # The workers are the parallelism, and sums round alike on one thread.
    torch.set_num_threads(1)
    try:
        readings = model.read(model.passages(passages))
    finally:
        torch.set_num_threads(threads)
    return ShardResult({READINGS: pa.Table.from_pandas(readings, schema).replace_schema_metadata()}, drops)
