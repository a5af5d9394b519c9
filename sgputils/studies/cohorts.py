"""Five synthetic cohorts, in place of the private data of Lockwood and Castellano (2017).

Sizes, covariate counts and residual correlations are the paper's. Associations among covariates
and the items are assumed. Coefficients come from `sgputils.studies.calibration`.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import softmax

from sgputils.errors import InputError
from sgputils.latent.items import Items
from sgputils.latent.model import Trait
from sgputils.latent.propagation import Array
from sgputils.resources import DATA

GRADES = (4, 5, 6, 7, 8)
TRAITS = tuple(
    Trait(f"{subject} {year}", subject, time)
    for time, year in enumerate(("prior", "current"))
    for subject in ("ELA", "Math")
)
NAMES = [trait.name for trait in TRAITS]
# The paper gives only the range, 125 to 147 items over a cohort's four tests.
TEST_LENGTHS = {
    4: (28, 31, 31, 35),
    5: (31, 35, 30, 35),
    6: (34, 34, 34, 34),
    7: (34, 35, 35, 38),
    8: (35, 38, 34, 40),
}
COEFFICIENTS = DATA / "synthetic" / "coefficients.csv"


def published(table: int) -> pd.DataFrame:
    """Table 1, 2 or 3 of the paper, with a column for each grade."""
    path = DATA / "published" / f"lockwood_castellano_table{table}.csv"
    return pd.read_csv(path, index_col=0 if table == 1 else [0, 1]).rename(columns=int)


def correlations(grade: int) -> Array:
    """The residual correlations of Table 2, as a matrix."""
    sigma = np.eye(len(TRAITS))
    for (first, second), value in published(2)[grade].items():
        a, b = NAMES.index(first), NAMES.index(second)
        sigma[a, b] = sigma[b, a] = value
    return sigma


@cache
def _patterns(grade: int) -> tuple[pd.DataFrame, Array]:
    """Covariate patterns and their chances: a log-linear model with Table 1's margins."""
    counts = published(1)[grade]
    shares = counts.drop("Students") / counts["Students"]
    bits = (np.arange(2 ** len(shares))[:, None] >> np.arange(len(shares))) & 1
    patterns = pd.DataFrame(bits.astype(np.int8), columns=list(shares.index))
    odds = np.ones(len(patterns))
    for first, second, ratio in pd.read_csv(DATA / "synthetic" / "associations.csv").to_numpy():
        odds[(patterns[first] & patterns[second]).to_numpy(bool)] *= ratio
    patterns, association = patterns[odds > 0], np.log(odds[odds > 0])
    x = patterns.to_numpy(float)
    effects = -np.linalg.lstsq(np.c_[x, np.ones(len(x))], association)[0][:-1]
    while True:  # Newton's method, with short steps
        chances = softmax(association + x @ effects)
        mean = chances @ x
        step = np.linalg.solve((x - mean).T * chances @ (x - mean), shares.to_numpy() - mean)
        if np.abs(step).max() < 1e-10:
            return patterns, chances
        effects += step / max(1, np.abs(step).max())


def covariates(grade: int, students: int | None = None) -> pd.DataFrame:
    """A cohort's covariates, each pattern as often as expected, so that no seed changes them."""
    patterns, chances = _patterns(grade)
    size = students or published(1)[grade]["Students"]
    rows = np.searchsorted(np.cumsum(chances), (np.arange(size) + 0.5) / size)
    return patterns.iloc[rows].reset_index(drop=True)


def coefficients(grade: int) -> pd.DataFrame:
    """The calibrated coefficients, as (term, trait)."""
    return pd.read_csv(COEFFICIENTS, index_col=["grade", "term"]).loc[grade]


def assumed_test(name: str, length: int, rng: np.random.Generator) -> Items:
    """Multiple-choice items and, as every seventh item, one scored 0 to 2 or 0 to 3."""
    top = np.where(np.arange(length) % 7 == 6, rng.integers(2, 4, length), 1)
    slopes = rng.lognormal(np.log(0.9), 0.25, length) / np.sqrt(top)
    steps = rng.normal(-0.5, 0.9, (length, 1)) + 0.7 * (np.arange(3) - (top[:, None] - 1) / 2)
    intercepts = np.where(np.arange(3) < top[:, None], -slopes[:, None] * steps.cumsum(1), np.nan)
    names = tuple(f"{name.replace(' ', '_')}_{j + 1:02}" for j in range(length))
    return Items(names, slopes, intercepts)


def assumed_tests(grade: int) -> tuple[Items, ...]:
    """A cohort's four tests, which no seed changes."""
    rng = np.random.default_rng(grade)
    return tuple(assumed_test(n, j, rng) for n, j in zip(NAMES, TEST_LENGTHS[grade], strict=True))


@dataclass(frozen=True)
class SyntheticCohort:
    """`responses` and `items` look like a user's files. The rest is the generating truth."""

    responses: pd.DataFrame
    items: pd.DataFrame
    formula: str
    theta: Array
    tests: tuple[Items, ...]
    coefficients: Array
    correlations: Array


def simulate(
    students: pd.DataFrame,
    theta: Array,
    traits: tuple[Trait, ...],
    tests: tuple[Items, ...],
    rng: np.random.Generator,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The responses file and the items file of students with these covariates and traits."""
    scores = [
        pd.DataFrame(test.simulate(column, rng).T, columns=test.names, copy=False)
        for test, column in zip(tests, np.ascontiguousarray(theta.T), strict=True)
    ]
    ids = pd.Series(np.arange(1, len(students) + 1), name="ID")
    rows = [
        (item, trait.name, trait.subject, trait.time)
        for trait, test in zip(traits, tests, strict=True)
        for item in test.names
    ]
    items = pd.DataFrame(rows, columns=["item", "dimension", "subject", "time"])
    return pd.concat([ids, students, *scores], axis=1), items


def synthetic_cohort(grade: int, students: int | None = None, seed: int = 1) -> SyntheticCohort:
    """Generate one of the book's synthetic cohorts, by default at the paper's size.

    >>> cohort = synthetic_cohort(grade=6, students=1000)
    >>> len(cohort.responses), len(cohort.items)
    (1000, 136)
    """
    if grade not in GRADES:
        raise InputError(f"the synthetic cohorts are grades 4 to 8, not {grade}.")
    if students is not None and students < 1:
        raise InputError(f"students must be at least 1, not {students}.")
    tests, rng = assumed_tests(grade), np.random.default_rng([seed, grade])
    x = covariates(grade, students).sample(frac=1, random_state=rng, ignore_index=True)
    beta, sigma = coefficients(grade).to_numpy(), correlations(grade)
    theta = (x - x.mean()).to_numpy() @ beta
    theta += rng.multivariate_normal(np.zeros(len(sigma)), sigma, len(x), method="cholesky")
    responses, items = simulate(x, theta, TRAITS, tests, rng)
    return SyntheticCohort(responses, items, " + ".join(x.columns), theta, tests, beta, sigma)
