"""True SGPs against the full sum over students, and against what the definition implies."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal, norm

from sgputils.errors import InputError
from sgputils.latent.likelihood import Posterior
from sgputils.latent.population import Population
from sgputils.latent.true_sgp import TrueSgp
from sgputils.studies import cohorts

SIGMA = cohorts.correlations(6)


@pytest.fixture(scope="module", params=["categorical", "continuous"])
def means(request):
    x = cohorts.covariates(6, 3000).to_numpy(float, copy=True)
    if request.param == "continuous":
        x[:, 3] = np.random.default_rng(0).gamma(2, 0.7, len(x))
    return (x - x.mean(axis=0)) @ cohorts.coefficients(6).to_numpy()


def draw(means, count, seed=1):
    rng = np.random.default_rng(seed)
    rows = rng.integers(len(means), size=count)
    return rows, means[rows] + rng.multivariate_normal(np.zeros(4), SIGMA, count)


@pytest.mark.parametrize(("current", "priors"), [(3, [1]), (0, [2]), (3, [0, 1]), (2, [0, 1, 3])])
def test_the_reduced_mixture_matches_the_sum_over_every_student(means, current, priors):
    _, theta = draw(means, 400)
    between = SIGMA[np.ix_(priors, priors)]
    slopes = np.linalg.solve(between, SIGMA[priors, current])
    residuals = theta[:, None] - means
    weights = multivariate_normal(cov=between).pdf(residuals[..., priors])
    spread = np.sqrt(1 - slopes @ SIGMA[priors, current])
    ranks = norm.cdf(residuals[..., current], residuals[..., priors] @ slopes, spread)
    errors = TrueSgp(Population.of(means, SIGMA), current, priors)(theta)
    errors -= 100 * np.average(ranks, axis=1, weights=weights)
    assert np.abs(errors).mean() < 0.02
    assert np.abs(errors).max() < 0.5


def test_sgps_average_50_at_every_prior_level_and_yet_groups_differ(means):
    rows, theta = draw(means, 300_000)
    function = TrueSgp(Population.of(means, SIGMA), 3, [1])
    sgp = function(theta)
    for fifth in np.array_split(np.argsort(theta[:, 1]), 5):
        assert np.quantile(sgp[fifth], [0.1, 0.5, 0.9]) == pytest.approx([10, 50, 90], abs=0.7)
    expected = function.expected(means, SIGMA)[rows]
    assert expected.std() > 4
    for half in (expected > 50, expected <= 50):
        assert sgp[half].mean() == pytest.approx(expected[half].mean(), abs=0.25)


@given(st.floats(-0.95, 0.95), st.floats(-9, 9), st.floats(-3, 3))
def test_with_no_covariates_it_is_the_percentile_of_the_residual(r, prior, z):
    function = TrueSgp(Population.of(np.zeros((5, 2)), np.array([[1, r], [r, 1]])), 1, [0])
    theta = np.array([[prior, r * prior + z * np.sqrt(1 - r**2)]])
    assert function(theta)[0] == pytest.approx(100 * norm.cdf(z), abs=1e-4)


def test_intervals_match_draws_from_the_posterior(means):
    function = TrueSgp(Population.of(means, SIGMA), 3, [0, 1])
    centre, spread = np.array([0.3, -0.5, 0, 0.1]), 0.08 * (SIGMA + np.eye(4))
    sgp = function(np.random.default_rng(2).multivariate_normal(centre, spread, 200_000))
    found = np.ravel(function.intervals(Posterior(centre[None], spread[None]), 0.8))
    assert found == pytest.approx([sgp.mean(), *np.quantile(sgp, [0.1, 0.9])], abs=0.4)


def test_reduction_keeps_the_mean_and_covariance(means):
    population = Population.of(means, SIGMA, components=7)
    assert len(population.weights) == 7
    assert population.covariance == pytest.approx(np.cov(means.T, bias=True) + SIGMA)


def test_growth_that_is_not_defined_is_refused():
    with pytest.raises(InputError, match="perfectly correlated"):
        TrueSgp(Population.of(np.zeros((1, 2)), np.ones((2, 2))), 1, [0])
    with pytest.raises(InputError, match="different"):
        TrueSgp(Population.of(np.zeros((1, 2)), np.eye(2)), 1, [1])
