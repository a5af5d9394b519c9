"""Rating categories of a mean or median SGP."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sgputils.errors import InputError

CUTS = (35.0, 50.0, 65.0)


def checked_cuts(cuts: Sequence[float]) -> tuple[float, ...]:
    """The cuts, refused unless they rise within the SGP scale."""
    if not len(cuts) or not all(low < high for low, high in pairwise([0, *cuts, 100])):
        given = ", ".join(f"{cut:g}" for cut in cuts) or "nothing"
        raise InputError(f"cuts must rise and lie between 0 and 100, as 35,50,65 do; got {given}.")
    return tuple(map(float, cuts))


def rating(values: ArrayLike, cuts: Sequence[float] = CUTS) -> NDArray[np.int64]:
    """The category of each value, from 0. A category starts at its cut.

    >>> rating([34.9, 35, 70])
    array([0, 1, 3])
    """
    # A weighted mean that equals a cut can fall short of it in the last binary digit.
    return np.searchsorted(checked_cuts(cuts), np.asarray(values) + 1e-9, side="right")


def rating_names(cuts: Sequence[float] = CUTS) -> list[str]:
    """The categories in words.

    >>> rating_names([40, 60])
    ['Under 40', '40 to under 60', '60 or more']
    """
    between = [f"{low:g} to under {high:g}" for low, high in pairwise(cuts)]
    return [f"Under {cuts[0]:g}", *between, f"{cuts[-1]:g} or more"]
