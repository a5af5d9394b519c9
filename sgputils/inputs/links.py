"""Links between students and teachers."""

from collections.abc import Mapping

import pandas as pd

from sgputils.errors import InputError
from sgputils.inputs.keys import read_keys
from sgputils.inputs.tables import Source, labels, numbers, read_table, standard_columns

LINK = ["ID", "CONTENT_AREA", "YEAR", "INSTRUCTOR_NUMBER"]


def read_links(source: Source, columns: Mapping[str, str] | None = None) -> pd.DataFrame:
    """Read links, with keys that match those of `read_scores` and other columns as they are.

    INSTRUCTOR_WEIGHT is 1 if the file has no weights. A repeated link counts once. Rows with no
    student, subject, year or teacher link nothing, and nor do rows of weight 0.
    """
    table = read_table(source, "links")
    name = table.attrs["source"]
    found = standard_columns(table, LINK, ["INSTRUCTOR_WEIGHT"], columns)
    links = read_keys(table, found)
    links["INSTRUCTOR_NUMBER"] = labels(table, found["INSTRUCTOR_NUMBER"])
    column = found.get("INSTRUCTOR_WEIGHT")
    links["INSTRUCTOR_WEIGHT"] = numbers(table, column) if column else 1.0
    others = table.drop(columns=[*found.values(), *links.columns], errors="ignore")
    links = pd.concat([links, others], axis=1).dropna(subset=LINK)

    if len(bad := links.index[~(links["INSTRUCTOR_WEIGHT"] >= 0)]):
        raise InputError(f"{name}: column {column!r}, row {bad[0]}: needs a weight of 0 or more.")
    if links.duplicated(LINK).any():
        links = links.drop_duplicates([*LINK, "INSTRUCTOR_WEIGHT"])
        if len(bad := links.index[links.duplicated(LINK)]):
            raise InputError(
                f"{name}: column {column!r}, row {bad[0]}: an earlier row gives this student and "
                "teacher another weight. Keep one row."
            )
    links = links[links["INSTRUCTOR_WEIGHT"] > 0]
    links.attrs = {"source": name}
    return links
