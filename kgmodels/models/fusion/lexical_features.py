"""Lexical overlap between two entities. A description often names the answer, which an embedding blurs."""

import numpy as np

from kgmodels.data.graph import Nodes
from kgmodels.data.sorted_index import ranges
from kgmodels.data.sparse import SparseMatrix, sparse_matrix
from kgmodels.data.token_lists import TokenLists

STOP_WORD_FRACTION, STOP_WORD_COUNT = 0.05, 50
"""A token is a stop word if it occurs in more than this fraction, and this number, of the texts."""
HALF_WEIGHT_POSITION = 8


def _position_weights(lists: TokenLists, vocabulary_size: int) -> SparseMatrix:
    """Return [E, V]: 1 for a text's first token, and less the later a token first occurs."""
    rows, positions = ranges(np.zeros_like(lists.lengths), lists.lengths)
    cells, first = np.unique(rows * vocabulary_size + lists.values[:-1], return_index=True)
    weights = (HALF_WEIGHT_POSITION / (HALF_WEIGHT_POSITION + positions[first])).astype(np.float32)
    return sparse_matrix((weights, np.divmod(cells, vocabulary_size)), (len(lists.lengths), vocabulary_size))


def _scale_columns(matrix: SparseMatrix, weights: np.ndarray) -> SparseMatrix:
    scaled = sparse_matrix(matrix.multiply(weights), dtype=np.float32)
    scaled.eliminate_zeros()
    return scaled


def _divide_rows(matrix: SparseMatrix, totals: np.ndarray) -> SparseMatrix:
    return sparse_matrix(matrix.multiply(1 / np.maximum(totals, 1e-9)[:, None]), dtype=np.float32)


class LexicalFeatures:
    """IDF-weighted token overlaps between a query's anchor and each candidate, each from 0 to 1."""

    NAMES = (
        "candidate_name_in_anchor_text",
        "candidate_name_early_in_anchor_text",
        "anchor_name_in_candidate_text",
        "anchor_name_early_in_candidate_text",
        "name_idf_cosine",
        "text_idf_cosine",
    )

    def __init__(self, entities: Nodes, seen: int) -> None:
        """Index the entities' tokens. Document frequencies come from the first `seen`, those of training."""
        vocabulary_size = 1 + int(max(entities.texts.values.max(), entities.names.values.max()))
        early = _position_weights(entities.texts, vocabulary_size)
        texts, names = early.sign(), _position_weights(entities.names, vocabulary_size).sign()
        frequencies = texts[:seen].sum(axis=0)
        is_content = frequencies <= max(STOP_WORD_FRACTION * seen, STOP_WORD_COUNT)
        idf = np.log((seen + 2) / (frequencies + 1)) * is_content

        early, present = _scale_columns(early, idf > 0), _scale_columns(texts, idf > 0)
        name_weights = _divide_rows(_scale_columns(names, idf), names @ idf)
        unit_texts, unit_names = (
            _divide_rows(_scale_columns(matrix, idf), np.sqrt(matrix @ idf**2)) for matrix in (texts, names)
        )
        # Each feature is the product of an anchor's row and a candidate's row.
        factors = [
            (present, name_weights),
            (early, name_weights),
            (name_weights, present),
            (name_weights, early),
        ]
        factors += [(unit_names, unit_names), (unit_texts, unit_texts)]
        self.factors = [(of_anchors, of_candidates.T.tocsr()) for of_anchors, of_candidates in factors]

    def fill(self, out: np.ndarray, anchors: np.ndarray) -> None:
        """Write the features of the anchors [Q] into `out` [len(NAMES), Q, E]."""
        for (of_anchors, of_candidates), feature in zip(self.factors, out, strict=True):
            (of_anchors[anchors] @ of_candidates).toarray(out=feature)
