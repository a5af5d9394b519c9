"""Output is written whole or not at all, and never over an input or someone else's folder."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from sgputils.errors import InputError

MANIFEST = ".sgputils"
_FORMULA, _NUMBER = r"^[=@+\-\t\r]", r"^[+-]\d*[.,]?\d*([eE][+-]?\d+)?$"


def to_csv(table: pd.DataFrame, path: Path) -> None:
    """Write a CSV file, gzipped if named .gz, in which no text can run as a spreadsheet formula."""
    names = _as_text(pa.array([str(name) for name in table.columns]))
    columns = [
        pa.array(values) if values.dtype.kind in "iuf" else _as_text(pa.array(values.astype("str")))
        for _, values in table.items()
    ]
    # Arrow quotes all text or none, and most tables need none.
    texts = [pc.unique(c) for c in (names, *columns) if not pa.types.is_primitive(c.type)]
    special = any(pc.any(pc.match_substring_regex(t, '[",\r\n]')).as_py() for t in texts)
    quoting = "needed" if special else "none"
    options = pyarrow.csv.WriteOptions(quoting_style=quoting, quoting_header=quoting)
    with pa.output_stream(path) as stream:
        pyarrow.csv.write_csv(pa.table(columns, names.to_pylist()), stream, options)


def _as_text(text: pa.Array) -> pa.Array:
    distinct = pc.unique(text)
    risky = distinct.filter(pc.match_substring_regex(distinct, _FORMULA))
    risky = risky.filter(pc.invert(pc.match_substring_regex(risky, _NUMBER)))
    if not len(risky):
        return text
    return pc.if_else(pc.is_in(text, risky), pc.utf8_replace_slice(text, 0, 0, "'"), text)


@contextmanager
def _staging(target: Path, inputs: Iterable[Path | None]) -> Iterator[Path]:
    for source in filter(None, inputs):
        if source.resolve().is_relative_to(target.resolve()):
            raise InputError(f"{target}: writing here would replace the input {source.name}.")
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=target.parent, prefix=f".{target.name}-") as folder:
        yield Path(folder) / target.name


@contextmanager
def new_file(target: Path, inputs: Iterable[Path | None] = ()) -> Iterator[Path]:
    """Give a path to write to, which becomes `target` only if the block succeeds."""
    if target.is_dir():
        raise InputError(f"{target}: is a folder; name a file.")
    with _staging(target, inputs) as staged:
        yield staged
        staged.replace(target)


@contextmanager
def new_folder(target: Path, inputs: Iterable[Path | None] = ()) -> Iterator[Path]:
    """Give an empty folder, which replaces `target` only if the block succeeds.

    A manifest lists what was written, so a later run replaces nothing that a user added.
    """
    target = target.resolve()
    _refuse_foreign(target)
    with _staging(target, inputs) as staged:
        staged.mkdir()
        yield staged
        (staged / MANIFEST).write_text("\n".join(_files(staged)), encoding="utf-8")
        _refuse_foreign(target)
        previous = staged.with_name(f"{staged.name}-previous")
        try:
            if target.exists():
                target.rename(previous)
            staged.rename(target)
        finally:
            if previous.exists() and not target.exists():
                shutil.move(previous, target)


def _files(folder: Path) -> list[str]:
    """Files below a folder, less the hidden ones that editors and file managers leave."""
    paths = (path.relative_to(folder) for path in folder.rglob("*") if not path.is_dir())
    return sorted(p.as_posix() for p in paths if not any(s.startswith(".") for s in p.parts))


def _refuse_foreign(target: Path) -> None:
    if target.is_file():
        raise InputError(f"{target}: is a file; name a folder.")
    if not target.is_dir() or not any(target.iterdir()):
        return
    manifest = target / MANIFEST
    if not manifest.is_file():
        raise InputError(f"{target}: sgputils did not make this folder. Choose a new --out.")
    if added := sorted(set(_files(target)) - set(manifest.read_text("utf-8").splitlines())):
        raise InputError(
            f"{target}: holds {added[0]}, which sgputils did not write. "
            "Move it, or choose a new --out."
        )


def write_table(table: pd.DataFrame, target: Path, inputs: Iterable[Path | None] = ()) -> None:
    """Write a table as Parquet or CSV (gzipped if named .gz), by its suffix."""
    if target.suffix.lower() in (".xlsx", ".xls", ".zip"):
        raise InputError(
            f"{target.name}: output is CSV, gzipped CSV or Parquet. Excel opens the CSV."
        )
    with new_file(target, inputs) as staged:
        if target.suffix.lower() == ".parquet":
            table.to_parquet(staged, index=False)
        else:
            to_csv(table, staged)
