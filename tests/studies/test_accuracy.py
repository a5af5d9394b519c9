"""The accuracy of estimated SGPs, against numerical integration and known truth."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import quad
from scipy.stats import norm

import sgputils
from sgputils.latent.population import Population
from sgputils.studies import accuracy, estimators


@pytest.fixture(scope="module")
def result():
    cohort = sgputils.synthetic_cohort(6, 6000)
    return sgputils.fit(cohort.responses, cohort.items, cohort.formula)


@pytest.fixture(scope="module")
def comparison(result):
    return estimators.compare(result.model, result.students.sample.covariates, "Math", 0.85, 0.9, 1)


def least_rmse(r, reliability):
    """Var(SGP) less the variance of its conditional mean, by integration."""
    error = (1 - reliability) / reliability
    prior = np.linalg.inv([[1, r], [r, 1]])
    growth = np.array([-r, 1]) / np.sqrt(1 - r**2)
    unknown = growth @ np.linalg.inv(prior + np.eye(2) / error) @ growth
    slope = np.sqrt((1 - unknown) / (1 + unknown))
    known = quad(lambda z: (norm.cdf(slope * z) - 0.5) ** 2 * norm.pdf(z), -8, 8)[0]
    return 100 * np.sqrt(1 / 12 - known)


def test_with_no_covariates_both_routes_reach_the_least_possible_rmse(result):
    sigma = np.kron([[1, 0.85], [0.85, 1]], np.eye(2))  # unrelated subjects
    estimate = replace(result.model.estimate, coefficients=np.empty((0, 4)), correlations=sigma)
    population = Population.of(np.zeros((1, 4)), sigma)
    model = replace(
        result.model, terms=(), center=np.empty(0), estimate=estimate, population=population
    )
    none = np.empty((10, 0))
    table = accuracy.pooled(accuracy.smearing_study(model, none, [0.6, 0.9], 400_000, 1))
    assert set(table["information"]) == {accuracy.OWN, accuracy.OTHER}
    assert list(table["rmse"]) == pytest.approx(
        [least_rmse(0.85, r) for r in table["reliability"]], abs=0.2
    )
    direct = estimators.compare(model, none, "Math", 0.9, 0.95, 1).summary(35)
    assert direct["rmse"][estimators.POSTERIOR] == pytest.approx(least_rmse(0.85, 0.9), abs=0.2)


def test_more_information_never_hurts(result):
    study = accuracy.smearing_study(
        result.model, result.students.sample.covariates, [0.8], 200_000, 1
    )
    cuts = accuracy.pooled(study).pivot(index="subject", columns="information", values="reduction")
    assert (cuts[accuracy.OWN] == 0).all()
    assert (cuts[[accuracy.COVARIATES, accuracy.OTHER]].min(axis=1) > 0.5).all()
    assert (cuts[accuracy.BOTH] > cuts[[accuracy.COVARIATES, accuracy.OTHER]].max(axis=1)).all()


def test_intervals_cover_overall_and_at_every_prior_level(comparison):
    assert comparison.coverage().to_numpy() == pytest.approx(90, abs=1)


def test_the_posterior_is_best_and_simex_is_less_biased_than_plain(comparison):
    table = comparison.summary(35)
    assert table["rmse"][estimators.POSTERIOR] <= table["rmse"].min() + 0.02
    plain = table.loc[estimators.QUANTILE]
    assert 0 < table["bias_high"]["SIMEX"] < plain["bias_high"] / 2
    counts = pd.crosstab(comparison.estimates[estimators.QUANTILE] < 35, comparison.true < 35)
    assert plain["wrong"] == pytest.approx(100 * counts.loc[True, False] / counts.loc[True].sum())
    assert plain["missed"] == pytest.approx(100 * counts.loc[False, True] / counts[True].sum())


def test_a_test_of_items_has_the_reliability_asked_for_and_is_worst_in_the_tails(comparison):
    assert comparison.test_reliability == pytest.approx(0.85, abs=0.03)
    rmse = comparison.rmse_by_prior()[estimators.RESPONSES]
    assert min(rmse.iloc[[0, -1]]) > rmse.iloc[9] + 1


def test_the_reliability_needed_inverts_the_curve():
    grid = np.array([0.8, 0.9, 0.95, 0.97, 0.99])
    curve = pd.DataFrame({"reliability": grid, "rmse": [least_rmse(0.9, r) for r in grid]})
    needed = accuracy.reliability_needed(curve, [15, 1])
    assert least_rmse(0.9, needed[0]) == pytest.approx(15, abs=0.1)
    assert np.isnan(needed[1])


def test_the_fitted_reliability_is_the_correlation_of_parallel_forms(result):
    model, rng, parallel = result.model, np.random.default_rng(3), []
    theta = model.draw(model.expected(result.students.sample.covariates), rng)
    for k in model.subjects["Math"]:
        test = model.estimate.instruments[k]
        totals = [test.slopes @ test.simulate(theta[:, k], rng) for _ in range(2)]
        parallel.append(np.corrcoef(totals)[0, 1])
    # Ours is that of ability estimates, whose errors in the tails a total score does not show.
    assert 0 < np.mean(parallel) - accuracy.fitted_reliability(model, "Math") < 0.04
