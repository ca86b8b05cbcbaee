"""Estimates an evaluation's time and memory from the split's size, before any training."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
import torch

from kgmodels.base.graph_model import Cost, EncoderSize, GraphModel
from kgmodels.errors import BadInput
from kgmodels.runtime.devices import scoring_device
from kgmodels.text.encoder_files import read_size
from tasks.core.database import Database
from tasks.core.progress import INDENT, console
from tasks.core.step import Output, Resources
from tasks.evaluate.context import may_be_inductive
from tasks.evaluate.results import EvaluateSettings
from tasks.examples.triples import VISIBLE_SPLITS
from tasks.fetch.encoders import EncoderSource

# Sustained fp32 rates. They need only tell minutes from days.
CORE_FLOPS, GPU_FLOPS = 3e10, 1e13
CHARACTERS_PER_TOKEN = 4.5
USUAL_WORD_WIDTH = 300
MIN_ANNOUNCED_SECONDS = 60


@dataclass(frozen=True)
class Evaluation:
    """One planned evaluation of a graph model on a task."""

    name: str
    task: str
    kind: type[GraphModel]
    settings: Any
    encoder: EncoderSource | None

    def cost(self, sizes: dict[str, Any]) -> Cost:
        """Return the model's cost per query, candidate and entity, for texts of the graph's mean length."""
        settings = self.settings
        if not self.kind.encoder_kind(settings):
            return self.kind.cost(settings, EncoderSize())
        characters = sizes["name_characters"] + (settings.text != "name") * sizes["description_characters"]
        tokens = min(settings.max_length, characters / CHARACTERS_PER_TOKEN + 1)
        if not self.encoder:
            return self.kind.cost(settings, EncoderSize(USUAL_WORD_WIDTH, 0, tokens))
        return self.kind.cost(settings, EncoderSize(*read_size(self.encoder.folder), tokens))

    def flops(self, cost: Cost, sizes: dict[str, Any], shortlist: int) -> float:
        """Return the floating-point operations of the whole evaluation."""
        triples = sizes["triples"]
        one_triple = cost.candidate + cost.query + cost.entity_in_relation
        if cost.scans_entities:
            one_triple *= 2 * sizes["entities"]
        if self.task == "link_prediction_reranked":
            work = 2 * triples * min(shortlist, sizes["candidates"]) * one_triple
        elif self.task == "triple_classification":
            work = 2 * (triples + sizes["valid_triples"]) * one_triple
        elif self.task == "relation_prediction":
            work = triples * (cost.pair + sizes["relations"] * one_triple)
        elif self.task == "link_prediction_target_filtered":
            targets = min(sizes["candidates"], sizes["targets"] / max(1, 2 * sizes["relations"]))
            work = 2 * triples * (cost.query + targets * cost.candidate)
            work += sizes["targets"] * cost.entity_in_relation
        else:
            work = 2 * triples * (cost.query + sizes["candidates"] * cost.candidate)
            work += sizes["asked_relations"] * sizes["candidates"] * cost.entity_in_relation
        return work + sizes["entities"] * cost.entity

    def remedy(self, cost: Cost) -> str:
        """Return advice on how to make this evaluation cheaper."""
        if (
            self.task == "link_prediction"
            and self.kind.encoder_kind(self.settings)
            and not cost.scans_entities
        ):
            return f"Rerank a cheap model's shortlist with --set evaluate.rerank.{self.name}=transe"
        if self.task == "link_prediction_reranked":
            return "Lower evaluate.shortlist"
        return "Choose a smaller model"


def refuse_costly(evaluations: Sequence[Evaluation], settings: EvaluateSettings, split: Output) -> None:
    """Announce the slow evaluations, and refuse any that is too costly.

    Raises:
        BadInput: One would exceed `evaluate.max_hours` or the machine's memory.
    """
    with tempfile.TemporaryDirectory() as spill:
        database = Database(Resources(), Path(spill))
        for table in ("triples", "entities", "relations"):
            database.view(table, split.path / table)
        [sizes] = database.rows(
            "evaluate/sizes", split=settings.split, splits=list(VISIBLE_SPLITS[settings.split])
        )
        database.connection.close()
    declared = split.manifest.settings["kind"] == "inductive"
    is_deliberate = may_be_inductive(declared, sizes["has_context"], sizes["triples"])
    sizes["candidates"] = sizes[
        "own_entities" if is_deliberate and not sizes["meets_training"] else "entities"
    ]
    for evaluation in evaluations:
        _check(evaluation, settings, sizes)


def _check(evaluation: Evaluation, settings: EvaluateSettings, sizes: dict[str, Any]) -> None:
    cost = evaluation.cost(sizes)
    on_gpu = not cost.on_cpu and scoring_device(evaluation.settings) == "cuda"
    label = f"{evaluation.name} {evaluation.task}"

    needed = cost.bytes_per_entity * sizes["entities"]
    memories = {} if on_gpu and not cost.may_offload else {"machine": psutil.virtual_memory().total}
    memories |= {"GPU": torch.cuda.get_device_properties().total_memory} if on_gpu else {}
    holder, memory = max(memories.items(), key=lambda item: item[1])
    if needed > memory:
        raise BadInput(
            f"{label} would hold about {needed / 1e9:,.0f} GB for {sizes['entities']:,} entities, and this "
            f"{holder} has {memory / 1e9:,.0f} GB. Choose a smaller dimension or encoder."
        )
    rate = GPU_FLOPS if on_gpu else CORE_FLOPS * torch.get_num_threads()
    seconds = evaluation.flops(cost, sizes, settings.shortlist) / rate
    if seconds > settings.max_hours * 3600:
        raise BadInput(
            f"{label} would take about {_duration(seconds)} here, for {sizes['triples']:,} triples and "
            f"{sizes['candidates']:,} candidates, so nothing was trained. {evaluation.remedy(cost)}, "
            f"name other evaluate.tasks, or raise evaluate.max_hours from {settings.max_hours:g}."
        )
    if seconds > MIN_ANNOUNCED_SECONDS:
        console.print(f"{INDENT}{label} will take about {_duration(seconds)}")


def _duration(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{seconds:.0f} seconds"
