"""Mean SGPs against a value-added model, on the same noisy scores and with known effects."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from sgputils.errors import InputError
from sgputils.latent.propagation import Array
from sgputils.observed.growth import growth_percentiles
from sgputils.studies.teachers.composition import teacher_means
from sgputils.studies.teachers.schools import Design, School, school
from sgputils.studies.true_growth import fifths

MEAN_SGP, VALUE_ADDED, CORRECTED = "Mean SGP", "Value-added", "Value-added, corrected"
MEASURES = [MEAN_SGP, VALUE_ADDED, CORRECTED]
_POINTS = 30  # whole score points in one residual SD


def pure_mechanisms(
    grade: int, design: Design, students: int | None, seed: int
) -> dict[str, list[School]]:
    """One grade with all of its gaps made by each mechanism, where the sorting allows that."""
    found = {}
    for name, (a, b, c) in zip(
        ("Individual", "Contextual", "Teacher sorting"), np.eye(3), strict=True
    ):
        pure = replace(design, individual_share=a, contextual_share=b, teacher_share=c)
        with suppress(InputError):
            found[name] = [school(grade, pure, students, seed)]
    return found


def value_added(prior: Array, current: Array, x: Array, teachers: Array, error: float) -> Array:
    """Each student's teacher effect plus residual, from least squares with teacher effects.

    The variance `error` is taken out of the prior score's, as in Fuller's (1987) correction.
    """
    table = pd.DataFrame(np.column_stack([prior, x, current]))
    within = (table - table.groupby(teachers).transform("mean")).to_numpy()
    moments = within.T @ within
    moments[0, 0] -= error * (len(table) - len(np.unique(teachers)))
    slopes = np.linalg.lstsq(moments[:-1, :-1], moments[:-1, -1])[0]
    residuals = current - table.to_numpy()[:, :-1] @ slopes
    return residuals - residuals.mean()


def measured(pupils: School, reliability: float, seed: int) -> pd.DataFrame:
    """One row for each student and subject: the teacher's true effect and each measure of it.

    All are in SGP points from 50. A small shift of d in scores whose residual SD is s raises the
    mean SGP by 100 d / (2 s sqrt(pi)), and that factor puts the others on its scale.
    """
    rng = np.random.default_rng([seed, pupils.grade, 5])
    theta, x = _POINTS * pupils.theta, pupils.covariates.to_numpy(float)
    errors = theta.var(axis=0) * (1 - reliability) / reliability
    scores = np.round(theta + np.sqrt(errors) * rng.standard_normal(theta.shape))
    parts = []
    for s, teachers in enumerate(pupils.teachers.T):
        prior, current = scores[:, s], scores[:, s + 2]
        residual_sd = current.std() * np.sqrt(1 - np.corrcoef(prior, current)[0, 1] ** 2)
        points = 100 / (2 * residual_sd * np.sqrt(np.pi))
        columns = {
            "student": np.arange(len(x)),
            "teacher": teachers * 100 + pupils.grade,
            "true": points * _POINTS * pupils.effects[:, s],
            "prior": theta[:, s] / theta[:, s].std(),
            MEAN_SGP: growth_percentiles(prior, current) - 50.0,
            VALUE_ADDED: points * value_added(prior, current, x, teachers, 0),
            CORRECTED: points * value_added(prior, current, x, teachers, errors[s]),
        }
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts).assign(cohort=pupils.grade, weight=1.0)


def accuracy(rows: pd.DataFrame, minimum_sgps: int, minimum: int) -> pd.DataFrame:
    """By measure: `rmse`, and the mean error in each fifth of classes by prior achievement."""
    means = teacher_means(rows, ["true", "prior", *MEASURES], minimum_sgps, minimum)
    errors = means[MEASURES].sub(means["true"], axis=0)
    errors -= errors.mean()
    bias = errors.groupby(fifths(means["prior"].to_numpy()) + 1).mean().T
    return bias.assign(rmse=np.sqrt((errors**2).mean()), tilt=bias[5] - bias[1])
