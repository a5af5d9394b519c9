"""The options of an SGP analysis, checked against the scores."""

from collections.abc import Collection, Iterable, Mapping
from itertools import pairwise

import pandas as pd

from sgputils.errors import InputError, listed, nearest, whole_number
from sgputils.inputs.csem import CSEM
from sgputils.inputs.keys import parse_grade, parse_subject, parse_year
from sgputils.inputs.knots import Knots
from sgputils.inputs.parameters import as_list
from sgputils.observed.cohorts import Exam
from sgputils.observed.norms import Plan

MOST_PRIORS = 10
Lag = int | str | Iterable[str] | Mapping[int, int | str]


def checked_plan(
    scores: pd.DataFrame,
    *,
    year: object = None,
    priors: object = 2,
    lag: Lag | None = None,
    progressions: str | Iterable[str] | None = None,
    knots: Knots | None = None,
    minimum_cohort: object = 1000,
    percentiles: object = None,
    reliability: float | None = None,
    simex: bool = False,
    seed: object = 1,
) -> Plan:
    """The options of `sgp` as a plan for the table that `read_scores` and `with_csem` gave."""
    if simex and CSEM not in scores:
        name = scores.attrs["source"]
        raise InputError(f"{name}: SIMEX needs a {CSEM} column, a --csem table or a --reliability.")
    if knots:
        refuse_unrelated(scores, knots, "knots")
    wanted = {whole_number(p, "percentiles", 1, 99) for p in as_list(percentiles)}
    return Plan(
        year=chosen_year(year, scores),
        priors=whole_number(priors, "priors", 1, MOST_PRIORS),
        lags=parse_lags(lag),
        progressions=parse_progressions(progressions, _exams(scores)) if progressions else (),
        knots=knots or {},
        minimum_cohort=whole_number(minimum_cohort, "minimum_cohort", 2),
        percentiles=tuple(sorted(wanted)),
        reliability=reliability,
        simex=simex,
        seed=whole_number(seed, "seed", 0),
    )


def _exams(scores: pd.DataFrame) -> list[Exam]:
    pairs = scores[["CONTENT_AREA", "GRADE_LABEL"]].drop_duplicates().dropna()
    return sorted(Exam(*pair) for pair in pairs.to_numpy())


def refuse_unrelated(scores: pd.DataFrame, exams: Collection[Exam], kind: str) -> None:
    """Refuse a knots or model file that is for none of the scores' exams."""
    if set(exams).isdisjoint(have := _exams(scores)):
        raise InputError(
            f"{scores.attrs['source']}: has {listed(have, most=3)}, but the {kind} file is for "
            f"{listed(exams, most=3)}."
        )


def chosen_year(year: object, table: pd.DataFrame) -> int | None:
    """The `year` option as a number, which the table must have."""
    if year is None:
        return None
    years = sorted(table["YEAR"].dropna().unique())
    if (number := parse_year(year)) not in years:
        source = table.attrs["source"]
        raise InputError(f"{source}: has no year {year}, only {listed(years, most=12)}.")
    return number


def chosen_subject(subject: object, table: pd.DataFrame) -> str | None:
    """The `subject` option in its standard spelling, which the table must have."""
    if subject is None:
        return None
    areas = sorted(table["CONTENT_AREA"].dropna().unique())
    if (area := parse_subject(str(subject))) not in areas:
        source = table.attrs["source"]
        raise InputError(f"{source}: has no subject {subject!r}. {nearest(area, areas)}")
    return area


def parse_lags(lag: Lag | None) -> dict[int | None, tuple[int, ...]]:
    """Years back to each prior, for all years (None) or for one.

    >>> parse_lags(2), parse_lags(["2021=2", "2022=1,3"])
    ({None: (2,)}, {2021: (2,), 2022: (1, 3)})
    """
    if isinstance(lag, Mapping):
        lag = [f"{year}={back}" for year, back in lag.items()]
    lags = {}
    for text in [str(lag)] if isinstance(lag, int | str) else map(str, lag or ()):
        year, _, back = text.rpartition("=")
        steps = tuple(whole_number(step, "lag", 1, 20) for step in as_list(back) or [back])
        if any(near >= far for near, far in pairwise(steps)):
            raise InputError(f"lag gives the years back to each prior, so {back} must rise.")
        if (key := parse_year(year) if year else None) in lags:
            raise InputError(f"lag is given twice for {year or 'all years'}; write it as 1,3.")
        lags[key] = steps
    return lags


def parse_progressions(
    progressions: str | Iterable[str] | None, exams: Collection[Exam]
) -> tuple[tuple[Exam, ...], ...]:
    """Texts such as "MATHEMATICS:8,ALGEBRA_I:EOCT", whose exams must be among `exams`."""
    found = []
    for text in [progressions] if isinstance(progressions, str) else progressions or ():
        steps = [step.rpartition(":") for step in as_list(text)]
        if not 2 <= len(steps) <= MOST_PRIORS + 1 or not all(step[0] for step in steps):
            raise InputError(
                f"progression {text!r} must list SUBJECT:GRADE from first to last, as in "
                "MATHEMATICS:7,MATHEMATICS:8,ALGEBRA_I:EOCT."
            )
        found.append(tuple(Exam(parse_subject(s), parse_grade(g)) for s, _, g in steps))
        for exam in found[-1]:
            if exam not in exams:
                name, known = ":".join(exam), map(":".join, exams)
                raise InputError(f"progression: the scores have no {name}. {nearest(name, known)}")
    return tuple(found)
