"""Builds the stage's tables: `readings`, the facts in `extractions`, and their `evidence`."""

from dataclasses import asdict
from functools import partial

import pandas as pd
import pyarrow as pa

from kgmodels.data.example_specs import LinkedPassages
from kgmodels.models.extractor.confidence import Confidence
from kgmodels.models.extractor.features import statements
from kgmodels.models.extractor.model import Extractor
from kgmodels.models.extractor.tables import COVERING_SPLITS, READINGS, VALUES
from tasks.core.database import Database, open_database
from tasks.core.progress import INDENT, console
from tasks.core.shards import run_shards, text_shards
from tasks.core.step import StepContext
from tasks.core.workspace import Workspace
from tasks.examples.linked_passages import PassageCutter
from tasks.examples.tokenization import EncoderTokenizer
from tasks.extract.graph_scores import with_graph_scores
from tasks.extract.reuse import Reuse, earlier_outputs
from tasks.extract.worker import open_extractor, read_shard

SHARD_CHARACTERS = 100_000
MIN_CONFIDENCE = 0.01
MAX_EVIDENCE = 5
MIN_EVIDENCE_SHARE = 0.25
"""Further evidence needs this share of the probability of a fact's best."""
EVIDENCE_CHARACTERS = 1000
"""A passage that is this much longer must be e times as probable to come first."""


def extract_facts(workspace: Workspace, fitted: dict[str, float] | None, context: StepContext) -> None:
    """Read the documents that no earlier step has read, and pool all readings."""
    model = open_extractor(context.inputs["model"].path)
    with open_database(context) as database:
        _write_readings(workspace, not fitted, model, context, database)
        _write_facts(model, Confidence(**fitted) if fitted else None, context, database)


def _write_readings(
    workspace: Workspace, is_training_corpus: bool, model: Extractor, context: StepContext, database: Database
) -> None:
    trained = context.inputs["model"]
    database.write(context.out / "fingerprints", "extract/reading_fingerprints")
    reuse = Reuse(database, [READINGS])
    if is_training_corpus:
        database.keep("trained_fingerprints", "extract/trained_fingerprints", readings=READINGS)
        reuse.take(trained.path, "trained_fingerprints")
    else:
        for output in earlier_outputs(workspace, "extract", "model", trained.manifest.digest):
            reuse.take(output.path)
    pending, request = reuse.pending, model.examples(model.settings)
    assert isinstance(request, LinkedPassages)
    if not is_training_corpus:
        documents = context.inputs["parse"].manifest.rows["documents"]
        console.print(f"{INDENT}reading {pending['count']:,} of {documents:,} documents")
    cutter = PassageCutter(request, EncoderTokenizer.of(context.inputs["encoder"]), trained.path / VALUES)
    shards = text_shards(database.stream("examples_extractor/documents", among="pending"), SHARD_CHARACTERS)
    work = partial(read_shard, trained.path, cutter)
    reuse.publish(
        context,
        run_shards(context, f"read {pending['digest']}", work, shards, int(pending["count"]), "documents"),
    )


def _write_facts(
    model: Extractor, fitted: Confidence | None, context: StepContext, database: Database
) -> None:
    database.keep("covered_readings", "extract/covered_readings", splits=list(COVERING_SPLITS))
    readings = database.stream("extract/readings_to_pool").read_all().to_pandas()
    documents = database.stream("extract/read_documents").read_all()["document"].combine_chunks()
    relations = pa.array(model.relations["id"], pa.string())

    def with_ids(rows: pd.DataFrame, **columns: pa.Array) -> pa.Table:
        ends = {end: pa.array(rows[end], pa.string()) for end in ("head", "tail")}
        return pa.table(ends | {"relation": relations.take(rows["relation"].to_numpy())} | columns)

    found, confidence = model.candidates(readings), fitted or model.confidence
    candidates = with_ids(
        found, **{name: pa.array(found[name], pa.int32()) for name in ("documents", "covered_by")}
    )
    scores = found["score"].to_numpy()
    if "graph_model" in context.inputs:
        scores, confidence = with_graph_scores(context, found, candidates, confidence, fitted is not None)
    context.facts["confidence"] = asdict(confidence)
    database.connection.register(
        "candidates", candidates.append_column("raw_confidence", [confidence.of(scores)])
    )
    limits = {"least": MIN_CONFIDENCE, "factor": confidence.covered_factor, "uncovered": len(COVERING_SPLITS)}
    database.write(context.out / "extractions", "extract/extractions", **limits)

    stated = statements(readings)
    document = documents.take(readings["document"].to_numpy()[stated["reading"]] - 1)
    probability = pa.array(stated["probability"], pa.float64())
    database.connection.register("statements", with_ids(stated, document=document, probability=probability))
    limits = {"most": MAX_EVIDENCE, "share": MIN_EVIDENCE_SHARE, "characters": EVIDENCE_CHARACTERS}
    database.write(context.out / "evidence", "extract/evidence", **limits)
