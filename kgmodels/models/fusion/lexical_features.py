"""Words that two entities share. A description often names the answer, which a mean vector blurs."""

import numpy as np

from kgmodels.data.graph import Nodes
from kgmodels.data.sorted_index import ranges
from kgmodels.data.sparse import SparseMatrix, sparse_matrix
from kgmodels.data.token_lists import TokenLists

COMMON_SHARE, COMMON_COUNT = 0.05, 50
"""A token in more texts than both of these is passed over."""
EARLY_TOKENS = 8


def _tokens(lists: TokenLists, vocabulary: int) -> SparseMatrix:
    """[E, V]: 1 for a text's first token, and less for those that first come later."""
    rows, places = ranges(np.zeros_like(lists.lengths), lists.lengths)
    cells, first = np.unique(rows * vocabulary + lists.values[:-1], return_index=True)
    earliness = (EARLY_TOKENS / (EARLY_TOKENS + places[first])).astype(np.float32)
    return sparse_matrix((earliness, np.divmod(cells, vocabulary)), (len(lists.lengths), vocabulary))


def _divided(matrix: SparseMatrix, totals: np.ndarray) -> SparseMatrix:
    return sparse_matrix(matrix.multiply(1 / np.maximum(totals, 1e-9)[:, None]), dtype=np.float32)


class Wording:
    NAMES = ("answer_named", "answer_named_early", "given_named", "given_named_early", "names", "texts")

    def __init__(self, entities: Nodes, seen: int) -> None:
        vocabulary = 1 + int(max(entities.texts.values.max(), entities.names.values.max()))
        early = _tokens(entities.texts, vocabulary)
        texts, names = early.sign(), _tokens(entities.names, vocabulary).sign()
        uses = texts[:seen].sum(axis=0)
        rarity = np.log((seen + 2) / (uses + 1)) * (uses <= max(COMMON_SHARE * seen, COMMON_COUNT))

        def weighted(matrix: SparseMatrix, weights: np.ndarray) -> SparseMatrix:
            found = sparse_matrix(matrix.multiply(weights), dtype=np.float32)
            found.eliminate_zeros()
            return found

        early, present = weighted(early, rarity > 0), weighted(texts, rarity > 0)
        shares = _divided(weighted(names, rarity), names @ rarity)
        units, name_units = (
            _divided(weighted(matrix, rarity), np.sqrt(matrix @ rarity**2)) for matrix in (texts, names)
        )
        pairs = [(present, shares), (early, shares), (shares, present), (shares, early)]
        pairs += [(name_units, name_units), (units, units)]
        self.pairs = [(asking, answering.T.tocsr()) for asking, answering in pairs]

    def overlaps(self, anchor: np.ndarray, out: np.ndarray) -> None:
        """Fills [len(NAMES), Q, E] with shares from 0 to 1."""
        for (asking, answering), plane in zip(self.pairs, out, strict=True):
            (asking[anchor] @ answering).toarray(out=plane)
