"""True SGPs in the real STAR scores, at several assumed reliabilities."""

from collections.abc import Sequence

import pandas as pd

from sgputils.api.fit_scores import fit_traits
from sgputils.book.cohorts import Cohort
from sgputils.errors import InputError
from sgputils.inputs.csem import with_csem
from sgputils.inputs.score_traits import trait_table
from sgputils.inputs.scores import read_scores
from sgputils.observed.cohorts import cohort_list
from sgputils.resources import DATA
from sgputils.studies.true_growth import true_growth

# The paper's groups that STAR also has.
STAR_GROUPS = {
    "Black": "ETHNICITY[Black]",
    "FRL": "FREE_LUNCH_STATUS[Free lunch: Yes]",
    "Female": "GENDER[Female]",
}
_REFERENCES = {"GENDER": "Male", "ETHNICITY": "White", "FREE_LUNCH_STATUS": "Free lunch: No"}


def star_sensitivity(
    reliabilities: Sequence[float], draws: int, seed: int
) -> tuple[pd.DataFrame, list[str]]:
    """By grade and reliability, the subjects' correlation and the gaps; and the refused fits."""
    scores = read_scores(DATA / "star.csv.gz")
    rows, refused = [], []
    for reliability in reliabilities:
        long = with_csem(scores, reliability=reliability)
        for grade, exams in cohort_list(long).groupby("GRADE"):
            try:
                fit = fit_traits(
                    *trait_table(long, exams, 1), " + ".join(_REFERENCES), (), _REFERENCES
                )
            except InputError:
                refused.append(f"grade {grade} at {reliability}")
                continue
            cohort = Cohort(grade, fit, minimum=10)
            found = true_growth(fit.model, cohort.sample.covariates, cohort.groups, draws, seed)
            gaps = found.gaps.groupby("group")["gap"].mean()
            figures = {name: gaps[group] for name, group in STAR_GROUPS.items()}
            r = found.correlations["r"].iloc[0]
            rows.append({"grade": grade, "Reliability": reliability, "Correlation": r, **figures})
    return pd.DataFrame(rows).sort_values(["grade", "Reliability"]), refused
