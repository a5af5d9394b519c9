"""The columns that say whose score a row holds: student, subject, year and grade."""

import re
import unicodedata
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from sgputils.errors import InputError
from sgputils.inputs.tables import BLANKS, labels
from sgputils.observed.cohorts import EARLY_GRADES, grade_label

_YEAR = re.compile(r"(?:SY ?)?(\d{4})(?:[.,]0+| ?[-–_/ ] ?(\d\d|\d{4}))?", re.IGNORECASE)
_GRADE = re.compile(r"(?:GRADE|GR|G)?[ _]?(-?\d+)(?:[.,]0+|ST|ND|RD|TH)?(?:E\+?0+)?")
_EARLY = {label: grade for grade, label in EARLY_GRADES.items()} | {"KG": 0, "KINDERGARTEN": 0}


def parse_year(text: object) -> int:
    """A school year as the number of its spring.

    >>> [parse_year(text) for text in (2019, "2023_2024", "1999-00")]
    [2019, 2024, 2000]
    """
    if match := _YEAR.fullmatch(str(text).strip()):
        first, second = int(match[1]), match[2]
        if second is None or str(first + 1).endswith(second):
            return first + (second is not None)
    raise InputError(f"{text!r} is not a year such as 2024, 2023_2024 or 2023-24.")


def grade_number(text: object) -> float:
    """A grade as a number, with kindergarten 0; NaN for a label such as EOCT."""
    label = str(text).strip().upper()
    return float(match[1]) if (match := _GRADE.fullmatch(label)) else _EARLY.get(label, np.nan)


def parse_grade(text: object) -> str:
    """One spelling for each grade.

    >>> [parse_grade(text) for text in ("03", "3.0", "k", "eoct")]
    ['3', '3', 'K', 'EOCT']
    """
    number = grade_number(text)
    return str(text).strip().upper() if np.isnan(number) else grade_label(number)


def parse_subject(text: object) -> str:
    """One spelling for each subject: upper case, single spaces, no final period."""
    return " ".join(unicodedata.normalize("NFKC", str(text)).upper().split()).rstrip(".")


def parsed(table: pd.DataFrame, column: str, parse: Callable[[str], Any], dtype: str) -> pd.Series:
    """A column with each distinct value parsed once. Blanks stay missing."""
    codes, values = pd.factorize(table[column])
    results = []
    for code, value in enumerate(labels(pd.DataFrame({column: values}), column).fillna("")):
        try:
            results.append(None if value.casefold() in BLANKS else parse(value))
        except InputError as error:
            row = table.index[np.argmax(codes == code)]
            source = table.attrs["source"]
            raise InputError(f"{source}: column {column!r}, row {row}: {error}") from None
    return pd.Series(pd.array(results, dtype=dtype).take(codes, allow_fill=True), table.index)


def read_keys(table: pd.DataFrame, found: Mapping[str, str]) -> pd.DataFrame:
    """Those of ID, CONTENT_AREA, YEAR and GRADE_LABEL that `found` has a column for."""
    keys = {"ID": labels(table, found["ID"])} if "ID" in found else {}
    for name, standard, parse, dtype in (
        ("CONTENT_AREA", "CONTENT_AREA", parse_subject, "str"),
        ("YEAR", "YEAR", parse_year, "Int64"),
        ("GRADE_LABEL", "GRADE", parse_grade, "str"),
    ):
        if standard in found:
            keys[name] = parsed(table, found[standard], parse, dtype)
    return pd.DataFrame(keys, index=table.index)
