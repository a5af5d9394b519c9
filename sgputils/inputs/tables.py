"""The one reader: any supported file becomes a table whose index is the file's row numbers."""

import gzip
import io
import zipfile
from collections.abc import Collection, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import charset_normalizer
import clevercsv
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray

from sgputils.errors import InputError, listed, nearest

Source: TypeAlias = str | PathLike[str] | pd.DataFrame

BLANKS = ("", "na", "n/a", "#n/a", "nan", "null", ".")
_EXCEL = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_HEAD_ROWS = 30


def read_table(source: Source, role: str = "table") -> pd.DataFrame:
    """Read a CSV, Excel or Parquet file, or accept a DataFrame.

    Cells of CSV and Excel files stay text, less outer spaces, and empty ones are missing.
    `attrs["source"]` holds the name that messages use: the file's, or else `role`.
    """
    if isinstance(source, pd.DataFrame):
        name, table = source.attrs.get("source", role), source.copy(deep=False)
    else:
        path = Path(source)
        name = path.name
        try:
            table = _read_file(path)
        except Exception as error:  # each format's library has errors of its own
            cause = getattr(error, "strerror", None) or error
            raise InputError(f"{name}: cannot be read ({cause}).") from error
    table.columns = pd.Index([str(column).strip() for column in table.columns])
    if (repeated := table.columns[table.columns.duplicated()]).size:
        raise InputError(f"{name}: more than one column is named {listed(repeated.unique())}.")
    if table.empty:
        raise InputError(f"{name}: has no rows of data.")
    table.attrs = {"source": name}
    return table


def _read_file(path: Path) -> pd.DataFrame:
    suffix = path.suffix.lower()
    if suffix in (".parquet", ".pq"):
        table = pd.read_parquet(path)
        table = table.reset_index(drop=table.index.names == [None])
        return table.set_axis(pd.RangeIndex(1, len(table) + 1))
    if suffix in _EXCEL:
        cells = pd.read_excel(path, header=None, dtype=str, na_filter=False, engine="calamine")
        return _below_header(cells.set_axis(cells.index + 1))
    raw = path.read_bytes()
    if suffix == ".gz":
        raw = gzip.decompress(raw)
    elif suffix == ".zip":
        archive = zipfile.ZipFile(io.BytesIO(raw))
        names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
        if len(names) != 1:
            raise ValueError(f"the archive must hold one file, and holds {len(names)}")
        raw = archive.read(names[0])
    match = charset_normalizer.from_bytes(raw, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if match is None:
        raise ValueError("it is not text in UTF-8, UTF-16 or the Windows encoding")
    return _below_header(_cells(str(match)))


def _cells(text: str) -> pd.DataFrame:
    """Every cell of a CSV text from its first full-width line on, indexed by line number."""
    head = text[:200_000].splitlines()[:_HEAD_ROWS]
    if not any(head):
        raise ValueError("it is empty")
    dialect = clevercsv.Sniffer().sniff("\n".join(head), delimiters=[",", ";", "\t", "|"])
    delimiter = (dialect and dialect.delimiter) or ","
    widths = [len(row) for row in clevercsv.reader(head, delimiter=delimiter, quotechar='"')]
    width = max(set(widths), key=lambda n: n * widths.count(n))
    skip = widths.index(width)

    def ragged(row: pyarrow.csv.InvalidRow) -> str:
        return "error" if row.text.strip(delimiter + " \t") else "skip"

    names = [str(column) for column in range(width)]
    cells = pyarrow.csv.read_csv(
        pa.BufferReader(text.encode()),
        pyarrow.csv.ReadOptions(column_names=names, skip_rows=skip, use_threads=False),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=ragged,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
    ).to_pandas()
    return cells.set_axis(cells.index + skip + 1)


def _below_header(cells: pd.DataFrame) -> pd.DataFrame:
    """Take the first well-filled row as the header; drop titles, empty rows and empty columns."""
    cells = cells.apply(lambda column: column.str.strip())
    filled = cells.ne("").to_numpy()
    counts = filled.sum(axis=1)
    top = int(np.argmax(counts > counts[:_HEAD_ROWS].max(initial=0) / 2))
    rows = np.flatnonzero(counts[top + 1 :]) + top + 1
    keep = filled[top:].any(axis=0)
    names = [name or f"column_{at + 1}" for at, name in enumerate(cells.iloc[top])]
    body = cells.where(filled).set_axis(names, axis=1).loc[:, keep]
    return body.iloc[top + 1 :] if len(rows) == len(body) - top - 1 else body.iloc[rows]


def _key(name: str) -> str:
    return "_".join(name.casefold().replace("_", " ").split())


def find_column(table: pd.DataFrame, name: str) -> str | None:
    """The table's own spelling of a column name, ignoring letter case and spacing."""
    if name in table.columns:
        return name
    return next((column for column in table.columns if _key(column) == _key(name)), None)


def require_column(table: pd.DataFrame, name: str) -> str:
    """As `find_column`, but a missing column is refused with the nearest name."""
    column = find_column(table, name)
    if column is None:
        source = table.attrs.get("source", "table")
        raise InputError(f"{source}: has no column {name!r}. {nearest(name, table.columns)}")
    return column


def standard_columns(
    table: pd.DataFrame,
    required: Sequence[str],
    optional: Sequence[str] = (),
    columns: Mapping[str, str] | None = None,
) -> dict[str, str]:
    """Map each standard name to the table's column. `columns` gives {standard: local} names.

    One map serves all of a study's files, so a file that has the standard name may use it.
    """
    local = {_key(standard): name for standard, name in (columns or {}).items()}
    found = {}
    for standard in (*required, *optional):
        wanted = local.get(_key(standard), standard)
        column = find_column(table, wanted) or find_column(table, standard)
        if column or standard in required or wanted != standard:
            found[standard] = column or require_column(table, wanted)
    return found


def labels(table: pd.DataFrame, column: str) -> pd.Series:
    """A column as text. Whole numbers that a typed file stores as floats lose their ".0"."""
    values = table[column]
    if values.dtype.kind == "f" and (values.dropna() % 1 == 0).all():
        values = values.astype("Int64")
    text = values.astype("str").str.strip()
    return text.where(text != "")


def categories(table: pd.DataFrame, column: str) -> pd.Series:
    """As `labels`, with one spelling where they differ only in case, spacing or Unicode form."""
    codes, distinct = pd.factorize(labels(table, column))
    plain = pd.Series(distinct).str.normalize("NFKC").str.replace(r"\s+", " ", regex=True)
    spellings = plain.groupby(plain.str.casefold()).transform("first")
    return pd.Series(spellings.array.take(codes, allow_fill=True), table.index)


def parse_numbers(values: pd.Series) -> NDArray[np.float64]:
    """Values as floats, with decimal commas understood; NaN for whatever is no number."""
    if values.dtype.kind in "biuf":
        return values.to_numpy(float, na_value=np.nan)
    codes, distinct = pd.factorize(values)
    text = pd.Series(distinct).astype("str").str.strip().str.replace("−", "-")
    # "1,234" may be a thousand or a fraction, unless another value shows the comma's meaning.
    if not text[text.str.contains(",")].str.fullmatch(r"-?[1-9]\d{0,2},\d{3}").all():
        text = text.str.replace(",", ".")
    parsed = pd.to_numeric(text, errors="coerce").to_numpy(float, na_value=np.nan)
    return np.append(parsed, np.nan)[codes]


def numbers(
    table: pd.DataFrame, column: str, missing: Collection[str | float] = ()
) -> NDArray[np.float64]:
    """A column as floats, NaN where it is blank or holds one of the `missing` codes.

    Any other text is refused with its row and value.

    >>> numbers(pd.DataFrame({"score": ["1,5", "NA", "9999"]}), "score", missing=[9999])
    array([1.5, nan, nan])
    """
    values = table[column]
    parsed = parse_numbers(values)
    if not missing and np.isfinite(parsed).all():
        return parsed
    codes = pd.Series([str(code) for code in missing], dtype="str")
    unread = values[~np.isfinite(parsed)].dropna().astype("str").str.strip()
    unread = unread[~unread.str.casefold().isin([*BLANKS, *codes.str.casefold()])]
    if len(unread):
        value = unread.iloc[0]
        advice = (
            "Save numbers without thousands separators."
            if "," in value
            else f"If it means 'missing', declare it with --missing {value} (or `missing`)."
        )
        raise InputError(
            f"{table.attrs.get('source', 'table')}: column {column!r}, row {unread.index[0]}: "
            f"{value!r} is not a number. {advice}"
        )
    return np.where(np.isin(parsed, parse_numbers(codes)) | np.isinf(parsed), np.nan, parsed)
