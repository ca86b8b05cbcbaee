"""Runs graph recipes in this process, and ranks the slow and obvious way."""

import itertools
import random
from dataclasses import dataclass, field

import yaml
from scipy.stats import rankdata

from flows.planning.plan import make_plan
from flows.recipes.loader import load_recipe
from tasks.core.step import STAGES
from tests.support.corpora import write_source
from tests.support.stages import built, run_plan

TRANSE = {"dimension": 4, "epochs": 1, "device": "cpu", "precision": "fp32"}


def rank_of(gold, scores):
    """`scores` maps the gold answer and its rivals to their scores."""
    return float(rankdata([-score for score in scores.values()])[list(scores).index(gold)])


def completed(triple, side, answer):
    place = ("head", "relation", "tail").index(side)
    return (*triple[:place], answer, *triple[place + 1 :])


def answer_of(triple, side):
    return triple[("head", "relation", "tail").index(side)]


def rivals_of(triple, side, candidates, facts):
    return [one for one in candidates if completed(triple, side, one) not in {triple, *facts}]


def slow_rank(triple, side, candidates, facts, score):
    gold = answer_of(triple, side)
    asked = [gold, *rivals_of(triple, side, candidates, facts)]
    return rank_of(gold, {one: score(completed(triple, side, one)) for one in asked})


def entities_of(triples):
    return sorted({entity for head, _, tail in triples for entity in (head, tail)})


def random_triples(count, entities=12, prefix="e", seed=0):
    names = [f"{prefix}{number}" for number in range(entities)]
    return random.Random(seed).sample(list(itertools.product(names, ["r0", "r1", "r2"], names)), count)


def write_recipe(file, source, **recipe):
    defaults = {"graph": {"path": str(source)}, "models": {"frequency": None}}
    file.write_text(yaml.safe_dump(defaults | recipe))
    return str(file)


@dataclass
class Run:
    outputs: dict = field(default_factory=dict)
    """By model and the step's name. A model's training is under "train"."""
    built: list = field(default_factory=list)

    def result(self, task, model="frequency"):
        return self.outputs[model, task].manifest.facts["result"]

    def metrics(self, task, model="frequency"):
        return self.result(task, model)["metrics"]


class Graphs:
    def __init__(self, folder, workspace):
        self.folder, self.workspace, self.numbers = folder, workspace, itertools.count()

    def source(self, **tables):
        return write_source(self.folder / f"source {next(self.numbers)}", [], **tables)

    def plan(self, source, *assignments, until="evaluate", **recipe):
        file = write_recipe(self.folder / "recipe.yaml", source, **recipe)
        return make_plan(load_recipe(file, assignments), self.workspace, until=until)

    def run(self, source, *assignments, stop_at=None, **recipe):
        plan, stages = self.plan(source, *assignments, **recipe), STAGES[: STAGES.index(stop_at or "report")]
        results = run_plan(plan, self.workspace, lambda step, _: not stop_at or step.stage in stages)
        outputs = {
            (done.record.model, "train" if step.stage == "train" else step.name): done.output
            for step, done in results.items()
        }
        return Run(outputs, built(results.values()))
