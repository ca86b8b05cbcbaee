"""The extractor's passages, and the numbers and dates in them."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tasks.examples.linked_passages import _windows
from tasks.examples.values import find_values, graph_values


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("born on March 15, 1932.", [("March 15, 1932", "1932-03-15")]),
        (
            "the 3rd of Sept. 2001 or 2001-09-04",
            [("3rd of Sept. 2001", "2001-09-03"), ("2001-09-04", "2001-09-04")],
        ),
        ("is 1,250.50 m, 877.0 or -7", [("1,250.50", "1250.5"), ("877.0", "877"), ("-7", "-7")]),
        ("holds 50000 and 42m", [("50000", "50000"), ("42", "42")]),
        ("B52, 1.2.3, 17/35, 0-374-26131-8, 2014–15, COVID-19", []),
        ("February 30, 1999", []),
    ],
)
def test_values_get_one_spelling(text, expected):
    assert [(text[value.start : value.stop], value.value) for value in find_values(text)] == expected


def test_an_entity_is_a_value_only_if_its_id_and_name_both_are():
    entities = [("62", "62", False), ("62.0", "62.0", True), ("1998", "1998", True), ("17", "Paris", True)]
    entities += [
        ("6.81 (square kilometres)",) * 2 + (False,),
        ("1_Decembrie_University", "1 Decembrie University", True),
    ]
    assert graph_values(entities) == [
        ("62", "62", "number", False),
        ("62", "62.0", "number", True),
        ("1998", "1998", "year", True),
        ("6.81", "6.81 (square kilometres)", "number", False),
    ]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 10), max_size=30))
def test_windows_fit_and_keep_neighbouring_sentences_together(lengths):
    cuts = np.cumsum([0, *lengths])
    windows = [range(*window) for window in _windows(cuts, 10)]
    assert all(sum(lengths[at] for at in window) <= 10 for window in windows)
    assert set(itertools.chain(*windows)) == set(range(len(lengths)))
    for first, size in itertools.product(range(len(lengths)), (2, 3)):
        if first + size <= len(lengths) and sum(lengths[first : first + size]) <= 10:
            assert any(first in window and first + size - 1 in window for window in windows)
