"""Fit and compare copulas for several scores of the same students."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, get_args

import pandas as pd

from sgputils.copulas.families import (
    FAMILIES,
    Fit,
    check_family,
    compare,
    family_table,
    pair_table,
)
from sgputils.copulas.goodness import bootstrap_test, corner_table
from sgputils.copulas.mixture import Mixture, fit_mixture
from sgputils.copulas.ranks import Array, Ties, rank
from sgputils.errors import InputError, one_of
from sgputils.inputs.parameters import as_list, as_numbers
from sgputils.inputs.subscores import read_subscores
from sgputils.inputs.tables import Source

CORNERS = (0.05, 0.1, 0.3)


@dataclass(frozen=True, eq=False)
class CopulaResult:
    """The tables of `sgputils copula`, and the fitted models.

    `fits[family].copula.sample(size, rng)` draws ranks, and `mixtures[column].quantile` turns
    them into scores. `left_out` counts the rows that were not used, by reason.
    """

    families: pd.DataFrame
    pairs: pd.DataFrame
    corners: pd.DataFrame
    margins: pd.DataFrame
    fits: dict[str, Fit]
    mixtures: dict[str, Mixture]
    left_out: dict[str, int]

    @property
    def best(self) -> str:
        """The family with the lowest BIC."""
        return next(iter(self.fits))


def copula(
    scores: Source,
    columns: str | Sequence[str],
    *,
    families: str | Sequence[str] = FAMILIES,
    ties: Ties = "auto",
    corners: str | Sequence[float] = CORNERS,
    cuts: str | Sequence[float] = (),
    bootstrap: int = 0,
    seed: int = 1,
    grade: int | str | None = None,
    **reading: Any,
) -> CopulaResult:
    """Fit copulas to 2 to 6 columns of scores by maximum pseudo-likelihood, and compare them.

    By Sklar's theorem F(y1, ..., yd) = C(F1(y1), ..., Fd(yd)), and C is fitted to the ranks
    (Nelsen, 2006). `families` are any of gaussian, t, frank, gumbel, clayton and vine. Where ties
    matter, all of them use the probability of each cell of scores, and otherwise the density;
    `ties` may force "cells", "density" or "random" tie-breaking.

    `corners` (shares of each score) and `cuts` (scores) say where to set observed against fitted
    probability. `bootstrap` replications add a Cramer-von Mises test, which rejects every family
    in a large sample. `reading` holds `missing`, `score_limits`, `duplicates` and `column_map`.

    >>> import numpy as np
    >>> from sgputils.copulas.families import make_copula
    >>> ranks = make_copula("clayton", [0.7]).sample(5000, np.random.default_rng(1))
    >>> result = copula(pd.DataFrame(np.floor(8 * ranks), columns=["life", "earth"]), "life,earth")
    >>> result.best, round(float(result.pairs["tau"][0]), 1)
    ('clayton', 0.5)
    """
    chosen = chosen_families(families, (*FAMILIES, "vine"))
    one_of(ties, "ties", get_args(Ties))
    shares = as_numbers(corners, "corners") or list(CORNERS)
    if not all(0 < share < 1 for share in shares):
        raise InputError(f"corners are shares between 0 and 1, not {corners!r}.")
    if min(bootstrap, seed) < 0:
        raise InputError("bootstrap and seed cannot be negative.")
    data = read_subscores(scores, columns, **reading)
    values = data.cohort(grade)
    cut_scores = as_numbers(cuts, "cuts")
    for name, column in zip(data.names, values.T, strict=True):
        check_cuts(cut_scores, column, name)
    ranks = rank(values, ties, seed)
    fits = compare(ranks, chosen)
    table = family_table(fits).assign(likelihood="cells" if ranks.cells else "density")
    if bootstrap:
        tests = [bootstrap_test(values, fit.copula, ties, bootstrap, seed) for fit in fits.values()]
        table[["cramer_von_mises", "p_value"]] = tests
    mixtures = {name: fit_mixture(y)[0] for name, y in zip(data.names, values.T, strict=True)}
    margins = pd.concat(
        pd.DataFrame({"column": name, "weight": m.weights, "mean": m.means, "sd": m.sds})
        for name, m in mixtures.items()
    ).reset_index(drop=True)
    in_corners = corner_table(values, fits, shares, cut_scores)
    pairs = pair_table(fits, data.names)
    return CopulaResult(table, pairs, in_corners, margins, fits, mixtures, data.left_out)


def chosen_families(families: object, known: Sequence[str] = FAMILIES) -> list[str]:
    """The families that a parameter names, each once; the usual five if it is empty."""
    return list(dict.fromkeys(check_family(name, known) for name in as_list(families) or FAMILIES))


def check_cuts(cuts: Sequence[float], scores: Array, name: str) -> None:
    """Refuse cuts that do not rise, or that have no scores on one side."""
    if list(cuts) != sorted(set(cuts)) or not all(scores.min() < c <= scores.max() for c in cuts):
        raise InputError(
            f"cuts must rise, and lie within the scores of {name!r} ({scores.min():g} to "
            f"{scores.max():g}); they are {', '.join(f'{cut:g}' for cut in cuts)}."
        )
