"""Slow, obvious versions of what several baselines share."""

import numpy as np

from tests.support.graph_models import SEEN, SEEN_RELATIONS, TRAIN, array, log_softmax, margin_loss


def seen_only(score):
    def guarded(head, relation, tail, *rest):
        is_unseen = max(head, tail) >= SEEN or relation >= SEEN_RELATIONS
        return -np.inf if is_unseen else score(head, relation, tail, *rest)

    return guarded


def sampled_loss(loss, score, negatives, margin=1):
    """Return the mean loss over the training triples' two sides. `score` takes a triple and the side."""
    if loss == "margin":
        by_side = [
            margin_loss(
                lambda *triple, side=side: -score(*triple, side), [[n[side]] for n in negatives], margin
            )
            for side in (0, 1)
        ]
        return np.mean(by_side)
    losses = []
    for triple, sides in zip(TRAIN, negatives, strict=True):
        for side, drawn in enumerate(sides):
            true, false = score(*triple, side), [score(*one, side) for one in drawn]
            logistic = np.logaddexp(0, -true) + np.mean([np.logaddexp(0, one) for one in false] or [0])
            losses.append(logistic if loss == "logistic" else -log_softmax([true, *false])[0])
    return np.mean(losses)


def convkb_score(model):
    entities, relations, filters, weights = map(
        array, (model.entities, model.relations, model.filters, model.weights)
    )

    def score(h, r, t, *_):
        image = np.column_stack([entities[h], relations[r], entities[t]])
        maps = [np.maximum(0, image @ one[:3] + one[3]) for one in filters]
        return np.concatenate(maps) @ weights.T.ravel() + model.bias.item()

    return seen_only(score)
