"""The `train` stage. Its output is a model folder."""

from dataclasses import asdict
from functools import partial

from kgmodels.jobs import TrainingJob
from kgmodels.settings import TextSettings
from tasks.encoders import EncoderSource
from tasks.jobs import run_job
from tasks.stage import Build, Step
from tasks.workspace import read_json


def train_step(model: str, settings: TextSettings, seed: int, encoder: EncoderSource, examples: Step) -> Step:
    # The revision stands for the encoder, so that a moved folder retrains nothing.
    keyed = asdict(settings) | {"encoder": encoder.revision, "seed": seed}
    return Step(
        "train", model, 1, keyed, {"examples": examples}, partial(_build, model, settings, seed, encoder)
    )


def _build(model: str, settings: TextSettings, seed: int, encoder: EncoderSource, build: Build) -> None:
    job = TrainingJob(
        model=model,
        settings=asdict(settings),
        seed=seed,
        encoder=str(encoder.download()),
        revision=encoder.revision,
        examples=str(build.inputs["examples"].path),
        out=str(build.out),
        checkpoint_seconds=build.resources.checkpoint_seconds,
    )
    run_job(build, job, model)
    build.facts.update(read_json(build.out / "model.json")["training"])
