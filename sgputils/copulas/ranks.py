"""Scores as ranks. A tied score is an interval of ranks, and a student is a cell of intervals."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri
from scipy.stats import norm

Array = NDArray[np.floating]
Ties = Literal["auto", "cells", "density", "random"]

# Ties do not matter if they hide less than this share of a score's variance given the others.
NEGLIGIBLE = 0.001


@dataclass(frozen=True)
class Ranks:
    """The rows of a likelihood: cells from `lower` to `upper` in the unit cube, or points.

    `correlation` is that of the normal scores, a starting value for the fits.
    """

    lower: Array
    upper: Array
    counts: Array
    cells: bool
    correlation: Array

    @property
    def dimension(self) -> int:
        """The number of scores."""
        return self.lower.shape[1]


def levels(scores: Array) -> tuple[Array, Array]:
    """One column's distinct scores, and the shares of students between which each lies.

    >>> levels(np.array([7.0, 3, 7, 9]))
    (array([3., 7., 9.]), array([0.  , 0.25, 0.75, 1.  ]))
    """
    values, counts = np.unique(scores, return_counts=True)
    return values, np.append(0, counts.cumsum()) / len(scores)


def in_order(scores: Array) -> Array:
    """The rows sorted, so that what is drawn for them does not depend on a file's order."""
    return scores[np.lexsort(scores.T)]


def residual_sd(correlation: Array) -> Array:
    """The standard deviation of each standard normal score, given all the others."""
    return 1 / np.sqrt(np.diag(np.linalg.inv(correlation)))


def rank(scores: Array, ties: Ties = "auto", seed: int = 1) -> Ranks:
    """Pseudo-observations, rank / (n + 1), or the distinct cells with their counts.

    "auto" takes cells unless ties are negligible. "density" gives tied scores their mean rank,
    and "random" breaks ties at random; both weaken the dependence of coarse scores.

    >>> rank(np.array([[1.0, 5], [1, 5], [2, 5], [2, 6]])).counts
    array([2., 1., 1.])
    """
    n = len(scores)
    if ties == "random":
        noise = np.random.default_rng(seed).random(scores.shape)
        scores = np.lexsort((noise, in_order(scores)), axis=0).argsort(axis=0) * 1.0
    codes, edges, hidden = [], [], []
    for column in scores.T:
        _, code, counts = np.unique(column, return_inverse=True, return_counts=True)
        codes.append(code)
        edges.append(np.append(0, counts.cumsum()))
        hidden.append(_hidden_variance(edges[-1]))
    lower = np.column_stack([edge[code] for edge, code in zip(edges, codes, strict=True)])
    upper = np.column_stack([edge[code + 1] for edge, code in zip(edges, codes, strict=True)])
    points = (lower + upper + 1) / (2 * (n + 1))
    correlation = 0.999 * np.corrcoef(ndtri(points).T) + 0.001 * np.eye(len(codes))
    matter = max(hidden / residual_sd(correlation) ** 2) > NEGLIGIBLE
    if ties != "cells" and not (ties == "auto" and matter):
        return Ranks(points, points, np.ones(n), False, correlation)
    cell = codes[0]
    for code in codes[1:]:
        _, cell, counts = np.unique(cell * n + code, return_inverse=True, return_counts=True)
    rows = np.empty(len(counts), int)
    rows[cell] = np.arange(n)
    return Ranks(lower[rows] / n, upper[rows] / n, counts.astype(float), True, correlation)


def _hidden_variance(edges: NDArray[np.int64]) -> float:
    """The variance of a normal score that is lost within tied scores."""
    tied = np.flatnonzero(np.diff(edges) > 1)
    shares = np.array([edges[tied], edges[tied + 1]]) / edges[-1]
    z = ndtri(shares).clip(-9, 9)
    mass, first, second = (np.diff(f, axis=0) for f in (shares, norm.pdf(z), z * norm.pdf(z)))
    return float(np.sum(mass - second - first**2 / mass))
