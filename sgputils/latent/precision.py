"""The sampling covariance of the latent regression's coefficients and correlations."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from sgputils.latent.items import Items
from sgputils.latent.likelihood import Evidence, Likelihood
from sgputils.latent.parameters import Parameters
from sgputils.latent.propagation import Array


def precision_at(
    evidence: Sequence[Evidence], design: Array, final: Parameters, sites: Array
) -> tuple[float, Array, int]:
    """The log-likelihood, the covariance of the structural estimates, and the parameter count.

    The coefficients' information is the exact curvature, which holds for small groups too. With
    items, the other parameters' is the outer product of students' gradients. Scale scores often
    have heavy tails, so with them Sigma gets the sandwich estimator.
    """
    likelihood = Likelihood(evidence, final.instruments, design @ final.coefficients, final.sigma)
    # Items take up their trait's mean and variance; on a score scale, both are parameters.
    scaled = np.array([not isinstance(instrument, Items) for instrument in final.instruments])
    term, trait = np.nonzero(np.vstack([scaled, final.free[1:]]))
    first, second = np.nonzero(np.tri(len(scaled), k=-1, dtype=bool) | np.diag(scaled))
    count = len(term) + len(first) + sum(len(i.vector) for i in final.instruments)
    value, outer = likelihood.constant, np.zeros((count, count))
    curvature = np.zeros((len(scaled), len(scaled), design.shape[1], design.shape[1]))
    squares = np.zeros((len(scaled),) * 4)
    for block in likelihood.blocks(sites, tolerance=1e-4, weights=True):
        x = design[block.students].T
        for a, b in zip(*np.tril_indices(len(scaled)), strict=True):
            curvature[a, b] += x * block.curvatures[:, a, b] @ x.T
            curvature[b, a] = curvature[a, b]
        squares += np.tensordot(block.curvatures, block.curvatures, (0, 0))
        value += block.log_likelihood
        by_mean = block.gradients.T
        by_sigma = by_mean[first] * by_mean[second] - block.curvatures[:, first, second].T
        by_test = [
            data.student_gradients(
                instrument, likelihood.grids[k], block.students, block.weights[k], block.means[:, k]
            )
            for k, (data, instrument) in enumerate(likelihood.tests)
        ]
        gradients = np.vstack([x[term] * by_mean[trait], by_sigma, *by_test])
        outer += gradients @ gradients.T

    exact = curvature[trait[:, None], trait, term[:, None], term]
    jacobian = _jacobian(final, (term, trait), (first, second), count)
    try:
        if scaled.all():
            i, j, k, m = first[:, None], second[:, None], first, second
            information = _sandwich(exact, squares[i, k, j, m] + squares[i, m, j, k], outer)
        else:
            information = _with_exact_corner(outer, exact)
        root = linalg.solve_triangular(np.linalg.cholesky(information), jacobian.T, lower=True)
    except (np.linalg.LinAlgError, ValueError):
        root = np.full(jacobian.T.shape, np.nan)
    return value, root.T @ root, count


def _sandwich(exact: Array, expected: Array, outer: Array) -> Array:
    """Information about the coefficients and Sigma, which are orthogonal in a normal model."""
    rest = slice(len(exact), None)
    return linalg.block_diag(exact, expected @ np.linalg.solve(outer[rest, rest], expected))


def _with_exact_corner(outer: Array, exact: Array) -> Array:
    """Replace the coefficients' block, keeping its Schur complement so that it stays definite."""
    own, rest = slice(len(exact)), slice(len(exact), None)
    # A group with fewer students than traits leaves the products singular, hence the ridge.
    change = np.linalg.inv(exact) - np.linalg.inv(outer[own, own] + 1e-4 * exact)
    information = outer.copy()
    information[own, own] = exact
    information[rest, rest] += outer[rest, own] @ change @ outer[own, rest]
    return information


def _jacobian(
    final: Parameters,
    coefficients: tuple[NDArray, NDArray],
    pairs: tuple[NDArray, NDArray],
    count: int,
) -> Array:
    """Derivatives of the standardized coefficients and correlations, for the delta method.

    The parameter for a variance is half of it, which moves as the SD does where that is 1.
    """
    by_coefficient = np.zeros((*final.free.shape, count))
    by_correlation = np.zeros((*final.sigma.shape, count))
    term, trait = coefficients
    by_coefficient[term, trait, np.arange(len(term))] = 1
    for place, (a, b) in enumerate(zip(*pairs, strict=True), len(term)):
        if a == b:
            by_coefficient[:, a, place] = -final.coefficients[:, a]
            by_correlation[a, :, place] = by_correlation[:, a, place] = -final.sigma[a]
        else:
            by_correlation[a, b, place] = 1
    lower = np.tril_indices_from(final.sigma, -1)
    return np.vstack([by_coefficient[1:].reshape(-1, count), by_correlation[lower]])
