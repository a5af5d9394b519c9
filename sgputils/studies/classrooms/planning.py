"""The chance of a wrong rating at any class size and reliability."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from sgputils.errors import InputError
from sgputils.observed.growth import fit_growth
from sgputils.observed.quantiles import Floats, Integers
from sgputils.observed.ratings import rating
from sgputils.parallel import each
from sgputils.studies.classrooms.roster import Roster
from sgputils.studies.classrooms.study import ClassroomStudy

SIZES = (5, 10, 15, 20, 25, 30, 40, 50, 75, 100, 150)
RELIABILITIES = (0.8, 0.85, 0.9, 0.95)
CLASSROOMS, NORM_GROUP = 1000, 20  # in each draw; the growth model is fitted to 20 of each class


def planning_table(
    study: ClassroomStudy,
    reliabilities: Sequence[float] = RELIABILITIES,
    draws: int = 16,
    workers: int | None = None,
) -> tuple[pd.DataFrame, float]:
    """The percentage rated wrongly, by reliability (rows) and size, and its largest Monte Carlo SE.

    Each draw takes new classrooms of the largest size from the study's designs in turn, and
    tests them at each reliability with a constant CSEM. Smaller classrooms are parts of these.
    Every design gets the same number of draws, and at least two.

    >>> from sgputils import ClassroomStudy, classroom_design, planning_table
    >>> wrong, error = planning_table(ClassroomStudy([classroom_design()]), [0.9], draws=2)
    >>> bool(wrong.loc[0.9, 10] > wrong.loc[0.9, 100] + 3 * error)
    True
    """
    if not len(reliabilities) or not all(0 < value <= 1 for value in reliabilities):
        raise InputError("planning_reliabilities must be numbers above 0 and at most 1.")
    designs = list({design.name: design for design in study.designs}.values())
    rounds, levels = max(2, draws // len(designs)), sorted(set(reliabilities))
    task = partial(_wrong, replace(study, designs=designs), levels)
    wrong = np.array([*each(task, range(rounds * len(designs)), workers)])
    by_design = wrong.reshape(rounds, len(designs), *wrong.shape[1:])
    error = np.sqrt(by_design.var(axis=0, ddof=1).mean(axis=0) / len(wrong)).max()
    return pd.DataFrame(wrong.mean(axis=0), levels, SIZES), float(error)


def _wrong(study: ClassroomStudy, reliabilities: Sequence[float], number: int) -> Floats:
    rng, largest = study.stream("planning", number), SIZES[-1]
    design = study.designs[number % len(study.designs)]
    cohort = replace(design, roster=Roster.of_sizes(np.full(CLASSROOMS, largest))).draw(rng)
    norm = np.arange(CLASSROOMS * largest) % largest < NORM_GROUP
    statistic = getattr(np, study.statistic)

    def ratings(prior: Floats, score: Floats) -> list[Integers]:
        sgps = fit_growth(prior[norm], score[norm]).sgp(prior, score).reshape(CLASSROOMS, -1)
        parts = (sgps[:, : largest - largest % size].reshape(-1, size) for size in SIZES)
        return [rating(statistic(part, axis=1), study.cuts) for part in parts]

    true = ratings(*cohort.true)
    observed = (ratings(*cohort.at_reliability(value).observe(rng)) for value in reliabilities)
    return 100 * np.array([[*map(np.mean, map(np.not_equal, row, true))] for row in observed])


def size_needed(wrong: pd.Series, target: float) -> float:
    """The class size from which the percentage wrong stays within `target`; NaN if none does.

    It is interpolated in the logarithm of size, and rounded up to a multiple of 5.

    >>> size_needed(pd.Series({10: 30.0, 40: 20.0}), 25.5)
    20.0
    """
    worst = np.maximum.accumulate(wrong.to_numpy()[::-1])
    size = np.exp(np.interp(target, worst, np.log(wrong.index[::-1]), left=np.nan))
    return float(5 * np.ceil(size.round(6) / 5))
