"""Each of the demo's models on one device: examples a second, peak memory, and agreement with the CPU.

The trainer, which reads, shuffles and collates, is set against the same steps on batches held in memory.
"""

import argparse
import itertools
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from flows.execution.runner import Runner
from flows.planning.plan import make_plan
from flows.recipes.loader import load_recipe
from kgmodels.base.model import Model
from kgmodels.jobs import train as jobs
from kgmodels.training import trainer
from kgmodels.training.batching import prefetched
from tasks.core.workspace import Workspace, write_json
from tasks.train import step as train

MODELS = (
    "transe",
    "complex",
    "dkrl",
    "kgbert",
    "kgbert-relation",
    "kepler",
    "conmask",
    "bagat",
    "colake",
    "wklm",
    "mlm",
    "fusion",
)
ROUNDS, ROUND_SECONDS = 7, 1.5


class Measured(Exception):
    """Ends the job before its training."""


def time_steps(model: Model, examples: Path) -> dict[str, float]:
    """Time training steps with and without data loading, in alternating rounds on the same batches."""
    training = trainer.Trainer(model, examples, 0, lambda event: None)
    training.peak_learning_rates = [(number, place, 0.0) for number, place, _ in training.peak_learning_rates]

    def stream(count: int) -> Any:
        tables = itertools.islice(training.training.batches(epochs=count), count)
        return (training.prepare(rows, step) for step, rows in enumerate(tables))

    def seconds(batches: Any) -> float:
        started = time.perf_counter()
        for step, batch in enumerate(batches):
            training.step(batch, step, 1.0)
        return time.perf_counter() - started

    seconds(stream(2))
    count = max(4, round(ROUND_SECONDS / seconds(stream(2)) * 2))
    held = list(stream(count))
    rounds = [(seconds(prefetched(stream(count), training.device)), seconds(held)) for _ in range(ROUNDS)]
    rows = sum(rows.num_rows for rows in itertools.islice(training.training.batches(epochs=count), count))
    found = {
        "examples a second": statistics.median(rows / fed for fed, _ in rounds),
        "share of the speed in memory": statistics.median(kept / fed for fed, kept in rounds),
    }
    if training.device == "cpu":
        return found | {"peak GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9}
    found["peak GB"] = torch.cuda.max_memory_allocated() / 1e9
    losses, arrays = [], held[0].micro_batches[0].arrays
    for device in (training.device, "cpu"):
        model.eval().to_device(device)
        losses.append(sum(loss.item() for loss in model(model.tensors(arrays)).values()))
    return found | {"relative gap to the CPU's fp32 loss": abs(losses[0] / losses[1] - 1)}


def measure_model(name: str, device: str, workspace: Workspace, assignments: list[str]) -> None:
    """Print a model's training speed. Of fusion, only the first component is timed."""
    small = [] if name not in ("mlm", "kgbert-relation", "dkrl") else [f"models.{name}.max_length=64"]
    recipe = load_recipe("demo", [f"models.{name}.device={device}", *small, *assignments])
    step = next(
        step
        for step, model in make_plan(recipe, workspace, [name], "train").steps.items()
        if (step.stage, model) == ("train", name)
    )
    runner = Runner(workspace, recipe.resources)
    for needed in step.inputs.values():
        runner.output(needed)

    def run_here(context: Any, job: jobs.TrainingJob, description: str) -> None:
        write_json(context.scratch / jobs.JOB_FILE, vars(job))
        jobs.train(context.scratch, lambda event: None)

    def timed(training: jobs.JobTraining, model: Model, part: str = "") -> dict[str, Any]:
        raise Measured(time_steps(model, training.examples))

    train.run_job, jobs.JobTraining.run = run_here, timed  # type: ignore[assignment]
    try:
        runner.output(replace(step, version=0))
    except Measured as measured:
        figures = ", ".join(f"{key} {value:.4g}" for key, value in measured.args[0].items())
        print(f"{name} on {device}: {figures}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument(
        "--device", choices=["cpu", "cuda"], default="cuda" if torch.cuda.is_available() else "cpu"
    )
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="such as a larger encoder"
    )
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the workspace here, and reuse it")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = arguments.keep or Path(temporary)
        if len(arguments.models) == 1:
            measure_model(arguments.models[0], arguments.device, Workspace(folder), arguments.set)
            return
        # A process for each, so that its peak is its own.
        for name in arguments.models:
            flags = [
                f"--device={arguments.device}",
                f"--keep={folder}",
                *(f"--set={one}" for one in arguments.set),
            ]
            subprocess.run([sys.executable, "-m", "benchmarks.training", name, *flags], check=True)


if __name__ == "__main__":
    main()
