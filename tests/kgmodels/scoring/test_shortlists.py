import numpy as np

from kgmodels.scoring.shortlists import Shortlists


def lists(first, second):
    """The first column is the gold answer."""
    first, second = np.float32(first), np.float32(second)
    is_gold = np.broadcast_to(np.arange(first.shape[1]) == 0, first.shape)
    return Shortlists(first, second, is_gold, np.zeros_like(is_gold), *np.zeros((2, len(first))))


def test_two_models_that_err_on_different_queries_are_joined_whatever_their_scales():
    both = lists([[9, 0, 0], [8, 9, 0]], 1000 * np.array([[8, 0, 9], [9, 0, 0]]))
    assert (both.ranks(0).tolist(), both.ranks().tolist()) == ([1, 2], [2, 1])
    assert both.ranks(both.best_weight()).tolist() == [1, 1]


def test_a_useless_reranker_gets_no_weight_and_a_good_one_lifts_an_unscored_answer():
    assert lists([[3, 2, 1]], [[1, 2, 3]]).best_weight() == 0
    unseen = lists([[-np.inf, 2, 1], [-np.inf] * 3], [[9, 0, 0]] * 2)
    assert unseen.ranks(0).tolist() == [3, 2] and unseen.ranks(1).tolist() == [1, 1]
