"""Every model and probe, from a recipe to its results, on a pretend CUDA device."""

import json
import math
import random
from dataclasses import fields

import pytest
import torch
import transformers

from flows.planning.plan import make_plan
from flows.recipes.schema import Recipe
from kgmodels.base.graph_model import GraphModel
from kgmodels.persistence import read_card
from kgmodels.registry import model_class, model_names
from tasks.core.workspace import Workspace
from tests.support.corpora import VERBS, agents, write_source
from tests.support.jobs import jobs_in_process
from tests.support.pretend_gpu import pretend_gpu
from tests.support.stages import run_plan

BRIEF = {"max_steps": 2, "batch_size": 6, "micro_batch_size": 3, "max_length": 32}
BRIEF |= {"replicas": 1, "min_tokens": 1, "ranker_triples": 2, "filters": 4, "device": "cuda"}
DOCUMENTS, TRIPLES, TYPES = agents(12)


def brief(name, **values):
    known = {field.name for field in fields(model_class(name).Settings)}
    return {key: value for key, value in BRIEF.items() if key in known} | values


@pytest.fixture(scope="module")
def run(tmp_path_factory, encoders):
    """Runs a recipe. All share a workspace, so the data stages run once."""
    folder = tmp_path_factory.mktemp("gpu")
    source = write_source(folder / "source", DOCUMENTS, triples=TRIPLES, types=TYPES)
    data = {
        "corpus": {"path": str(source / "corpus.jsonl")},
        "graph": {"path": str(source)},
        "split": {"valid": 0.15, "test": 0.15, "valid_documents": 0.15, "test_documents": 0.3},
        "encoder": str(encoders["bert"]),
    }

    def results(name, **recipe):
        workspace = Workspace(folder / "work")
        plan = make_plan(Recipe.model_validate(data | recipe), workspace, [name], until="evaluate")
        with jobs_in_process():
            done = run_plan(plan, workspace, lambda _, model: model != "linker")
        outputs = {step: one.output for step, one in done.items() if plan.steps[step] == name}
        [trained] = (output for step, output in outputs.items() if step.stage == "train")
        found = {
            step.name: output.manifest.facts["result"]
            for step, output in outputs.items()
            if step.stage == "evaluate"
        }
        return read_card(trained.path), found

    return results


@pytest.fixture(autouse=True)
def no_kernels_from_the_hub(monkeypatch):
    def set_use_kernels(network, use_kernels, *_, **__):
        assert not use_kernels, "transformers would download native code"

    monkeypatch.setattr(transformers.PreTrainedModel, "set_use_kernels", set_use_kernels)


def assert_all_finite(results):
    for task, found in results.items():
        assert math.isfinite(found["metrics"][found["main"]]), task


@pytest.mark.parametrize("name", [name for name in model_names() if model_class(name).is_trained])
def test_it_trains_and_is_evaluated_in_fp16(run, name):
    """fp16 is the stricter half precision: it mixes types as bf16 does, and it also overflows."""
    kind = model_class(name)
    uses_gpu = hasattr(kind.Settings, "device")
    models = {name: brief(name, **({"precision": "auto"} if uses_gpu else {}))}
    if kind.starts_from:
        models[kind.starts_from] = brief(kind.starts_from)
    with pretend_gpu(has_bf16=False) as gpu:
        card, results = run(name, models=models)
    assert results.keys() == set(kind.tasks)
    assert_all_finite(results)
    if uses_gpu:
        assert (card["training"]["device"], card["training"]["precision"]) == ("cuda", "fp16")
        assert gpu.computed[torch.float32]
    if issubclass(kind, GraphModel) and "triple_classification" in kind.tasks:
        assert card["calibration"]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("kepler", {"variant": "cond", "negative_source": "in_batch", "gradient_checkpointing": True}),
        ("colake", {"entities_on_cpu": True, "gradient_checkpointing": True}),
    ],
)
def test_the_ways_to_save_memory_work_in_bf16(run, name, values):
    with pretend_gpu() as gpu:
        card, results = run(name, models={name: brief(name, **values)})
    assert card["training"]["precision"] == "bf16" and gpu.computed[torch.bfloat16]
    assert_all_finite(results)


def write_probes(folder):
    """Write a small data set for each probe, and return the recipe's section."""
    rng = random.Random(0)
    templates = [{"relation": relation, "template": f"[X] {verb} [Y] ."} for relation, verb in VERBS.items()]
    files = {"lama/relations.jsonl": "\n".join(map(json.dumps, templates))}
    for relation in VERBS:
        facts = ({"sub_label": head, "obj_label": tail} for head, r, tail in TRIPLES if r == relation)
        files[f"lama/TREx/{relation}.jsonl"] = "\n".join(map(json.dumps, facts))
    lines = "".join(f"x\t{n % 2}\t\t{tail} {n}\n" for n, (_, _, tail) in enumerate(TRIPLES))
    files |= {"glue/train.tsv": lines, "glue/dev.tsv": lines}
    typed = [{"sent": f"{h} and {t}", "start": 0, "end": len(h), "labels": [r]} for h, r, t in TRIPLES]
    files["typing/test.json"] = json.dumps(typed)
    ends = {"h": ["", "Q1", [[0]]], "t": ["", "Q2", [[2]]]}
    relations = {
        a: [{"tokens": [a, *rng.choices("abcdef", k=3)]} | ends for _ in range(8)] for a in "abcdefghijkl"
    }
    files["fewrel/val_wiki.json"] = json.dumps(relations)
    articles = [
        {
            "title": str(n),
            "paragraphs": [
                {
                    "context": f"{tail} and {head}",
                    "qas": [{"id": n, "question": head, "answers": [{"text": tail, "answer_start": 0}]}],
                }
            ],
        }
        for n, (head, _, tail) in enumerate(TRIPLES)
    ]
    files["squad/dev.json"] = json.dumps({"data": articles})
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)
    paths = {"fact_completion": "lama/TREx", "lama": "lama/TREx", "glue": "glue", "entity_typing": "typing"}
    paths |= {"few_shot": "fewrel", "question_answering": "squad"}
    probes = {name: {"path": str(folder / path)} for name, path in paths.items()}
    probes["few_shot"] |= {"ways": 2, "training_episodes": 4, "episodes": 4}
    return probes


@pytest.mark.parametrize("name", ["untouched", "wklm", "colake"])
def test_the_probes_run(run, tmp_path, name):
    """A model with a head or nodes of its own takes only the probes that may use those."""
    probes = write_probes(tmp_path)
    own = {"wklm": ["fact_completion"], "colake": ["fact_completion", "entity_typing"]}
    probes = {probe: probes[probe] for probe in own.get(name, probes)}
    tuning = {"max_steps": 2, "repeats": 1, "batch_size": 4, "device": "cuda"}
    evaluate = {"tasks": ["probes"], "fine_tuning": tuning}
    with pretend_gpu(has_bf16=False) as gpu:
        _, results = run(name, models={name: brief(name)}, probes=probes, evaluate=evaluate)
    assert results.keys() == probes.keys() and gpu.computed[torch.float32]
    assert_all_finite(results)
