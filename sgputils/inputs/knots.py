"""Knots, boundaries, LOSS and HOSS as a state has frozen them."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from sgputils.errors import InputError
from sgputils.inputs.keys import read_keys
from sgputils.inputs.scores import Limits
from sgputils.inputs.tables import Source, numbers, read_table, standard_columns
from sgputils.observed.cohorts import NO_SUBJECT, Exam

Knots = dict[Exam, dict[str, Any]]

_PARTS = {
    "knots": r"KNOTS?[ _]?\d+",
    "boundaries": r"BOUNDAR(Y|IES)[ _]?([12]|LOW(ER)?|HIGH|UPPER)",
    "limits": "LOSS|HOSS",
}


def read_knots(source: Source | None, columns: Mapping[str, str] | None = None) -> Knots:
    """The stated fields of each exam's `Scale`; nothing, if there is no source.

    The table has CONTENT_AREA, GRADE and any of KNOT_1..., BOUNDARY_1 and BOUNDARY_2, and LOSS
    and HOSS. What it leaves out or empty is derived from the scores.
    """
    if source is None:
        return {}
    table = read_table(source, "knots")
    name = table.attrs["source"]
    keys = read_keys(table, standard_columns(table, ["GRADE"], ["CONTENT_AREA"], columns))
    parts = {
        part: pd.DataFrame(
            {c: numbers(table, c) for c in table if re.fullmatch(pattern, c, re.IGNORECASE)},
            index=keys.index,
        ).to_numpy(float)
        for part, pattern in _PARTS.items()
    }
    subjects = keys.get("CONTENT_AREA", [NO_SUBJECT] * len(keys))
    stated: Knots = {}
    for at, exam in enumerate(map(Exam, subjects, keys["GRADE_LABEL"])):
        where = f"{name}: row {keys.index[at]}"
        knots, bounds, ends = (np.sort(v[at][~np.isnan(v[at])]).tolist() for v in parts.values())
        if keys.iloc[at].isna().any() or exam in stated:
            raise InputError(f"{where} needs a subject and grade that no other row has.")
        if not (knots or bounds or ends):
            raise InputError(f"{where} has none of KNOT_1..., BOUNDARY_1, BOUNDARY_2, LOSS, HOSS.")
        for pair, words in ((bounds, "BOUNDARY_1 and BOUNDARY_2"), (ends, "LOSS and HOSS")):
            if pair and (len(pair) != 2 or pair[0] == pair[1]):
                raise InputError(f"{where} needs both {words}, and they must differ.")
            if pair and knots and not pair[0] <= knots[0] <= knots[-1] <= pair[1]:
                raise InputError(f"{where} has a knot outside {words}.")
        given = {"knots": tuple(knots), "boundaries": tuple(bounds)}
        stated[exam] = {field: value for field, value in given.items() if value}
        stated[exam] |= dict(zip(("loss", "hoss"), ends, strict=False))
    return stated


def limits(knots: Knots) -> Limits:
    """The stated LOSS and HOSS of each exam, for `read_scores`."""
    return {exam: (s["loss"], s["hoss"]) for exam, s in knots.items() if "loss" in s}
