"""The steps that probes need: their data, what training saw of it, and the vocabulary that models share."""

from collections.abc import Callable
from pathlib import Path

from flows.recipes.schema import Recipe
from kgmodels.errors import BadInput
from tasks.core.step import Step
from tasks.core.workspace import Workspace
from tasks.fetch.local import local_step
from tasks.probes.contamination import exposure_step
from tasks.probes.facts import facts_step, related_facts_step
from tasks.probes.settings import Probe
from tasks.probes.step import FACT_TASKS, probe_files, probe_step


class ProbePlanner:
    """Makes the probes' steps, sharing those that several models need."""

    def __init__(self, recipe: Recipe, workspace: Workspace) -> None:
        self.recipe, self.workspace = recipe, workspace
        self._steps: dict[tuple[str, str], Step] = {}

    def _once(self, kind: str, name: str, make: Callable[[], Step]) -> Step:
        if (kind, name) not in self._steps:
            self._steps[kind, name] = make()
        return self._steps[kind, name]

    def facts(self, path: str, setting: str) -> Step:
        """Return the step that reads the probe facts at `path`."""
        return self._once("facts", path, lambda: facts_step(path, setting, self.workspace))

    def step(
        self,
        probe: Probe,
        model: Step,
        sources: dict[str, Step],
        encoders: Callable[[], list[Step]],
        corpus: Step | None,
    ) -> Step:
        """Return a probe's step.

        `sources` are the model's training data, `encoders` those of all text models, and `corpus` the run's.
        """
        inputs, files = {"model": model}, list[Path]()
        if probe.task in FACT_TASKS:
            facts = inputs["facts"] = self.facts(probe.path, f"probes.{probe.name}.path")
            if sources:
                inputs["exposure"] = self._once("exposure", probe.path, lambda: exposure_step(facts, sources))
        else:
            files = probe_files(probe)
            inputs["data"] = self._once(
                "data", probe.name, lambda: local_step(probe.name, files, self.workspace)
            )
        if probe.task == "relation_classification" and sources:
            stated = self._once("facts", probe.path, lambda: related_facts_step(files, self.workspace))
            inputs["exposure"] = self._once("exposure", probe.path, lambda: exposure_step(stated, sources))
        if probe.task == "open_domain_qa" and probe.settings.paragraphs == "corpus":
            if not corpus:
                raise BadInput(
                    f"probes.{probe.name} searches the run's corpus, and there is none. Set corpus.path, or "
                    f"set probes.{probe.name}.paragraphs to pooled, to search the questions' own paragraphs."
                )
            inputs["corpus"] = corpus
        if probe.task == "lama":
            inputs |= {f"encoder {number}": step for number, step in enumerate(encoders())}
        return probe_step(probe, files, self.recipe.evaluate.split, self.recipe.seed, inputs, self.workspace)
