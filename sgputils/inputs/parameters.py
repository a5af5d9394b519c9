"""Chapter parameters, which arrive from papermill as numbers, text or lists."""

import re
from collections.abc import Iterable

from sgputils.errors import InputError, NoDataError, listed


def as_list(value: object) -> list[str]:
    """A parameter that holds several values: a list, or text with commas.

    >>> as_list("4, 5"), as_list("[4,5]"), as_list(6), as_list(None)
    (['4', '5'], ['4', '5'], ['6'], [])
    """
    if value is None:
        return []
    text = re.sub(r"^\[(.*)\]$", r"\1", str(value).strip())
    parts = value if isinstance(value, list | tuple) else text.split(",")
    return [str(part).strip() for part in parts if str(part).strip()]


def as_numbers(value: object, name: str) -> list[float]:
    """As `as_list`, for numbers."""
    try:
        return [float(part) for part in as_list(value)]
    except ValueError:
        raise InputError(f"{name} must be numbers with commas between, not {value!r}.") from None


def chosen_grades(grades: object, available: Iterable[int]) -> list[int]:
    """The available grades that the `grades` parameter asks for; all, if it is empty.

    >>> chosen_grades("5,11", [4, 5, 6])
    [5]
    """
    have = sorted({int(grade) for grade in available})
    asked = as_numbers(grades, "grades")
    chosen = [grade for grade in have if not asked or grade in asked]
    if not chosen:
        raise NoDataError(f"its data has grades {listed(have, most=12)}, and none was asked for.")
    return chosen
