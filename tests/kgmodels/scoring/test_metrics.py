import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import rankdata
from sklearn.metrics import roc_auc_score

from kgmodels.scoring.metrics import auc, bootstrap_interval, filtered_ranks, rank_metrics

SCORES = st.lists(st.integers(0, 5), min_size=1, max_size=20)


def test_a_constant_scorer_ranks_in_the_middle():
    assert filtered_ranks(np.zeros((1, 100)), np.array([7]), np.zeros((1, 100), bool).nonzero()) == [50.5]


def test_a_nan_score_is_an_error():
    with pytest.raises(ValueError, match="NaN"):
        filtered_ranks(np.array([[1, np.nan]]), np.array([0]), np.zeros((1, 2), bool).nonzero())
    with pytest.raises(ValueError, match="NaN"):
        auc(np.array([np.nan]), np.array([0.0]))


@given(st.lists(st.tuples(st.integers(0, 5), st.booleans()), min_size=1, max_size=20), st.data())
def test_ranks_agree_with_scipy(candidates, data):
    gold = data.draw(st.integers(0, len(candidates) - 1))
    competitors = [score for n, (score, known) in enumerate(candidates) if n != gold and not known]
    scores, known = (np.array([column]) for column in zip(*candidates, strict=True))
    assert (
        filtered_ranks(scores, np.array([gold]), known.nonzero())
        == rankdata(-np.array([scores[0, gold], *competitors]))[0]
    )


def test_rank_metrics_by_hand():
    assert rank_metrics(np.array([1, 2, 4, 20])) == pytest.approx(
        {"mrr": 0.45, "mr": 6.75, "hits_at_1": 0.25, "hits_at_3": 0.5, "hits_at_10": 0.75}
    )


@given(SCORES, SCORES)
def test_auc_agrees_with_scikit_learn(positives, negatives):
    expected = roc_auc_score([1] * len(positives) + [0] * len(negatives), positives + negatives)
    assert auc(np.array(positives), np.array(negatives)) == pytest.approx(expected)


def test_the_interval_of_a_mean_is_about_two_standard_errors():
    coins = np.arange(400) % 2
    assert bootstrap_interval(lambda sample: coins[sample].mean(), 400, 0) == pytest.approx(
        (0.451, 0.549), abs=0.01
    )
