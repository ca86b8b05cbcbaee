"""Made-up pages and Wikidata entities, in the dumps' layouts."""

import json


def page(title, text):
    return f"  <page>\n<title>{title}</title><ns>0</ns><revision><text>{text}</text></revision>\n  </page>\n"


def wiki(pages):
    return f'<mediawiki xml:lang="en">\n{"".join(pages)}</mediawiki>\n'.encode()


def statement(tail, rank="normal", **more):
    value = {"value": {"entity-type": "item", "id": tail}, "type": "wikibase-entityid"}
    return {"mainsnak": {"snaktype": "value", "datavalue": value}, "rank": rank} | more


def item(id, article=None, wiki="enwiki", labels=None, **claims):
    """A claim is a list of tails, or of whole statements."""
    return {
        "type": "item",
        "id": id,
        "labels": {
            language: {"language": language, "value": text} for language, text in (labels or {}).items()
        },
        "claims": {
            name: [statement(one) if isinstance(one, str) else one for one in given]
            for name, given in claims.items()
        },
        "sitelinks": {wiki: {"site": wiki, "title": article}} if article else {},
    }


def dump(entities):
    return ("[\n" + ",\n".join(map(json.dumps, entities)) + "\n]\n").encode()
