"""Output is written whole or not at all, and never over an input or someone else's folder."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from sgputils.errors import InputError

MANIFEST = ".sgputils"
_FORMULA = r"[=@\t\r]|[+-](?!\d*[.,]?\d*(?:[eE][+-]?\d+)?$)"


def to_csv(table: pd.DataFrame, path: Path) -> None:
    """Write a CSV file in which no text can run as a spreadsheet formula."""
    safe = table.copy(deep=False)
    for column in safe.select_dtypes(["object", "string", "category"]):
        safe[column] = _as_text(safe[column])
    safe.columns = pd.Index(_as_text(pd.Series(safe.columns)))
    safe.to_csv(path, index=False, lineterminator="\n")


def _as_text(values: pd.Series) -> pd.Series:
    text = values.astype("str")
    formula = text.str.match(_FORMULA, na=False)
    return text.mask(formula, "'" + text) if formula.any() else values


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
    """Write a table as Parquet or CSV (compressed if named .gz or .zip), by its suffix."""
    if target.suffix.lower() in (".xlsx", ".xls"):
        raise InputError(f"{target}: output is CSV or Parquet. Excel opens the CSV.")
    with new_file(target, inputs) as staged:
        if target.suffix.lower() == ".parquet":
            table.to_parquet(staged, index=False)
        else:
            to_csv(table, staged)
