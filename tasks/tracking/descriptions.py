"""The Markdown at the top of a run's page in MLflow: links first, and then as much lineage as fits."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from tasks.runs.lineage import Node, tree_lines

MAX_DESCRIPTION_LENGTH = 6000
LINEAGE_FILE = "lineage.txt"


@dataclass(frozen=True)
class Description:
    """A run's description, and the whole lineage for the artifact that it points to."""

    markdown: str
    lineage: str


def describe_run(trees: Sequence[Node], run: str, flow_run_url: str | None) -> Description:
    """Describe the parent run of kgloom's run `run`."""
    return _describe([], trees, run, flow_run_url)


def describe_step(tree: Node, run: str, page: Callable[[str], str], flow_run_url: str | None) -> Description:
    """Describe a step's run, with links to the runs that built its inputs. `page` gives a run's URL."""
    paragraphs = []
    if tree["made_by"] != run and tree["mlflow_run"]:
        curves = ", which has the loss curves" if tree["stage"] == "train" else ""
        built = f"[the step in run {tree['made_by']}]({page(tree['mlflow_run'])})"
        paragraphs.append(f"Cached. It was built by {built}{curves}.")
    inputs = {node["step"]: node["mlflow_run"] for node in _ancestors(tree) if node["mlflow_run"]}
    if inputs:
        paragraphs.append(
            "Made from " + " · ".join(f"[{step}]({page(made)})" for step, made in inputs.items())
        )
    return _describe(paragraphs, [tree], run, flow_run_url)


def _ancestors(tree: Node) -> Iterator[Node]:
    for node in tree["inputs"]:
        yield node
        yield from _ancestors(node)


def _describe(
    paragraphs: list[str], trees: Sequence[Node], run: str, flow_run_url: str | None
) -> Description:
    links = [f"[Open the flow run in Prefect]({flow_run_url})"] if flow_run_url else []
    lineage = "\n".join(tree_lines(trees, run))
    # Indented as code, so that a file's name stays text.
    lines = [f"{paragraph}\n" for paragraph in links + paragraphs]
    lines += (f"    {line}" for line in lineage.splitlines())
    if len(whole := "\n".join(lines)) <= MAX_DESCRIPTION_LENGTH:
        return Description(whole, lineage)
    pointer = f"The lineage below is cut short. All of it is in the artifact `{LINEAGE_FILE}`, "
    lines.insert(len(links), f"{pointer}and `kgloom lineage {run}` prints it.\n")
    return Description("\n".join(lines)[:MAX_DESCRIPTION_LENGTH].rpartition("\n")[0], lineage)
