"""The `evaluate` stage: one step for each model and task, with the task's trivial baselines."""

from collections.abc import Callable
from functools import partial
from typing import Any

from kgmodels.examples import Examples
from tasks.evaluate.common import EvaluateSettings
from tasks.evaluate.replacement_detection import detect_replacements
from tasks.evaluate.wk_completion import complete_wk_graphs
from tasks.stage import Build, Step

Task = Callable[[EvaluateSettings, Any, int, Build], None]
"""Takes the settings, the model's request for examples and the seed, and sets the fact `result`."""

TASKS: dict[str, Task] = {
    "wk_completion": partial(complete_wk_graphs, False),
    "wk_completion_inductive": partial(complete_wk_graphs, True),
    "replacement_detection": partial(detect_replacements, "aliases"),
    "replacement_detection_matched": partial(detect_replacements, "matched"),
}


def evaluate_step(
    task: str, settings: EvaluateSettings, request: Examples, seed: int, inputs: dict[str, Step]
) -> Step:
    """`inputs` are the steps `parse`, `split`, `link`, `encoder` and `model`."""
    keyed = settings.model_dump() | {"seed": seed}
    return Step("evaluate", task, 1, keyed, inputs, partial(TASKS[task], settings, request, seed))
