"""Replacement detection on held-out documents.

Each mention is scored twice: as written, and with it alone replaced. Originals and substitutes thus share
their positions and contexts. Training never replaces two mentions in a row, and under that rule a mention's
position would give away much of its label.
"""

from functools import partial

import numpy as np
import pyarrow as pa

from kgmodels.data.example_specs import Examples, Substitutes
from kgmodels.data.parquet import read_table
from kgmodels.scoring.metrics import auc, bootstrap_interval
from tasks.core.database import open_database
from tasks.core.drops import Drops
from tasks.core.shards import ShardResult
from tasks.core.step import StepContext
from tasks.core.tables import write_table
from tasks.evaluate.results import EvaluateSettings, empty_result, model_scores, result, slice_metrics
from tasks.examples.chunking import choose_documents, cut_passages, run_documents, shard_result
from tasks.examples.replacements import MODEL_COLUMNS
from tasks.examples.substitutes import Pool, gather_substitutes, model_columns, open_pool, substituted
from tasks.examples.tokenization import EncoderTokenizer

READABLE = pa.schema(
    {
        "document": pa.string(),
        "passage": pa.int32(),
        "pair": pa.int32(),
        "replaced": pa.bool_(),
        "mention": pa.string(),
        "entity": pa.string(),
        "source": pa.string(),
        "repeated": pa.bool_(),
        "text": pa.string(),
    }
)
SCHEMA = pa.schema([*READABLE, ("others", pa.list_(pa.string())), *MODEL_COLUMNS.items()])
ORDER = [(column, "ascending") for column in ("document", "passage", "pair", "replaced")]
SMOOTHING = 0.1


def detect_replacements(
    kind: Substitutes, settings: EvaluateSettings, request: Examples, seed: int, context: StepContext
) -> None:
    """Score each replaceable mention against one substitute of the given `kind`."""
    with open_database(context) as database:
        choose_documents(database, settings.split, seed, settings.max_documents)
        pool = open_pool(context, database, kind, seed, "pool")
        work = partial(_pairs, EncoderTokenizer.of(context.inputs["encoder"]), request.max_length, pool, seed)
        folder = run_documents(context, database, "pooled_mentions", "queries", work, seed)
        database.view("queries", folder)
        choose_documents(database, "train", seed)
        gather_substitutes(database, kind, seed)
        counts = database.stream("evaluate/string_counts").read_all()
        met = database.stream("evaluate/met_in_training").read_all()["met"].to_numpy().reshape(-1, 2)

    queries = read_table(folder, READABLE.names)
    scores = model_scores(context, folder) if queries.num_rows else np.zeros(0, dtype=np.float32)
    queries = queries.append_column("score", pa.array(scores)).sort_by(ORDER)
    write_table(context.out / "replacement_scores", queries)
    if not queries.num_rows:
        reason = f"no {settings.split} document has a mention with a substitute of the same type"
        context.facts["result"] = empty_result("auc", ["pairwise_accuracy"], reason)
        return

    pairs = queries["score"].to_numpy().reshape(-1, 2)
    metrics = {
        "auc": _pair_auc(pairs),
        "pairwise_accuracy": float(np.mean(1 + np.sign(pairs[:, 0] - pairs[:, 1])) / 2),
        "queries": len(pairs),
        "lookup_auc": _pair_auc(met),
    }
    slices = {"marked": queries["source"].to_numpy()[::2] != "alias", "new_company": met[:, 0] == 0}
    metrics |= slice_metrics("auc", lambda chosen: _pair_auc(pairs[chosen]), slices)
    interval = bootstrap_interval(lambda sample: _pair_auc(pairs[sample]), len(pairs), seed)

    real, drawn = counts["real"].to_numpy(), counts["drawn"].to_numpy()
    trivial = {
        "string_odds": np.round((real + SMOOTHING) / (drawn + SMOOTHING), 3),
        "string_frequency": real,
        "string_repeats": queries["repeated"].to_numpy().astype(float),
    }
    baselines = {name: _pair_auc(values.reshape(-1, 2)) for name, values in trivial.items()}
    context.facts["result"] = result("auc", metrics, interval, baselines)


def _pair_auc(pairs: np.ndarray) -> float:
    return auc(pairs[:, 0], pairs[:, 1])


def _pairs(tokens: EncoderTokenizer, max_length: int, pool: Pool, seed: int, shard: pa.Table) -> ShardResult:
    drops = Drops()
    rows = []
    for passage in cut_passages(shard, tokens, max_length, max_length, drops):
        rng = passage.rng(seed)
        original = substituted(passage, {}, tokens)
        for number, mention in enumerate(passage.mentions):
            substitute = pool.draw(passage, mention, rng, drops)
            if not substitute:
                continue
            others = {other["entity"] for index, other in enumerate(passage.mentions) if index != number}
            pair = []
            for copy in (original, substituted(passage, {number: substitute}, tokens)):
                shown = copy.mentions[number]
                row = {"document": copy.document, "passage": copy.number, "pair": number, "text": copy.text}
                row |= {"replaced": shown["replaced"], "mention": shown["text"], "entity": shown["entity"]}
                row |= {"source": mention["source"], "repeated": copy.text.count(shown["text"]) > 1}
                row["others"] = sorted(others)
                # With room to spare, so that long substitutes are not the ones that get lost.
                pair.append(row | model_columns(copy.tokenised, [shown], tokens, tokens.positions, drops))
            if all(row["token_starts"] for row in pair):
                rows += pair
    return shard_result(pa.Table.from_pylist(rows, SCHEMA), drops)
