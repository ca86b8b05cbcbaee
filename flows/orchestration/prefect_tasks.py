"""The observer that runs each step as a Prefect task."""

from dataclasses import dataclass, field, replace
from typing import Any

from prefect import get_run_logger, task
from prefect.context import TaskRunContext
from prefect.states import Completed

from flows.execution.console import step_line
from flows.execution.runner import Execute, Observer, StepCall, StepResult
from flows.orchestration.retries import RETRIED
from tasks.core.progress import console, progress_copied_to
from tasks.core.step import Step


class Edge:
    """A task's return value. Prefect draws its graph from the values that each task is given."""


@dataclass
class PrefectTasks(Observer):
    """Adds retries, logs and the graph of steps in Prefect's UI. Use it inside a flow run."""

    edges: dict[Step, Any] = field(default_factory=dict)
    started: int = 0
    """The number of task runs."""

    def wrap(self, call: StepCall, execute: Execute) -> StepResult:
        results: list[StepResult] = []

        @task(name=call.step.stage, task_run_name=literal(call.label), **RETRIED)
        def step_task(inputs: dict[str, Edge]) -> Any:
            context = TaskRunContext.get()
            assert context
            task_run, logger = context.task_run, get_run_logger()
            if task_run.run_count > 1:
                console.print(f"{'again':>8}  {call.label}, after an error that may have passed")
            with progress_copied_to(logger.info):
                results.append(result := execute(replace(call, tags={"prefect.task_run": str(task_run.id)})))
            logger.info("%s. In MLflow: %s", step_line(result).strip(), result.url)
            if result.record.status == "ran":
                return Edge()
            # The graph shows only names, and gives every completed state one colour.
            task_run.name = f"{call.label} (cached)"
            return Completed(name="Cached", data=Edge())

        self.started += 1
        inputs = {role: self.edges[source] for role, source in call.step.inputs.items()}
        self.edges[call.step] = step_task(inputs)
        return results[-1]


def literal(name: str) -> str:
    """Escape a run's name, which Prefect reads as a format string."""
    return name.replace("{", "{{").replace("}", "}}")
