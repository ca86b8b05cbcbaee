"""The `report` stage: one self-contained HTML page. It depends on the run's outputs alone."""

from collections.abc import Mapping, Sequence
from functools import partial
from importlib.metadata import version

from jinja2 import Environment, PackageLoader, StrictUndefined

from tasks.core.database import open_database
from tasks.core.step import Step, StepContext, hash_json
from tasks.probes.comparisons import gains
from tasks.report import samples, statistics
from tasks.report.statistics import Done
from tasks.runs.records import REPORT, step_label
from tasks.runs.results import format_metric, signed

Roles = dict[str, tuple[str | None, int | None]]
"""Each input's model and seed."""


def report_step(
    steps: Mapping[Step, str | None], seeds: Mapping[Step, int], controls: Sequence[str] = ()
) -> Step:
    """`steps` are all the run's others, each with its model."""
    inputs: dict[str, Step] = {}
    for step, model in steps.items():
        label = step_label(step.stage, step.name, model, seeds.get(step))
        inputs[f"{label} {len(inputs)}" if label in inputs else label] = step
    roles = {role: (steps[step], seeds.get(step)) for role, step in inputs.items()}
    # A digest leaves out the settings, which the page shows too.
    shown = hash_json([[role, step.settings] for role, step in inputs.items()])
    return Step(
        "report",
        "report",
        1,
        {"settings": shown, "controls": list(controls)},
        inputs,
        partial(_build, roles, controls),
    )


def _build(roles: Roles, controls: Sequence[str], context: StepContext) -> None:
    done = [Done(output, *roles[role]) for role, output in context.inputs.items()]
    with open_database(context) as database:
        sections = statistics.sections(done, database) | samples.sections(done, database)
    found = context.facts["gains"] = gains(((str(one.model), one.output) for one in done), controls)
    sections["gains"] = statistics.gain_tables(found)
    templates = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"figure": format_metric, "signed": signed, "count": "{:,}".format}
    page = templates.get_template("page.html").render(sections, version=version("kgloom"))
    (context.out / REPORT).write_text(page, encoding="utf-8")
