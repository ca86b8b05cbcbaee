"""Link prediction as a job, for several processes to share."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
import pyarrow.parquet as pq
import torch

from kgmodels.base.graph_model import GraphModel
from kgmodels.data.graph import Graph, Nodes
from kgmodels.jobs.train import JOB_FILE
from kgmodels.persistence import load_model
from kgmodels.runtime import distributed
from kgmodels.runtime.devices import scoring_device
from kgmodels.scoring.ranking import LinkQueries
from kgmodels.training.trainer import Report

WHOLE = "whole model"


@dataclass(frozen=True)
class RankingJob:
    action: ClassVar[str] = "rank"
    model: str

    def write(
        self, folder: Path, graph: Graph, triples: np.ndarray, candidates: np.ndarray, facts: np.ndarray
    ) -> None:
        pq.write_table(graph.entities.table, folder / "entities.parquet")
        pq.write_table(graph.relations.table, folder / "relations.parquet")
        np.savez(
            folder / "asked.npz",
            training=graph.triples,
            context=graph.context,
            triples=triples,
            candidates=candidates,
            facts=facts,
        )

    def read(self, folder: Path) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """As `LinkQueries.ranks_with_parts` gives them."""
        with np.load(folder / "ranks.npz", allow_pickle=False) as saved:
            parts = dict(saved)
        return parts.pop(WHOLE), parts


@torch.inference_mode()
def rank(folder: Path, report: Report) -> None:
    model = load_model(folder / RankingJob(**json.loads((folder / JOB_FILE).read_bytes())).model)
    assert isinstance(model, GraphModel)
    model.to_device(scoring_device(model.settings))
    entities, relations = (
        Nodes(pq.ParquetFile(folder / f"{name}.parquet").read()) for name in ("entities", "relations")
    )
    with np.load(folder / "asked.npz", allow_pickle=False) as saved:
        graph = Graph(entities, relations, saved["training"], saved["context"])
        asked = LinkQueries.of(saved["triples"], saved["candidates"], saved["facts"])
    report({"event": "start", "total": len(asked.answers), "done": 0, "unit": "queries"})
    ranks, parts = asked.ranks_by_component(
        model.scorer(graph),
        lambda amount: report({"event": "advance", "amount": amount * distributed.world_size()}),
    )
    if distributed.is_main_process():
        np.savez(folder / "ranks.npz", allow_pickle=False, **{WHOLE: ranks}, **parts)
