"""Groups of students to compare, from their covariates."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sgputils.latent.propagation import Array

PRIOR, CURRENT = "_prior", "_current"


@dataclass(frozen=True)
class Contrast:
    """Students `inside` a group against those `outside` it. Some may be in neither."""

    name: str
    inside: NDArray[np.bool_]
    outside: NDArray[np.bool_]

    @property
    def weights(self) -> Array:
        """Multiply students' values by these and add, for the difference in means."""
        return self.inside / self.inside.sum() - self.outside / self.outside.sum()


def two_year_statuses(names: list[str]) -> list[str]:
    """The statuses that are recorded for both years, as NAME_prior and NAME_current."""
    stems = [name.removesuffix(PRIOR) for name in names if name.endswith(PRIOR)]
    return [stem for stem in stems if stem + CURRENT in names]


def contrasts(values: pd.DataFrame, minimum: int = 1, join_years: bool = True) -> list[Contrast]:
    """A contrast for each group, less those with a side under `minimum` students.

    A category is set against all others, and a number's upper half against the rest. With
    `join_years`, a 0/1 status in both years is set against that status in neither.
    """
    binary = {name for name in values if values[name].dtype.kind in "biuf"}
    binary = {name for name in binary if values[name].isin([0, 1]).all()}
    both = two_year_statuses([name for name in values if name in binary]) if join_years else []
    found = []
    for name, column in values.items():
        if (stem := name.removesuffix(PRIOR).removesuffix(CURRENT)) in both and stem != name:
            if name.endswith(PRIOR):
                years = (column + values[stem + CURRENT]).to_numpy()
                found.append(Contrast(stem, years == 2, years == 0))
            continue
        if name in binary:
            groups = {name: column == 1}
        elif isinstance(column.dtype, pd.CategoricalDtype):
            levels = list(column.cat.categories)
            shown = sorted(levels) if len(levels) > 2 else levels[1:]
            groups = {f"{name}[{level}]": column == level for level in shown}
        else:
            groups = {f"{name}[above the median]": column > column.median()}
        found += [Contrast(key, g.to_numpy(), ~g.to_numpy()) for key, g in groups.items()]
    return [c for c in found if min(c.inside.sum(), c.outside.sum()) >= minimum]
