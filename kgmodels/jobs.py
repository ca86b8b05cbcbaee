"""Training and scoring, each described by `job.json` in a folder. Its paths are relative to that folder."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch

from kgmodels.devices import choose_device, scoring_device
from kgmodels.folder import load_model, open_encoder, save_model
from kgmodels.model import Model, model_class
from kgmodels.parquet import parts, row_count
from kgmodels.settings import TrainingSettings
from kgmodels.trainer import Report, Trainer

JOB_FILE = "job.json"
SCORING_BATCH = 64


@dataclass(frozen=True)
class TrainingJob:
    model: str
    settings: dict[str, Any]
    seed: int
    encoder: str
    revision: str
    examples: str
    out: str
    checkpoint_seconds: float
    start: str = ""


@dataclass(frozen=True)
class ScoringJob:
    model: str
    queries: str
    out: str


def train(folder: Path, report: Report) -> None:
    job = TrainingJob(**json.loads((folder / JOB_FILE).read_bytes()))
    kind = model_class(job.model)
    settings = kind.Settings(**job.settings)
    examples = folder / job.examples
    torch.manual_seed(job.seed)
    encoder = None
    if reads := kind.reads(settings):
        # Fused attention's backward pass is ten times slower than the plain one on a CPU in bf16.
        attention = "eager" if choose_device(settings.device) == "cpu" else "sdpa"
        encoder = open_encoder(reads, folder / job.encoder, settings.dropout, attention)
    model = kind(settings, encoder, examples)
    model.initialise({"examples": examples, "encoder": folder / job.encoder, "start": folder / job.start})
    facts: dict[str, Any] = {"steps": 0}
    if isinstance(settings, TrainingSettings):
        trainer = Trainer(model, examples, job.seed, report)
        facts = trainer.train(folder / "checkpoint.safetensors", job.checkpoint_seconds)
    card = {"model": job.model, "seed": job.seed, "encoder_revision": job.revision, "training": facts}
    save_model(model, folder / job.out, examples, card)


def evaluate(folder: Path, report: Report) -> None:
    """Saves the model's scores for the queries, in their order. Always in fp32: bf16 would make ties."""
    job = ScoringJob(**json.loads((folder / JOB_FILE).read_bytes()))
    model = load_model(folder / job.model)
    model.to(scoring_device(model.settings))
    report({"event": "start", "total": row_count(folder / job.queries), "done": 0, "unit": "queries"})
    tables = (pq.ParquetFile(part).read().combine_chunks() for part in parts(folder / job.queries))
    scores = [_score(model, queries, report) for queries in tables if queries.num_rows]
    np.save(folder / job.out, np.concatenate(scores), allow_pickle=False)


@torch.inference_mode()
def _score(model: Model, queries: pa.Table, report: Report) -> np.ndarray:
    order = np.argsort(queries["length"].to_numpy(), kind="stable")
    scores = []
    for first in range(0, len(order), SCORING_BATCH):
        scores.append(model.score(queries.take(order[first : first + SCORING_BATCH])).cpu().numpy())
        report({"event": "advance", "amount": len(scores[-1])})
    return np.concatenate(scores)[np.argsort(order)]
