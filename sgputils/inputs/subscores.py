"""Files with one row for each student and several score columns: subtests, or a pair of tests."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from sgputils.copulas.ranks import Array
from sgputils.errors import InputError, NoDataError, listed, one_of
from sgputils.inputs.keys import grade_number, parse_grade, parse_subject, parsed, read_keys
from sgputils.inputs.parameters import as_list, as_numbers, chosen_grades
from sgputils.inputs.scores import DUPLICATE_RULES, is_valid, plausible, read_scores
from sgputils.inputs.tables import (
    Source,
    find_column,
    numbers,
    read_table,
    require_column,
    standard_columns,
)
from sgputils.resources import DATA

FEWEST_STUDENTS, MOST_ROWS, MOST_COLUMNS = 30, 5_000_000, 6


@dataclass(frozen=True, eq=False)
class Subscores:
    """The usable rows, each one's grade ("" without one), and the count left out by reason."""

    source: str
    names: list[str]
    scores: Array
    grades: np.ndarray
    left_out: dict[str, int]

    def cohort(self, grade: object = None) -> Array:
        """One grade's scores, checked for a fit. Several grades are pooled only for "all"."""
        have, where = sorted(set(self.grades)), self.source
        if grade is None and len(have) > 1:
            raise InputError(
                f"{where}: column 'GRADE' holds grades {listed(have, most=14)}, and pooling them "
                "would overstate the dependence. Choose one with --grade, or give --grade all."
            )
        scores = self.scores
        if grade is not None and (label := parse_grade(grade)) != "ALL":
            scores, where = scores[self.grades == label], f"{where}, grade {label}"
        if len(scores) < FEWEST_STUDENTS:
            raise InputError(
                f"{where}: {len(scores)} students have all of {listed(self.names, most=6)}, "
                f"and a copula needs {FEWEST_STUDENTS}."
            )
        for name, column in zip(self.names, scores.T, strict=True):
            if column.min() == column.max():
                raise InputError(f"{where}: column {name!r} has the same score for everyone.")
        for i, j in combinations(range(len(self.names)), 2):
            if _in_step(scores[:200, i], scores[:200, j]) and _in_step(scores[:, i], scores[:, j]):
                raise InputError(
                    f"{where}: columns {self.names[i]!r} and {self.names[j]!r} rank the students "
                    "alike, so one is only a rescaling of the other. Leave one out."
                )
        return scores

    def cohorts(self, grades: object, minimum: int) -> dict[str, Array]:
        """The scores of each grade asked for, by its label, less grades of too few students."""
        sizes = Counter(self.grades)
        labels = [label for label in sizes if sizes[label] >= max(minimum, FEWEST_STUDENTS)]
        if not labels:
            raise InputError(
                f"{self.source}: no grade has {max(minimum, FEWEST_STUDENTS)} students with all of "
                f"{listed(self.names, most=6)}."
            )
        order = pd.Series({label: grade_number(label) for label in sorted(labels)})
        if as_list(grades) and labels != [""]:
            order = order[order.isin(chosen_grades(grades, order.dropna()))]
        return {label: self.cohort(label) for label in order.sort_values(kind="stable").index}

    def describe(self, shown: Collection[str], minimum: int) -> str:
        """A sentence on the rows that no cohort holds."""
        fewest = max(minimum, FEWEST_STUDENTS)
        rest = int(np.isin(self.grades, list(shown), invert=True).sum())
        counts = self.left_out | {f"grade not asked for, or under {fewest} students": rest}
        parts = [
            f"{f'{n:,}' if n >= minimum else f'under {minimum}'} ({why})"
            for why, n in counts.items()
            if n
        ]
        return f"Rows left out: {', '.join(parts)}." if parts else "No row is left out."


def one_or_each(value: object, count: int, name: str, lowest: float) -> list[float]:
    """A parameter of numbers below 1, given once for all or once for each; empty if not given.

    >>> one_or_each(0.7, 3, "reliabilities", 0)
    [0.7, 0.7, 0.7]
    """
    values = as_numbers(value, name)
    if len(values) not in (0, 1, count) or not all(lowest < v < 1 for v in values):
        raise InputError(
            f"{name} takes 1 or {count} numbers between {lowest} and 1, not {value!r}."
        )
    return values * count if len(values) == 1 else values


def star_scores(subject: str | None, grades: Sequence[int]) -> Array:
    """Tennessee STAR scores of the students tested in all of some grades, a column for each."""
    scores = _star()
    name = parse_subject(subject or "mathematics")
    if not (scores := scores[scores["CONTENT_AREA"] == name]).size:
        raise NoDataError(f"STAR has mathematics and reading, not {subject!r}.")
    wide = scores.pivot(index="ID", columns="GRADE", values="SCALE_SCORE")
    return wide[list(grades)].dropna().to_numpy()


@cache
def _star() -> pd.DataFrame:
    return read_scores(DATA / "star.csv.gz").query("SGP_NOTE == ''")


def _in_step(first: Array, second: Array) -> bool:
    a, b = (np.unique(column, return_inverse=True)[1] for column in (first, second))
    return bool((a == b).all() or (a == b.max() - b).all())


def read_subscores(
    source: Source,
    names: str | Sequence[str],
    missing: object = None,
    score_limits: object = None,
    duplicates: str | None = None,
    column_map: Mapping[str, str] | None = None,
) -> Subscores:
    """Read the named score columns. Rows that lack one of them are left out, and counted.

    ID, GRADE and VALID_CASE are used if present; `column_map` gives their local names. `missing`
    lists codes for no score. Scores far from the rest are refused as likely codes, unless
    `score_limits` gives the lowest and highest possible. `duplicates="highest"` keeps the row
    with the highest total, where a student's rows conflict.
    """
    table = read_table(source, "scores")
    file = table.attrs["source"]
    names = [
        require_column(table, name)
        for name in as_list(names if isinstance(names, str) or names is None else list(names))
    ]
    if not 2 <= len(names) <= MOST_COLUMNS or len(set(names)) < len(names):
        raise InputError(
            f"{file}: name 2 to {MOST_COLUMNS} different score columns, not {names}. "
            f"It has {listed(table.columns, most=12)}."
        )
    if len(table) > MOST_ROWS:
        raise InputError(f"{file}: has over {MOST_ROWS:,} rows. Split it by grade or year.")
    scores = np.column_stack([numbers(table, name, as_list(missing)) for name in names])
    optional = ["ID", "CONTENT_AREA", "YEAR", "GRADE", "VALID_CASE"]
    found = standard_columns(table.drop(columns=names), [], optional, column_map)
    keys = read_keys(table, found)
    grades = keys.get("GRADE_LABEL", pd.Series("", table.index))
    faults = {"missing score": np.isnan(scores).any(axis=1)}
    if "VALID_CASE" in found:
        valid = parsed(table, found["VALID_CASE"], is_valid, "boolean")
        faults["invalid case"] = ~valid.to_numpy(bool, na_value=False)
    if grades.notna().any():
        faults["missing grade"] = grades.isna().to_numpy()
    reason = np.select(list(faults.values()), list(faults), "")
    if "ID" in found:
        rows = np.flatnonzero((reason == "") & keys["ID"].notna())
        reason[rows[_repeats(keys.iloc[rows], scores[rows], duplicates, file)]] = "duplicate"
    keep, labels = reason == "", grades.fillna("").to_numpy(str)
    for label in np.unique(labels[keep]):
        at = keep & (labels == label)
        for name, column in zip(names, scores[at].T, strict=True):
            _refuse_codes(pd.Series(column, table.index[at], name=name), score_limits, file)
    return Subscores(file, names, scores[keep], labels[keep], dict(Counter(reason[~keep].tolist())))


def read_study_file(
    source: Source, names: str | Sequence[str], columns: Mapping[str, str] | None, **reading: Any
) -> Subscores:
    """As `read_subscores`, with a study's column map, which also names other files' columns."""
    table = read_table(source, "scores")
    present = {key: name for key, name in (columns or {}).items() if find_column(table, name)}
    return read_subscores(table, names, column_map=present, **reading)


def _repeats(keys: pd.DataFrame, scores: Array, rule: str | None, file: str) -> np.ndarray:
    """The positions of rows that repeat a student."""
    one_of(rule or "refuse", "duplicates", DUPLICATE_RULES)
    at = np.flatnonzero(keys.duplicated(keep=False))
    at = at[np.lexsort((*scores[at].T, scores[at].sum(axis=1)))[::-1]]
    later = keys.iloc[at].duplicated().to_numpy()
    same = pd.concat([keys.iloc[at].reset_index(drop=True), pd.DataFrame(scores[at])], axis=1)
    conflicts = keys.iloc[np.sort(at[later & ~same.duplicated()])]
    if len(conflicts) and rule != "highest":
        examples = [f"ID {student} (row {row})" for row, student in conflicts["ID"].items()]
        raise InputError(
            f"{file}: the same student has rows with different scores: {listed(examples, most=3)}. "
            "Correct them, or keep the highest with --duplicates highest (or `duplicates`)."
        )
    return at[later]


def _refuse_codes(values: pd.Series, score_limits: object, file: str) -> None:
    stated = as_numbers(score_limits, "score_limits")
    if len(stated) not in (0, 2):
        raise InputError(
            f"score_limits are the lowest and the highest score, not {score_limits!r}."
        )
    low, high = stated or plausible(values.to_numpy())
    if (
        not stated
        and high == 9
        and low >= 0
        and (values == 9).sum() >= 5
        and not (values == 8).any()
    ):
        high = values[values < 9].max()  # on a short scale, the code is barely apart from the rest
    if len(stray := values[~values.between(low, high)]):
        value = f"{stray.iloc[0]:.10g}"
        raise InputError(
            f"{file}: column {values.name!r}, row {stray.index[0]}: {value} lies outside the other "
            f"scores ({low:g} to {high:g}). If it means 'missing', declare it with "
            f"--missing {value} (or `missing`). If it is a score, give --score-limits "
            "LOWEST,HIGHEST (or `score_limits`)."
        )
