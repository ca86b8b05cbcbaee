"""The graph of a Wikidata dump's tables, after the filters by type, property and degree."""

from tasks.core.database import Database, count_drops
from tasks.core.step import Build
from tasks.graph.settings import GraphSettings


def state_wikidata(settings: GraphSettings, build: Build, database: Database) -> list[str]:
    """Makes the tables that a graph's files would. Returns warnings."""
    types = settings.model_dump(include={"types", "without_types"})
    database.keep("item_verdicts", "wikidata/item_verdicts", **types, in_corpus=settings.items == "in_corpus")
    filters = settings.model_dump(include={"properties", "without_properties"})
    database.keep("statement_verdicts", "wikidata/statement_verdicts", **filters)
    database.keep("kept_items", "wikidata/kept_items", min_degree=settings.min_degree)
    count_drops(build, database, "wikidata/drops")
    database.keep("stated", "wikidata/stated")
    for table in ("given_entities", "given_relations"):
        database.define(table, f"wikidata/{table}")
    build.facts["types_are_triples"] = True
    if "parse" in build.inputs and not database.rows("wikidata/any_article"):
        return [
            f"No article of the corpus is an item's in {settings.wiki_name}. Check graph.language and "
            "graph.wiki."
        ]
    return []


def write_items(build: Build, database: Database, prefers_lead: bool) -> None:
    """In several queries: DuckDB spills one large join or sort at a time, but not several at once."""
    for table in ("item_titles", "single_items"):
        database.keep(table, f"wikidata/{table}")
    database.keep("unsorted_entities", "wikidata/entities", prefers_lead=prefers_lead)
    database.write(build.out / "entities", "wikidata/sorted_entities")
