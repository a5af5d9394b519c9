"""Check parameters against the chapters' own, since papermill accepts any name."""

import ast
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from sgputils.book.records import FILE_PARAMETERS, read_notebook
from sgputils.errors import InputError, nearest

_WORDS = {"none": None, "true": True, "false": False}


def defaults(chapter: Path) -> dict[str, Any]:
    """The names and default values in a chapter's parameters cell."""
    return {
        statement.targets[0].id: ast.literal_eval(statement.value)
        for cell in read_notebook(chapter)["cells"]
        if "parameters" in cell["metadata"].get("tags", ())
        for statement in ast.parse("".join(cell["source"])).body
        if isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Name)
    }


def from_text(name: str, text: str) -> Any:
    """A `-p` value as a number, list or mapping where it is plainly one, and else as text.

    >>> [from_text("x", text) for text in ("6", ".9", "[1,2]", "05", "2024_2025", "4,5")]
    [6, 0.9, [1, 2], '05', '2024_2025', '4,5']
    """
    if text.casefold() in _WORDS:
        return _WORDS[text.casefold()]
    if name in FILE_PARAMETERS:
        return text
    if re.fullmatch(r"-?(0|[1-9]\d*)", text):
        return int(text)
    if re.fullmatch(r"-?(\d*\.\d+|\d+(\.\d*)?e-?\d+)", text):
        return float(text)
    try:
        return yaml.safe_load(text) if text.startswith(("[", "{")) else text
    except yaml.YAMLError:
        raise InputError(f"parameter {name!r}: cannot read {text!r} as a list or map.") from None


def checked(parameters: Mapping[str, Any], chapters: Iterable[Path]) -> dict[str, Any]:
    """The parameters, if each is known to some chapter and is of the kind that it expects."""
    known = {name: value for chapter in chapters for name, value in defaults(chapter).items()}
    result = {}
    for name, value in parameters.items():
        if name not in known:
            raise InputError(f"there is no parameter {name!r}. {nearest(name, known)}")
        if value is not None and name in FILE_PARAMETERS:
            value = str(value)
            if not Path(value).is_file():
                raise InputError(f"parameter {name!r}: there is no file {value}.")
        elif type(known[name]) in (int, float):
            value = _number(name, value, whole=isinstance(known[name], int))
        result[name] = value
    return result


def _number(name: str, value: Any, whole: bool) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError):
        raise InputError(f"parameter {name!r} must be a number, not {value!r}.") from None
    if whole and not number.is_integer():
        raise InputError(f"parameter {name!r} must be a whole number, not {value!r}.")
    return int(number) if whole else number
