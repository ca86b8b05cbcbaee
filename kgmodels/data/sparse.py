"""SciPy's sparse matrices, imported on first use: planning a run imports every model but builds none."""

from typing import Any

SparseMatrix = Any
"""A `scipy.sparse.csr_array`."""


def sparse_matrix(data: Any, shape: tuple[int, int] | None = None, dtype: Any = None) -> SparseMatrix:
    """Build a `scipy.sparse.csr_array` from its usual arguments."""
    from scipy.sparse import csr_array

    return csr_array(data, shape, dtype)
