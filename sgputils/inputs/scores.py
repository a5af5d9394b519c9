"""Score files, LONG or WIDE, as one validated LONG table."""

import re
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from sgputils.errors import InputError, listed, one_of
from sgputils.inputs.keys import grade_number, parse_year, parsed, read_keys
from sgputils.inputs.tables import (
    Source,
    find_column,
    numbers,
    read_table,
    require_column,
    standard_columns,
)
from sgputils.observed.cohorts import MISSING_SCORE, NO_SUBJECT, Cohorts, Exam

KEY = ["ID", "CONTENT_AREA", "YEAR"]
DUPLICATE_RULES = ("refuse", "highest")
MOST_ROWS = 50_000_000

_LONG = ("ID", "CONTENT_AREA", "YEAR", "GRADE", "SCALE_SCORE")
_WIDE_STEMS = {"GRADE": "GRADE", "SS": "SCALE_SCORE", "CSEM": "SCALE_SCORE_CSEM"}
_VALID = dict.fromkeys(("valid_case", "valid", "true", "yes", "y", "1"), True) | dict.fromkeys(
    ("invalid_case", "invalid", "false", "no", "n", "0"), False
)
_USUAL_CODE = re.compile(r"0|-1|-[89]|-?9+[789]|-?88+")

Codes = Collection[str | float]
Limits = Mapping[Exam, tuple[float, float]]


def read_scores(
    source: Source,
    columns: Mapping[str, str] | None = None,
    missing: Codes | None = None,
    duplicates: str | None = None,
    limits: Limits | None = None,
    expected: Limits | None = None,
) -> pd.DataFrame:
    """Read scores into the standard columns, with every row kept and other columns as they are.

    ID and CONTENT_AREA are text. YEAR is the spring's number. GRADE is a number (K is 0, and a
    label such as EOCT is missing) and GRADE_LABEL its text. SCALE_SCORE and SCALE_SCORE_CSEM, if
    given, are floats. SGP_NOTE is empty in a usable row, and otherwise says what is wrong.
    The index is the file's row number; a WIDE row gives one row for each year.

    `duplicates="highest"` settles conflicting rows. Scores of an exam with `limits` (LOSS and
    HOSS) must lie within them. Outside an `expected` range, such as a saved model's, they must not
    be usual codes for a missing value. Other scores must not stand far apart from the rest.
    """
    table = read_table(source, "scores")
    if len(table) > MOST_ROWS:
        raise InputError(f"{table.attrs['source']}: has over {MOST_ROWS:,} rows. Split it.")
    if years := wide_years(table, columns):
        shared = standard_columns(table, ["ID"], ["CONTENT_AREA", "VALID_CASE"], columns)
        others = table.drop(columns=[c for found in years.values() for c in found.values()])
        parts = [
            _standard(table, shared | found, others, missing or ()).assign(YEAR=year)
            for year, found in years.items()
        ]
        scores = pd.concat(parts).astype({"YEAR": "Int64"})
        score_column = "SS_<year>"
    else:
        # A misspelt name must not fall back to other scores that have the standard name.
        require_column(table, _local(columns).get("SCALE_SCORE", "SCALE_SCORE"))
        found = standard_columns(table, _LONG, ["VALID_CASE", "SCALE_SCORE_CSEM"], columns)
        scores, score_column = _standard(table, found, table, missing or ()), found["SCALE_SCORE"]
    scores.attrs = {"source": table.attrs["source"]}
    _note_unusable(scores)
    cohorts = Cohorts(scores)
    _refuse_codes(scores, cohorts, score_column, limits or {}, expected or {})
    _note_duplicates(scores, cohorts, duplicates)
    return scores


def _local(columns: Mapping[str, str] | None) -> dict[str, str]:
    return {standard.upper(): name for standard, name in (columns or {}).items()}


def wide_years(
    table: pd.DataFrame, columns: Mapping[str, str] | None = None
) -> dict[int, dict[str, str]]:
    """For a WIDE table, each year's columns by standard name, in order. For a LONG one, nothing."""
    local = _local(columns)
    if find_column(table, local.get("YEAR", "YEAR")) or find_column(table, "YEAR"):
        return {}
    names = {column: column for column in table.columns} | {
        standard: column for standard, name in local.items() if (column := find_column(table, name))
    }
    years: dict[int, dict[str, str]] = {}
    for name, column in names.items():
        for stem, standard in _WIDE_STEMS.items():
            stems = "|".join(re.escape(s) for s in (stem, standard, local.get(standard, stem)))
            pattern = rf"(?:{stems})[ _.]*(\d{{4}}(?:[-_/]\d{{2,4}})?)"
            if match := re.fullmatch(pattern, name, re.IGNORECASE):
                years.setdefault(parse_year(match[1]), {})[standard] = column
    for year, found in years.items():
        for stem in ("GRADE", "SS"):
            if _WIDE_STEMS[stem] not in found:
                raise InputError(
                    f"{table.attrs['source']}: has {listed(found.values())} but no {stem}_{year}."
                )
    return dict(sorted(years.items()))


def _standard(
    table: pd.DataFrame, found: Mapping[str, str], others: pd.DataFrame, missing: Codes
) -> pd.DataFrame:
    scores = read_keys(table, found)
    if "CONTENT_AREA" not in found:
        scores["CONTENT_AREA"] = NO_SUBJECT
    scores["GRADE"] = parsed(table, found["GRADE"], grade_number, "float64")
    for name in ("SCALE_SCORE", "SCALE_SCORE_CSEM"):
        if name in found:
            scores[name] = numbers(table, found[name], missing)
    scores["VALID_CASE"] = True
    if "VALID_CASE" in found:
        valid = parsed(table, found["VALID_CASE"], is_valid, "boolean")
        scores["VALID_CASE"] = valid.to_numpy(bool, na_value=False)
    kept = others.drop(columns=[*found.values(), *scores.columns], errors="ignore")
    return pd.concat([scores, kept], axis=1)


def is_valid(text: str) -> bool:
    """A cell of the VALID_CASE column as a flag."""
    if (key := "_".join(text.casefold().split())) not in _VALID:
        raise InputError(f"{text!r} is neither VALID_CASE nor INVALID_CASE.")
    return _VALID[key]


def _note_unusable(scores: pd.DataFrame) -> None:
    faults = {
        "Invalid case": ~scores["VALID_CASE"],
        MISSING_SCORE: scores["SCALE_SCORE"].isna(),
        "Missing ID": scores["ID"].isna(),
        "Missing subject": scores["CONTENT_AREA"].isna(),
        "Missing year": scores["YEAR"].isna(),
        "Missing grade": scores["GRADE_LABEL"].isna(),
    }
    first = np.select(list(faults.values()), range(len(faults)), len(faults))
    scores["SGP_NOTE"] = pd.array([*faults, ""], dtype="str").take(first)


def _refuse_codes(
    scores: pd.DataFrame, cohorts: Cohorts, column: str, limits: Limits, expected: Limits
) -> None:
    for exam, rows in cohorts.pooled().items():
        values = scores["SCALE_SCORE"].iloc[rows]
        low, high = limits.get(exam) or expected.get(exam) or plausible(values.to_numpy())
        stray = values[~values.between(low, high)]
        if exam in expected:
            stray = stray[[_is_usual_code(value) for value in stray]]
        if len(stray):
            value = f"{stray.iloc[0]:.10g}"
            raise InputError(
                f"{scores.attrs['source']}: column {column!r}, row {stray.index[0]}: {value} lies "
                f"outside the scores of {exam} ({low:g} to {high:g}). If it means 'missing', "
                f"declare it with --missing {value} (or `missing`). If it is a score, state "
                "LOSS and HOSS in a --knots file."
            )


def _is_usual_code(value: float) -> bool:
    """Whether files often use this number to mean 'missing', as they do 0, -1 and 9999."""
    return bool(_USUAL_CODE.fullmatch(f"{value:.10g}"))


def plausible(scores: np.ndarray) -> tuple[float, float]:
    """The range of an exam's scores, less any that a wide gap sets apart from the rest.

    Wide is wider than all the rest, or a fraction of that for a usual code.
    """
    values = np.unique(scores)
    while len(scores) >= 20 and len(values) > 4:
        gaps = np.diff(values)
        at = int(gaps.argmax()) + 1
        rest = max(values[:at], values[at:], key=len)
        apart = max(np.ptp(np.quantile(values, [0.25, 0.75])) / 2, 3 * np.median(gaps))
        if gaps[at - 1] > np.ptp(rest):
            values = rest
        elif gaps[0] > apart and _is_usual_code(values[0]):
            values = values[1:]
        elif gaps[-1] > apart and _is_usual_code(values[-1]):
            values = values[:-1]
        else:
            break
    return values[0], values[-1]


def _note_duplicates(scores: pd.DataFrame, cohorts: Cohorts, rule: str | None) -> None:
    one_of(rule or "refuse", "duplicates", DUPLICATE_RULES)
    if not len(repeated := cohorts.repeated()):
        return
    repeats = scores.reset_index(names="file row").iloc[repeated]
    ranked = [name for name in ("SCALE_SCORE", "GRADE_LABEL", "SCALE_SCORE_CSEM") if name in scores]
    repeats = repeats.sort_values(ranked, ascending=False, kind="stable")
    same = repeats.duplicated([*KEY, "GRADE_LABEL", "SCALE_SCORE"])
    differing = repeats[~same]
    lower = differing.duplicated(KEY)
    if lower.any() and rule != "highest":
        groups = differing[differing.duplicated(KEY, keep=False)].groupby(KEY)["file row"]
        examples = [
            f"ID {student} in {subject} {year} (rows {listed(sorted(lines))})"
            for (student, subject, year), lines in groups
        ]
        raise InputError(
            f"{scores.attrs['source']}: the same student has different scores or grades in one "
            f"subject and year: {listed(examples, most=3)}. Correct the rows, or keep the highest "
            "score with --duplicates highest (or `duplicates`)."
        )
    note = scores.columns.get_loc("SGP_NOTE")
    scores.iloc[repeats.index[same], note] = "Repeat of another row, which counts once"
    scores.iloc[differing.index[lower], note] = "Duplicate: the highest score is used"
