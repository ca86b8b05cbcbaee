"""The body of the Prefect flow: each step of a plan is a task, and an MLflow child run."""

import time
import traceback
from dataclasses import dataclass, field
from typing import Any

from prefect import get_run_logger, task
from prefect.artifacts import create_link_artifact, create_table_artifact
from prefect.cache_policies import NO_CACHE
from prefect.runtime import flow_run, task_run
from prefect.states import Completed, State

from flows.execution.dask_cluster import open_cluster
from flows.execution.progress_lines import step_line
from flows.orchestration.prefect_client import warnings_in_prefect
from flows.orchestration.retries import RETRY_AFTER_SECONDS, is_transient, reconcile_killed_runs
from flows.planning.plan import Plan
from flows.recipes.schema import LINKER, Recipe
from kgmodels.errors import BadInput
from tasks.core.cache import run_step
from tasks.core.progress import console
from tasks.core.step import Cluster, Output, Step
from tasks.core.workspace import Workspace
from tasks.report.step import report_step
from tasks.runs.lineage import Lineage
from tasks.runs.records import REPORT, Failure, ModelsFailed, RunRecord, StepRecord, step_label
from tasks.runs.results import collect_results, result_rows
from tasks.tracking.logged_models import log_model
from tasks.tracking.registry import register
from tasks.tracking.tracker import TrackedRun, Tracker

RETRIED: dict[str, Any] = {
    "retries": len(RETRY_AFTER_SECONDS),
    "retry_delay_seconds": RETRY_AFTER_SECONDS,
    "retry_condition_fn": lambda task, run, state: is_transient(state.data),
    # Caching is the workspace's job.
    "cache_policy": NO_CACHE,
    "persist_result": False,
}


@dataclass
class Pipeline:
    plan: Plan
    recipe: Recipe
    workspace: Workspace
    record: RunRecord
    tracker: Tracker
    rerun: str | None
    cluster: Cluster | None = None
    built: set[str] = field(default_factory=set)
    task_runs: set[str] = field(default_factory=set)
    done: dict[Step, tuple[StepRecord, Output]] = field(default_factory=dict)

    def run(self) -> None:
        """Call it inside a flow run."""
        record, tracker = self.record, self.tracker
        record.prefect_run = flow_run.id
        reconcile_killed_runs(self.workspace, tracker)
        tags = {"kgloom.run": record.run, "prefect.flow_run": flow_run.id}
        with warnings_in_prefect(), tracker.run(record.title, tags) as parent:
            record.mlflow_run = parent.id
            create_link_artifact(tracker.link(parent.id), "This run in MLflow", description="MLflow")
            parent.log_settings(record.settings)
            with open_cluster(self.recipe.resources, self.workspace) as self.cluster:
                errors = self._run_steps(parent)
            parent.log_metrics(record.metrics)
            parent.describe(self._lineage().trees(), record)
            if record.results:
                create_table_artifact(result_rows(record.results), description="Metrics")
            if self.plan.registers in self.done:
                self._register(*self.done[self.plan.registers])
            if errors and self._spared_some():
                raise ModelsFailed(" ".join(f"{found.step}: {found.error}" for found in record.failures))
            if errors:
                raise errors[0]

    def _spared_some(self) -> bool:
        """Whether some model came as far as the run was to go."""
        if list(self.plan.steps)[-1].stage == "train":
            return any(step.stage == "train" for step in self.done)
        return self._has_results()

    def _has_results(self) -> bool:
        return bool(self.record.results.keys() - {LINKER})

    def _lineage(self) -> Lineage:
        return Lineage(self.record, [(stage, output.manifest) for stage, output in self.done.values()])

    def _split(self) -> Output | None:
        """A run that only probes encoders has none."""
        return next((output for step, (_, output) in self.done.items() if step.stage == "split"), None)

    def _run_steps(self, parent: TrackedRun) -> list[Exception]:
        """A model's failure stops only the steps that need it."""
        ends: dict[Step, Output | State] = {}
        errors: list[Exception] = []
        for step, model in self.plan.steps.items():
            if step.stage == "report" and errors and self._has_results():
                step = report_step(
                    {found: self.plan.steps[found] for found in ends},
                    self.plan.seeds,
                    self.recipe.evaluate.controls,
                )
            if not all(source in ends for source in step.inputs.values()):
                continue
            label = step_label(step.stage, step.name, model, self.plan.seeds.get(step))
            try:
                ends[step] = self._run_task(step, label, {r: ends[s] for r, s in step.inputs.items()}, parent)
            except Exception as error:
                is_bad_input = isinstance(error, BadInput)
                self.record.failures.append(Failure(label, str(error), is_bad_input))
                if not model:
                    raise
                errors.append(error)
                console.print(
                    f"{'failed':>8}  {label}" + ("" if is_bad_input else f"\n{traceback.format_exc()}")
                )
            if step.stage == "split":
                self.plan.check_cost(self.done[step][1])
        return errors

    def _run_task(self, step: Step, label: str, inputs: dict[str, Any], parent: TrackedRun) -> Output | State:
        """A cached step ends in a state, which Prefect unwraps for the tasks that are given it."""

        # Prefect draws its graph from the outputs that a task is given.
        @task(name=step.stage, task_run_name=label, **RETRIED)
        def step_task(inputs: dict[str, Output]) -> Any:
            self.task_runs.add(task_run.id)
            if task_run.run_count > 1:
                console.print(f"{'again':>8}  {label}, after a fault that may have passed")
            tags = {
                "kgloom.run": self.record.run,
                "kgloom.stage": step.stage,
                "prefect.task_run": task_run.id,
            }
            with self.tracker.run(label, tags, parent) as tracked:
                stage, output = self._produce(step, inputs, tracked)
                if step.stage == "report":
                    parent.log_file(output.path / REPORT)
                else:
                    tracked.describe([self._lineage().tree(stage, output.manifest)], self.record)
            self._note(step, stage, output)
            get_run_logger().info(
                "%s. In MLflow: %s", step_line(stage, output).strip(), self.tracker.link(tracked.id)
            )
            return output if stage.status == "ran" else Completed(name="Cached", data=output)

        return step_task(inputs)

    def _produce(
        self, step: Step, inputs: dict[str, Output], tracked: TrackedRun
    ) -> tuple[StepRecord, Output]:
        tracked.log_settings(step.settings)
        tracked.log_inputs(inputs)
        started = time.perf_counter()
        output, built = run_step(
            step,
            inputs,
            self.workspace,
            self.recipe.resources,
            # Models that share examples must not each redo them.
            rerun=step.stage == self.rerun and step.key(inputs) not in self.built,
            origin=self.record.origin | {"mlflow_run": tracked.id},
            log_metrics=tracked.log_metrics,
            cluster=self.cluster,
        )
        self.built.add(output.manifest.key)
        model = self.plan.steps.get(step)
        seconds, logged = round(time.perf_counter() - started, 3), None
        if step.stage == "train" and model:
            logged = log_model(
                tracked.client, self.tracker.experiment, tracked.id, model, output, self._split()
            )
        stage = StepRecord(
            stage=step.stage,
            name=step.name,
            model=model,
            status="ran" if built else "cached",
            seconds=seconds,
            path=output.path.relative_to(self.workspace.root).as_posix(),
            seed=self.plan.seeds.get(step),
            mlflow_model=logged,
        )
        scored = self.done[step.inputs["model"]][0].mlflow_model if "model" in step.inputs else None
        tracked.log_output(output, stage.status, scored)
        return stage, output

    def _note(self, step: Step, stage: StepRecord, output: Output) -> None:
        self.done[step] = stage, output
        self.record.stages = [stage for stage, _ in self.done.values()]
        self.record.results = collect_results(
            (done.model, done.name, done.seed, found.manifest.facts["result"])
            for done, found in self.done.values()
            if done.model and "result" in found.manifest.facts
        )
        self.record.gains = output.manifest.facts.get("gains", [])
        self.record.save(self.workspace)
        console.print(step_line(stage, output))

    def _register(self, training: StepRecord, output: Output) -> None:
        name = str(self.recipe.registry.name)

        @task(name="register", task_run_name=f"register {name}", **RETRIED)
        def register_model(model: Output) -> None:
            self.task_runs.add(task_run.id)
            split = self._split()
            assert split
            with self.workspace.lock("registry"):
                found = register(self.tracker.client, name, str(training.mlflow_model), model, split)
            self.record.registered = found
            verdict = "the champion" if found["champion"] else "not the champion"
            get_run_logger().info(
                line := f"{name} version {found['version']} is {verdict}: {found['reason']}."
            )
            console.print(line)

        register_model(output)
