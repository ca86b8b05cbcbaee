"""The `extract` stage: the extractor reads every document, and its readings are pooled into facts."""

from tasks.core.step import Step, StepContext
from tasks.core.workspace import Workspace


def extract_step(
    workspace: Workspace, inputs: dict[str, Step], confidence: dict[str, float] | None = None
) -> Step:
    """Return the step that extracts facts from linked documents.

    Args:
        workspace: Where earlier outputs are found, whose documents need not be read again.
        inputs: The steps `parse`, `link`, `split`, `encoder`, `model` and, optionally, `graph_model`.
        confidence: For new documents, that of the run's own extraction.
    """

    def build(context: StepContext) -> None:
        # Imported late: planning a run needs neither pandas nor the model.
        from tasks.extract.build import extract_facts

        extract_facts(workspace, confidence, context)

    return Step("extract", "extractions", 1, {"confidence": confidence} if confidence else {}, inputs, build)
