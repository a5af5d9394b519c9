"""What the other chapters of a run recorded, for the index and the replication table."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from sgputils.book.catalog import CHAPTERS, Chapter
from sgputils.book.records import read_notebook, records
from sgputils.resources import CHAPTERS as STORED

REPLICATION_COLUMNS = ["source", "figure", "role", "published", "ours", "low", "high", "holds"]


def notebooks(folder: str | None) -> Iterator[tuple[Chapter, dict[str, Any]]]:
    """The chapters in `folder`; by default those beside the running one, else the stored ones."""
    place = Path(folder or (Path() if Path("replication.ipynb").is_file() else STORED))
    for chapter in CHAPTERS:
        if (path := place / f"{chapter.name}.ipynb").is_file():
            yield chapter, read_notebook(path)


def findings(folder: str | None) -> list[tuple[Chapter, str]]:
    """Each chapter with its computed answer."""
    return [
        (chapter, record["markdown"])
        for chapter, notebook in notebooks(folder)
        for record in records(notebook, "finding")
    ]


def replication(folder: str | None) -> pd.DataFrame:
    """Every published figure that a chapter set beside its own."""
    found = (records(notebook, "published") for _, notebook in notebooks(folder))
    rows = [row for chapter in found for record in chapter for row in record["rows"]]
    return pd.DataFrame(rows, columns=[*REPLICATION_COLUMNS, "digits", "note"])
