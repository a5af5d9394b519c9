"""Public functions by number of students, in a running session and once compiled."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

import sgputils
from benchmarks.observed import as_long, cohort
from benchmarks.timing import heading, seconds

SIZES = (2000, 66_000, 660_000)


def _calls(students: int) -> dict[str, Callable[[], object]]:
    truth = sgputils.synthetic_cohort(8, students, seed=7)
    fit = sgputils.fit(truth.responses, truth.items, truth.formula)
    long = as_long(cohort(students, 2, spread=40))
    long["income"] = np.random.default_rng(7).lognormal(size=len(long))
    links = long.assign(INSTRUCTOR_NUMBER=long["ID"] // 25)
    sgps, theta = sgputils.sgp(long, year=2022), pd.DataFrame(truth.theta, columns=fit.model.names)
    study = sgputils.ClassroomStudy([sgputils.classroom_design(classrooms=students // 20)])
    return {
        "synthetic_cohort": lambda: sgputils.synthetic_cohort(8, students),
        "fit": lambda: sgputils.fit(truth.responses, truth.items, truth.formula),
        "fit_scores": lambda: sgputils.fit_scores(long, 5, "income", reliability=0.9, priors=2),
        "Fit.posterior": fit.posterior,
        "Fit.true_sgp": lambda: fit.true_sgp(theta, "Math current", ["Math prior"]),
        "Fit.posterior_sgp": lambda: fit.posterior_sgp("Math current", ["Math prior", "ELA prior"]),
        "goodness_of_fit": lambda: sgputils.goodness_of_fit(sgps),
        "estimate_classrooms": lambda: sgputils.estimate_classrooms(long, links, reliability=0.9),
        "ClassroomStudy.run": study.run,
        "ClassroomStudy.compare": study.compare,
        "planning_table": lambda: sgputils.planning_table(study),
    }


def run() -> Iterator[str]:
    for call in _calls(SIZES[0]).values():
        call()
    by_size = [{name: seconds(call, 1) for name, call in _calls(size).items()} for size in SIZES]
    yield heading("Function", *(f"{size:,} students" for size in SIZES), "Growth")
    for name, times in pd.DataFrame(by_size).items():
        cells = " | ".join(f"{time:.2f} s" for time in times)
        yield f"| `{name}` | {cells} | {times[2] / times[1]:.1f}x |"
