"""The fitted cohorts that the true-growth chapters describe: synthetic ones, or a user's."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from pathlib import PurePath
from typing import Any, Self

import numpy as np
import pandas as pd

from sgputils import parallel
from sgputils.api.fit import fit
from sgputils.api.fit_result import Fit
from sgputils.api.fit_scores import common_references, fit_traits
from sgputils.book import page
from sgputils.errors import InputError, NoDataError, whole_number
from sgputils.inputs.csem import with_csem
from sgputils.inputs.knots import limits, read_knots
from sgputils.inputs.parameters import as_list, chosen_grades
from sgputils.inputs.score_traits import growth_cohorts, trait_table
from sgputils.inputs.scores import read_scores
from sgputils.inputs.students import Students
from sgputils.latent.model import LatentModel, Sample
from sgputils.studies import cohorts
from sgputils.studies.groups import Contrast, contrasts

SOURCE = "Lockwood and Castellano"


@dataclass(frozen=True)
class Cohort:
    """One fitted cohort. `truth` is known only for a synthetic one."""

    grade: int | None
    fit: Fit
    minimum: int
    truth: cohorts.SyntheticCohort | None = None

    @property
    def name(self) -> str:
        return "All students" if self.grade is None else f"Grade {self.grade}"

    @property
    def model(self) -> LatentModel:
        return self.fit.model

    @property
    def students(self) -> Students:
        assert self.fit.students is not None
        return self.fit.students

    @property
    def sample(self) -> Sample:
        return self.students.sample

    @property
    def groups(self) -> list[Contrast]:
        """The groups that are large enough to report."""
        return contrasts(self.students.values, self.minimum)

    @property
    def reportable(self) -> list[str]:
        """The terms whose coefficient describes no group under the reporting minimum."""
        x = self.sample.covariates
        fewest = np.minimum((x != x.min(axis=0)).sum(axis=0), (x != x.max(axis=0)).sum(axis=0))
        return [t for t, n in zip(self.model.terms, fewest, strict=True) if n >= self.minimum]


@dataclass(frozen=True)
class Data:
    """A chapter's data parameters."""

    grades: Any
    seed: int
    students: int | None
    responses: str | None
    items: str | None
    scores: str | None
    covariates: str | None
    csem: str | None
    reliability: float | None
    knots: str | None
    columns: Mapping[str, str] | None
    missing: Any
    duplicates: str | None
    year: Any
    subject: Any
    minimum: int
    minimum_cohort: int

    @classmethod
    def of(cls, parameters: Mapping[str, Any]) -> Self:
        """Pick them out of a chapter's variables."""
        data = cls(**{field.name: parameters.get(field.name) for field in fields(cls)})  # type: ignore[arg-type]
        if bool(data.responses) != bool(data.items):
            raise InputError("`responses` and `items` go together: give both files.")
        if data.synthetic and data.covariates:
            raise InputError(
                "`covariates` is for your own data; synthetic cohorts have the paper's."
            )
        if data.students is None:
            return data
        return replace(data, students=whole_number(data.students, "students", 1))

    @property
    def synthetic(self) -> bool:
        return not (self.responses or self.scores)

    @property
    def as_published(self) -> bool:
        """Whether the cohorts are the synthetic ones, at the paper's sizes."""
        return self.synthetic and self.students is None

    @property
    def in_force(self) -> dict[str, Any]:
        names = ["grades", "students"]
        if self.responses:
            names = ["responses", "items", "covariates", "missing", "minimum"]
        elif self.scores:
            names = [f.name for f in fields(self) if f.name not in ("students", "seed")]
        return {name: getattr(self, name) for name in [*names, "seed"]}

    @cached_property
    def long(self) -> pd.DataFrame:
        assert self.scores
        bounds = limits(read_knots(self.knots, self.columns))
        table = read_scores(
            self.scores, self.columns, as_list(self.missing), self.duplicates, bounds
        )
        return with_csem(table, self.csem, self.reliability, self.columns)

    @cached_property
    def _exams(self) -> pd.DataFrame:
        found = growth_cohorts(self.long, self.year, self.subject)
        return found[found["GRADE"].isin(chosen_grades(self.grades, found["GRADE"]))]

    @property
    def exams(self) -> dict[int, pd.DataFrame]:
        """For each grade of a scores file, the subjects that have enough students."""
        large = self._exams[self._exams["STUDENTS"] >= self.minimum_cohort]
        if large.empty:
            raise NoDataError(f"no cohort has {self.minimum_cohort:,} students with a prior score.")
        return {int(grade): rows for grade, rows in large.groupby("GRADE")}

    def fitted(self) -> list[Cohort]:
        """Fit each cohort."""
        missing = as_list(self.missing)
        if self.responses and self.items:
            result = fit(self.responses, self.items, self.covariates, missing=missing)
            return [Cohort(None, result, self.minimum)]
        if self.synthetic:
            return list(parallel.each(self._synthetic, chosen_grades(self.grades, cohorts.GRADES)))
        tables = [trait_table(self.long, rows, priors=1) for rows in self.exams.values()]
        references = common_references([table for table, _ in tables], self.covariates, missing)
        refit = partial(
            fit_traits, covariates=self.covariates, missing=missing, references=references
        )
        fits = parallel.each(lambda table: refit(*table), tables)
        return [Cohort(g, f, self.minimum) for g, f in zip(self.exams, fits, strict=True)]

    def _synthetic(self, grade: int) -> Cohort:
        truth = cohorts.synthetic_cohort(grade, self.students, self.seed)
        return Cohort(grade, fit(truth.responses, truth.items, truth.formula), self.minimum, truth)

    def described(self, fitted: list[Cohort]) -> str:
        """The data in a few words, to follow "in" or "on"."""
        count = page.number(sum(cohort.model.students for cohort in fitted), 0)
        if self.responses:
            return f"the item responses of {count} students in {_file(self.responses)}"
        grades = page.grades(cohort.grade or 0 for cohort in fitted)
        if self.scores:
            return f"the scale scores of {count} students in {grades} of {_file(self.scores)}"
        return f"synthetic item responses of {count} students in {grades}"

    def remarks(self, fitted: list[Cohort]) -> str:
        """What was assumed, recoded or left out, as Markdown."""
        lines = [f"{c.name}: {page.text(note)}" for c in fitted for note in c.fit.notes]
        if self.scores and not self.responses:
            lines.append(f"The current year is the one that ends in {self._exams['YEAR'].iloc[0]}.")
            if self.reliability:
                lines.append(f"A reliability of {self.reliability} is assumed for every test.")
            small = self._exams[self._exams["STUDENTS"] < self.minimum_cohort]
            if len(small):
                exams = small["CONTENT_AREA"] + " grade " + small["GRADE"].astype("str")
                lines.append(f"Too small to fit: {page.text(page.join(exams))}.")
        if any(len(cohort.reportable) < len(cohort.model.terms) for cohort in fitted):
            lines.append(f"Groups of under {self.minimum} students are fitted but not reported.")
        return " ".join(lines)


def with_growth(fitted: list[Cohort]) -> list[Cohort]:
    """The cohorts, if their traits include a prior and a current one."""
    if not all(cohort.model.subjects for cohort in fitted):
        raise NoDataError("it needs a prior and a current test: see `subject` and `time` in items.")
    return fitted


def _file(path: str) -> str:
    return page.text(PurePath(path).name)
