"""Summaries of a table of SGPs: by teacher, school or any column, and by prior decile."""

from collections.abc import Mapping, Sequence

import pandas as pd

from sgputils.errors import InputError, listed, whole_number
from sgputils.inputs.links import read_links
from sgputils.inputs.parameters import as_list, as_numbers
from sgputils.inputs.plan import chosen_year
from sgputils.inputs.scores import KEY
from sgputils.inputs.sgps import group_columns, read_sgps
from sgputils.inputs.tables import Source, find_column, labels, require_column
from sgputils.observed.groups import decile_table, group_summary
from sgputils.observed.ratings import CUTS, checked_cuts

_OWN = ("INSTRUCTOR_NUMBER", "INSTRUCTOR_WEIGHT")


def summarize(
    sgps: Source,
    by: str | Sequence[str],
    *,
    links: Source | None = None,
    year: int | str | None = None,
    value: str = "SGP",
    cuts: Sequence[float] | str = CUTS,
    minimum: int = 10,
    level: float = 0.95,
    columns: Mapping[str, str] | None = None,
    missing: Sequence[str | float] | None = None,
) -> pd.DataFrame:
    """Give each group its weighted mean and median SGP, their errors and intervals, and ratings.

    The mean is sum(w SGP) / sum(w). Its sampling error says how much it would differ with other
    students like these, and gives the interval. Its measurement error,
    sqrt(sum(w^2 SE^2)) / sum(w), says how much it would differ if the same students were tested
    again; it needs the column SGP_STANDARD_ERROR. The first includes the second.

    :param sgps: What `sgp` gave, as a file or DataFrame.
    :param by: The column or columns that define groups, in `sgps` or in `links`.
    :param links: Weighted links between students and teachers.
    :param year: The one year to use. By default all are pooled, unless `by` has YEAR.
    :param value: The column to summarize, such as SGP_SIMEX_RANKED.
    :param cuts: Where the rating categories start.
    :param minimum: The fewest distinct students for which figures are given.
    :param level: The coverage of the intervals.
    :param columns: Local column names, as `{"ID": "student"}`.
    :param missing: Codes that mean a missing SGP.
    :returns: One row for each group. `attrs["unlinked"]` counts the SGPs that had no link.

    >>> sgps = pd.DataFrame({"ID": range(12), "SCHOOL": "A", "SGP": range(5, 65, 5)})
    >>> summarize(sgps, "SCHOOL")[["SCHOOL", "MEAN_SGP", "MEAN_RATING"]]
      SCHOOL  MEAN_SGP MEAN_RATING
    0      A      32.5    Under 35
    """
    rows = read_sgps(sgps, value, columns, as_list(missing))
    name, names = rows.attrs["source"], as_list(by)
    if not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1, as 0.95 does, not {level}.")
    if year is not None:
        require_column(rows, "YEAR")
        rows = rows[rows["YEAR"].isin([chosen_year(year, rows)])]
    if rows["SGP"].isna().all():
        raise InputError(f"{name}: column {value!r} has no SGPs{f' for {year}' if year else ''}.")
    keys, unlinked = [key for key in KEY if key in rows], 0
    if value.upper() != "SGP":  # the standard errors are those of the plain SGPs
        rows = rows.drop(columns="SGP_STANDARD_ERROR", errors="ignore")
    teacher, weight = (find_column(rows, own) for own in _OWN)
    by_teacher = "INSTRUCTOR_NUMBER" in map(str.upper, names)
    if links is None and by_teacher and not teacher:
        raise InputError(f"{name}: has no column 'INSTRUCTOR_NUMBER'. Give teachers with --links.")
    if links is None and by_teacher and weight:  # the file holds its own links
        links = sgps
    rows = rows.drop(columns=[weight, teacher if links is not None else None], errors="ignore")
    if links is not None:
        rows, unlinked = _linked(rows, read_links(links, columns), keys, names, columns)
    groups = group_columns(rows, [_standard(n, rows, columns) for n in names])
    rows = rows.assign(**{g: labels(rows, g) for g in groups if rows[g].dtype.kind == "O"})
    if keys == KEY:  # a student's repeated row counts once in a group
        same = [*KEY, *groups, "SGP", *_OWN[: links is not None]]
        rows = rows.drop_duplicates(list(dict.fromkeys(same)))
    summary = group_summary(
        rows,
        groups,
        whole_number(minimum, "minimum", 1),
        checked_cuts(as_numbers(cuts, "cuts")),
        level,
    )
    summary.attrs = {"unlinked": unlinked}
    return summary


def _standard(name: str, rows: pd.DataFrame, columns: Mapping[str, str] | None) -> str:
    """A column's standard name, if the user gave the local one."""
    local = {own.casefold(): standard.upper() for standard, own in (columns or {}).items()}
    return standard if (standard := local.get(name.casefold(), name)) in rows else name


def _linked(
    rows: pd.DataFrame,
    links: pd.DataFrame,
    keys: list[str],
    by: list[str],
    columns: Mapping[str, str] | None,
) -> tuple[pd.DataFrame, int]:
    """A row for each link of a student, and the number of SGPs that have none."""
    name, source = rows.attrs["source"], links.attrs["source"]
    for key in KEY:
        if key not in keys and links[key].nunique() > 1:
            raise InputError(
                f"{name}: has no column {key!r}, and {source} has {listed(links[key].unique())}. "
                "Add the column, or keep only the links that belong to these SGPs."
            )
    figures = [name for name in ("SGP", "SGP_STANDARD_ERROR") if name in rows]
    links = links.drop(columns=[c for c in links if c in rows and c not in keys])
    both = pd.DataFrame(columns=rows.columns.union(links.columns))
    both.attrs = {"source": f"{name} with {source}"}
    groups = group_columns(both, [_standard(n, both, columns) for n in by])
    needed = {*keys, *figures, *groups}
    left = rows[[c for c in rows if c in needed]].assign(_row=range(len(rows)))
    linked = left.merge(links[[c for c in links if c in {*needed, *_OWN}]], on=keys)
    matched = linked.loc[linked["SGP"].notna(), "_row"].nunique()
    if not matched:
        raise InputError(
            f"{source}: no link matches an SGP of {name} on {', '.join(keys)}. "
            "Check that the subjects agree, and that IDs keep their leading zeros in both."
        )
    return linked, int(rows["SGP"].count() - matched)


def goodness_of_fit(
    sgps: Source, *, minimum: int = 10, columns: Mapping[str, str] | None = None
) -> pd.DataFrame:
    """For each cohort and decile of the prior score, the percentage in each band of ten SGPs.

    SGPs should be uniform whatever the prior, so under a good fit every percentage is near 10.
    `sgps` is what `sgp` gave. Deciles with fewer than `minimum` students are left out.

    >>> from sgputils import sgp
    >>> from sgputils.resources import DATA
    >>> fit = goodness_of_fit(sgp(DATA / "star.csv.gz", year=1989))
    >>> fit.shape, round(float(fit["SGP_40_49"].mean()))
    ((20, 15), 10)
    """
    rows = read_sgps(sgps, columns=columns)
    for column in ("SCALE_SCORE_PRIOR", "YEAR", "GRADE"):
        require_column(rows, column)
    cohort = [name for name in ("CONTENT_AREA", "YEAR", "GRADE") if name in rows]
    if (rows := rows.dropna(subset=["SGP", "SCALE_SCORE_PRIOR"])).empty:
        raise InputError("No student has an SGP, so there is no fit to check.")
    tables = {
        key: decile_table(group["SCALE_SCORE_PRIOR"], group["SGP"].clip(1, 99), minimum)
        for key, group in rows.groupby(cohort)
    }
    return pd.concat(tables, names=cohort).reset_index(cohort).reset_index(drop=True)
