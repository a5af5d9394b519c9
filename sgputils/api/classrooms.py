"""Designs for the classroom study: from stated values, or estimated from scores and links."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from sgputils.errors import InputError, NoDataError, whole_number
from sgputils.inputs.csem import CSEM, read_csem, refuse_both, with_csem
from sgputils.inputs.knots import limits, read_knots
from sgputils.inputs.links import read_links
from sgputils.inputs.parameters import as_list, as_numbers, chosen_grades
from sgputils.inputs.plan import chosen_subject, chosen_year
from sgputils.inputs.scores import KEY, read_scores
from sgputils.inputs.tables import Source
from sgputils.observed.cohorts import Exam, cohort_list, grade_label, with_priors
from sgputils.studies.classrooms.estimation import estimate_structure
from sgputils.studies.classrooms.generator import PAPER, Design, Instrument, Structure
from sgputils.studies.classrooms.roster import Roster

FEWEST_CLASSROOMS = 20
MOST_STUDENTS = 5_000_000
ENOUGH_STUDENTS = 25_000


def classroom_design(
    structure: Structure = PAPER,
    classrooms: int = 5000,
    class_sizes: str | Sequence[float] = (20, 5, 10, 36),
    score_limits: str | Sequence[float] = (200, 280),
    score_step: float = 1,
    csem: Source | None = None,
    reliability: float | None = None,
    seed: int = 1,
) -> Design:
    """A cohort to simulate; by default that of Marland and others (2015).

    :param structure: The two-level model of true scores.
    :param classrooms: How many classrooms there are.
    :param class_sizes: The mean, SD, smallest and largest of normally distributed sizes.
    :param score_limits: The lowest and highest obtainable scores.
    :param score_step: Scores are rounded to a multiple of this; 0 leaves them unrounded.
    :param csem: A table of CSEMs by score: one curve, or one for each of grades 4 and 5.
    :param reliability: Gives a constant CSEM instead. With neither, the CSEM is assumed to be
        4.3 (1 + ((score - 240) / 40)^2), moved to the structure's mean and SD.
    :param seed: For the class sizes.

    >>> design = classroom_design(classrooms=200, class_sizes=(25, 0, 25, 25))
    >>> design.roster.students
    5000
    """
    classrooms = whole_number(classrooms, "classrooms", FEWEST_CLASSROOMS)
    rng = np.random.default_rng(whole_number(seed, "seed", 0))
    roster = Roster.of_sizes(_sizes(class_sizes, classrooms, rng))
    ends = as_numbers(score_limits, "score_limits")
    means = structure.prior_mean, structure.ordinary().mean_intercept
    if len(ends) != 2 or not ends[0] < min(means) <= max(means) < ends[1]:
        raise InputError(
            "score_limits must be the lowest and the highest score, with both years' means "
            f"({means[0]:.4g} and {means[1]:.4g}) between them, not {score_limits!r}."
        )
    if not 0 <= score_step <= structure.prior_sd / 2:
        raise InputError(f"score_step must be from 0 to half of prior_sd, not {score_step:g}.")
    refuse_both(csem, reliability)

    z = np.linspace(-6, 6, 181)
    assumed = means[0] + structure.prior_sd * z, structure.prior_sd * 4.3 / 15 * (1 + 9 / 64 * z**2)
    curves = [assumed] * 2 if csem is None else _curves(csem, means)
    tests = tuple(Instrument(x, y, (ends[0], ends[1]), score_step) for x, y in curves)
    design = Design("Grade 5", roster, structure, tests)
    if reliability is None:
        return design
    return replace(design, tests=design.draw(rng).at_reliability(reliability).tests)


def _sizes(class_sizes: object, classrooms: int, rng: np.random.Generator) -> np.ndarray:
    given = as_numbers(class_sizes, "class_sizes")
    if len(given) != 4 or not (given[1] >= 0 and 2 <= given[2] <= given[0] <= given[3]):
        raise InputError(
            "class_sizes must be the mean, the SD, the smallest (2 or more) and the largest, "
            f"as 20,5,10,36 are, not {class_sizes!r}."
        )
    if classrooms * given[0] > MOST_STUDENTS:
        raise InputError(f"classrooms and class_sizes give over {MOST_STUDENTS:,} students.")
    return rng.normal(given[0], given[1], classrooms).round().clip(given[2], given[3]).astype(int)


def _curves(csem: Source, means: Sequence[float]) -> list[tuple[np.ndarray, np.ndarray]]:
    table, curves = read_csem(csem), []
    for grade, mean in zip("45", means, strict=True):
        graded = "GRADE_LABEL" in table and table["GRADE_LABEL"].nunique() > 1
        curve = table[table["GRADE_LABEL"] == grade] if graded else table
        scores = curve["SCALE_SCORE"]
        if len(curve.drop(columns=["SCALE_SCORE", CSEM]).assign(one=1).drop_duplicates()) != 1:
            problem = "needs one CSEM curve, or one for each of grades 4 and 5"
        elif not scores.min() <= mean <= scores.max():
            problem = f"its SCALE_SCORE does not reach the generator's mean score, {mean:.4g}"
        else:
            curves.append((scores.to_numpy(), curve[CSEM].to_numpy()))
            continue
        raise InputError(f"{table.attrs['source']}: {problem}.")
    return curves


@dataclass(frozen=True)
class EstimatedClassrooms:
    """A design for each cohort of a year, and why any other cohort has none."""

    year: int
    cohorts: list[Design]
    left_out: dict[str, str]
    linked: float  # the share of these cohorts' students with two scores who have a teacher

    @property
    def designs(self) -> list[Design]:
        """The cohorts, repeated if they are small, so that one draw of teachers decides little."""
        students = sum(cohort.roster.students for cohort in self.cohorts)
        return self.cohorts * max(1, ENOUGH_STUDENTS // students)


def estimate_classrooms(
    scores: Source,
    links: Source,
    *,
    csem: Source | None = None,
    reliability: float | None = None,
    grades: object = None,
    year: object = None,
    subject: str | None = None,
    minimum: int = 10,
    minimum_cohort: int = 1000,
    columns: Mapping[str, str] | None = None,
    missing: object = None,
    duplicates: str | None = None,
    knots: Source | None = None,
) -> EstimatedClassrooms:
    """Estimate each cohort's two-level model, corrected for measurement error.

    A cohort is a subject and grade in `year` (by default the latest with links), and a classroom
    is a teacher's students in it. Designs keep the real links and weights, and rate classrooms of
    at least `minimum` students. The scores need a CSEM column, a `csem` table or a `reliability`.

    >>> from sgputils.resources import DATA
    >>> files = DATA / "star.csv.gz", DATA / "star_links.csv.gz"
    >>> star = estimate_classrooms(*files, reliability=0.9)
    >>> [cohort.name for cohort in star.cohorts]
    ['Mathematics grade 3', 'Reading grade 3']
    """
    minimum = whole_number(minimum, "minimum", 1)
    stated = limits(read_knots(knots, columns))
    table = read_scores(scores, columns, as_list(missing), duplicates, stated)
    table, source = with_csem(table, csem, reliability, columns), table.attrs["source"]
    if CSEM not in table:
        raise NoDataError(
            f"{source} has no {CSEM} column. Add one, or give a `csem` table or a `reliability`."
        )
    taught = read_links(links, columns)[[*KEY, "INSTRUCTOR_NUMBER", "INSTRUCTOR_WEIGHT"]]
    year, chosen = _chosen(table, taught, grades, year, subject)
    table = table[[*KEY, "GRADE", "GRADE_LABEL", "SCALE_SCORE", CSEM, "SGP_NOTE"]]
    taught, minimum = taught[taught["YEAR"] == year], max(minimum, 2)

    cohorts, left_out, tested = [], {}, 0
    for area, grade in chosen:
        name = Exam(area, grade_label(grade)).in_words
        students = with_priors(table, area, grade, year).dropna(subset="PRIOR_1")
        rows = students.merge(taught, on=KEY).sort_values(["ID", "INSTRUCTOR_NUMBER"])
        if rows["ID"].nunique() < minimum_cohort:
            left_out[name] = f"under {minimum_cohort:,} students with two scores and a teacher"
        elif (rows["INSTRUCTOR_NUMBER"].value_counts() >= minimum).sum() < FEWEST_CLASSROOMS:
            left_out[name] = f"under {FEWEST_CLASSROOMS} classrooms of {minimum} students or more"
        elif rows[[CSEM, "PRIOR_1_CSEM"]].isna().all().any():
            left_out[name] = "no CSEM for one of the two years"
        else:
            try:
                cohorts.append(_estimated(name, rows, minimum))
            except InputError as error:
                raise InputError(f"{source}: in {name}, {error}") from None
            tested += len(students)
    if not cohorts:
        reasons = " or ".join(dict.fromkeys(left_out.values()))
        raise NoDataError(f"every cohort of {year} has {reasons}.")
    linked = sum(cohort.roster.students for cohort in cohorts) / tested
    return EstimatedClassrooms(year, cohorts, left_out, linked)


def _chosen(
    table: pd.DataFrame, taught: pd.DataFrame, grades: object, year: object, subject: str | None
) -> tuple[int, list[tuple[str, int]]]:
    found = cohort_list(table)
    if area := chosen_subject(subject, table):
        found = found[found["CONTENT_AREA"] == area]
    found = found[found["YEAR"].isin(taught["YEAR"].unique())]
    number = chosen_year(year, table) or found["YEAR"].to_numpy(int).max(initial=0)
    if (found := found[found["YEAR"] == number]).empty:
        when = "in any year" if year is None else f"in {number}"
        raise NoDataError(
            f"it needs teacher links and last year's scores, and has not both {when}."
        )
    found = found[found["GRADE"].isin(chosen_grades(grades, found["GRADE"]))]
    return int(number), list(zip(found["CONTENT_AREA"], found["GRADE"], strict=True))


def _estimated(name: str, rows: pd.DataFrame, minimum: int) -> Design:
    students = rows.drop_duplicates("ID")
    numbers = (pd.factorize(rows[column])[0] for column in ("ID", "INSTRUCTOR_NUMBER"))
    roster = Roster(
        len(students), next(numbers), next(numbers), rows["INSTRUCTOR_WEIGHT"].to_numpy()
    )
    prior, score = students["PRIOR_1"], students["SCALE_SCORE"]
    tests = _instrument(prior, students["PRIOR_1_CSEM"]), _instrument(score, students[CSEM])
    structure = estimate_structure(roster, prior.to_numpy(), score.to_numpy(), tests)
    if not structure.residual_variance:
        raise InputError(
            f"the two years' scores correlate {prior.corr(score):.2f}, which leaves no room for "
            "that much measurement error. Check the reliability or the CSEMs."
        )
    return Design(name, roster, structure, tests, minimum)


def _instrument(scores: pd.Series, csems: pd.Series) -> Instrument:
    curve, ends = csems.groupby(scores).mean().dropna(), (scores.min(), scores.max())
    return Instrument(curve.index.to_numpy(), curve.to_numpy(), ends, float(all(scores % 1 == 0)))
