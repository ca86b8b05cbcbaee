"""The trainer of every model. Accelerate's state is global, so each training runs in its own process."""

import itertools
import math
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor
from torch.optim import Optimizer

from kgmodels.base.model import Model
from kgmodels.base.settings import TrainingSettings
from kgmodels.data.example_stream import ExampleStream
from kgmodels.errors import BadInput
from kgmodels.runtime import distributed
from kgmodels.runtime.devices import choose_device, choose_precision
from kgmodels.training.batching import MicroBatch, count_targets, micro_batches, prefetched
from kgmodels.training.checkpoint import Progress, load_checkpoint, save_checkpoint

CURVE_POINTS = 200
VALIDATIONS = 10
VALIDATION_EXAMPLES = 2048

Report = Callable[[dict[str, Any]], None]
"""Takes events: `start` (total, done, unit), `advance` (an amount) and `metrics` (with a step)."""


def learning_rate_factor(settings: TrainingSettings, step: int, steps: int) -> float:
    """Return the schedule's multiplier of the learning rate at a step, counted from 0."""
    warmup = math.ceil(settings.warmup * steps)
    if step < warmup:
        return (step + 1) / warmup
    return (steps - step) / (steps - warmup) if settings.schedule == "linear" else 1.0


class Trainer:
    """Trains a model with gradient accumulation, mixed precision, checkpoints and data parallelism."""

    def __init__(self, model: Model, examples: Path, seed: int, report: Report, component: str = "") -> None:
        """Set up the training. `component` names a model within a larger one, in its progress and metrics."""
        from accelerate import Accelerator  # Planning a run imports this module, and trains nothing.

        self.model, self.seed, self.report, self.component = model, seed, report, component
        self.settings = settings = model.settings
        table = model.examples(settings).table
        self.training = ExampleStream(examples / table, model.columns, settings.batch_size, seed)
        self.validation = ExampleStream(examples / f"valid_{table}", model.columns, settings.batch_size, seed)

        self.device = choose_device(settings.device)
        self.precision = choose_precision(settings.precision, self.device)
        self.accelerator = Accelerator(
            cpu=self.device == "cpu", mixed_precision="bf16" if self.precision == "bf16" else "no"
        )
        model.to_device(self.accelerator.device)
        self.progress = Progress()
        self._validation_batches: list[MicroBatch] | None = None
        self.optimisers = self._optimisers()
        self.peak_learning_rates = [
            (index, group_index, group["lr"])
            for index, optimiser in enumerate(self.optimisers)
            for group_index, group in enumerate(optimiser.param_groups)
        ]

    def _optimisers(self) -> list[Optimizer]:
        settings, sparse = self.settings, self.model.sparse_group()
        self.sparse = sparse["params"] if sparse else []
        tables = set(self.sparse)
        self.dense = [p for p in self.model.parameters() if p.requires_grad and p not in tables]
        groups = [
            {"params": [p for p in self.dense if p.ndim > 1], "weight_decay": settings.weight_decay},
            {"params": [p for p in self.dense if p.ndim <= 1], "weight_decay": 0.0},
        ]
        adam: dict[str, Any] = {"betas": (0.9, settings.adam_beta2), "eps": settings.adam_epsilon}
        dense = self.accelerator.prepare(
            torch.optim.Adagrad(groups, settings.learning_rate, fused=self.device == "cpu")
            if self.model.optimiser == "adagrad"
            else torch.optim.AdamW(groups, settings.learning_rate, fused=True, **adam)
        )
        # Sparse gradients cannot be clipped, so their optimiser stays outside Accelerate.
        return [dense, torch.optim.SparseAdam([sparse], **adam)] if sparse else [dense]

    def total_steps(self) -> int:
        """Return the number of optimiser steps in the whole training."""
        limit = math.inf if self.settings.max_steps is None else self.settings.max_steps
        steps = 0
        for epoch in range(self.settings.epochs):
            steps += self.training.batches_in(epoch)
            if steps >= limit:
                return int(limit)
        return steps

    def train(self, checkpoint: Path, checkpoint_seconds: float) -> dict[str, Any]:
        """Train to the end, from the checkpoint if there is one. Return the training's statistics."""
        steps = self.total_steps()
        if checkpoint.exists():
            self.progress = load_checkpoint(checkpoint, self.model, self.optimisers)
        progress, done = self.progress, self.progress.step
        note = self._hardware() + (f", resumed at step {done:,}" if done else "")
        unit = f"{self.component} steps".strip()
        self.report({"event": "start", "total": steps, "done": done, "unit": unit, "note": note})
        self._report_earlier_metrics()
        saved = time.monotonic()
        numbered = zip(
            range(done + 1, steps + 1), self.training.batches(self.settings.epochs, done), strict=False
        )
        prepared = ((step, self.prepare(rows, step)) for step, rows in numbered)
        for step, batches in prefetched(prepared, self.device):
            factor = learning_rate_factor(self.settings, step - 1, steps)
            progress.recent.append(self.step(batches, step, factor))
            progress.step = step
            self.report({"event": "advance", "amount": 1})
            if step % math.ceil(steps / CURVE_POINTS) == 0 or step == steps:
                recent, progress.recent = progress.recent, []
                means = {name: float(np.mean([losses[name] for losses in recent])) for name in recent[0]}
                learning_rate = factor * self.settings.learning_rate
                self._log(step, _loss_metrics("train", means) | {"learning_rate": learning_rate})
            if step % math.ceil(steps / VALIDATIONS) == 0 and step < steps:
                self._validate(step)
            # A finished component is saved too, since a later one may fail.
            is_due = time.monotonic() - saved >= checkpoint_seconds or (self.component and step == steps)
            if is_due and distributed.is_main_process():
                save_checkpoint(checkpoint, progress, self.model, self.optimisers)
                saved = time.monotonic()
        statistics = {"steps": steps, "examples": self.training.rows, "device": self.device}
        return statistics | {"precision": self.precision} | self._validate(steps)

    def _hardware(self) -> str:
        """Describe the device, the precision and the processes, for the progress display."""
        note, count = f"{self.device}, {self.precision}", distributed.world_size()
        busy = min(count, math.ceil(self.settings.batch_size / self.settings.micro_batch_size))
        if busy < count:
            return f"{note}, on {busy} of {count} processes: lower micro_batch_size to use all"
        return f"{note}, {count} processes" if count > 1 else note

    def _report_earlier_metrics(self) -> None:
        """Report the checkpoint's curves again, since a resumed training may be tracked as a new run."""
        by_step: dict[int, dict[str, float]] = defaultdict(dict)
        for name, points in self.progress.curves.items():
            for step, value in points:
                by_step[int(step)][name] = value
        for step in sorted(by_step):
            self.report({"event": "metrics", "step": step, "metrics": by_step[step]})

    def _log(self, step: int, metrics: dict[str, float]) -> None:
        named = {f"{self.component}_{name}".lstrip("_"): value for name, value in metrics.items()}
        for name, value in named.items():
            self.progress.curves.setdefault(name, []).append([step, value])
        self.report({"event": "metrics", "step": step, "metrics": named})

    def prepare(self, rows: pa.Table, step: int) -> list[MicroBatch]:
        """Collate a step's examples into this process's micro-batches."""
        return micro_batches(self.model, [rows], self.seed, step, 2)

    def step(self, batches: list[MicroBatch], step: int, factor: float) -> dict[str, float]:
        """Take one optimiser step at `factor` times the peak learning rate. Return the mean losses."""
        for index, group_index, peak in self.peak_learning_rates:
            self.optimisers[index].param_groups[group_index]["lr"] = peak * factor
        self.model.train()
        losses = self._mean_losses(batches, self.accelerator.backward)
        if not math.isfinite(sum(losses.values())):
            raise BadInput(f"The loss is no longer finite at step {step}. Lower the model's learning_rate.")
        distributed.all_reduce_gradients(self.dense, self.sparse)
        self.model.clip()
        if self.settings.max_gradient_norm:
            self.accelerator.clip_grad_norm_(self.dense, self.settings.max_gradient_norm)
        for optimiser in self.optimisers:
            optimiser.step()
            optimiser.zero_grad()
        return losses

    @torch.no_grad()
    def _validate(self, step: int) -> dict[str, float]:
        """Log and return the validation losses, on the same examples and masks each time."""
        if not self.validation.rows:
            return {}
        self.model.eval()
        if self._validation_batches is None:
            count = math.ceil(VALIDATION_EXAMPLES / self.settings.batch_size)
            tables = itertools.islice(self.validation.batches(epochs=1), count)
            self._validation_batches = micro_batches(self.model, tables, self.seed)
        metrics = _loss_metrics("valid", self._mean_losses(self._validation_batches, lambda _: None))
        self._log(step, metrics)
        return metrics

    def _mean_losses(self, batches: list[MicroBatch], backward: Callable[[Tensor], None]) -> dict[str, float]:
        """Return each loss term's mean over all targets, accumulated over micro-batches and processes."""
        targets = count_targets(batches)
        totals: dict[str, Tensor] = {}
        for arrays, dropout_seed in batches:
            torch.manual_seed(dropout_seed)
            with self.accelerator.autocast():
                sums = self.model(self.model.tensors(arrays))
            means = {name: total.float() / max(1, targets[f"{name}_labels"]) for name, total in sums.items()}
            backward(torch.stack(list(means.values())).sum())
            totals = {name: totals.get(name, 0.0) + mean.detach() for name, mean in means.items()}
        # This is the first point at which the CPU waits for the GPU.
        found = distributed.all_gather({name: mean.item() for name, mean in totals.items()})
        return {name: sum(losses.get(name, 0.0) for losses in found) for name in found[0]}


def _loss_metrics(split: str, losses: dict[str, float]) -> dict[str, float]:
    terms = {f"{split}_{name}_loss": value for name, value in losses.items()}
    return {f"{split}_loss": sum(losses.values())} | terms
