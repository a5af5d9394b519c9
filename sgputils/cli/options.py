"""Options that several commands share."""

from typing import Annotated

import typer

from sgputils.errors import InputError

Columns = Annotated[
    list[str] | None,
    typer.Option("--column", metavar="STANDARD=LOCAL", help="Your name for a standard column."),
]
Missing = Annotated[
    list[str] | None,
    typer.Option("--missing", metavar="CODE", help="A value that means missing, such as 9999."),
]


def column_map(pairs: list[str] | None) -> dict[str, str]:
    """Repeated `--column STANDARD=LOCAL` options as a mapping."""
    split = [pair.partition("=") for pair in pairs or ()]
    for standard, equals, _ in split:
        if not equals:
            raise InputError(f"--column takes STANDARD=LOCAL, not {standard!r}.")
    return {standard.strip(): local.strip() for standard, _, local in split}
