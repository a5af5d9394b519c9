"""What a chapter writes its page with: computed sentences, tables, figures and records.

Each call displays something that reads well in JupyterLab. It also attaches a record, from
which `sgputils book` numbers and captions the output, saves tables, and fills the index and
the replication table. nbval compares the records too.
"""

import base64
import html
import io
import textwrap
from collections.abc import Iterable, Mapping
from pathlib import PurePath
from typing import Any, Literal

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from IPython.display import display
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from sgputils.book.records import FILE_PARAMETERS, RECORD
from sgputils.book.records import escape as text

Role = Literal["input", "check", "context", "disputed"]


def _show(record: dict[str, Any], shown: Mapping[str, str]) -> None:
    display({**shown, RECORD: record}, raw=True)


def number(value: float, digits: int = 1, signed: bool = False) -> str:
    """A number as the book prints it: rounded, with a true minus sign and no negative zero.

    >>> number(-1234.56), number(-0.01), number(2, signed=True)
    ('−1,234.6', '0.0', '+2.0')
    """
    return f"{value:{'+' if signed else ''}z,.{digits}f}".replace("-", "−")


def span(values: Iterable[float], digits: int = 1) -> str:
    """The range of some values in words, or the one value that they round to.

    >>> span([0.31, 0.52], 2), span([4.01, 3.99])
    ('0.31 to 0.52', '4.0')
    """
    ordered = sorted(values)
    low, high = number(ordered[0], digits), number(ordered[-1], digits)
    return low if low == high else f"{low} to {high}"


def join(words: Iterable[object]) -> str:
    """A list in words.

    >>> join([4, 5, 6])
    '4, 5 and 6'
    """
    *first, last = [str(word) for word in words]
    return f"{', '.join(first)} and {last}" if first else last


def grades(values: Iterable[int]) -> str:
    """Some grades in words.

    >>> grades([6]), grades([4, 5, 6]), grades([5, 8, 11])
    ('grade 6', 'grades 4 to 6', 'grades 5, 8 and 11')
    """
    ordered = sorted(set(values))
    if len(ordered) > 2 and ordered[-1] - ordered[0] < len(ordered):
        return f"grades {ordered[0]} to {ordered[-1]}"
    return f"grade{'s' * (len(ordered) > 1)} {join(ordered)}"


def say(markdown: str) -> None:
    """Show computed prose. Users' labels in it must have gone through `text`."""
    _show({"kind": "prose"}, {"text/markdown": textwrap.dedent(markdown).strip()})


def finding(markdown: str, headline: str = "") -> None:
    """Show the chapter's computed answer. The index repeats it, or its one-sentence `headline`."""
    record = {"kind": "finding", "headline": _one_line(headline or markdown)}
    _show(record, {"text/markdown": textwrap.dedent(markdown).strip()})


def omit(*tags: str) -> None:
    """Leave the cells that have one of these tags out of the rendered page."""
    _show({"kind": "omit", "tags": list(tags)}, {"text/markdown": ""})


def table(
    frame: pd.DataFrame, name: str, caption: str, digits: int | Mapping[str, int] = 1
) -> None:
    """Show a numbered table, saved as `tables/<name>.csv` and cited as {numref}`tab-<name>`.

    The index is not shown. `digits` rounds the float columns: all alike, or by name (default 1).
    """
    saved, shown = {}, {}
    for column, values in frame.reset_index(drop=True).items():
        if values.dtype.kind == "f":
            places = digits if isinstance(digits, int) else digits.get(column, 1)
            values = values.round(places) + 0.0
            shown[column] = values.map(lambda v, p=places: number(v, p), na_action="ignore")
        elif values.dtype.kind in "iu":
            shown[column] = values.map(lambda v: number(v, 0), na_action="ignore")
        else:
            shown[column] = values.astype("str")
        saved[str(column)] = values.astype(object).where(values.notna(), None).tolist()
    cells = pd.DataFrame(shown).fillna("–")
    record = {
        "kind": "table",
        "name": name,
        "caption": _one_line(caption),
        "columns": list(saved),
        "values": list(saved.values()),
        "cells": cells.to_numpy().tolist(),
        "numeric": [values.dtype.kind in "fiu" for _, values in frame.items()],
    }
    _show(record, {"text/html": cells.to_html(index=False, border=0) + _caption(caption)})


def save(frame: pd.DataFrame, name: str) -> None:
    """Save a table as `tables/<name>.csv` without showing it. Round it first."""
    values = _plain(frame).to_dict("list")
    record = {"kind": "csv", "name": name, "columns": list(values), "values": [*values.values()]}
    _show(record, {"text/markdown": ""})


def figure(drawing: Figure, name: str, caption: str) -> None:
    """Show a numbered figure, cited as {numref}`fig-<name>`."""
    png = io.BytesIO()
    drawing.savefig(png, format="png", dpi=150, metadata={"Software": None})
    plt.close(drawing)
    image(base64.b64encode(png.getvalue()).decode(), name, caption)


def image(png: str, name: str, caption: str) -> None:
    """As `figure`, for a PNG in base 64."""
    record = {"kind": "figure", "name": name, "caption": _one_line(caption)}
    _show(record, {"image/png": png})
    _show({"kind": "caption"}, {"text/html": _caption(caption)})


def _one_line(caption: str) -> str:
    return " ".join(caption.split())


def _caption(caption: str) -> str:
    return f"<p><em>{html.escape(html.unescape(_one_line(caption)))}</em></p>"


def parameters(**values: object) -> None:
    """Show the parameters in force. Files appear by name, never by path."""
    shown = {
        name: PurePath(str(value)).name if name in FILE_PARAMETERS else _setting(value)
        for name, value in values.items()
        if value not in (None, "", [], {})
    }
    line = ", ".join(f"`{name}` = {text(value)}" for name, value in shown.items())
    _show({"kind": "parameters"}, {"text/markdown": f"**Parameters in force:** {line}."})


def _setting(value: object) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{key}: {part}" for key, part in value.items())
    return ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)


def published(
    source: str,
    figure: str | Iterable[str],
    role: Role,
    value: ArrayLike | None,
    ours: ArrayLike,
    bounds: tuple[ArrayLike, ArrayLike] | None = None,
    digits: int = 1,
    note: str = "",
    reported: str = "",
) -> None:
    """Record a published figure, or a list of them, beside ours for the replication table.

    It holds if ours, unrounded, lies within `bounds`. `note` says why, if it does not.
    Where the source gives a range, `value` is None and `reported` has its words.
    """
    figures = [figure] if isinstance(figure, str) else list(figure)
    low, high = bounds or (None, None)
    rows = pd.DataFrame({"source": source, "figure": figures, "role": role})
    for name, values in {"published": value, "ours": ours, "low": low, "high": high}.items():
        rows[name] = np.broadcast_to(np.array(values, float), len(rows))
    rows["holds"] = rows["ours"].between(rows["low"], rows["high"]) if bounds else None
    rows["ours"] = rows["ours"].round(digits) + 0.0
    rows = rows.round({"low": digits + 1, "high": digits + 1})
    rows = rows.assign(digits=digits, note=note, reported=reported)
    record = {"kind": "published", "rows": _plain(rows).to_dict("records")}
    _show(record, {"text/markdown": ""})


def _plain(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.astype(object).where(frame.notna(), None)
