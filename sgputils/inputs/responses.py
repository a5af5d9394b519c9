"""Item responses, one row for each student, and the items file that describes them."""

import re
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sgputils.errors import InputError, listed
from sgputils.inputs.tables import (
    Source,
    categories,
    numbers,
    read_table,
    require_column,
    standard_columns,
)
from sgputils.latent.items import Responses
from sgputils.latent.model import Trait

MOST_ITEMS, MOST_TRAITS, MOST_POINTS = 2000, 12, 20
FEWEST_ITEMS = 3


def read_items(source: Source) -> dict[Trait, tuple[str, ...]]:
    """Each trait with its items, in the file's order."""
    table = read_table(source, "items")
    name = table.attrs["source"]
    found = standard_columns(table, ["item", "dimension"], ["subject", "time"])
    table = pd.DataFrame({key: categories(table, column) for key, column in found.items()})
    for column in table:
        if len(blank := table.index[table[column].isna()]):
            raise InputError(f"{name}: column {column!r}, row {blank[0]}: is empty.")
    if len(repeated := table["item"][table["item"].duplicated()]):
        raise InputError(f"{name}: lists item {listed(repeated)} more than once.")
    traits = table.drop(columns="item").drop_duplicates()
    if len(table) > MOST_ITEMS or traits["dimension"].nunique() > MOST_TRAITS:
        raise InputError(f"{name}: the limits are {MOST_ITEMS:,} items and {MOST_TRAITS} traits.")
    if len(mixed := traits["dimension"][traits["dimension"].duplicated()]):
        raise InputError(f"{name}: dimension {mixed.iloc[0]!r} has more than one subject or time.")
    if "subject" not in traits:
        traits["subject"] = "Achievement" if "time" in traits or len(traits) == 2 else None
    traits["time"] = _order(traits["time"]) if "time" in traits else range(len(traits))
    if len(twins := traits["dimension"][traits.duplicated(["subject", "time"], keep=False)]):
        raise InputError(f"{name}: dimensions {listed(map(repr, twins))} share a subject and time.")
    result = {}
    for dimension, subject, time in traits[["dimension", "subject", "time"]].to_numpy():
        items = tuple(table["item"][table["dimension"] == dimension])
        if len(items) < FEWEST_ITEMS:
            raise InputError(
                f"{name}: dimension {dimension!r} needs at least {FEWEST_ITEMS} items."
            )
        result[Trait(dimension, subject, int(time))] = items
    return result


def _order(times: pd.Series) -> list[int]:
    """Times in the order of their first number where that tells them apart, else as listed."""
    order = list(times.unique())
    found = {time: float(match[0]) for time in order if (match := re.search(r"\d+", time))}
    if len(set(found.values())) == len(order):
        order.sort(key=found.__getitem__)
    return [order.index(time) for time in times]


def item_scores(
    table: pd.DataFrame, items: Sequence[str], missing: Collection[str | float] = ()
) -> NDArray[np.int8]:
    """The scores as (item, student), -1 where missing."""
    scores = np.empty((len(items), len(table)), np.int8)
    for row, item in zip(scores, items, strict=True):
        column = require_column(table, item)
        typed = isinstance(table[column].dtype, np.dtype) and table[column].dtype.kind in "iu"
        values = (
            table[column].to_numpy() if typed and not missing else numbers(table, column, missing)
        )
        bad = (values < 0) | (values > MOST_POINTS)
        if values.dtype.kind == "f":
            bad |= values > np.floor(values)
            values = np.nan_to_num(values, nan=-1)
        if bad.any():
            value = f"{values[bad.argmax()]:g}"
            raise InputError(
                f"{table.attrs['source']}: item {item!r}, row {table.index[bad.argmax()]}: {value} "
                f"is not a score from 0 to {MOST_POINTS}. {_declare(value)}"
            )
        row[:] = values
    return scores


def _declare(code: object) -> str:
    return f"If it means 'missing', declare it with --missing {code} (or `missing`)."


def lowest_scores(scores: NDArray[np.int8], items: Sequence[str]) -> dict[str, int]:
    """The items whose scores do not start at 0, with where they do start."""
    lowest = scores.view(np.uint8).min(axis=1, initial=255)
    return {item: int(low) for item, low in zip(items, lowest, strict=True) if 0 < low < 255}


def from_zero(
    scores: NDArray[np.int8], items: Sequence[str], lowest: Mapping[str, int], source: str
) -> NDArray[np.int8]:
    """Shift such items in place, so that their lowest score is 0."""
    for row, item in zip(scores, items, strict=True):
        if item in lowest:
            if ((row >= 0) & (row < lowest[item])).any():
                raise InputError(f"{source}: item {item!r} has a score under the model's lowest.")
            row[row >= 0] -= lowest[item]
    return scores


def refuse_misfits(responses: Responses, lowest: Mapping[str, int], source: str) -> None:
    """Name an item that would get a wild parameter, before any fitting."""
    for item, counts in zip(responses.names, responses.frequencies, strict=True):
        used = np.flatnonzero(counts) + lowest.get(item, 0)
        if len(used) < 2:
            cause = f"everyone scored {used[0]}" if len(used) else "nobody answered it"
            raise InputError(f"{source}: item {item!r}: {cause}. Take it out of the items file.")
        if used[-1] - used[0] >= len(used):
            raise InputError(
                f"{source}: item {item!r} has the scores {listed(used, 12)}, with a gap. Recode it "
                f"in steps of 1. {_declare(used[-1]).replace('If it', f'If {used[-1]}')}"
            )
    correlations = responses.item_rest
    against = correlations * np.sqrt(responses.frequencies.sum(axis=1)) < -2.5
    if against.any():
        worst = np.argsort(np.where(against, correlations, 0))[: against.sum()]
        raise InputError(
            f"{source}: item {listed(repr(responses.names[j]) for j in worst)} runs against the "
            f"rest of its test (item-rest correlation {correlations[worst[0]]:.2f}). "
            "Is it keyed in reverse? Rekey it, or take it out of the items file."
        )
