"""Which earlier scores are a student's priors, in a table as `read_scores` gives it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from sgputils.labels import words

Key = TypeVar("Key")

EARLY_GRADES = {-1: "PK", 0: "K"}
NO_SUBJECT = "SCORE"  # the subject of a WIDE file that names none
MISSING_SCORE = "Missing score"


def grade_label(grade: float) -> str:
    """A numeric grade as it is written.

    >>> grade_label(0), grade_label(4.0)
    ('K', '4')
    """
    return EARLY_GRADES.get(int(grade), f"{grade:g}")


class Exam(NamedTuple):
    """A subject and a grade label, which share a score scale over the years."""

    subject: str
    grade: str

    def __str__(self) -> str:
        return f"{self.subject} grade {self.grade}".removeprefix(f"{NO_SUBJECT} ")

    @property
    def in_words(self) -> str:
        return str(self).replace(self.subject, words(self.subject), 1)

    def before(self, years: int) -> "Exam | None":
        """The same subject some grades earlier; None for a grade that is no number."""
        early = {label: grade for grade, label in EARLY_GRADES.items()}
        if self.grade not in early and not self.grade.removeprefix("-").isdecimal():
            return None
        return Exam(self.subject, grade_label(int(early.get(self.grade, self.grade)) - years))


def rows_by_exam(scores: pd.DataFrame, note: str = "") -> dict[tuple[Exam, int], NDArray]:
    """The positions of the usable rows, or of those with this note, in each exam and year."""
    keys = [scores[name] for name in ("CONTENT_AREA", "GRADE_LABEL", "YEAR")]
    codes, (_, grades, years) = zip(*map(pd.factorize, keys), strict=True)
    chosen = np.flatnonzero((scores["SGP_NOTE"] == note).to_numpy() & (np.min(codes, axis=0) >= 0))
    cohort = ((codes[0] * len(grades) + codes[1]) * len(years) + codes[2])[chosen]
    found = {}
    for at in pd.Series(cohort).groupby(cohort).indices.values():
        subject, grade, year = (key.iloc[chosen[at[0]]] for key in keys)
        found[Exam(subject, grade), int(year)] = chosen[at]
    return dict(sorted(found.items()))


def constant_csem(spread: ArrayLike, reliability: float) -> NDArray[np.float64]:
    """An exam's SD times sqrt(1 - reliability), rounded so that row order cannot show in it."""
    return (np.asarray(spread) * np.sqrt(1 - reliability)).round(8)


class Cohorts:
    """The usable rows of a scores table, found by exam and year."""

    def __init__(self, scores: pd.DataFrame) -> None:
        self.student, ids = pd.factorize(scores["ID"], use_na_sentinel=False)
        self.students = len(ids)
        self.rows = rows_by_exam(scores)

    def _gathered(self, key: Callable[[Exam, int], Key]) -> dict[Key, NDArray]:
        parts = defaultdict(list)
        for cohort, rows in self.rows.items():
            parts[key(*cohort)].append(rows)
        return {name: np.concatenate(rows) for name, rows in parts.items()}

    def pooled(self) -> dict[Exam, NDArray]:
        """The rows of each exam, over all years."""
        return self._gathered(lambda exam, year: exam)

    def repeated(self) -> NDArray:
        """The rows that share their student, subject and year with another, in order."""
        found = [np.empty(0, np.int64)]
        for rows in self._gathered(lambda exam, year: (exam.subject, year)).values():
            found.append(rows[np.bincount(self.student[rows])[self.student[rows]] > 1])
        return np.sort(np.concatenate(found))

    def earlier(self, rows: NDArray[np.int64], exams: Sequence[tuple[Exam, int]]) -> NDArray:
        """For each of these rows, the same student's row in each exam and year, or else -1."""
        found = np.full((len(rows), len(exams)), -1)
        for column, key in enumerate(exams):
            if key in self.rows:
                row_of = np.full(self.students, -1)
                row_of[self.student[self.rows[key]]] = self.rows[key]
                found[:, column] = row_of[self.student[rows]]
        return found


def cohort_list(scores: pd.DataFrame) -> pd.DataFrame:
    """Each CONTENT_AREA, GRADE and YEAR in which some STUDENTS have last year's score too."""
    cohorts, found = Cohorts(scores), []
    for (exam, year), rows in cohorts.rows.items():
        prior = exam.before(1)
        if prior and (students := int((cohorts.earlier(rows, [(prior, year - 1)]) >= 0).sum())):
            found.append((exam.subject, int(scores["GRADE"].iloc[rows[0]]), year, students))
    return pd.DataFrame(sorted(found), columns=["CONTENT_AREA", "GRADE", "YEAR", "STUDENTS"])


def with_priors(
    scores: pd.DataFrame, subject: str, grade: int, year: int, priors: int = 1
) -> pd.DataFrame:
    """One row for each student with a usable score in a cohort, in order of ID.

    PRIOR_j is the score j years and j grades earlier, or missing. PRIOR_j_CSEM is its CSEM, if
    the table has CSEMs. Other columns are those of the current year.
    """
    scores = scores[
        (scores["CONTENT_AREA"] == subject) & scores["YEAR"].between(year - priors, year)
    ]
    cohorts = Cohorts(scores)
    now, *before = [
        (Exam(subject, grade_label(grade - lag)), year - lag) for lag in range(priors + 1)
    ]
    rows = cohorts.rows.get(now, np.empty(0, np.int64))
    lagged = {
        f"PRIOR_{lag}{suffix}": np.append(scores[f"SCALE_SCORE{suffix}"], np.nan)[found]
        for lag, found in enumerate(cohorts.earlier(rows, before).T, 1)
        for suffix in ("", "_CSEM")
        if f"SCALE_SCORE{suffix}" in scores
    }
    return scores.iloc[rows].assign(**lagged).sort_values("ID", ignore_index=True)
