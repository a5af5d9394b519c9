"""Students who are alike, so that work on them is done once."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Indices = NDArray[np.intp]


def distinct_rows(matrix: NDArray[np.generic]) -> tuple[Indices, Indices, Indices]:
    """One row of each kind, each row's kind, and the number of each kind, by first appearance.

    >>> distinct_rows(np.array([[1, 2], [0, 0], [1, 2]]))
    (array([0, 1]), array([0, 1, 0]), array([2, 1]))
    """
    kinds = np.zeros(len(matrix), np.intp)
    if matrix.shape[1]:
        hashes = pd.util.hash_pandas_object(pd.DataFrame(matrix, copy=False), index=False)
        kinds = pd.factorize(hashes)[0]
    highest = np.maximum.accumulate(kinds)
    return np.flatnonzero(np.diff(highest, prepend=-1)), kinds, np.bincount(kinds)
