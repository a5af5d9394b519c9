"""Conditional standard errors of measurement, from a column, a table or a reliability."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from sgputils.errors import InputError
from sgputils.inputs.keys import read_keys
from sgputils.inputs.tables import Source, find_column, numbers, read_table, standard_columns
from sgputils.observed.cohorts import constant_csem

CSEM = "SCALE_SCORE_CSEM"
_EXAM = ["CONTENT_AREA", "GRADE_LABEL", "YEAR"]


def read_csem(source: Source, columns: Mapping[str, str] | None = None) -> pd.DataFrame:
    """Read a table of SCALE_SCORE and SCALE_SCORE_CSEM (or CSEM), in order of score.

    Any of CONTENT_AREA, GRADE (as GRADE_LABEL) and YEAR that it has say which exam a row is for.
    """
    table = read_table(source, "csem")
    if not find_column(table, CSEM) and (short := find_column(table, "CSEM")):
        table = table.rename(columns={short: CSEM})
    found = standard_columns(table, ["SCALE_SCORE", CSEM], [], columns)
    for name in ("CONTENT_AREA", "GRADE", "YEAR"):
        local = (columns or {}).get(name, name)
        if column := find_column(table, local) or find_column(table, name):
            found[name] = column
    curve = read_keys(table, found)
    for name in ("SCALE_SCORE", CSEM):
        curve[name] = numbers(table, found[name])
    name = table.attrs["source"]
    if len(bad := curve.index[curve.isna().any(axis=1) | (curve[CSEM] < 0)]):
        raise InputError(f"{name}: row {bad[0]} has an empty cell or a negative CSEM.")
    # Several raw scores can share the lowest or highest scale score, each with its own CSEM.
    curve = curve.groupby(list(curve.columns.drop(CSEM)), as_index=False)[CSEM].mean()
    curve.attrs = {"source": name}
    return curve


def refuse_both(csem: Source | None, reliability: float | None) -> None:
    """Measurement error has one source."""
    if csem is not None and reliability is not None:
        raise InputError("Give a csem table or a reliability, not both.")


def with_csem(
    scores: pd.DataFrame,
    csem: Source | None = None,
    reliability: float | None = None,
    columns: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """Give the scores of `read_scores` their SCALE_SCORE_CSEM.

    A `csem` table is interpolated, and held at its ends. A `reliability` gives each subject,
    grade and year the constant SD sqrt(1 - reliability). Either replaces the file's own column.
    With none of the three, the column stays absent. It is NaN where its source has no value.
    """
    name, score = scores.attrs.get("source", "scores"), scores["SCALE_SCORE"]
    refuse_both(csem, reliability)
    if reliability is not None:
        if not isinstance(reliability, int | float) or not 0 < reliability <= 1:
            raise InputError(f"reliability must be above 0 and at most 1, not {reliability!r}.")
        usable = scores[_EXAM].assign(score=score.where(scores["SGP_NOTE"] == ""))
        spread = usable.groupby(_EXAM)["score"].transform("std").to_numpy()
        return scores.assign(**{CSEM: constant_csem(spread, reliability)})
    if csem is not None:
        curves = read_csem(csem, columns)
        keys = [key for key in _EXAM if key in curves]
        values = np.full(len(scores), np.nan)
        for exam, rows in scores.groupby(_EXAM).indices.items():
            wanted = [exam[_EXAM.index(key)] for key in keys]
            if len(curve := curves[(curves[keys] == wanted).all(axis=1)]):
                values[rows] = np.interp(score.iloc[rows], curve["SCALE_SCORE"], curve[CSEM])
        if np.isnan(values).all():
            raise InputError(f"{curves.attrs['source']}: has no subject, grade and year of {name}.")
        return scores.assign(**{CSEM: values})
    if CSEM in scores:
        if scores[CSEM].isna().all():
            return scores.drop(columns=CSEM)
        # No error is wider than the whole scale, which a handful of scores cannot show.
        widest = score.max() - score.min() if score.nunique() >= 20 else np.inf
        wrong = ((scores[CSEM] < 0) | (scores[CSEM] > widest)) & (scores["SGP_NOTE"] == "")
        if len(bad := scores.loc[wrong, CSEM]):
            raise InputError(
                f"{name}: column {CSEM!r}, row {bad.index[0]}: {bad.iloc[0]:g} cannot be a CSEM. "
                "If it means 'missing', declare it with --missing (or `missing`)."
            )
    return scores
