"""Fit the latent regression to item responses."""

from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sgputils.api.fit_result import Fit
from sgputils.errors import listed
from sgputils.inputs.covariates import Covariates, Formulas
from sgputils.inputs.responses import (
    from_zero,
    item_scores,
    lowest_scores,
    read_items,
    refuse_misfits,
)
from sgputils.inputs.students import (
    Students,
    complete_covariates,
    refuse_unidentified,
    student_ids,
)
from sgputils.inputs.tables import Source, read_table
from sgputils.latent.estimation import MOST_ITERATIONS
from sgputils.latent.items import Responses
from sgputils.latent.likelihood import Evidence
from sgputils.latent.model import Sample, Trait, fit_model


def fit(
    responses: Source,
    items: Source,
    covariates: Formulas = None,
    *,
    id_column: str | None = None,
    missing: Collection[str | float] = (),
    most_iterations: int = MOST_ITERATIONS,
    must_converge: bool = True,
) -> Fit:
    """Fit a between-item latent regression with 2PL and GPCM items, by maximum likelihood.

    The model is theta = x'B + delta, with delta ~ N(0, Sigma), unit residual variances and
    centered covariates (Lockwood and Castellano, 2017). `responses` has one row for each student.
    `items` has the columns `item` and `dimension`, and optionally `subject` and `time`.
    `covariates` is a formula such as "female + ethnicity", or {dimension: formula}.
    A fit that does not converge raises `ConvergenceError`, unless `must_converge` is false.

    >>> import sgputils
    >>> cohort = sgputils.synthetic_cohort(grade=6, students=4000)
    >>> result = sgputils.fit(cohort.responses, cohort.items, "Female + Asian")
    >>> result
    <Fit of ELA prior, Math prior, ELA current, Math current: 4,000 students, converged>
    >>> growth = result.posterior_sgp("Math current", ["Math prior"])
    >>> list(growth.columns), round(growth["sgp"].mean())
    (['ID', 'sgp', 'low', 'high'], 50)
    """
    tests = read_items(items)
    table = read_table(responses, "responses")
    source = table.attrs["source"]
    lowest: dict[str, int] = {}

    def evidence(used: NDArray[np.bool_]) -> list[Evidence]:
        found: list[Evidence] = []
        for names in tests.values():
            scores = item_scores(table, names, missing)
            scores = scores if used.all() else scores[:, used]
            lowest.update(lowest_scores(scores, names))
            found.append(test := Responses(names, from_zero(scores, names, lowest, source)))
            refuse_misfits(test, lowest, source)
        return found

    result = fit_table(
        table, list(tests), evidence, covariates, id_column, missing, most_iterations
    )
    shifted = [f"Items scored from their lowest code, not from 0: {listed(lowest)}."] * bool(lowest)
    result = Fit(
        result.model, result.covariates, lowest, (*result.notes, *shifted), result.students
    )
    if must_converge:
        result.model.converged()
    return result


def fit_table(
    table: pd.DataFrame,
    traits: Sequence[Trait],
    evidence: Callable[[NDArray[np.bool_]], Sequence[Evidence]],
    formulas: Formulas,
    id_column: str | None,
    missing: Collection[str | float],
    most_iterations: int = MOST_ITERATIONS,
    references: Mapping[str, str] | None = None,
) -> Fit:
    """Check and fit a table of students. `evidence` gives the tests of the rows that are used."""
    names = [trait.name for trait in traits]
    ids = student_ids(table, id_column)
    covariates = Covariates.of(formulas, names, table, missing, references)
    used, values, notes = complete_covariates(table, covariates, missing)
    if not used.all():  # a level may have gone with those rows
        covariates = Covariates.of(formulas, names, table[used], missing, references)
        values = covariates.values(table[used], missing)
    terms, design, free = covariates.design(values)
    sample = Sample(tuple(evidence(used)), design)
    refuse_unidentified(traits, sample, terms, free, table.attrs["source"])
    if untested := np.all([data.forms < 0 for data in sample.evidence], axis=0).sum():
        notes.append(f"Students with no test, known by their covariates alone: {untested:,}.")
    model = fit_model(traits, sample, terms, free, most_iterations)
    return Fit(model, covariates, {}, tuple(notes), Students(ids, used, values, sample))
