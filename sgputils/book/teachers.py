"""The fitted and linked cohorts of the teacher chapter: synthetic ones, or a user's."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from sgputils import parallel
from sgputils.api.fit import fit
from sgputils.api.fit_scores import fit_traits
from sgputils.book.cohorts import Cohort, Data
from sgputils.errors import NoDataError
from sgputils.inputs.links import read_links
from sgputils.inputs.parameters import as_list, chosen_grades
from sgputils.inputs.score_traits import trait_table
from sgputils.labels import words
from sgputils.latent.model import LatentModel
from sgputils.studies import cohorts
from sgputils.studies.teachers import schools
from sgputils.studies.teachers.composition import Within, expected_by_link


@dataclass(frozen=True)
class Taught:
    """A cohort, its links with expected SGPs, and each subject's within-teacher fit."""

    cohort: Cohort
    links: pd.DataFrame
    within: dict[str, Within]
    school: schools.School | None = None


def taught_cohorts(data: Data, links: str | None, design: schools.Design) -> list[Taught]:
    """Fit each cohort, and work out what is expected of each linked student."""
    if data.synthetic and not links:
        grades = chosen_grades(data.grades, cohorts.GRADES)
        return list(parallel.each(partial(_synthetic, data, design), grades))
    if not (data.scores and links and data.covariates):
        raise NoDataError("it needs scale scores, covariates and teacher links.")
    table, tasks = read_links(links, data.columns), []
    for grade, exams in data.exams.items():
        students, scales = trait_table(data.long, exams, 3, data.minimum_cohort)
        own = table[(table["YEAR"] == exams["YEAR"].iloc[0]) & table["ID"].isin(students["ID"])]
        tasks.append((grade, students, scales, own))
    work = partial(_from_scores, replace(data))  # a copy, without the file that it has read
    if not (found := [taught for taught in parallel.each(work, tasks) if taught]):
        raise NoDataError(f"no cohort has {data.minimum_cohort:,} students with a teacher link.")
    return found


def _synthetic(data: Data, design: schools.Design, grade: int) -> Taught:
    school = schools.school(grade, design, data.students, data.seed)
    formula = " + ".join(school.covariates)
    cohort = Cohort(grade, fit(*schools.tested(school, data.seed), formula), data.minimum)
    links, histories = {}, {}
    for subject, teachers in zip(schools.SUBJECTS, school.teachers.T, strict=True):
        columns = {"student": np.arange(len(teachers)), "teacher": teachers * 100 + grade}
        links[subject] = pd.DataFrame(columns).assign(weight=1.0)
        if grade > schools.LAST_ELEMENTARY_GRADE:
            histories[subject] = fit(*schools.history(school, subject, data.seed), formula).model
    return replace(_expected(cohort, links, histories), school=school)


def _from_scores(data: Data, task: tuple) -> Taught | None:
    grade, students, scales, table = task
    refit = partial(fit_traits, students, covariates=data.covariates, missing=as_list(data.missing))
    cohort = Cohort(grade, refit({t: s for t, s in scales.items() if t.time >= -1}), data.minimum)
    rows = pd.Index(cohort.students.ids[cohort.students.used]).get_indexer(table["ID"])
    table = table.assign(student=rows, teacher=table["INSTRUCTOR_NUMBER"])[rows >= 0]
    links, histories = {}, {}
    for area, own in table.rename(columns={"INSTRUCTOR_WEIGHT": "weight"}).groupby("CONTENT_AREA"):
        subject = words(area)
        if subject in cohort.model.subjects and own["student"].nunique() >= data.minimum_cohort:
            links[subject] = own[["student", "teacher", "weight"]]
            years = {trait: scale for trait, scale in scales.items() if trait.subject == subject}
            if len(years) > 2:
                histories[subject] = refit(years).model
    return _expected(cohort, links, histories) if links else None


def _expected(
    cohort: Cohort, links: dict[str, pd.DataFrame], histories: dict[str, LatentModel]
) -> Taught:
    found = {
        subject: expected_by_link(cohort.model, cohort.sample, subject, own, histories.get(subject))
        for subject, own in links.items()
    }
    table = pd.concat([expected for expected, _ in found.values()]).assign(cohort=cohort.grade)
    return Taught(cohort, table, {subject: within for subject, (_, within) in found.items()})
