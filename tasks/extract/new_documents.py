"""Links documents that are not a run's own, with that run's linker."""

from functools import partial

import pyarrow as pa

from tasks.core.database import open_database
from tasks.core.progress import INDENT, console
from tasks.core.shards import ShardResult, run_shards
from tasks.core.step import Output, Step, StepContext
from tasks.core.workspace import Workspace
from tasks.extract.reuse import Reuse, earlier_outputs
from tasks.link.documents import document_shards, shard_documents
from tasks.link.step import link_documents

PARSED_TABLES = ("documents", "links", "given_mentions")


def new_links_step(workspace: Workspace, parse: Step, link: Step, split: Step, run_parse: Output) -> Step:
    """Return the step that links the documents of `parse`. `run_parse` holds those that `link` has linked."""
    inputs = {"parse": parse, "linker": link, "split": split}
    return Step("link", "documents", 1, {}, inputs, partial(_build, workspace, run_parse))


def _build(workspace: Workspace, run_parse: Output, context: StepContext) -> None:
    link, parse = context.inputs["linker"], context.inputs["parse"]
    with open_database(context) as database:
        for table in PARSED_TABLES:
            database.view(table, run_parse.path / table)
        database.keep("run_fingerprints", "extract/link_fingerprints")
        for table in PARSED_TABLES:
            database.view(table, parse.path / table)
        database.write(context.out / "fingerprints", "extract/link_fingerprints")
        reuse = Reuse(database, ["mentions", "sentences"])
        reuse.take(link.path, "run_fingerprints")
        for output in earlier_outputs(workspace, "link", "linker", link.manifest.digest):
            reuse.take(output.path)
        pending, fresh = reuse.pending, None
        console.print(
            f"{INDENT}linking {pending['count']:,} of {parse.manifest.rows['documents']:,} documents"
        )
        if pending["count"]:
            database.connection.table("pending").create_view("document_splits", replace=True)
            database.keep("gold_spans", "link/gold_spans")
            shards, total = document_shards(database, ["test"])
            fresh = run_shards(
                context, f"link {pending['digest']}", partial(_link, link), shards, total, "rows"
            )
        reuse.publish(context, fresh)


def _link(link: Output, shard: pa.Table) -> ShardResult:
    return link_documents(link, shard_documents(shard))
