"""Pools the reader's scores over documents, and describes each candidate fact for the ranker."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from kgmodels.data import graph
from kgmodels.models.extractor.rules import PAIR, mine_rules, rule_scores

TRIPLE = list(graph.TRIPLE)
"""As a list, since pandas takes a tuple for one column's name."""
MIN_PROBABILITY = 0.002
LIKELY = 0.1
"""From this probability, a candidate is a premise of rules."""
GRAPH_FOLDS = 10
MAX_EXEMPLARS = 256
ENTITY_FEATURES = [
    "head_as_head", "head_as_tail", "tail_as_head", "tail_as_tail", "head_has_relation", "tail_has_relation",
    "pair_facts", "reversed_facts", "head_fit", "tail_fit", "known_one_step", "known_two_steps",
    "document_facts", "document_head_facts", "document_tail_facts",
]  # fmt: skip
"""What the graph says of the two entities. These are missing if it says nothing of either."""


def hashed(*columns: np.ndarray) -> np.ndarray:
    """Return a non-negative hash of each row of integers."""
    mixed = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        mixed = (mixed ^ column.astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(29)
    return (mixed >> np.uint64(1)).astype(np.int64)


def statements(readings: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each reading and each of its likeliest relations, with its `probability`."""
    count = sum(column.startswith("relation_") for column in readings)
    rows = []
    for rank in range(count):
        share = readings[f"share_{rank}"]
        # A pair may have several relations, so the shares need not add up to 1.
        probability = readings["related"] * share / np.sqrt(readings["share_0"])
        chosen = {"relation": readings[f"relation_{rank}"], "name_match": readings[f"match_{rank}"]}
        found = readings[PAIR].assign(reading=np.arange(len(readings)), share=share, **chosen)
        rows.append(found.assign(probability=probability)[probability >= MIN_PROBABILITY])
    return pd.concat(rows, ignore_index=True)


def best_in_document(readings: pd.DataFrame) -> pd.DataFrame:
    """Keep the surest row of each document and pair. The passages of a long document overlap."""
    order = readings.sort_values(["document", *PAIR, "related"], ascending=[True, True, True, False])
    return order.drop_duplicates(["document", *PAIR], ignore_index=True)


def _with_competition(readings: pd.DataFrame) -> pd.DataFrame:
    """Add how each pair stands against the others of its document, and a weight that favours simple texts."""
    related, keys = readings["related"], ["document", *PAIR]
    columns = {"weight": 1 / (readings["entities"] * (readings["entities"] - 1)).clip(lower=1) ** 2}
    columns["related_weighted"] = related * columns["weight"]
    for end in PAIR:
        columns[f"{end}_lead"] = related / related.groupby([readings["document"], readings[end]]).transform(
            "max"
        )
    by_pair = readings.set_index(keys)["related"].rename("other")
    columns["direction_lead"] = related - readings[keys].join(by_pair, on=["document", "tail", "head"])[
        "other"
    ].fillna(0)
    # Two entities that a third one joins are often mentioned together without being related.
    likely = readings.loc[related >= LIKELY, [*keys, "related"]]
    first = likely.set_axis(["document", "head", "middle", "first"], axis=1)
    paths = first.merge(
        likely.set_axis(["document", "middle", "tail", "second"], axis=1), on=["document", "middle"]
    )
    best = (paths["first"] * paths["second"]).groupby([paths[key] for key in keys]).max().rename("indirect")
    return readings.assign(**columns, indirect=readings[keys].join(best, on=keys)["indirect"].fillna(0))


def pooled(readings: pd.DataFrame) -> pd.DataFrame:
    """Return the candidate facts, with what all documents say of each.

    `readings` has a row for each document and ordered pair of entities, with integer ids.
    """
    readings = _with_competition(readings)
    pairs = readings.groupby(PAIR).agg(
        weight=("weight", "sum"),
        related_weighted=("related_weighted", "sum"),
        head_lead=("head_lead", "mean"),
        tail_lead=("tail_lead", "mean"),
        direction_lead=("direction_lead", "mean"),
        indirect_min=("indirect", "min"),
        indirect_mean=("indirect", "mean"),
        documents=("related", "size"),
        fold=("fold", "first"),
        covered_by=("covered_by", "min"),
        related_max=("related", "max"),
        related_mean=("related", "mean"),
        entities_min=("entities", "min"),
        entities_mean=("entities", "mean"),
        gap_min=("gap", "min"),
        sentences_min=("sentences", "min"),
        head_mentions=("head_mentions", "max"),
        tail_mentions=("tail_mentions", "max"),
        mention_pairs=("mention_pairs", "sum"),
    )
    pairs["related_weighted"] /= pairs["weight"]
    stated = statements(readings)
    weights = readings["weight"].to_numpy()[stated["reading"]]
    weighted = {f"{name}_weighted": weights * stated[name] for name in ("probability", "share", "name_match")}
    found = stated.assign(**weighted).groupby(TRIPLE)
    found = found.agg(
        **{name: (name, "sum") for name in weighted},
        probability_max=("probability", "max"),
        probability_sum=("probability", "sum"),
        share_max=("share", "max"),
        share_mean=("share", "mean"),
        name_match_max=("name_match", "max"),
        name_match_mean=("name_match", "mean"),
    )
    found = found.reset_index().join(pairs, on=PAIR)
    found = found.join(pairs["related_mean"].rename("reversed_related"), on=PAIR[::-1])
    for name in weighted:
        found[name] /= found["weight"]
    found["probability"] = probability = found["probability_sum"] / found["documents"]
    for end in PAIR:
        documents = readings.groupby(end)["document"].nunique()
        found[f"{end}_document_share"] = found["documents"] / found[end].map(documents)
        best = pairs.groupby(end)["related_mean"].max()
        found[f"{end}_related_ratio"] = found["related_mean"] / found[end].map(best)
    for name in ("probability_weighted", "name_match_weighted"):
        found[f"{name}_lead"] = found[name] - found.groupby(PAIR)[name].transform("max")
    for name, keys in (("pair", PAIR), ("head", TRIPLE[:2]), ("tail", TRIPLE[1:])):
        competing = found.groupby(keys)["probability"]
        found[f"{name}_ratio"] = probability / competing.transform("max")
        found[f"{name}_others"] = competing.transform("sum") - probability
    return found


@dataclass
class GraphFeatures:
    """Adds what the training facts say of candidates. A candidate's own fact counts only in mining rules."""

    facts: pd.DataFrame
    relation_vectors: np.ndarray

    @cached_property
    def rules(self) -> pd.DataFrame:
        return mine_rules(self.facts)

    @cached_property
    def exemplars(self) -> pd.DataFrame:
        """A few facts of each relation, with whose entities' names a candidate's are compared."""
        order = np.argsort(hashed(*self.facts[TRIPLE].to_numpy().T), kind="stable")
        return self.facts.iloc[order].groupby("relation").head(MAX_EXEMPLARS)

    def added_to(
        self, candidates: pd.DataFrame, readings: pd.DataFrame, entity_vectors: np.ndarray
    ) -> pd.DataFrame:
        """Return the candidates with more columns. `entity_vectors` holds the names' unit vectors, by id."""
        likely = candidates[candidates["probability"] >= LIKELY]
        read = rule_scores(candidates, likely[TRIPLE].assign(weight=likely["probability"]), self.rules)
        found = candidates.assign(read_one_step=read[:, 0], read_two_steps=read[:, 1])
        # Leaving out only the candidate itself would let trees find its label in the counts.
        own, others = (hashed(*frame[TRIPLE].to_numpy().T) % GRAPH_FOLDS for frame in (found, self.facts))
        mentioned = readings[["document", *PAIR]]
        parts = [
            self._of_fold(found[own == fold], self.facts[others != fold], mentioned, entity_vectors)
            for fold in range(GRAPH_FOLDS)
        ]
        return pd.concat(parts).sort_index()

    def _of_fold(
        self, found: pd.DataFrame, facts: pd.DataFrame, mentioned: pd.DataFrame, vectors: np.ndarray
    ) -> pd.DataFrame:
        def count(own: list[str], theirs: list[str]) -> np.ndarray:
            sizes = facts.groupby(theirs).size().rename("count")
            return found[own].join(sizes, on=own)["count"].fillna(0).to_numpy()

        columns = {f"{end}_as_{role}": count([end], [role]) for end in PAIR for role in PAIR}
        is_unknown = sum(columns.values()) == 0
        columns |= {"pair_facts": count(PAIR, PAIR), "reversed_facts": count(PAIR, PAIR[::-1])}
        columns["relation_facts"] = count(["relation"], ["relation"])
        for end in PAIR:
            columns[f"{end}_has_relation"] = count([end, "relation"], [end, "relation"])
            distinct = found["relation"].map(facts.groupby("relation")[end].nunique())
            columns[f"facts_per_{end}"] = columns["relation_facts"] / distinct.to_numpy()
            columns[f"{end}_fit"] = _role_fit(found, facts, end)
            columns[f"{end}_similarity"] = self._similarity(found, facts, end, vectors)
            names = vectors[found[end]] * self.relation_vectors[found["relation"]]
            columns[f"{end}_name_match"] = names.sum(axis=1)
        columns |= _document_facts(found, facts, mentioned)
        known = rule_scores(found, facts.assign(weight=1.0), self.rules)
        found = found.assign(**columns, known_one_step=known[:, 0], known_two_steps=known[:, 1])
        found.loc[is_unknown, ENTITY_FEATURES] = np.nan
        return found

    def _similarity(
        self, found: pd.DataFrame, facts: pd.DataFrame, end: str, vectors: np.ndarray
    ) -> np.ndarray:
        """Return how like the entity's name is to that of another that stands at this end of the relation."""
        exemplars = self.exemplars[self.exemplars.index.isin(facts.index)].groupby("relation")[end].unique()
        similarity, entities = np.full(len(found), np.nan), found[end].to_numpy()
        for relation, rows in found.groupby("relation").indices.items():
            if (others := exemplars.get(relation)) is not None:
                cosines = vectors[entities[rows]] @ vectors[others].T
                similarity[rows] = np.where(entities[rows, None] == others, -1, cosines).max(axis=1)
        return similarity


def _document_facts(
    found: pd.DataFrame, facts: pd.DataFrame, mentioned: pd.DataFrame
) -> dict[str, np.ndarray]:
    """Count the known facts in a candidate's documents: all, and those with its head or its tail.

    A text whose entities the known facts already account for has less left to say.
    """
    stated, own = (mentioned.merge(pairs[PAIR].drop_duplicates(), on=PAIR) for pairs in (facts, found))
    for name, keys in (("", []), ("head_", ["head"]), ("tail_", ["tail"])):
        counts = stated.groupby(["document", *keys]).size().rename(f"document_{name}facts")
        own = own.join(counts, on=["document", *keys] if keys else "document")
    fewest = found[PAIR].join(own.drop(columns="document").fillna(0).groupby(PAIR).min(), on=PAIR)
    return {name: fewest[name].to_numpy(float) for name in fewest if name not in PAIR}


def _role_fit(found: pd.DataFrame, facts: pd.DataFrame, end: str) -> np.ndarray:
    """Return how often entities with one of this entity's other relations stand at this end of the relation.

    It stands in for types where the graph has none.
    """
    roles = pd.concat(
        pd.DataFrame({"entity": facts[side], "role": 2 * facts["relation"] + index})
        for index, side in enumerate(PAIR)
    ).drop_duplicates()
    both = (
        roles.merge(roles.rename(columns={"role": "wanted"}), on="entity").groupby(["role", "wanted"]).size()
    )
    asked = pd.DataFrame(
        {"entity": found[end].to_numpy(), "wanted": 2 * found["relation"].to_numpy() + PAIR.index(end)}
    )
    held = asked.drop_duplicates().merge(roles, on="entity").join(both.rename("both"), on=["role", "wanted"])
    held["fit"] = held["both"].fillna(0) / (held["role"].map(roles["role"].value_counts()) + 1)
    best = held.groupby(["entity", "wanted"])["fit"].max()
    return asked.join(best, on=["entity", "wanted"])["fit"].to_numpy()
