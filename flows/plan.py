"""From a recipe to its steps, in the order in which they run."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from flows.recipe import LINKER, ModelChoice, Recipe
from kgmodels.devices import choose_device
from kgmodels.errors import BadInput, nearest
from kgmodels.model import model_class
from tasks.encoders import EncoderSource, encoder_step, resolve_encoder
from tasks.evaluate import evaluate_step
from tasks.examples import examples_step
from tasks.graph import graph_step
from tasks.link import link_step, linking_evaluation_step
from tasks.parse import parse_step
from tasks.split import split_step
from tasks.stage import STAGES, Output, Step, find
from tasks.train import train_step
from tasks.workspace import Workspace


@dataclass
class Plan:
    steps: dict[Step, str | None] = field(default_factory=dict)
    """Each step, and the model that it is for."""
    models: dict[str, ModelChoice] = field(default_factory=dict)
    encoders: dict[str, EncoderSource] = field(default_factory=dict)

    def add(self, step: Step, model: str | None = None) -> Step:
        for source in step.inputs.values():
            if source not in self.steps:
                self.add(source)
        self.steps[step] = model
        return step

    def cached(self, workspace: Workspace, rerun: str | None) -> dict[Step, Output]:
        """The steps that are sure to be reused. Another may be too, if its inputs come out unchanged."""
        outputs: dict[Step, Output] = {}
        for step in self.steps:
            if step.stage != rerun and all(source in outputs for source in step.inputs.values()):
                key = step.key({role: outputs[source] for role, source in step.inputs.items()})
                if output := find(workspace, key):
                    outputs[step] = output
        return outputs

    def downloads(self) -> list[str]:
        return [name for name, source in self.encoders.items() if source.on_hub and not source.has_weights]


def make_plan(
    recipe: Recipe, workspace: Workspace, models: Sequence[str] | None = None, until: str = STAGES[-1]
) -> Plan:
    last = stage_number(until, "--until")
    choices = recipe.choose_models(models)
    if last < STAGES.index("examples"):
        choices = {}
    plan = Plan(models=choices)
    graph_alone = recipe.graph.path and not recipe.corpus.path and not choices
    parse = None if graph_alone else parse_step(recipe.corpus, workspace)
    graph = graph_step(recipe.graph, parse, workspace)
    split = plan.add(split_step(recipe.split, recipe.seed, graph, parse))
    if parse:
        link = link_step(recipe.link, parse, graph, split)
        held_out = recipe.evaluate.split
        plan.add(
            linking_evaluation_step(recipe.link, held_out, recipe.seed, link, parse, graph, split), LINKER
        )
        _add_models(plan, recipe, {"parse": parse, "split": split, "link": link}, workspace)

    in_order = sorted(plan.steps, key=lambda step: STAGES.index(step.stage))
    plan.steps = {step: plan.steps[step] for step in in_order if STAGES.index(step.stage) <= last}
    return plan


def stage_number(stage: str, flag: str) -> int:
    if stage not in STAGES:
        raise BadInput(f"{flag}: there is no stage '{stage}'. {nearest(stage, STAGES)}")
    return STAGES.index(stage)


def _add_models(plan: Plan, recipe: Recipe, corpus: dict[str, Step], workspace: Workspace) -> None:
    fetches: dict[str, Step] = {}
    for name, choice in plan.models.items():
        kind, settings = model_class(choice.model), choice.settings
        choose_device(settings.device)
        if settings.encoder not in fetches:
            plan.encoders[settings.encoder] = resolve_encoder(settings.encoder, workspace)
            fetches[settings.encoder] = encoder_step(plan.encoders[settings.encoder])
        inputs = corpus | {"encoder": fetches[settings.encoder]}
        request = kind.examples(settings)
        examples = plan.add(examples_step(request, recipe.seed, inputs), name)
        encoder = plan.encoders[settings.encoder]
        model = plan.add(train_step(choice.model, settings, recipe.seed, encoder, examples), name)
        for task in kind.tasks:
            plan.add(
                evaluate_step(task, recipe.evaluate, request, recipe.seed, inputs | {"model": model}), name
            )
