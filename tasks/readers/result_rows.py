"""Recognises the rows that `suggest` and `score` write, once they have been appended to another file."""

import re
from collections.abc import Sequence

_TRIPLE = ["head", "relation", "tail"]
# `suggest` writes the triple and its three names before the probability and the score.
_SUGGESTION_CELLS = 6
# A spreadsheet may have changed the decimal mark, or formatted a number as a percentage.
_NUMBER = re.compile(r"[-+]?\d++([.,]\d++)?([eE][-+]?\d++)?%?")


def is_result_header(cells: Sequence[str]) -> bool:
    """Return whether the row is the header of a file that kgloom wrote."""
    return cells[:3] == _TRIPLE


def input_cell_count(cells: Sequence[str]) -> int | None:
    """Return how many leading cells of a result row are the user's, or None if it is no result row.

    They are the head, the relation and the tail, and in a row of `score` the other cells of its input.
    """
    for index in range(len(_TRIPLE), len(cells) - 1):
        probability, score, known = *cells[index : index + 2], "".join(cells[index + 2 : index + 3]).lower()
        if _NUMBER.fullmatch(score) and (not probability or _NUMBER.fullmatch(probability)):
            if known in ("true", "false"):
                return index
            if index == _SUGGESTION_CELLS and all(cells[:index]):
                return len(_TRIPLE)
        # A row that `score` could not score ends in a note.
        elif index == len(cells) - 4 and not probability and not score and known in ("", "true", "false"):
            return index
    return None


def is_result_row(cells: Sequence[str]) -> bool:
    """Return whether the row is the header or a row of a file that kgloom wrote."""
    return is_result_header(cells) or input_cell_count(cells) is not None
