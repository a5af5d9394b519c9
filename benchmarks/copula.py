"""The t copula on 100,000 x 3, against pyvinecopulib's t vine and against itself on tied scores."""

from functools import partial

import numpy as np
import pyvinecopulib as pv
from scipy.special import ndtri

from benchmarks.timing import Row, seconds
from sgputils.copulas.families import fit_family, make_copula
from sgputils.copulas.ranks import Array, rank


def _ours(scores: Array) -> None:
    fit_family(rank(scores), "t")


def _vine(scores: Array) -> None:
    controls = pv.FitControlsVinecop(family_set=[pv.BicopFamily.student], num_threads=1)
    pv.Vinecop.from_data(pv.to_pseudo_obs(scores), controls)


def run() -> list[Row]:
    """Ranking is timed with each fit. For ties, a ratio of 0.2 is five times as long."""
    ranks = make_copula("t", [0.7, 0.65, 0.75], df=6).sample(100_000, np.random.default_rng(2))
    z = ndtri(ranks)
    free = seconds(partial(_ours, z), repeats=7)
    rows = [
        Row(
            "t copula, 100,000 x 3",
            free,
            "pyvinecopulib t vine",
            seconds(partial(_vine, z), 1),
            50.0,
        )
    ]
    scales = {
        "8 points": np.round(1.6 * z + 3.5).clip(0, 7),
        "21 points": np.round(4 * z + 10).clip(0, 20),
        "51 points": np.round(9 * z + 25).clip(0, 50),
        "integers with SD 15": np.round(15 * z),
        "integers with SD 100": np.round(100 * z),
        "SD 100, a tenth at the ceiling": np.round(100 * z).clip(max=128),
        "SD 100, a quarter at the floor too": np.round(100 * z).clip(-67, 128),
        "one 8-point score among fine ones": np.column_stack(
            [np.round(z[:, 0] * 1.6).clip(-3, 4), z[:, 1:]]
        ),
    }
    for name, scores in scales.items():
        ours = seconds(partial(_ours, scores), repeats=7)
        rows.append(Row(f"t copula, {name}", ours, "our fit without ties", free, 0.2))
    for columns in (4, 6):
        copula = make_copula("t", [0.7] * (columns * (columns - 1) // 2), df=6)
        z = ndtri(copula.sample(100_000, np.random.default_rng(2)))
        ours, free = (seconds(partial(_ours, y)) for y in (np.round(1.6 * z + 3.5).clip(0, 7), z))
        rows.append(
            Row(f"t copula, 8 points, {columns} columns", ours, "the same, no ties", free, 0.2)
        )
    return rows
