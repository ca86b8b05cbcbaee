"""A probe as a job. It reads `<split>.parquet` in its folder, and saves arrays in `outputs.npz` there."""

import copy
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import torch

from kgmodels.jobs.train import JOB_FILE
from kgmodels.persistence import load_model
from kgmodels.probes import cloze, settings
from kgmodels.probes.base import FineTuningHead, Labelled
from kgmodels.probes.classifiers import Classifier, MentionClassifier, Prototypes, RelationClassifier
from kgmodels.probes.question_answering import ExtractiveQaHead
from kgmodels.runtime import distributed
from kgmodels.runtime.devices import choose_device, training_attention
from kgmodels.text.tokenization import plain_tokenizer
from kgmodels.training.trainer import Report, Trainer

OUTPUTS, WORDS = "outputs.npz", "words.json"
FINE_TUNING_TASKS: dict[str, tuple[type[FineTuningHead], type[Any]]] = {
    "glue": (Classifier, settings.FineTuningSettings),
    "entity_typing": (MentionClassifier, settings.MentionSettings),
    "relation_classification": (RelationClassifier, settings.MentionSettings),
    "few_shot": (Prototypes, settings.FewShotSettings),
    "question_answering": (ExtractiveQaHead, settings.QuestionSettings),
}


@dataclass(frozen=True)
class ProbeJob:
    action: ClassVar[str] = "probe"
    task: str
    model: str
    settings: dict[str, Any]
    seed: int = 0
    classes: int = 0
    checkpoint_seconds: float = 120


def probe(folder: Path, report: Report) -> None:
    job = ProbeJob(**json.loads((folder / JOB_FILE).read_bytes()))
    outputs = (_fine_tune if job.task in FINE_TUNING_TASKS else _fill_gaps)(job, folder, report)
    if distributed.is_main_process():
        np.savez(folder / OUTPUTS, allow_pickle=False, **outputs)


@torch.inference_mode()
def _fill_gaps(job: ProbeJob, folder: Path, report: Report) -> dict[str, np.ndarray]:
    """Each relation has its own candidates in WORDS; for LAMA, there is one list."""
    rows, words = pq.ParquetFile(folder / "asked.parquet").read(), json.loads((folder / WORDS).read_bytes())
    model = load_model(Path(job.model))
    encoder, _ = model.as_text_encoder()
    model.to_device(choose_device(job.settings["device"]))
    report({"event": "start", "total": rows.num_rows, "done": 0, "unit": "queries"})
    outputs, tokenizer, tokens = {}, plain_tokenizer(encoder.tokenizer), dict[str, list[int]]()
    for number in distributed.shard(pc.unique(rows["relation"]).to_pylist()):
        own = rows.filter(pc.field("relation") == number)
        gaps = cloze.ClozePrompts(encoder, tokenizer, own)
        if job.task == "lama":
            if gaps.space not in tokens:
                tokens[gaps.space] = [ids[0] for ids in gaps.answers(words)]
            outputs[f"best {number}"], outputs[f"ranks {number}"] = cloze.best_words(
                gaps, tokens[gaps.space], own["answer"].to_pylist()
            )
        elif model.has_mention_head:
            outputs[f"scores {number}"] = cloze.judged_scores(model, gaps, words[number])
        else:
            outputs[f"scores {number}"] = cloze.masked_scores(gaps, words[number])
        report({"event": "advance", "amount": own.num_rows * distributed.world_size()})
    return {name: array for share in distributed.all_gather(outputs) for name, array in share.items()}


def _fine_tune(job: ProbeJob, folder: Path, report: Report) -> dict[str, np.ndarray]:
    """Each repeat starts from the pretrained weights, with a seed of its own."""
    kind, schema = FINE_TUNING_TASKS[job.task]
    chosen = schema(**job.settings)
    encoder, entities = load_model(
        Path(job.model), chosen.dropout, training_attention(chosen.device)
    ).as_text_encoder()
    splits: dict[str, pa.Table] = {}
    outputs: dict[str, np.ndarray] = {}
    for repeat in range(chosen.repeats):
        torch.manual_seed(seed := job.seed + repeat)
        model = kind(chosen, copy.deepcopy(encoder), entities, job.classes)
        splits = splits or {
            file.stem: model.tokenise(pq.ParquetFile(file).read())
            for file in sorted(folder.glob("*.parquet"))
        }
        examples = folder / f"examples of process {distributed.rank()}"
        (examples / Labelled.table).mkdir(parents=True, exist_ok=True)
        lessons = model.lessons(splits["train"], np.random.default_rng(seed))
        pq.write_table(lessons, examples / Labelled.table / "part-000000.parquet")
        trainer = Trainer(model, examples, seed, report, f"repeat_{repeat}")
        trainer.train(folder / f"checkpoint-{repeat}.safetensors", job.checkpoint_seconds)
        outputs |= {
            f"{split} {repeat}": model.predict_all(rows) for split, rows in splits.items() if split != "train"
        }
    counts = {"cut": sum(pc.sum(rows["is_cut"]).as_py() for rows in splits.values())}
    if entities and "entities" in splits["asked"].column_names:
        counts["entity_nodes"] = int((pc.list_flatten(splits["asked"]["entities"]).to_numpy() >= 0).sum())
    return outputs | {name: np.array(count) for name, count in counts.items()}
