"""A commented study file to start from, written from a score file's columns."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from sgputils.inputs.scores import wide_years
from sgputils.inputs.tables import find_column, read_table, require_column

# What files usually call each standard column.
_USUAL_NAMES = {
    "ID": r"(student|state student|pupil) ?(id|number|no)?|ssid|sasid",
    "CONTENT_AREA": r"(test )?subject( area)?|content",
    "YEAR": r"(school|test|academic) ?year",
    "GRADE": r"(tested |test )?grade( ?level)?",
    "SCALE_SCORE": r"(scaled? ?)?score|ss|theta",
    "SCALE_SCORE_CSEM": r"c?sem|standard error",
}
_NO_BACKGROUND = r"valid|level|enrol|school|district|instructor|teacher|name|^(grade|ss|csem) \d"
_MOST_LEVELS = 12


def starter(
    scores: Path,
    folder: Path,
    links: Path | None = None,
    reliability: float | None = None,
    covariates: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> tuple[str, list[str]]:
    """The text of a study file to be saved in `folder`, and what the user must still fill in."""
    table = read_table(scores)
    local = {
        name.upper(): require_column(table, column) for name, column in (columns or {}).items()
    }
    wanted = ["ID"] if (wide := wide_years(table, local)) else list(_USUAL_NAMES)
    lines, to_do = [], []
    for name in wanted:
        if name in local or find_column(table, name):
            continue
        if guess := next((c for c in table if re.fullmatch(_USUAL_NAMES[name], _plain(c))), None):
            local[name] = guess
        elif name != "SCALE_SCORE_CSEM":
            lines.append(f"  # {name}: ?")
            to_do.append(f"name the column that holds {name}, under `columns`")
    lines = [f"  {name}: {_quoted(column)}" for name, column in local.items()] + lines
    has_csem = "SCALE_SCORE_CSEM" in local or find_column(table, "SCALE_SCORE_CSEM")
    if not (has_csem or reliability or any("SCALE_SCORE_CSEM" in y for y in wide.values())):
        to_do.append("give a `reliability` or a `csem` table, or most chapters are left out")

    def setting(name: str, value: object, example: str) -> str:
        return f"{name}: {_quoted(value)}" if value else f"# {name}: {example}"

    def relative(path: Path | None) -> str | None:
        return Path(os.path.relpath(path, folder)).as_posix() if path else None

    used = {find_column(table, name) for name in _USUAL_NAMES} | set(local.values())
    candidates = ", ".join(map(_quoted, _backgrounds(table.drop(columns=list(used - {None})))))
    column_lines = "\n".join(lines) or "  # SCALE_SCORE: my_score"
    text = f"""\
# A study for `sgputils book`. File names are relative to this file.
format_version: 1
scores: {_quoted(relative(scores))}

# Your names for the standard columns. Check any that were guessed here.
columns:
{column_lines}

# Measurement error. Give one of these, unless the file has a SCALE_SCORE_CSEM column.
{setting("reliability", reliability, "0.9")}
# csem: csem.csv  # columns SCALE_SCORE and SCALE_SCORE_CSEM

# Student background, as a list of columns or a formula. It is read from the current year.
{setting("covariates", covariates, f"[{candidates or 'ETHNICITY, ELL_STATUS'}]")}

# Links to teachers: ID, CONTENT_AREA, YEAR, INSTRUCTOR_NUMBER and, if any, INSTRUCTOR_WEIGHT.
{setting("links", relative(links), "links.csv")}

# Cohorts. By default: every grade and subject, in the latest year.
# grades: [4, 5]
# subject: mathematics
# year: 2024

cuts: [35, 50, 65]  # where rating categories start
minimum: 10  # no figure is shown for fewer distinct students
minimum_cohort: 1000  # no model is fitted to fewer students
# missing: [9999]  # codes that stand for no score
# duplicates: highest  # if a student has two different scores on one test
"""
    return text, to_do


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", " ", name.casefold()).strip()


def _quoted(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _backgrounds(table: pd.DataFrame) -> list[str]:
    names = (name for name in table if not re.search(_NO_BACKGROUND, _plain(name)))
    return [name for name in names if 2 <= table[name].nunique() <= _MOST_LEVELS]
