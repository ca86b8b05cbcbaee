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

from kgmodels.jobs.job_file import JOB_FILE, read_job
from kgmodels.models.colake import Colake
from kgmodels.persistence import load_model
from kgmodels.probes import cloze, settings
from kgmodels.probes.base import FineTuningHead, LabelledExamples
from kgmodels.probes.classifiers import Classifier, MentionClassifier, Prototypes, RelationClassifier
from kgmodels.probes.entity_cloze import EntityCloze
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
    "open_domain_qa": (ExtractiveQaHead, settings.OpenDomainSettings),
}


@dataclass(frozen=True)
class ProbeJob:
    """What `probe` reads from `job.json`."""

    action: ClassVar[str] = "probe"
    task: str
    model: str
    settings: dict[str, Any]
    seed: int = 0
    classes: int = 0
    checkpoint_seconds: float = 120


def probe(folder: Path, report: Report) -> None:
    """Run the job's probe, and save its outputs."""
    job = read_job(ProbeJob, folder / JOB_FILE)
    outputs = (_fine_tune if job.task in FINE_TUNING_TASKS else _run_cloze)(job, folder, report)
    if distributed.is_main_process():
        np.savez(folder / OUTPUTS, allow_pickle=False, **outputs)


@torch.inference_mode()
def _run_cloze(job: ProbeJob, folder: Path, report: Report) -> dict[str, np.ndarray]:
    """Score the cloze prompts. WORDS has each relation's candidates (`names`, `ids`), or LAMA's words."""
    rows, words = pq.ParquetFile(folder / "asked.parquet").read(), json.loads((folder / WORDS).read_bytes())
    model = load_model(Path(job.model))
    tokenizer = plain_tokenizer(model.encoder.tokenizer)
    nodes = EntityCloze(model, tokenizer) if isinstance(model, Colake) and job.task != "lama" else None
    encoder = model.encoder if nodes else model.as_text_encoder()[0]
    model.to_device(choose_device(job.settings["device"]))
    report({"event": "start", "total": rows.num_rows, "done": 0, "unit": "queries"})
    outputs, tokens = {}, dict[str, list[int]]()
    for relation in distributed.shard(pc.unique(rows["relation"]).to_pylist()):
        relation_rows = rows.filter(pc.field("relation") == relation)
        prompts = cloze.ClozePrompts(encoder, tokenizer, relation_rows)
        if job.task == "lama":
            if prompts.space not in tokens:
                tokens[prompts.space] = [ids[0] for ids in prompts.answers(words)]
            outputs[f"best {relation}"], outputs[f"ranks {relation}"] = cloze.best_words(
                prompts, tokens[prompts.space], relation_rows["answer"].to_pylist()
            )
        elif nodes:
            outputs[f"scores {relation}"] = nodes.scores(relation_rows, **words[relation])
        else:
            found = cloze.text_scores(model, prompts, words[relation]["names"])
            outputs |= {f"{kind} {relation}": scores for kind, scores in found.items()}
        report({"event": "advance", "amount": relation_rows.num_rows * distributed.world_size()})
    return {
        name: array for of_process in distributed.all_gather(outputs) for name, array in of_process.items()
    }


def _fine_tune(job: ProbeJob, folder: Path, report: Report) -> dict[str, np.ndarray]:
    """Fine-tune and predict. Each repeat starts from the pretrained weights, with its own seed."""
    kind, schema = FINE_TUNING_TASKS[job.task]
    task_settings = schema(**job.settings)
    encoder, entities = load_model(
        Path(job.model), task_settings.dropout, training_attention(task_settings.device)
    ).as_text_encoder()
    splits: dict[str, pa.Table] = {}
    outputs: dict[str, np.ndarray] = {}
    for repeat in range(task_settings.repeats):
        torch.manual_seed(seed := job.seed + repeat)
        model = kind(task_settings, copy.deepcopy(encoder), entities, job.classes)
        splits = splits or {
            file.stem: model.tokenise(pq.ParquetFile(file).read())
            for file in sorted(folder.glob("*.parquet"))
        }
        examples = folder / f"examples of process {distributed.rank()}"
        (examples / LabelledExamples.table).mkdir(parents=True, exist_ok=True)
        training_examples = model.training_examples(splits["train"], np.random.default_rng(seed))
        pq.write_table(training_examples, examples / LabelledExamples.table / "part-000000.parquet")
        trainer = Trainer(model, examples, seed, report, f"repeat_{repeat}")
        trainer.train(folder / f"checkpoint-{repeat}.safetensors", job.checkpoint_seconds)
        outputs |= {
            f"{split} {repeat}": model.predict_all(rows) for split, rows in splits.items() if split != "train"
        }
    counts = {"cut": sum(pc.sum(rows["is_cut"]).as_py() for rows in splits.values())}
    if entities and "entities" in splits["asked"].column_names:
        counts["entity_nodes"] = int((pc.list_flatten(splits["asked"]["entities"]).to_numpy() >= 0).sum())
    return outputs | {name: np.array(count) for name, count in counts.items()}
