"""The fit against dense quadrature, and against the truth in simulation."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from sgputils.latent.items import Items, Responses
from sgputils.latent.likelihood import Likelihood
from sgputils.latent.model import Sample, Trait, fit_model


def make_test(length, rng, slope=1.2):
    intercepts = np.column_stack([rng.normal(0, 1, length), rng.normal(-0.5, 1, length)])
    intercepts[length // 3 :, 1] = np.nan
    return Items(
        tuple(map(str, range(length))), rng.lognormal(np.log(slope), 0.2, length), intercepts
    )


def simulate(students, traits, length, seed, missing=0.0, slope=1.2, effect=1.0):
    rng = np.random.default_rng(seed)
    x = np.column_stack([rng.random(students) < 0.3, rng.normal(size=students)])
    beta = effect * np.array([[0.8], [-0.4]]) * np.linspace(1, 0.5, traits)
    sigma = 0.7 ** np.abs(np.subtract.outer(range(traits), range(traits)))
    theta = (x - x.mean(axis=0)) @ beta + rng.multivariate_normal(np.zeros(traits), sigma, students)
    tests = [make_test(length, rng, slope) for _ in range(traits)]
    scores = [test.simulate(column, rng) for test, column in zip(tests, theta.T, strict=True)]
    for matrix in scores:
        matrix[rng.random(matrix.shape) < missing] = -1
        matrix[:, rng.random(students) < missing] = -1
    evidence = tuple(Responses(t.names, s) for t, s in zip(tests, scores, strict=True))
    return Sample(evidence, x), tests, beta, sigma


def fit(sample, free=None):
    traits = [Trait(str(k)) for k in range(len(sample.evidence))]
    return fit_model(traits, sample, ["group", "age"], free).converged()


def dense(evidence, tests, means, sigma, nodes=61, reach=7.0):
    """Log-likelihoods, posterior means and SDs, item by item on a full product grid."""
    axis = np.linspace(-reach, reach, nodes)
    index = np.array(list(itertools.product(range(nodes), repeat=len(tests))))
    grid, logs = axis[index], np.zeros((len(means), len(index)))
    for k, (data, test) in enumerate(zip(evidence, tests, strict=True)):
        own = np.zeros((len(means), nodes))
        for scores, slope, steps in zip(data.scores, test.slopes, test.intercepts, strict=True):
            steps = np.append(0, steps[~np.isnan(steps)])
            logits = slope * np.outer(np.arange(len(steps)), axis) + steps[:, None]
            own += np.where(scores[:, None] >= 0, (logits - logsumexp(logits, axis=0))[scores], 0)
        logs += own[:, index[:, k]]
    logs += multivariate_normal(cov=sigma).logpdf(grid - means[:, None]).reshape(logs.shape)
    total = logsumexp(logs, axis=1)
    weights = np.exp(logs - total[:, None])
    mean = weights @ grid
    return (
        total + len(tests) * np.log(axis[1] - axis[0]),
        mean,
        np.sqrt(weights @ grid**2 - mean**2),
    )


def approximate(sample, tests, means, sigma):
    likelihood = Likelihood(sample.evidence, tests, means, sigma)
    blocks = likelihood.blocks(np.zeros((*means.shape, 2)), 1e-6)
    return likelihood.constant + sum(b.log_likelihood for b in blocks), likelihood.posterior()


@given(st.integers(0, 10**6), st.sampled_from([3, 12, 150]), st.sampled_from([0, 0.3, 0.8]))
def test_one_trait_is_exact_for_any_length_and_missingness(seed, length, missing):
    sample, tests, beta, sigma = simulate(260, 1, length, seed, missing)
    means = sample.covariates @ beta
    value, posterior = approximate(sample, tests, means, sigma)
    logs, mean, sd = dense(sample.evidence, tests, means, sigma, 500, 10)
    assert value == pytest.approx(logs.sum(), abs=5e-3)
    assert np.abs(posterior.means - mean).max() < 1e-3
    assert np.abs(posterior.sds - sd).max() < 1e-3


def test_the_grid_is_fine_enough_for_steep_tests_and_wide_enough_for_wide_populations():
    sample, tests, beta, sigma = simulate(200, 1, 120, 1, slope=3.5, effect=10)
    means = sample.covariates @ beta
    value, posterior = approximate(sample, tests, means, sigma)
    logs, mean, sd = dense(sample.evidence, tests, means, sigma, 4000, 25)
    assert np.ptp(means) > 15
    assert sd.min() < 0.07
    assert value == pytest.approx(logs.sum(), abs=1e-3)
    assert np.abs(posterior.means - mean).max() < 1e-4


@pytest.mark.parametrize(("traits", "students", "nodes"), [(2, 400, 61), (3, 40, 41)])
def test_several_traits_are_close_to_dense_quadrature(traits, students, nodes):
    sample, tests, beta, sigma = simulate(students, traits, 8, 2, missing=0.15)
    means = sample.covariates @ beta
    value, posterior = approximate(sample, tests, means, sigma)
    logs, mean, sd = dense(sample.evidence, tests, means, sigma, nodes)
    assert abs(value - logs.sum()) < 2e-4 * students
    assert np.abs(posterior.means - mean).max() < 0.01
    assert np.abs(posterior.sds - sd).max() < 0.01


def test_the_estimates_maximize_the_exact_likelihood():
    sample, *_ = simulate(600, 2, 6, 3, missing=0.1)
    model = fit(sample)
    found, rng = model.estimate, np.random.default_rng(0)

    def exact(step):
        tests = [t.with_vector(t.vector + step[: len(t.vector)]) for t in found.instruments]
        beta = found.coefficients + step[-4:].reshape(2, 2)
        sigma = found.correlations + step[-5] * (1 - np.eye(2))
        means = (sample.covariates - model.center) @ beta
        return dense(sample.evidence, tests, means, sigma, 41)[0].sum()

    top = exact(np.zeros(30))
    assert found.log_likelihood == pytest.approx(top, abs=0.2)  # six items are few for EP
    for step in rng.normal(0, 0.01, (3, 30)):
        assert max(exact(step), exact(-step)) < top


@pytest.mark.parametrize("traits", range(1, 9))
def test_the_truth_is_recovered(traits):
    sample, tests, beta, sigma = simulate(5000, traits, 12, traits, missing=0.05)
    model = fit(sample)
    by_coefficient, by_correlation = model.std_errors
    assert (np.abs(model.estimate.coefficients - beta) < 4 * by_coefficient).all()
    assert (np.abs(model.estimate.correlations - sigma) <= 4 * by_correlation).all()
    assert np.abs(model.estimate.instruments[-1].slopes - tests[-1].slopes).max() < 0.25
    explained = np.var(sample.covariates @ beta, axis=0)
    assert model.r_squared == pytest.approx(explained / (explained + 1), abs=0.04)


def test_intervals_cover_over_repeated_samples():
    covered = []
    for seed in range(400):
        sample, _, beta, sigma = simulate(1000, 2, 8, seed)
        model = fit(sample)
        misses = np.append(
            model.estimate.coefficients - beta, (model.estimate.correlations - sigma)[1, 0]
        )
        covered.append(np.abs(misses) < 1.96 * np.sqrt(np.diag(model.estimate.covariance)))
    assert 0.93 <= np.mean(covered, axis=0)[:4].mean() <= 0.97
    assert 0.92 <= np.mean(covered, axis=0)[4] <= 0.98


def test_a_restricted_model_fixes_its_terms_and_cannot_fit_better():
    sample, *_ = simulate(2000, 2, 8, 4)
    full, restricted = fit(sample), fit(sample, np.array([[True, False], [True, True]]))
    assert restricted.estimate.coefficients[0, 1] == 0
    assert restricted.estimate.parameters == full.estimate.parameters - 1 == 2 * 18 + 3 + 1
    drop = 2 * (full.estimate.log_likelihood - restricted.estimate.log_likelihood)
    wald = (full.estimate.coefficients[0, 1] / full.std_errors[0][0, 1]) ** 2
    assert drop == pytest.approx(wald, rel=0.15)
    assert restricted.aic - full.aic == pytest.approx(drop - 2)


def test_traits_that_are_really_one_converge_to_a_correlation_near_one():
    sample, *_ = simulate(3000, 1, 24, 5)
    (whole,) = sample.evidence
    halves = tuple(Responses(whole.names[k::2], whole.scores[k::2]) for k in (0, 1))
    assert fit(Sample(halves, sample.covariates)).estimate.correlations[0, 1] > 0.98
