"""Runs stages and reads their tables, without Prefect or MLflow."""

import pyarrow.parquet as pq

from flows.execution.runner import Observer, Runner
from tasks.core.step import Resources


class Strict(Observer):
    """Raises a model's error too, and checks the plan's cost as a run does."""

    def __init__(self, plan):
        self.plan = plan

    def step_finished(self, call, result):
        if call.step.stage == "split":
            self.plan.check_cost(result.output)

    def step_failed(self, call, error):
        raise error


def run(step, workspace, workers=1):
    return Runner(workspace, Resources(workers=workers)).output(step)


def run_plan(plan, workspace, wanted=lambda step, model: True):
    """The results of the plan's wanted steps."""
    runner = Runner(workspace, Resources(workers=1), [Strict(plan)])
    runner.run({step: model for step, model in plan.steps.items() if wanted(step, model)}, plan.seeds)
    return runner.results


def built(results):
    records = (done.record for done in results)
    return [(record.stage, record.model, record.name) for record in records if record.status == "ran"]


def rows(output, table):
    return [
        row for part in sorted((output.path / table).iterdir()) for row in pq.read_table(part).to_pylist()
    ]


def drops(output):
    return {row["reason"]: row["count"] for row in output.manifest.drops}
