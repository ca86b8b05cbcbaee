"""Turns one shard of a Wikidata dump into rows. Typed decoding skips the fields that are not needed."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
import pyarrow as pa
from msgspec import Raw, Struct, field

from kgmodels.errors import BadInput
from tasks.core.drops import Drops
from tasks.core.shards import ShardResult
from tasks.core.tables import table_of
from tasks.readers.bz2_blocks import Records, Span

MAX_ENTITY_BYTES = 64 << 20
INSTANCE_OF = "P31"
_TEXTS = dict.fromkeys(["id", "label", "description"], pa.string())
SCHEMAS = {
    "wikidata_items": pa.schema(_TEXTS | dict.fromkeys(["aliases", "types"], pa.list_(pa.string()))),
    "wikidata_properties": pa.schema(_TEXTS),
    "wikidata_statements": pa.schema(dict.fromkeys(["head", "relation", "tail"], pa.string())),
    "sitelinks": pa.schema(dict.fromkeys(["title", "entity"], pa.string())),
}


class Selection(NamedTuple):
    """Which language's texts and which wiki's sitelinks to keep, and whether an item needs an article."""

    language: str
    wiki: str
    needs_article: bool


class Lines(NamedTuple):
    """Some whole lines of a dump. `source` names the file in messages."""

    source: str
    first_line: int
    text: bytes
    is_last: bool


class _Term(Struct, gc=False):
    value: str = ""


class _Sitelink(Struct, gc=False):
    title: str


class _Value(Struct, gc=False):
    kind: str | None = field(default=None, name="entity-type")
    id: str | None = None
    number: int | None = field(default=None, name="numeric-id")


class _DataValue(Struct, gc=False):
    value: _Value | str | None = None


class _Snak(Struct, gc=False):
    snaktype: str = "value"
    datavalue: _DataValue | None = None


class _Statement(Struct, gc=False):
    mainsnak: _Snak
    rank: str = "normal"


# Old dumps write an empty map as [].
_Empty = tuple[()] | None
_CLAIMS = msgspec.json.Decoder(dict[str, list[_Statement]] | _Empty)


@lru_cache
def _entity_decoder(selection: Selection) -> msgspec.json.Decoder[Any]:
    def only(kind: Any, **keys: str) -> Any:
        return msgspec.defstruct("Wanted", [(name, kind | None, None) for name in keys], rename=keys) | _Empty

    languages = {"own": selection.language, "shared": "mul" if selection.language != "mul" else ""}
    fields = {
        "labels": only(_Term, **languages),
        "descriptions": only(_Term, own=selection.language),
        "aliases": only(list[_Term], **languages),
        "sitelinks": only(_Sitelink, own=selection.wiki),
    }
    optional = [(name, kind, None) for name, kind in fields.items()]
    return msgspec.json.Decoder(
        msgspec.defstruct("Entity", [("id", str), *optional, ("claims", Raw, Raw(b"null"))])
    )


def read_shard(selection: Selection, shard: Lines | Span) -> ShardResult:
    """Return the tables and the skipped records of one shard."""
    lines = _unpacked(shard) if isinstance(shard, Span) else shard
    rows: dict[str, list[tuple[Any, ...]]] = {table: [] for table in SCHEMAS}
    drops, decoder = Drops(), _entity_decoder(selection)
    for number, line in _entity_lines(lines):
        try:
            _add_entity(decoder.decode(line), selection, rows, drops)
        except (msgspec.DecodeError, RecursionError, UnicodeDecodeError) as error:
            raise BadInput(
                f"{lines.source}, line {number}: {error}. Give Wikidata's JSON dump, whole, with one entity "
                "on "
                "each line."
            ) from error
    return ShardResult({table: table_of(rows[table], schema) for table, schema in SCHEMAS.items()}, drops)


def _unpacked(span: Span) -> Lines:
    records = Records(span, b"\n")
    text = b"".join(records)
    # The newline before a span's first line opens it. The file's last one stands alone.
    return Lines(str(span), 0 if span.start else 1, text, records.reaches_end)


def _entity_lines(lines: Lines) -> Iterator[tuple[int, memoryview]]:
    """Yield each entity's line number and its JSON, without copying it."""
    text, view = lines.text, memoryview(lines.text)
    start, number, is_continued = 3 * text.startswith(b"\xef\xbb\xbf"), lines.first_line, False
    while start < len(text):
        end = stop = found if (found := text.find(b"\n", start)) >= 0 else len(text)
        if end - start > MAX_ENTITY_BYTES:
            raise BadInput(
                f"{lines.source}, line {number}: longer than the limit of {MAX_ENTITY_BYTES >> 20} MiB."
            )
        while stop > start and text[stop - 1] in b" \t\r":
            stop -= 1
        if stop > start:
            is_continued = text[stop - 1] in b",["
            if stop - start > 16 or text[start:stop].strip() not in (b"[", b"]", b"[]"):
                yield number, view[start : stop - is_continued]
        start, number = end + 1, number + 1
    if lines.is_last and is_continued:
        raise BadInput(f"{lines.source} is cut off before its closing ]. Download it again.")


def _add_entity(
    entity: Any, selection: Selection, rows: dict[str, list[tuple[Any, ...]]], drops: Drops
) -> None:
    id, labels = entity.id.upper(), _terms(entity.labels)
    texts = id, next(iter(labels), None), next(iter(_terms(entity.descriptions)), None)
    article = entity.sitelinks.own if entity.sitelinks else None
    if id.startswith("P"):
        rows["wikidata_properties"].append(texts)
    elif not id.startswith("Q"):
        drops.add("entity that is neither an item nor a property", id)
    elif selection.needs_article and not article:
        drops.add(f"item without an article in {selection.wiki}", id)
    else:
        statements = list(_statements(id, entity.claims, drops))
        given = (entity.aliases.own or []) + (entity.aliases.shared or []) if entity.aliases else []
        aliases = [*labels[1:], *(term.value for term in given if term.value)]
        types = [tail for _, relation, tail in statements if relation == INSTANCE_OF]
        rows["wikidata_items"].append((*texts, sorted(set(aliases) - {texts[1]}), sorted(set(types))))
        rows["wikidata_statements"] += statements
        if article:
            rows["sitelinks"].append((article.title, id))


def _terms(terms: Any) -> list[str]:
    """Return the term in the chosen language, and then the one for all languages (`mul`)."""
    return [term.value for term in msgspec.structs.astuple(terms) if term and term.value] if terms else []


def _statements(head: str, claims: Raw, drops: Drops) -> Iterator[tuple[str, str, str]]:
    literals, example = 0, ""
    for relation, statements in (_CLAIMS.decode(claims) or {}).items():
        for statement in statements:
            snak = statement.mainsnak
            value = snak.datavalue.value if snak.datavalue else None
            if statement.rank == "deprecated":
                drops.add("deprecated statement", f"{head} | {relation}")
            elif snak.snaktype != "value":
                drops.add(f"{snak.snaktype} statement", f"{head} | {relation}")
            elif type(value) is _Value and value.kind == "item" and (value.id or value.number):
                yield head, relation, value.id or f"Q{value.number}"
            else:
                literals, example = literals + 1, example or relation
    drops.add("statement whose value is not an item", f"{head} | {example}", literals)
