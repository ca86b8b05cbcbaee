"""Makes a graph of a Wikidata dump's tables, filtered by type, property and degree."""

from tasks.core.database import Database, count_drops
from tasks.core.step import StepContext
from tasks.graph.settings import GraphSettings


def filter_wikidata(settings: GraphSettings, context: StepContext, database: Database) -> list[str]:
    """Apply the filters, make the tables that a graph's files would give, and return any warnings."""
    types = settings.model_dump(include={"types", "without_types"})
    database.keep(
        "item_filter_results",
        "graph_wikidata/item_filter_results",
        **types,
        in_corpus=settings.items == "in_corpus",
    )
    filters = settings.model_dump(include={"properties", "without_properties"})
    database.keep("statement_filter_results", "graph_wikidata/statement_filter_results", **filters)
    database.keep("kept_items", "graph_wikidata/kept_items", min_degree=settings.min_degree)
    count_drops(context, database, "graph_wikidata/drops")
    database.keep("stated", "graph_wikidata/stated")
    for table in ("given_entities", "given_relations"):
        database.define(table, f"graph_wikidata/{table}")
    context.facts["types_are_triples"] = True
    if "parse" in context.inputs and not database.rows("graph_wikidata/any_article"):
        return [
            f"No article of the corpus is an item's in {settings.wiki_name}. Check graph.language and "
            "graph.wiki."
        ]
    return []


def write_items(context: StepContext, database: Database, prefers_lead: bool) -> None:
    """Write the entities table, in several queries: DuckDB spills only one large join or sort at a time."""
    for table in ("item_titles", "single_items"):
        database.keep(table, f"graph_wikidata/{table}")
    database.keep("unsorted_entities", "graph_wikidata/entities", prefers_lead=prefers_lead)
    database.write(context.out / "entities", "graph_wikidata/sorted_entities")
