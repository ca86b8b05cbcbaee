"""The Prefect flow: each step of a plan is a task, and an MLflow child run."""

import logging
import time
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from prefect import flow, get_client, get_run_logger, task
from prefect.artifacts import create_table_artifact
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.filters import FlowRunFilter, FlowRunFilterId
from prefect.logging.handlers import APILogHandler
from prefect.runtime import flow_run, task_run
from prefect.states import Completed, State

from flows.display import show_stage
from flows.plan import Plan
from tasks.logged_models import log_model
from tasks.results import collect_results, result_rows
from tasks.runs import REPORT, RunRecord, StageRecord, step_label
from tasks.stage import Output, Resources, Step, produce
from tasks.tracking import TrackedRun, Tracker
from tasks.workspace import Workspace

RECORDING_SECONDS = 30

log = logging.getLogger("kgloom")


@dataclass
class Pipeline:
    plan: Plan
    workspace: Workspace
    resources: Resources
    record: RunRecord
    tracker: Tracker
    rerun: str | None
    built: set[str] = field(default_factory=set)
    tasks_started: int = 0
    split: Output | None = None
    results: list[tuple[str, str, int | None, dict[str, Any]]] = field(default_factory=list)

    def run(self) -> None:
        record = self.record
        started = time.perf_counter()

        @flow(name="kgloom", flow_run_name=f"{record.recipe} {record.run}", persist_result=False)
        def run_recipe() -> None:
            self._run_steps()

        try:
            record.save(self.workspace)
            run_recipe()
            record.status = "finished"
        finally:
            if record.status == "running":
                record.status = "failed"
            record.seconds = round(time.perf_counter() - started, 3)
            record.save(self.workspace)
            self._await_recording()

    def _run_steps(self) -> None:
        record = self.record
        record.prefect_run = flow_run.id
        tags = {"kgloom.run": record.run, "prefect.flow_run": flow_run.id}
        with self.tracker.run(f"{record.recipe} {record.run}", tags) as parent:
            record.mlflow_run = parent.id
            get_run_logger().info("MLflow run: %s", parent.id)
            parent.log_settings(record.settings)
            ends: dict[Step, Output | State] = {}
            for step in self.plan.steps:
                ends[step] = self._run_task(step, {role: ends[s] for role, s in step.inputs.items()}, parent)
                output = record.stages[-1].output(self.workspace)
                if step.stage == "split":
                    self.split = output
                    self.plan.check_cost(output)
                if step.stage == "report":
                    parent.log_file(output.path / REPORT)
            parent.log_metrics(record.metrics)
            if record.results:
                create_table_artifact(
                    result_rows(record.results), description=f"Metrics. MLflow run: {parent.id}"
                )

    def _run_task(self, step: Step, inputs: dict[str, Any], parent: TrackedRun) -> Output | State:
        """A cached step ends in a state, which Prefect unwraps for the tasks that are given it."""
        label = step_label(step.stage, step.name, self.plan.steps[step], self.plan.seeds.get(step))

        # Prefect draws its graph from the outputs that a task is given. Caching is the workspace's job.
        @task(name=step.stage, task_run_name=label, cache_policy=NO_CACHE, persist_result=False)
        def run_step(inputs: dict[str, Output]) -> Any:
            self.tasks_started += 1
            tags = {
                "kgloom.run": self.record.run,
                "kgloom.stage": step.stage,
                "prefect.task_run": task_run.id,
            }
            with self.tracker.run(label, tags, parent) as tracked:
                get_run_logger().info("MLflow run: %s", tracked.id)
                output, built = self._produce(step, inputs, tracked)
            return output if built else Completed(name="Cached", data=output)

        return run_step(inputs)

    def _produce(self, step: Step, inputs: dict[str, Output], tracked: TrackedRun) -> tuple[Output, bool]:
        tracked.log_settings(step.settings)
        tracked.log_inputs(inputs)
        started = time.perf_counter()
        output, built = produce(
            step,
            inputs,
            self.workspace,
            self.resources,
            # Models that share examples must not each redo them.
            rerun=step.stage == self.rerun and step.key(inputs) not in self.built,
            origin={"run": self.record.run, "mlflow_run": tracked.id},
            log_metrics=tracked.log_metrics,
        )
        self.built.add(output.manifest.key)
        model = self.plan.steps[step]
        seconds, logged = round(time.perf_counter() - started, 3), None
        if step.stage == "train" and model and self.split:
            logged = log_model(tracked.client, self.tracker.experiment, tracked.id, model, output, self.split)
        stage = StageRecord(
            stage=step.stage,
            name=step.name,
            model=model,
            status="ran" if built else "cached",
            seconds=seconds,
            path=output.path.relative_to(self.workspace.root).as_posix(),
            seed=self.plan.seeds.get(step),
            mlflow_model=logged,
        )
        tracked.log_output(output, stage.status)
        self.record.stages.append(stage)
        if model and "result" in output.manifest.facts:
            self.results.append((model, step.name, stage.seed, output.manifest.facts["result"]))
            self.record.results = collect_results(self.results)
        self.record.save(self.workspace)
        show_stage(stage, output)
        return output, built

    def _await_recording(self) -> None:
        """Logs and task runs reach the server some time later. Leaving earlier could lose them."""
        if not self.record.prefect_run:
            return
        APILogHandler().flush()
        own = FlowRunFilter(id=FlowRunFilterId(any_=[UUID(self.record.prefect_run)]))
        deadline = time.monotonic() + RECORDING_SECONDS
        with get_client(sync_client=True) as client:
            while time.monotonic() < deadline:
                runs = client.read_task_runs(flow_run_filter=own)
                if sum(run.state is not None and run.state.is_final() for run in runs) >= self.tasks_started:
                    return
                time.sleep(0.2)
        log.warning("Prefect's server has not recorded every task run. The results are not affected.")
