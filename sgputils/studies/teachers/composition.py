"""Teachers' mean true SGPs, as expected from their students' covariates alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri

from sgputils.errors import NoDataError
from sgputils.latent.model import LatentModel, Sample, fit_model
from sgputils.latent.patterns import distinct_rows
from sgputils.latent.population import Population
from sgputils.latent.propagation import Array
from sgputils.latent.true_sgp import TrueSgp
from sgputils.observed.ratings import rating

USUAL, WITHIN = "One prior year", "Individual relationships only"
BOTH_SUBJECTS, TWO_YEARS, THREE_YEARS = (
    "Both subjects’ priors",
    "Two prior years",
    "Three prior years",
)
RICHER = (BOTH_SUBJECTS, TWO_YEARS, THREE_YEARS)


@dataclass(frozen=True)
class Within:
    """A subject's prior and current traits with no tie between class effects and covariates."""

    coefficients: Array
    sigma: Array

    @property
    def growth(self) -> Array:
        """Each term's effect on the current trait, beyond what its effect on the prior implies."""
        return self.coefficients @ [-self.sigma[0, 1], 1]


def weighted_means(values: pd.DataFrame, weights: Array, keys: Array) -> pd.DataFrame:
    """Each key's weighted column means, over the values that are not missing."""
    totals = values.mul(weights, axis=0).groupby(keys).sum()
    return totals / values.notna().mul(weights, axis=0).groupby(keys).sum()


def within_teachers(
    model: LatentModel, sample: Sample, subject: str, links: pd.DataFrame
) -> Within:
    """Within-teacher coefficients, from a fit that adds the teacher's covariate means.

    `links` has a student (a row of the sample), a teacher and a weight.
    """
    students, teachers, weights = (links[c].to_numpy() for c in ("student", "teacher", "weight"))
    by_teacher = weighted_means(pd.DataFrame(sample.covariates[students]), weights, teachers)
    peers = weighted_means(by_teacher.loc[teachers].reset_index(drop=True), weights, students)
    linked = np.isin(np.arange(len(sample.covariates)), students)
    x, peers = sample.covariates[linked], peers.to_numpy()
    within, between = (x - peers).std(axis=0) > 1e-9, peers.std(axis=0) > 1e-9
    design, own = np.hstack([x[:, within], peers[:, between]]), model.subjects[subject][-2:]
    fitted = fit_model(
        [model.traits[k] for k in own],
        Sample(tuple(sample.evidence[k].of_students(linked) for k in own), design),
        [str(column) for column in range(design.shape[1])],
    ).converged()
    coefficients = np.zeros((len(within), 2))
    coefficients[within], by_class = np.split(fitted.estimate.coefficients, [within.sum()])
    # What class effects do not owe to a student's own covariates stays in the residual.
    effects, x = (peers - peers.mean(axis=0))[:, between] @ by_class, x - x.mean(axis=0)
    sigma = fitted.estimate.correlations + np.cov((effects - x @ np.linalg.lstsq(x, effects)[0]).T)
    sds = np.sqrt(np.diag(sigma))
    return Within(coefficients / sds, sigma / np.outer(sds, sds))


def expected_sgps(means: Array, sigma: Array, current: int, priors: Sequence[int]) -> Array:
    """E[true SGP | x] for students whose expected traits are `means`."""
    means, sigma = means[:, own := [*priors, current]], sigma[np.ix_(own, own)]
    first, kinds, _ = distinct_rows(means)
    sgp = TrueSgp(Population.of(means, sigma), len(priors), range(len(priors)))
    return sgp.expected(means[first], sigma)[kinds]


def expected_by_link(
    model: LatentModel,
    sample: Sample,
    subject: str,
    links: pd.DataFrame,
    history: LatentModel | None,
) -> tuple[pd.DataFrame, Within]:
    """The links, with the student's expected true SGP under each definition that can be had.

    `history` is a model of this subject alone, for the same students, with more prior years.
    """
    means, sigma = model.expected(sample.covariates), model.estimate.correlations
    *_, prior, current = model.subjects[subject]
    found = {USUAL: expected_sgps(means, sigma, current, [prior])}
    if len(model.subjects) > 1:
        priors = [chain[-2] for chain in model.subjects.values()]
        found[BOTH_SUBJECTS] = expected_sgps(means, sigma, current, priors)
    if history:
        *priors, current = history.subjects[subject]
        means, sigma = history.expected(sample.covariates), history.estimate.correlations
        for count, name in zip(range(2, len(priors) + 1), RICHER[1:], strict=False):
            found[name] = expected_sgps(means, sigma, current, priors[-count:])
    within = within_teachers(model, sample, subject, links)
    means = (sample.covariates - model.center) @ within.coefficients
    found[WITHIN] = expected_sgps(means, within.sigma, 1, [0])
    rows = links["student"].to_numpy()
    return links.assign(**{name: values[rows] for name, values in found.items()}), within


def teacher_means(
    links: pd.DataFrame, columns: Sequence[str], minimum_sgps: int, minimum: int
) -> pd.DataFrame:
    """Teachers' means and number of `sgps`, over the links that have all of these columns.

    A teacher needs `minimum_sgps` SGPs, from `minimum` distinct students.
    """
    links = links.dropna(subset=list(columns))
    teachers = links["teacher"].to_numpy()
    means = weighted_means(links[list(columns)], links["weight"].to_numpy(), teachers)
    means["sgps"] = links.groupby(teachers).size()
    students = links.drop_duplicates(["teacher", "cohort", "student"])["teacher"].value_counts()
    return means[(means["sgps"] >= minimum_sgps) & (students.reindex(means.index) >= minimum)]


def spreads(links: pd.DataFrame, minimum_sgps: int, minimum: int) -> pd.DataFrame:
    """By definition: the spread of teachers' means, and its SD against the usual definition's."""
    rows = {}
    for name in (name for name in (USUAL, *RICHER, WITHIN) if name in links):
        means = teacher_means(links, list({USUAL, name}), minimum_sgps, minimum)
        if len(means) >= minimum:
            low, high = means[name].quantile([0.1, 0.9])
            ratio = 100 * means[name].std() / means[USUAL].std()
            rows[name] = len(means), low, high, means[name].std(), ratio
    if USUAL not in rows:
        raise NoDataError(f"fewer than {minimum} teachers have {minimum_sgps} SGPs.")
    return pd.DataFrame.from_dict(rows, "index", columns=["teachers", "low", "high", "sd", "ratio"])


def rerated(means: Array, merits: Array, cuts: Sequence[float]) -> Array:
    """For teachers who would score each merit with average students: the percent rated otherwise.

    Each is given, in turn, every class in `means`, which moves the score by that mean less 50.
    """
    moved = rating(np.add.outer(merits, means - 50), cuts) != rating(merits, cuts)[:, None]
    return 100 * moved.mean(axis=1)


def normal_merits(sd: float) -> Array:
    """Merits spread evenly over a normal distribution around 50."""
    return 50 + sd * ndtri((np.arange(200) + 0.5) / 200)
