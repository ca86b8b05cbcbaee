"""Builds the graph's tables from its files, from a Wikidata dump, or else from a corpus's infoboxes."""

import pyarrow as pa

from tasks.core.database import Database, count_drops
from tasks.core.step import StepContext
from tasks.graph.layouts import GraphFiles
from tasks.graph.reader import GraphReader
from tasks.graph.sanity_checks import check_entity_list, check_graph
from tasks.graph.settings import GraphSettings
from tasks.graph.wikidata_filters import filter_wikidata, write_items


def build_graph(
    settings: GraphSettings, source: GraphFiles, context: StepContext, database: Database
) -> list[str]:
    """Write the tables entities, relations, triples and negatives, and return any warnings."""
    for file in source.skipped:
        context.drops.add("file that is not part of the graph", file.name)
    reader = GraphReader(source.by_role, settings, context.drops)
    if "wikidata" not in context.inputs:
        for table, folder in reader.write(context.scratch).items():
            database.view(f"given_{table}", folder)
    if "parse" in context.inputs:
        database.keep("corpus_entities", "graph/corpus_entities")
    else:
        database.empty("corpus_entities", dict.fromkeys(["id", "title", "lead"], pa.string()))
    if "wikidata" in context.inputs:
        warnings = filter_wikidata(settings, context, database)
    elif source.by_role:
        database.keep("stated", "graph/given_triples")
        warnings = check_entity_list(reader) if source.is_entity_list else check_graph(database, reader)
    else:
        database.keep("infobox_statements", "graph_infobox/statements")
        count_drops(context, database, "graph_infobox/drops")
        database.keep("stated", "graph_infobox/triples")
        database.keep("given_types", "graph_infobox/types")
        warnings = []

    for table, is_true in (("triples", True), ("negatives", False)):
        database.write(context.out / table, "graph/triples", is_true=is_true)
    database.write(context.out / "relations", "graph/relations")
    prefers_lead = settings.descriptions == "article"
    if "wikidata" in context.inputs:
        write_items(context, database, prefers_lead)
    else:
        database.write(context.out / "entities", "graph/entities", prefers_lead=prefers_lead)
    if "parse" in context.inputs:
        _write_corpus_only_entities(settings, source, context, database)
    count_drops(context, database, "graph/drops")
    splits = [row["split"] for row in database.rows("graph/splits")]
    context.facts["splits"] = list(filter(None, splits))
    if not splits and not source.is_entity_list:
        remedy = "Check the labels." if source.by_role else "The corpus has no infobox links; set graph.path."
        remedy = "Loosen its filters." if "wikidata" in context.inputs else remedy
        warnings.append(f"The graph has no true triple. {remedy}")
    return warnings


def _write_corpus_only_entities(
    settings: GraphSettings, source: GraphFiles, context: StepContext, database: Database
) -> None:
    """List the entities that only the documents' links bring, so that `link` can hide the held-out ones."""
    folder, is_wikidata = context.out / "corpus_only_entities", "wikidata" in context.inputs
    context.facts["from_infoboxes"] = from_infoboxes = not (is_wikidata or source.by_role)
    if is_wikidata:
        database.write(folder, "graph_wikidata/corpus_only_entities", in_corpus=settings.items == "in_corpus")
    else:
        database.write(folder, "graph/corpus_only_entities", from_infoboxes=from_infoboxes)
