"""Observed SGPs on one data set: fit, gaps between groups, teachers, and what SIMEX changes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from sgputils.errors import NoDataError
from sgputils.labels import words
from sgputils.observed.analysis import analyze
from sgputils.observed.cohorts import rows_by_exam
from sgputils.observed.groups import BANDS, decile_table, group_summary, prior_deciles
from sgputils.observed.norms import Norm, Plan
from sgputils.observed.ratings import rating

COHORT = ["CONTENT_AREA", "GRADE_LABEL", "YEAR"]
RANKED = "SGP_SIMEX_RANKED"


@dataclass(frozen=True)
class Growth:
    """The students who got an SGP, and the outcome of every row of their cohorts."""

    students: pd.DataFrame
    notes: pd.Series
    norms: list[Norm]
    minimum: int

    @property
    def focus(self) -> Norm:
        """The one-prior norm with the most students, which the figures show."""
        return max((n for n in self.norms if len(n.priors) == 1), key=lambda n: n.students)

    @property
    def focus_students(self) -> pd.DataFrame:
        """The students of that norm's cohort."""
        key = (*self.focus.exam, self.focus.year)
        return self.students.groupby(COHORT).get_group(key)

    @property
    def corrected(self) -> pd.DataFrame:
        """The students who have SIMEX SGPs."""
        return self.students.dropna(subset=RANKED) if RANKED in self.students else self.students[:0]


def run_growth(
    scores: pd.DataFrame,
    plan: Plan,
    subject: str | None = None,
    grades: Collection[float] = (),
    minimum: int = 10,
) -> Growth:
    """SGPs for the plan's year, or else for the latest year of each subject and grade."""
    latest = {
        exam: year
        for (exam, year), rows in sorted(rows_by_exam(scores).items())
        if plan.covers(exam, year)
        and subject in (None, exam.subject)
        and (not grades or scores["GRADE"].iloc[rows[0]] in grades)
    }
    # A cohort under the reporting minimum could not be shown.
    least = max(plan.minimum_cohort, minimum)
    results, norms = analyze(
        scores, replace(plan, only=frozenset(latest.items()), minimum_cohort=least)
    )
    if not norms:
        raise NoDataError(
            f"no cohort that was asked for has {least:,} students with a prior score."
        )
    columns = {name: values.array for name, values in results.items()}
    rows = scores.drop(columns=["SGP_STANDARD_ERROR", RANKED, "INSTRUCTOR_WEIGHT"], errors="ignore")
    rows = rows.assign(**columns).reset_index(drop=True)
    fitted = {(*norm.exam, norm.year) for norm in norms}
    rows = rows[pd.MultiIndex.from_frame(rows[COHORT]).isin(fitted)]
    students = rows.dropna(subset="SGP").astype({n: float for n in columns if n != "SGP_NOTE"})
    prior = students.groupby(COHORT)["SCALE_SCORE_PRIOR"]
    students["PRIOR_DECILE"] = prior.transform(prior_deciles) + 1
    students["PRIOR_Z"] = (prior.obj - prior.transform("mean")) / prior.transform("std")
    return Growth(students, rows.loc[rows["SGP"].isna(), "SGP_NOTE"], norms, minimum)


def cohort_table(growth: Growth) -> pd.DataFrame:
    """Each cohort's size, and how its score and its SGP go with the prior score."""
    lines = [
        {
            "Subject": words(subject),
            "Grade": grade,
            "Year": str(year),
            "Students with an SGP": len(group),
            "With two or more priors (%)": 100 * (group["SGP_ORDER"] > 1).mean(),
            "Prior with score (r)": group["SCALE_SCORE_PRIOR"].corr(group["SCALE_SCORE"]),
            "Prior with SGP (r)": group["SCALE_SCORE_PRIOR"].corr(group["SGP"]),
        }
        for (subject, _, grade, year), group in growth.students.groupby(
            ["CONTENT_AREA", "GRADE", "GRADE_LABEL", "YEAR"], dropna=False
        )
    ]
    return pd.DataFrame(lines)


def fit_misses(growth: Growth) -> pd.Series:
    """For every cell of every cohort's decile table, its distance from uniform in binomial SEs."""
    tables = pd.concat(
        decile_table(group["SCALE_SCORE_PRIOR"], group["SGP"], growth.minimum)
        for _, group in growth.students.groupby(COHORT)
    )
    expected = np.array([9.5, *[10] * 8, 10.5])  # an SGP of 10 starts at the 9.5th percentile
    errors = np.sqrt(expected * (100 - expected) / tables[["STUDENTS"]].to_numpy())
    return pd.Series(((tables[BANDS].to_numpy() - expected) / errors).ravel())


def _summary(rows: pd.DataFrame, by: list[str], minimum: int) -> pd.DataFrame:
    """Reportable groups, with their mean prior and, if all have one, mean ranked SIMEX SGP."""
    table = group_summary(rows, by, minimum)
    for name in ("PRIOR_Z", RANKED):
        if name in rows:
            other = group_summary(rows.assign(SGP=rows[name]), by, minimum)
            table[name] = other["MEAN_SGP"].where(other["SGP_COUNT"] == table["SGP_COUNT"])
    return table.dropna(subset=[*by, "MEAN_SGP"])


def group_means(growth: Growth, groups: Mapping[str, pd.Series]) -> pd.DataFrame:
    """Mean SGPs by subject for each level of each variable, given as labels of the students."""
    tables = [
        _summary(growth.students.assign(GROUP=labels), ["CONTENT_AREA", "GROUP"], growth.minimum)
        .assign(VARIABLE=name)
        .astype({"GROUP": "str"})
        for name, labels in groups.items()
    ]
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def gaps(means: pd.DataFrame) -> pd.DataFrame:
    """For each variable and subject, its two largest groups' difference, widest first.

    The higher group is named first. Its interval treats the two groups as independent.
    """
    lines = []
    for (variable, subject), table in means.groupby(["VARIABLE", "CONTENT_AREA"]):
        if len(table) > 1:
            pair = table.nlargest(2, "STUDENTS").sort_values("MEAN_SGP")
            change = pair.select_dtypes("number").diff().iloc[1]
            lines.append(
                {
                    "variable": variable,
                    "subject": subject,
                    "higher": pair["GROUP"].iloc[1],
                    "lower": pair["GROUP"].iloc[0],
                    "gap": change["MEAN_SGP"],
                    "error": np.hypot(*pair["MEAN_SAMPLING_SE"]),
                    "corrected": change.get(RANKED, np.nan),
                }
            )
    return pd.DataFrame(sorted(lines, key=lambda line: -line["gap"]))


def teacher_means(growth: Growth, links: pd.DataFrame, cuts: Sequence[float]) -> pd.DataFrame:
    """A row for each teacher and subject with enough students, in order of mean and unnamed."""
    key, own = ["ID", "CONTENT_AREA", "YEAR"], ["INSTRUCTOR_NUMBER", "INSTRUCTOR_WEIGHT"]
    rows = growth.students.drop(columns=own, errors="ignore").merge(links[key + own], on=key)
    if rows.empty:
        return pd.DataFrame()
    table = _summary(rows, ["CONTENT_AREA", own[0]], growth.minimum)
    low, high, plain = (rating(table[f"MEAN_{end}"], cuts) for end in ("LOWER", "UPPER", "SGP"))
    table["SETTLED"] = low == high
    table["DIFFERS"] = (table["MEAN_LOWER"] > 50) | (table["MEAN_UPPER"] < 50)
    if RANKED in table:
        table["RERATED"] = np.where(
            table[RANKED].isna(), np.nan, rating(table[RANKED], cuts) != plain
        )
    return table.drop(columns=own[0]).sort_values("MEAN_SGP", ignore_index=True)


def by_prior_decile(growth: Growth) -> pd.DataFrame:
    """Mean plain, SIMEX and ranked SIMEX SGPs by decile of the prior within its cohort."""
    deciles = growth.corrected.groupby("PRIOR_DECILE")
    return deciles[["SGP", "SGP_SIMEX", RANKED]].mean()[deciles["ID"].nunique() >= growth.minimum]


def by_reliability(
    assumed: Mapping[float, pd.DataFrame], plan: Plan, growth: Growth
) -> pd.DataFrame:
    """The focus cohort's errors and SIMEX correction, from the scores at each reliability."""
    only = replace(plan, only=frozenset([(growth.focus.exam, growth.focus.year)]))
    lines = []
    for reliability, scores in assumed.items():
        students = run_growth(scores, only, minimum=growth.minimum).students
        change = students[RANKED] - students["SGP"]
        lines.append(
            {
                "Reliability": reliability,
                "Mean standard error": students["SGP_STANDARD_ERROR"].mean(),
                "Mean size of change": change.abs().mean(),
                "Change per SD of prior": change.cov(students["PRIOR_Z"]),
            }
        )
    return pd.DataFrame(lines)
