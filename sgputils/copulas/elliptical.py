"""The Gaussian and t copulas, with a free correlation for each pair."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np
from scipy.special import gammaln, ndtr, ndtri, stdtr

from sgputils.copulas.boxes import log_boxes, node_counts, t_scores
from sgputils.copulas.ranks import Array, Ranks
from sgputils.errors import ConvergenceError

DF_BOUNDS = (2.0, 1000.0)
Rows = Callable[[Array, float], Array]


@dataclass(frozen=True, eq=False)
class Elliptical:
    """The copula of a multivariate t; with infinite `df`, of a multivariate normal.

    >>> half = Elliptical(np.array([[1, 0.5], [0.5, 1]]))
    >>> half.probability(np.zeros((1, 2)), np.full((1, 2), 0.5)).round(4)
    array([0.3333])
    """

    correlation: Array
    df: float = np.inf

    @property
    def family(self) -> str:
        """The name of the family."""
        return "t" if np.isfinite(self.df) else "gaussian"

    def sample(self, size: int, rng: np.random.Generator) -> Array:
        """Rows of ranks in the unit cube."""
        x = rng.standard_normal((size, len(self.correlation)))
        x = x @ np.linalg.cholesky(self.correlation).T
        if self.family == "gaussian":
            return ndtr(x)
        return stdtr(self.df, x * np.sqrt(self.df / rng.chisquare(self.df, (size, 1))))

    def probability(self, lower: Array, upper: Array) -> Array:
        """The probability of each box of ranks."""
        effort = np.full(len(lower), 8 + (3e4 / len(lower)) ** 2)  # a few boxes get many nodes
        z = ndtri(np.array([lower, upper]))
        nodes, edges = node_counts(z, effort, self.correlation), t_scores(z, 1 / self.df)
        return np.exp(log_boxes(edges, nodes, np.linalg.cholesky(self.correlation), 1 / self.df))

    def pair(self, i: int, j: int) -> tuple[float, float, float, float]:
        """The correlation, Kendall's tau, and lower and upper tail dependence of two scores."""
        rho = self.correlation[i, j]
        tail = 2 * stdtr(self.df + 1, -np.sqrt((self.df + 1) * (1 - rho) / (1 + rho)))
        return rho, 2 / np.pi * np.arcsin(rho), tail, tail


def fit_elliptical(ranks: Ranks, family: str) -> tuple[Elliptical, float]:
    """The copula of greatest pseudo-likelihood, and its log-likelihood."""
    d, heavy = ranks.dimension, family == "t"
    # The finest scores go first, since the last variable of a cell is integrated exactly.
    order = np.argsort(ranks.counts @ (ranks.upper - ranks.lower), kind="stable")
    correlation, below = ranks.correlation[np.ix_(order, order)], np.tril_indices(d, -1)

    def unpack(x: Array) -> tuple[Array, float]:
        factor = np.eye(d)
        factor[below] = np.sinh(x[: len(below[0])].clip(-9, 9))
        return factor / np.linalg.norm(factor, axis=1, keepdims=True), x[-1] if heavy else 0.0

    def search(rows: Rows, counts: Array, start: Array) -> Array:
        last = (1 / DF_BOUNDS[1], 1 / DF_BOUNDS[0]) if heavy else (-np.inf, np.inf)
        return _maximize(lambda x: rows(*unpack(x)), counts, start, last)

    factor, counts = np.linalg.cholesky(correlation), ranks.counts
    x = np.append(np.arcsinh((factor / np.diag(factor)[:, None])[below]), [0.1] * heavy)
    if ranks.cells:
        z = ndtri(np.array([ranks.lower, ranks.upper]).take(order, axis=2))
        effort = counts + (3000 / len(counts)) ** 2  # a few cells get many nodes
        nodes = node_counts(z, effort, correlation)
        volume = np.log((ranks.upper - ranks.lower).prod(axis=1))
        if len(counts) > 10_000:  # the full cells and a tenth of the others give a close start
            weights = counts * np.where(counts >= 20, 1, 10 * (np.arange(len(counts)) % 10 == 0))
            some = weights > 0
            x = search(_cells(z[:, some], nodes[some], volume[some]), weights[some], x)
        x = search(_cells(z, nodes, volume), counts, x)
        rows = _cells(z, node_counts(z, 256 * effort, correlation), volume)  # finer, for the value
    else:
        x = search(rows := _density(ranks.lower), counts, x)
    factor, kappa = unpack(x)
    value = float(counts @ rows(factor, kappa))
    factor = factor[np.argsort(order)]
    return Elliptical(factor @ factor.T, 1 / kappa if heavy else np.inf), value


def _density(points: Array) -> Rows:
    """Each point's log copula density, as a function of the Cholesky factor and 1 / df."""
    z = ndtri(np.ascontiguousarray(points.T))

    def log_t(squares: Array, d: int, kappa: float) -> Array:  # less the constant that cancels
        if kappa == 0:
            return -squares / 2
        half = 0.5 / kappa
        return gammaln(half + d / 2) - gammaln(half) - (half + d / 2) * np.log1p(kappa * squares)

    @lru_cache(maxsize=2)
    def margins(kappa: float) -> tuple[Array, Array]:
        x = t_scores(z, kappa)
        return x, log_t(x * x, 1, kappa).sum(axis=0)

    def rows(cholesky: Array, kappa: float) -> Array:
        x, marginal = margins(kappa)
        y = np.linalg.inv(cholesky) @ x
        joint = log_t(np.einsum("ij,ij->j", y, y), len(y), kappa)
        return joint - marginal - np.log(np.diag(cholesky)).sum()

    return rows


def _cells(z: Array, nodes: np.ndarray, volume: Array) -> Rows:
    """As `_density`, for the mean density over each cell."""
    edges = lru_cache(maxsize=2)(lambda kappa: t_scores(z, kappa))
    return lambda cholesky, kappa: log_boxes(edges(kappa), nodes, cholesky, kappa) - volume


def _maximize(
    rows: Callable[[Array], Array], counts: Array, x: Array, last: tuple[float, float]
) -> Array:
    """Maximize `counts @ rows(x)`, with bounds on the last parameter.

    Newton steps take their curvature from the outer product of the rows' scores (Berndt, Hall,
    Hall and Hausman, 1974), with secant corrections for a family that does not fit.
    """
    base, identity = rows(x), np.eye(len(x))
    enough = min(2e-6 * counts.sum(), 0.2)  # the squared last step, in standard errors
    history: list[tuple[Array, Array]] = []
    for _ in range(100):
        scores = np.array([rows(x + 1e-6 * unit) - base for unit in identity]) / 1e-6
        gradient, curvature = scores @ counts, (scores * counts) @ scores.T + identity
        history.append((x, gradient))
        for (x0, g0), (x1, g1) in pairwise(history[1:][-4:]):
            moved, fell = x1 - x0, g0 - g1
            if fell @ moved > 0:
                guess = curvature @ moved
                curvature += np.outer(fell, fell) / (fell @ moved)
                curvature -= np.outer(guess, guess) / (guess @ moved)
        step, column = np.linalg.solve(curvature, np.column_stack([gradient, identity[-1]])).T
        step += column / column[-1] * (np.clip(x[-1] + step[-1], *last) - x[-1] - step[-1])
        while gradient @ step > enough and counts @ (trial := rows(x + step)) < counts @ base:
            step /= 2
        if gradient @ step <= enough:
            return x + step
        x, base = x + step, trial
    raise ConvergenceError(
        "the Gaussian or t copula did not converge: the columns are too nearly alike for so few "
        "students. Leave out a column, or those families (--families)."
    )
