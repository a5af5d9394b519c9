"""SIMEX and ranked SIMEX SGPs, which correct for measurement error in the priors.

The estimator is that of Shang, Van Iwaarden and Betebenner (2015), ranked as by Castellano and
McCaffrey (2017). R's SGP averages 75 fits at each level of added error. Here one fit to a stack
of noisy copies stands for that average, and each student's own noise is integrated out by
quadrature, so little simulation error is left.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from sgputils.observed.growth import (
    GrowthModel,
    as_columns,
    blocks,
    count_below,
    distinct,
    fit_growth,
)
from sgputils.observed.quantiles import Floats, Integers
from sgputils.observed.splines import design

ZETAS = np.array([0, 0.5, 1, 1.5, 2])
EIGHTHS = 99 * 8 + 2  # places for a score: below all quantiles, between two, or above all
FEWEST_ROWS, MOST_ROWS = 50_000, 200_000  # in each noisy fit

# The least-squares line through values at ZETAS is, at -1, this weighted sum of them.
_TO_NO_ERROR = np.array([-1, 1]) @ np.linalg.pinv(np.vander(ZETAS, 2))
_NODES, _MASSES = np.polynomial.hermite_e.hermegauss(7)


@dataclass(frozen=True)
class SimexModel:
    """A growth model for each of ZETAS, and how many of the norm group fell in each eighth."""

    models: tuple[GrowthModel, ...]
    counts: Integers

    def quantiles(self, priors: ArrayLike, csems: ArrayLike) -> Floats:
        """Each student's 100 quantiles, extrapolated to priors without error."""
        priors = as_columns(priors)
        csems = _like(priors, csems)
        plain, *noisy = self.models
        scale, total = plain.scale, _TO_NO_ERROR[0] * plain.quantiles(priors)
        for zeta, weight, model in zip(ZETAS[1:], _TO_NO_ERROR[1:], noisy, strict=True):
            # The model adds up the priors' effects, so one set of nodes serves them all.
            nodes = priors + np.sqrt(zeta) * csems * _NODES[:, None, None]
            columns = design(nodes.reshape(-1, priors.shape[1]), model.prior_scales).T
            mean = _MASSES / _MASSES.sum() @ columns.reshape(len(columns), len(nodes), -1)
            total += weight * np.sort(mean.T @ model.coefficients).clip(scale.loss, scale.hoss)
        return np.sort(total).clip(scale.loss, scale.hoss)

    def sgp(
        self, priors: ArrayLike, scores: ArrayLike, csems: ArrayLike
    ) -> tuple[Integers, Integers]:
        """Each student's SIMEX SGP, and its percentile rank in the norm group."""
        sgps, eighths = self._places(priors, scores, csems)
        return sgps, self._ranks(eighths, scores)

    def _ranks(self, eighths: Integers, scores: ArrayLike) -> Integers:
        rank = self.counts.cumsum() - (self.counts - 1) / 2
        ranked = np.round(100 * rank / self.counts.sum()).clip(1, 99).astype(np.int64)
        return np.where(np.asarray(scores) >= self.models[0].scale.hoss, 99, ranked[eighths])

    def _places(
        self, priors: ArrayLike, scores: ArrayLike, csems: ArrayLike
    ) -> tuple[Integers, Integers]:
        priors, scale = as_columns(priors), self.models[0].scale
        rows, place = distinct(priors, _like(priors, csems), np.asarray(scores, float))
        sgps, eighths = np.empty((2, len(rows)), np.int64)
        for at in blocks(len(rows)):
            quantiles, score = self.quantiles(*np.hsplit(rows[at, :-1], 2)), rows[at, -1]
            sgps[at] = count_below(quantiles, score, scale)
            eighths[at] = np.where(score >= scale.hoss, EIGHTHS - 1, _eighth(quantiles, score))
        return sgps[place], eighths[place]


def _like(priors: Floats, csems: ArrayLike) -> Floats:
    return np.broadcast_to(as_columns(csems), priors.shape)


def _eighth(quantiles: Floats, scores: Floats) -> Integers:
    """How many points lie below the score, with seven more put between each two quantiles."""
    quantiles = quantiles.round(8)
    upper = (quantiles < scores[:, None]).sum(axis=1).clip(1, 99)
    low, high = (quantiles[np.arange(len(scores)), at] for at in (upper - 1, upper))
    passed = np.ceil(8 * (scores - low) / np.maximum(high - low, 1e-12)).clip(0, 9)
    return 8 * (upper - 1) + passed.astype(np.int64)


def _noisy_fits(
    model: GrowthModel, students: Floats, seed: int, stack: int
) -> Iterator[GrowthModel]:
    """Fits to `stack` rows taken evenly from sorted students, with evenly spread normal noise."""
    from scipy.special import ndtri  # slow to import, and plain SGPs do without it

    order = len(model.prior_scales)
    rows = students[np.arange(stack) * len(students) // stack]
    # A randomly shifted Kronecker sequence, on the generalized golden ratio.
    ratio = np.abs(np.roots([1, *[0] * (order - 1), -1, -1])).max()
    steps = np.arange(stack)[:, None] * ratio ** -np.arange(1.0, order + 1)
    uniform = (steps + np.random.default_rng(seed).random(order)) % 1
    noise = rows[:, order + 1 :] * ndtri(uniform.clip(1e-9, 1 - 1e-9))
    for zeta in ZETAS[1:]:
        noisy = rows[:, :order] + np.sqrt(zeta) * noise
        yield fit_growth(noisy, rows[:, order], model.scale) if noise.any() else model


def fit_simex(
    model: GrowthModel,
    priors: ArrayLike,
    scores: ArrayLike,
    csems: ArrayLike,
    seed: int = 1,
    stack: int | None = None,
) -> tuple[SimexModel, Integers, Integers]:
    """Extend a cohort's growth model by SIMEX. Returns it with the SIMEX and ranked SGPs.

    For each zeta, sqrt(zeta) CSEM N(0, 1) is added to the priors and the model is fitted again,
    with knots that follow the noisy scores. The quantiles are extrapolated linearly to zeta = -1.
    `csems` are the priors' own, or one number. Each fit has `stack` rows, which samples or repeats
    the students; by default all students, repeated to reach 50,000 rows or sampled to 200,000.

    >>> rng = np.random.default_rng(1)
    >>> true = rng.normal(size=5000)
    >>> prior, score = true + rng.normal(0, 0.4, (2, 5000))
    >>> model = fit_growth(prior, score)
    >>> simex, corrected, ranked = fit_simex(model, prior, score, 0.4, stack=5000)
    >>> bool(corrected[true > 1].mean() < model.sgp(prior, score)[true > 1].mean())
    True
    """
    priors, scores = as_columns(priors), np.asarray(scores, float)
    rows, place = distinct(priors, scores, _like(priors, csems))
    stack = stack or min(len(scores) * -(-FEWEST_ROWS // len(scores)), MOST_ROWS)
    fits = _noisy_fits(model, rows[np.sort(place)], seed, stack)
    simex = SimexModel((model, *fits), np.zeros(EIGHTHS, np.int64))
    sgps, eighths = simex._places(priors, scores, csems)
    simex = replace(simex, counts=np.bincount(eighths, minlength=EIGHTHS))
    return simex, sgps, simex._ranks(eighths, scores)
