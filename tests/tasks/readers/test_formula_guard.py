"""The guard against spreadsheet formulas, and its removal."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tasks.readers.formula_guard import guard_formula, unguard_formula


@pytest.mark.parametrize(
    ("text", "cell"),
    [("=1+1", "'=1+1"), ("@cmd", "'@cmd"), ("'@cmd", "''@cmd"), ("-7.5", "-7.5"), ("'t Zand", "'t Zand")],
)
def test_only_formulas_are_guarded(text, cell):
    assert (guard_formula(text), unguard_formula(cell)) == (cell, text)


@given(st.text("'=+-@ \t\r1a", max_size=5))
def test_any_text_survives_the_round_trip(text):
    assert unguard_formula(guard_formula(text)) == text
