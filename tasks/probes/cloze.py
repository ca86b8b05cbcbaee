"""The zero-shot probes: WKLM's fact completion, and LAMA."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from kgmodels.data.parquet import read_table
from kgmodels.errors import BadInput, nearest
from kgmodels.jobs.probe import WORDS
from kgmodels.scoring.metrics import NO_CELLS, filtered_ranks
from kgmodels.text.tokenization import load_tokenizer, token_ids
from tasks.core.workspace import write_json
from tasks.evaluate.results import empty_result
from tasks.examples.triples import UNKNOWN_TOKENS
from tasks.link.sentences import stop_words
from tasks.probes.context import (
    EXPOSURES,
    Metric,
    ProbeContext,
    contamination_slices,
    mean_over_groups,
    seeded_uniform,
)
from tasks.probes.records import text_lines

VALID_SHARE = 0.2
TOP = 10
HEADS = ("word_head", "replacement_head")
Fact = dict[str, Any]


def _facts(evaluation: ProbeContext) -> dict[str, list[Fact]]:
    """Return the probe's facts by relation, each with its contamination slice and its split."""
    wanted, exposure, by_relation = (
        evaluation.probe.settings.relations,
        evaluation.exposure(),
        defaultdict(list),
    )
    for fact in read_table(evaluation.step.inputs["facts"].path / "probe_facts").to_pylist():
        found = exposure.get((fact["relation"], fact["subject"], fact["object"]))
        is_valid = seeded_uniform(evaluation.seed, "valid", fact["subject"]) < VALID_SHARE
        by_relation[fact["relation"]].append(fact | {"exposure": found, "is_valid": is_valid})
    for relation in wanted or ():
        if relation not in by_relation:
            raise BadInput(
                f"probes.{evaluation.probe.name}.relations: there is no '{relation}'. "
                f"{nearest(relation, by_relation)}"
            )
    return {relation: by_relation[relation] for relation in wanted or by_relation}


def _prompts(asked: Sequence[Sequence[Fact]]) -> pa.Table:
    """Return each fact's cloze prompt: the text before and after its masked object."""
    rows = []
    for number, facts in enumerate(asked):
        for fact in facts:
            before, after = (part.replace("[X]", fact["subject"]) for part in fact["template"].split("[Y]"))
            row = {"relation": number, "before": before, "after": after, "answer": fact["object"]}
            rows.append(row | {name: fact[name] for name in ("template", "subject", "subject_id")})
    return pa.Table.from_pylist(rows)


def _answer_row(fact: Fact, predicted: str, query_score: float, rank: float) -> dict[str, Any]:
    query = fact["template"].replace("[X]", fact["subject"])
    shown = {"query": query, "relation": fact["relation"], "answer": fact["object"], "predicted": predicted}
    return shown | {"credit": query_score, "rank": rank, "exposure": fact["exposure"]}


def _per_relation(
    metric: Metric, name: str, relations: Sequence[str], groups: np.ndarray
) -> dict[str, float]:
    return {
        f"{relation}_{name}": metric(np.flatnonzero(groups == number))
        for number, relation in enumerate(relations)
    }


def _ranks(scores: np.ndarray, gold: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """Return the ranks of one query's answers: unfiltered, and with its other answers filtered out."""
    copies, columns = np.tile(scores, (len(gold), 1)), np.array(gold)
    known = np.arange(len(gold)).repeat(len(gold)), np.tile(columns, len(gold))
    return filtered_ranks(copies, columns, NO_CELLS), filtered_ranks(copies, columns, known)


def _by_chance(candidates: int, answers: int) -> tuple[float, float, float]:
    """Return a random order's expected lenient hit, strict hit and reciprocal rank."""
    top, listed = min(TOP, candidates), candidates - answers + 1
    missed = math.comb(candidates - answers, top) / math.comb(candidates, top)
    return 1 - missed, min(1, TOP / listed), float(np.mean(1 / np.arange(1, listed + 1)))


def _queries(evaluation: ProbeContext, facts: Sequence[Fact]) -> list[list[Fact]]:
    """Group one relation's facts into queries. A query is a subject with all its objects."""
    by_subject = defaultdict(list)
    for fact in facts:
        if fact["is_valid"] == (evaluation.split == "valid"):
            by_subject[fact["subject"]].append(fact)
    subjects = sorted(by_subject, key=lambda subject: seeded_uniform(evaluation.seed, "query", subject))
    limit = evaluation.probe.settings.max_queries
    evaluation.step.drops.add("query beyond max_queries", facts[0]["relation"], len(subjects[limit:]))
    return [by_subject[subject] for subject in subjects[:limit]]


def complete_facts(evaluation: ProbeContext) -> dict[str, Any]:
    """Run WKLM's fact completion, in which each relation's objects are the candidates."""
    by_relation = _facts(evaluation)
    queries = {
        relation: asked for relation, facts in by_relation.items() if (asked := _queries(evaluation, facts))
    }
    if not queries:
        others = [
            "hits_at_10",
            "strict_hits_at_10",
            "hits_at_10_low",
            "hits_at_10_high",
            "baseline_hits_at_10",
        ]
        return empty_result("mrr", others, f"there is no {evaluation.split} fact")
    counts = [Counter(fact["object"] for fact in by_relation[relation]) for relation in queries]
    candidates = [sorted(objects) for objects in counts]
    ids = [{fact["object"]: fact["object_id"] for fact in by_relation[relation]} for relation in queries]
    listed = [
        {"names": names, "ids": list(map(own.get, names))} for names, own in zip(candidates, ids, strict=True)
    ]
    write_json(evaluation.step.scratch / WORDS, listed)
    outputs = evaluation.run_model(
        {"asked": _prompts([[facts[0] for facts in asked] for asked in queries.values()])}
    )

    heads = [head for head in HEADS if f"{head} 0" in outputs]
    rows, outcomes = [], defaultdict(list)
    for number, asked in enumerate(queries.values()):
        names = candidates[number]
        columns = {name: column for column, name in enumerate(names)}
        frequency = np.array([counts[number][name] for name in names])
        for index, facts in enumerate(asked):
            gold = [columns[fact["object"]] for fact in facts]
            scores = {kind: outputs[f"{kind} {number}"][index] for kind in ("scores", *heads)}
            # The query's own facts are left out of the counts.
            scores["frequency"] = frequency - np.bincount(gold, minlength=len(names))
            ranks = {kind: _ranks(values, gold) for kind, values in scores.items()}
            for kind, (lenient, strict) in ranks.items():
                outcomes[kind].append((lenient.min() <= TOP, (strict <= TOP).mean(), (1 / strict).mean()))
            outcomes["random"].append(_by_chance(len(names), len(gold)))
            best, is_hit = names[scores["scores"].argmax()], float(outcomes["scores"][-1][0])
            rows += [
                _answer_row(fact, best, is_hit, rank)
                for fact, rank in zip(facts, ranks["scores"][1], strict=True)
            ]
    evaluation.write_answers(rows)
    found = _summarise_facts(evaluation, queries, outcomes)
    counted_candidates = np.array(list(map(len, candidates)))
    found["metrics"]["candidates"] = float(counted_candidates.mean())
    found["metrics"]["chance_hits_at_10"] = float(np.mean(np.minimum(1, TOP / counted_candidates)))
    return found


def _summarise_facts(
    evaluation: ProbeContext, queries: dict[str, list[list[Fact]]], outcomes: dict[str, list[Any]]
) -> dict[str, Any]:
    """Summarise each method's outcomes: for each query, its lenient hit, strict hits and reciprocal rank."""
    asked = [facts for own in queries.values() for facts in own]
    groups = np.arange(len(queries)).repeat(list(map(len, queries.values())))
    sizes = np.array(list(map(len, asked)))
    exposures = [{fact["exposure"] for fact in facts} for facts in asked]
    slices = contamination_slices(
        [next((name for name in EXPOSURES if name in own), None) for own in exposures]
    )

    def per_fact(means: np.ndarray) -> Metric:
        return lambda rows: mean_over_groups(means, groups)(rows.repeat(sizes[rows]))

    methods = {}
    for kind, values in outcomes.items():
        hits, strict_hits, reciprocals = np.array(values, dtype=np.float64).T
        methods[kind] = {
            "mrr": per_fact(reciprocals),
            "hits_at_10": mean_over_groups(hits, groups),
            "strict_hits_at_10": per_fact(strict_hits),
        }
    own, trivial = methods.pop("scores"), {name: methods.pop(name) for name in ("frequency", "random")}
    metrics: dict[str, Any] = {
        f"{head}_mrr": one["mrr"](np.arange(len(asked))) for head, one in methods.items()
    }
    # The paper's metric gets an interval and slices too. The last one is the main metric, which gains use.
    for main in ("hits_at_10", "mrr"):
        found = evaluation.summarise(
            len(asked), [{main: own[main]} | own], {name: one[main] for name, one in trivial.items()}, slices
        )
        metrics |= found["metrics"] | _per_relation(own[main], main, list(queries), groups)
    return found | {"metrics": metrics}


def shared_words(
    tokenizers: Sequence[Path], listed: Sequence[str] | None, answers: Sequence[str]
) -> list[str]:
    """Return the words that are one token for every encoder, from `listed` or else from the vocabularies.

    Words from the vocabularies exclude stop words and punctuation, as LAMA's own list does.
    """
    loaded = [load_tokenizer(file) for file in tokenizers]
    decoded = (
        tokenizer.decode([token]).strip()
        for tokenizer in loaded
        for token in range(tokenizer.get_vocab_size())
    )
    if not listed:
        stopped = set(stop_words("en"))
        listed = [
            *answers,
            *(word for word in decoded if any(map(str.isalnum, word)) and word.lower() not in stopped),
        ]
    words = sorted(set(filter(None, listed)))
    for tokenizer in loaded:
        unknown = set(map(tokenizer.token_to_id, UNKNOWN_TOKENS))
        tokens = token_ids(tokenizer, [f" {word}" for word in words])
        words = [
            word for word, ids in zip(words, tokens, strict=True) if len(ids) == 1 and ids[0] not in unknown
        ]
    return words


def _answerable(evaluation: ProbeContext, facts: Sequence[Fact], words: set[str]) -> Iterator[Fact]:
    """Yield the split's facts whose object is one of `words`. As published, the test split has every fact."""
    for fact in facts:
        if fact["object"] not in words:
            evaluation.step.drops.add(
                "fact whose object is not a word of the shared vocabulary", fact["object"]
            )
        elif fact["is_valid"] or evaluation.split == "test":
            yield fact


def probe_lama(evaluation: ProbeContext) -> dict[str, Any]:
    """Run LAMA, in which the model fills in one masked token."""
    by_relation, file = _facts(evaluation), evaluation.probe.settings.vocabulary
    tokenizers = [
        output.path / "tokenizer.json"
        for role, output in evaluation.step.inputs.items()
        if role.startswith("encoder")
    ]
    listed = [line.strip() for _, line in text_lines(Path(file))] if file else None
    words = shared_words(
        tokenizers, listed, [fact["object"] for facts in by_relation.values() for fact in facts]
    )
    known = set(words)
    asked = {
        relation: kept
        for relation, facts in by_relation.items()
        if (kept := list(_answerable(evaluation, facts, known)))
    }
    if not asked:
        return empty_result(
            "precision_at_1", ["precision_at_10"], f"no {evaluation.split} fact has an object of one token"
        )
    write_json(evaluation.step.scratch / WORDS, words)
    outputs = evaluation.run_model({"asked": _prompts(list(asked.values()))})
    best, ranks = (
        np.concatenate([outputs[f"{kind} {number}"] for number in range(len(asked))])
        for kind in ("best", "ranks")
    )
    facts = [fact for own in asked.values() for fact in own]
    evaluation.write_answers(
        [
            _answer_row(fact, words[word], float(rank <= 1), rank)
            for fact, word, rank in zip(facts, best, ranks, strict=True)
        ]
    )

    groups = np.arange(len(asked)).repeat([len(own) for own in asked.values()])
    commonest = {
        relation: Counter(fact["object"] for fact in own).most_common(1)[0][0]
        for relation, own in asked.items()
    }
    is_commonest = np.array([fact["object"] == commonest[fact["relation"]] for fact in facts])
    collections = np.array([fact["collection"] for fact in facts])
    slices = {
        "unhelpful_names": np.array([fact["object"].lower() not in fact["subject"].lower() for fact in facts])
    }
    slices |= contamination_slices([fact["exposure"] for fact in facts])
    if len(names := np.unique(collections).tolist()) > 1:
        slices |= {name: collections == name for name in names}
    metrics = {f"precision_at_{top}": mean_over_groups(ranks <= top, groups) for top in (1, TOP)}
    found = evaluation.summarise(
        len(facts), [metrics], {"frequency": mean_over_groups(is_commonest, groups)}, slices
    )
    found["metrics"] |= {"vocabulary": len(words)} | _per_relation(
        metrics["precision_at_1"], "precision_at_1", list(asked), groups
    )
    return found
