"""Files of SGPs, as `sgp` or another program wrote them."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from sgputils.errors import InputError
from sgputils.inputs.keys import read_keys
from sgputils.inputs.scores import wide_years
from sgputils.inputs.tables import (
    BLANKS,
    Source,
    categories,
    find_column,
    numbers,
    parse_numbers,
    read_table,
    require_column,
    standard_columns,
)

_FIGURES = ("SGP_STANDARD_ERROR", "SCALE_SCORE_PRIOR")


def read_sgps(
    source: Source,
    value: str = "SGP",
    columns: Mapping[str, str] | None = None,
    missing: Sequence[str | float] = (),
) -> pd.DataFrame:
    """A LONG table with ID, SGP (from the column `value`), and other columns as they are.

    CONTENT_AREA, YEAR, GRADE, SGP_STANDARD_ERROR and SCALE_SCORE_PRIOR are standardized if present.
    """
    table = _long(read_table(source, "sgps"), columns)
    name, keys = table.attrs["source"], ["CONTENT_AREA", "YEAR", "GRADE"]
    found = standard_columns(table, ["ID", value], [*keys, *_FIGURES], columns)
    sgps = read_keys(table, found).rename(columns={"GRADE_LABEL": "GRADE"})
    sgps["SGP"] = numbers(table, found[value], missing)
    for figure in filter(found.__contains__, _FIGURES):
        sgps[figure] = numbers(table, found[figure], missing)
    if len(bad := sgps[(sgps["SGP"] < 0) | (sgps["SGP"] > 100)]):
        raise InputError(
            f"{name}: column {found[value]!r}, row {bad.index[0]}: {bad['SGP'].iloc[0]:g} is no "
            "percentile. If it means 'missing', declare it with --missing (or `missing`)."
        )
    if len(bad := sgps[sgps["SGP"].notna() & sgps["ID"].isna()]):
        raise InputError(f"{name}: column {found['ID']!r}, row {bad.index[0]}: is empty.")
    sgps = pd.concat([sgps, table.drop(columns=sgps.columns, errors="ignore")], axis=1)
    sgps.attrs = {"source": name}
    return sgps


def _long(table: pd.DataFrame, columns: Mapping[str, str] | None) -> pd.DataFrame:
    """WIDE results with a row for each year that has SGPs. A LONG table stays as it is."""
    years = {y: f for y, f in wide_years(table, columns).items() if find_column(table, f"SGP_{y}")}
    if not years:
        return table
    parts = []
    for year, found in years.items():
        matches = (re.fullmatch(rf"((?:SGP|SCALE_SCORE_PRIOR).*)_{year}", c) for c in table)
        own = {match[1]: table[match[0]] for match in matches if match}
        parts.append(table.assign(**own, YEAR=year, GRADE=table[found["GRADE"]]))
    long = pd.concat(parts)
    long.attrs = table.attrs
    return long


def group_labels(table: pd.DataFrame, name: str, missing: Sequence[str] = ()) -> pd.Series:
    """A column as groups to compare: its labels, or the quarters of a number with many values."""
    values = categories(table, require_column(table, name))
    values = values.mask(values.str.casefold().isin([*BLANKS, *map(str.casefold, missing)]))
    parsed = pd.Series(parse_numbers(values), values.index)
    if parsed.count() < values.count() or parsed.nunique() <= 10:
        return values
    quarter = np.ceil(4 * parsed.rank(pct=True))
    return quarter.map("Quarter {:.0f} of 4".format, na_action="ignore").astype("str")


def group_columns(table: pd.DataFrame, by: Sequence[str]) -> list[str]:
    """The table's spellings of the columns to group by."""
    if not by:
        raise InputError("by must name a column, such as SCHOOL_NUMBER.")
    return list(dict.fromkeys(require_column(table, name) for name in by))
