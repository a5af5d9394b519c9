"""What the other chapters of a run recorded, for the index and the replication table."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from sgputils.book.catalog import CHAPTERS, Chapter
from sgputils.book.page import span
from sgputils.book.records import read_notebook, records
from sgputils.resources import CHAPTERS as STORED

_COLUMNS = ["source", "figure", "role", "published", "ours", "low", "high", "holds"]
_MOST_APART = 4


def notebooks(folder: str | None) -> Iterator[tuple[Chapter, dict[str, Any]]]:
    """The chapters in `folder`; by default those beside the running one, else the stored ones."""
    place = Path(folder or (Path() if Path("replication.ipynb").is_file() else STORED))
    for chapter in CHAPTERS:
        if (path := place / f"{chapter.name}.ipynb").is_file():
            yield chapter, read_notebook(path)


def findings(folder: str | None) -> list[tuple[Chapter, str]]:
    """Each chapter with its computed answer."""
    return [
        (chapter, record["headline"])
        for chapter, notebook in notebooks(folder)
        for record in records(notebook, "finding")
    ]


def replication(folder: str | None) -> pd.DataFrame:
    """Every published figure that a chapter set beside its own."""
    found = (records(notebook, "published") for _, notebook in notebooks(folder))
    rows = [row for chapter in found for record in chapter for row in record["rows"]]
    return pd.DataFrame(rows, columns=[*_COLUMNS, "digits", "note", "reported"])


def for_csv(rows: pd.DataFrame) -> pd.DataFrame:
    """The agreed columns. A published range is no number, so it joins the figure's name."""
    ranges = rows["reported"].map(lambda words: words and f" (published as {words})")
    return rows.assign(figure=rows["figure"] + ranges)[_COLUMNS]


def first_figure(folder: str | None, names: Sequence[str]) -> dict[str, Any] | None:
    """The record of the first of these figures that the run has."""
    found = {r["name"]: r for _, notebook in notebooks(folder) for r in records(notebook, "figure")}
    return next((found[name] for name in names if name in found), None)


def verdicts(rows: pd.DataFrame) -> pd.DataFrame:
    """Replication rows in words. Those that share the part before a colon become one row."""
    stems = rows["figure"].str.partition(": ")[0]
    names = stems.where(stems.groupby(stems).transform("size") > _MOST_APART, rows["figure"])
    return pd.DataFrame(_verdict(name, group) for name, group in rows.groupby(names, sort=False))


def _verdict(name: str, rows: pd.DataFrame) -> dict[str, str]:
    role, digits = rows["role"].iloc[0], rows["digits"].iloc[0]
    tested, alone = rows["holds"].dropna(), len(rows) == 1
    if role == "disputed":
        verdict = "Does not reproduce"
    elif tested.empty:
        verdict = "No tolerance"
    elif tested.all():
        verdict = "Holds" if alone else f"All {len(rows)} hold"
    else:
        verdict = "Misses" if alone else f"{len(tested) - tested.sum()} of {len(rows)} miss"

    def words(values: pd.Series) -> str:
        return span(values.dropna(), digits) if values.notna().any() else "–"

    bounds = rows[["low", "high"]].drop_duplicates()
    return {
        "Figure": name,
        "Role": role,
        "Published": rows["reported"].iloc[0] or words(rows["published"]),
        "Ours": words(rows["ours"]),
        "Tolerance": words(bounds.iloc[0]) if len(bounds) == 1 else "by row",
        "Verdict": verdict,
    }
