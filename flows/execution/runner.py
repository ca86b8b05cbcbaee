"""The one loop over steps. Prefect, MLflow, the run record and the console take part in it as observers."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from flows.execution.failures import stops_the_run
from tasks.core.cache import run_step
from tasks.core.step import Cluster, Output, Resources, Step
from tasks.core.workspace import Workspace
from tasks.runs.records import StepRecord, step_label

StepsByModel = Mapping[Step, str | None]
"""Steps in the order in which they run, each with the model that it is for."""


@dataclass(frozen=True)
class StepResult:
    """A finished step: its entry in the run record, and its output folder."""

    record: StepRecord
    output: Output
    url: str | None = None
    """Its page in the tracking UI."""


@dataclass(frozen=True)
class StepCall:
    """A step that is about to run. A wrapper may hand on a changed copy."""

    step: Step
    model: str | None
    seed: int | None
    inputs: Mapping[str, StepResult]
    origin: Mapping[str, str]
    """Written into the manifest, if the step is built."""
    tags: Mapping[str, str] = field(default_factory=dict)
    """For the step's run in the tracking store."""
    log_metrics: Callable[[dict[str, float], int], None] = lambda metrics, step: None

    @property
    def label(self) -> str:
        return step_label(self.step.stage, self.step.name, self.model, self.seed)

    @property
    def input_outputs(self) -> dict[str, Output]:
        return {role: result.output for role, result in self.inputs.items()}


Execute = Callable[[StepCall], StepResult]


class Observer:
    """Takes part in each step of a run. Override the methods that you need."""

    def wrap(self, call: StepCall, execute: Execute) -> StepResult:
        """Run the step by calling `execute`, perhaps several times. The first observer is the outermost."""
        return execute(call)

    def step_finished(self, call: StepCall, result: StepResult) -> None:
        """Called after a step was built or found in the cache. An error raised here ends the run."""

    def step_failed(self, call: StepCall, error: Exception) -> None:
        """Called after a step's last try has failed."""


@dataclass
class Runner:
    """Runs steps through the workspace's cache. It keeps no state outside itself."""

    workspace: Workspace
    resources: Resources = field(default_factory=Resources)
    observers: Sequence[Observer] = ()
    rerun: str | None = None
    """A stage whose steps are built even if they are cached."""
    cluster: Cluster | None = None
    origin: Mapping[str, str] = field(default_factory=dict)
    results: dict[Step, StepResult] = field(default_factory=dict)
    errors: dict[Step, Exception] = field(default_factory=dict)

    def run(self, steps: StepsByModel, seeds: Mapping[Step, int] | None = None) -> None:
        """Run the steps in order, and add them to `results`.

        If a model's step fails, its error goes to `errors`, and only the steps that need it are skipped.
        Any other error is raised.
        """
        execute: Execute = self._execute
        for observer in reversed(self.observers):
            execute = partial(observer.wrap, execute=execute)
        for step, model in steps.items():
            if step in self.results or any(source not in self.results for source in step.inputs.values()):
                continue
            inputs = {role: self.results[source] for role, source in step.inputs.items()}
            call = StepCall(step, model, (seeds or {}).get(step), inputs, self.origin)
            try:
                result = self.results[step] = execute(call)
            except Exception as error:
                for observer in self.observers:
                    observer.step_failed(call, error)
                if not model or stops_the_run(error):
                    raise
                self.errors[step] = error
                continue
            for observer in self.observers:
                observer.step_finished(call, result)

    def output(self, step: Step) -> Output:
        """Run one step, after all that it needs, and return its output."""
        self.run(dict.fromkeys(with_inputs(step)))
        return self.results[step].output

    def _execute(self, call: StepCall) -> StepResult:
        step, inputs, started = call.step, call.input_outputs, time.perf_counter()
        # Models that share examples must not each redo them.
        rerun = step.stage == self.rerun and step.key(inputs) not in {
            result.output.manifest.key for result in self.results.values()
        }
        output, is_built = run_step(
            step,
            inputs,
            self.workspace,
            self.resources,
            rerun=rerun,
            origin=call.origin,
            log_metrics=call.log_metrics,
            cluster=self.cluster,
        )
        record = StepRecord(
            stage=step.stage,
            name=step.name,
            model=call.model,
            status="ran" if is_built else "cached",
            seconds=round(time.perf_counter() - started, 3),
            path=output.path.relative_to(self.workspace.root).as_posix(),
            seed=call.seed,
        )
        return StepResult(record, output)


def with_inputs(step: Step) -> list[Step]:
    """List all the steps that a step needs, each once and after its own inputs, and then the step."""
    needed = (earlier for source in step.inputs.values() for earlier in with_inputs(source))
    return [*dict.fromkeys(needed), step]
