"""Rules of one or two steps, mined from a graph and applied to facts of any certainty."""

import numpy as np
import pandas as pd

MAX_EDGES_FOLLOWED = 30
MAX_MINING_PAIRS = 20_000
MIN_SUPPORT, SMOOTHING = 3, 5
NO_STEP = -1
PAIR, BODY = ["head", "tail"], ["first", "second"]


def _directed(facts: pd.DataFrame) -> pd.DataFrame:
    """Return each fact as an edge both ways. `step` is twice the relation, plus 1 if backwards."""
    forward = facts.assign(step=2 * facts["relation"])
    backward = facts.assign(head=facts["tail"], tail=facts["head"], step=2 * facts["relation"] + 1)
    return pd.concat([forward, backward], ignore_index=True)[[*PAIR, "step", "weight"]]


def _followed(edges: pd.DataFrame) -> pd.DataFrame:
    """Return each entity's surest edges, so that a hub costs no more than any other."""
    return (
        edges.sort_values("weight", ascending=False, kind="stable").groupby("head").head(MAX_EDGES_FOLLOWED)
    )


def _paths(pairs: pd.DataFrame, edges: pd.DataFrame) -> pd.DataFrame:
    """Return the paths of one or two edges that join each pair, with the product of their weights."""
    direct = pairs.merge(edges, on=PAIR).rename(columns={"step": "first"}).assign(second=NO_STEP)
    first = _followed(edges).set_axis(["head", "middle", "first", "weight"], axis=1)
    second = edges.set_axis(["middle", "tail", "second", "second_weight"], axis=1)
    longer = pairs.merge(first, on="head").merge(second, on=["middle", "tail"])
    longer["weight"] *= longer["second_weight"]
    return pd.concat([direct, longer[direct.columns]], ignore_index=True)


def mine_rules(facts: pd.DataFrame) -> pd.DataFrame:
    """Return each rule's steps `first` and `second`, the `relation` that it implies, and its `confidence`."""
    edges = _directed(facts.assign(weight=1.0))
    starts = edges.sample(min(len(edges), MAX_MINING_PAIRS), random_state=0)
    onward = _followed(edges).set_axis(["middle", "tail", "second", "weight"], axis=1)
    longer = starts.set_axis(["head", "middle", "first", "_"], axis=1).merge(onward, on="middle")
    direct = starts.rename(columns={"step": "first"}).assign(second=NO_STEP)
    bodies = pd.concat([direct[PAIR + BODY], longer[PAIR + BODY]]).drop_duplicates()
    bodies = bodies[bodies["head"] != bodies["tail"]]
    hits = bodies.merge(facts, on=PAIR).groupby([*BODY, "relation"]).size().rename("hits").reset_index()
    hits = hits.join(bodies.groupby(BODY).size().rename("groundings"), on=BODY)
    is_itself = (hits["second"] == NO_STEP) & (hits["first"] == 2 * hits["relation"])
    rules = hits[(hits["hits"] >= MIN_SUPPORT) & ~is_itself]
    return rules[[*BODY, "relation"]].assign(confidence=rules["hits"] / (rules["groundings"] + SMOOTHING))


def rule_scores(candidates: pd.DataFrame, facts: pd.DataFrame, rules: pd.DataFrame) -> np.ndarray:
    """Return each candidate's best rule of one step and of two [N, 2], weighted by the facts' `weight`."""
    fired = _paths(candidates[PAIR].drop_duplicates(), _directed(facts)).merge(rules, on=BODY)
    scores = fired["weight"] * fired["confidence"]
    keys = [*PAIR, "relation"]
    best = pd.DataFrame(
        {"one": scores.where(fired["second"] == NO_STEP), "two": scores.where(fired["second"] >= 0)}
    )
    best = best.groupby([fired[key] for key in keys]).max().reset_index()
    return candidates[keys].merge(best, on=keys, how="left")[["one", "two"]].fillna(0).to_numpy(np.float32)
