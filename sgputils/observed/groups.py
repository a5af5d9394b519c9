"""SGPs of groups: means and medians with their errors, and the check of fit by prior decile."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from sgputils.observed.ratings import CUTS, rating, rating_names

BANDS = [f"SGP_{max(low, 1)}_{low + 9}" for low in range(0, 100, 10)]


def group_summary(
    rows: pd.DataFrame,
    by: Sequence[str],
    minimum: int = 10,
    cuts: Sequence[float] = CUTS,
    level: float = 0.95,
) -> pd.DataFrame:
    """Weighted mean and median SGP of each group, with errors, intervals and ratings.

    `rows` has ID, SGP and the `by` columns, and may have INSTRUCTOR_WEIGHT and
    SGP_STANDARD_ERROR. A group with under `minimum` distinct students has only its counts.

    The sampling error treats the students, each with all their rows, as a random sample; it
    includes measurement error. The median's interval is Woodruff's. The measurement error is the
    SD over retests of the same students. For the median it is the sampling error times
    sqrt(2 acos(r) / pi), the bivariate normal value for a retest correlation r within the group.
    """
    from scipy.special import stdtrit

    grouped = rows.groupby(list(by), dropna=False, observed=True)
    table = grouped.size().index.to_frame(index=False)
    has = rows["SGP"].notna().to_numpy()
    group, rows = grouped.ngroup().to_numpy()[has], rows[has]
    sgp = rows["SGP"].to_numpy(float)
    weight = np.broadcast_to(rows.get("INSTRUCTOR_WEIGHT", 1.0), len(rows))
    member, members = pd.factorize(pd.factorize(rows["ID"])[0] * len(table) + group)
    member_group = members % len(table)
    students = np.bincount(member_group, minlength=len(table))
    table = table.assign(STUDENTS=students, SGP_COUNT=np.bincount(group, minlength=len(table)))

    def total(values: np.ndarray, of: np.ndarray = group) -> np.ndarray:
        return np.where(students >= minimum, np.bincount(of, values, len(table)), np.nan)

    size = total(weight)
    freedom = np.where(students > 1, students - 1, np.nan)

    def sampling_error(deviations: np.ndarray) -> np.ndarray:
        squares = np.bincount(member, weight * deviations) ** 2
        return np.sqrt(total(squares, member_group) * students / freedom) / size

    order = np.lexsort((sgp, group))
    ordered = np.append(sgp[order], np.nan)
    shares = np.cumsum((weight / np.bincount(group, weight)[group])[order])
    start = np.where(np.isnan(size), np.nan, np.cumsum(students > 0) - 1)

    def quantile(share: np.ndarray | float) -> np.ndarray:
        target = start + np.clip(share, 1e-6, 1 - 1e-6)
        return ordered[np.searchsorted(shares, [target - 1e-7, target + 1e-7])].mean(axis=0)

    reach = stdtrit(freedom, (1 + level) / 2)
    mean, median = total(weight * sgp) / size, quantile(0.5)
    mean_error = sampling_error(sgp - mean[group])
    side = np.where(sgp > median[group], 0.5, -0.5)
    margin = reach * sampling_error(side - (total(weight * side) / size)[group])
    low, high = quantile(0.5 - margin), quantile(0.5 + margin)
    figures = {
        "MEAN": (mean, mean_error, mean - reach * mean_error, mean + reach * mean_error),
        "MEDIAN": (median, (high - low) / (2 * reach), low, high),
    }
    retest = {}
    if "SGP_STANDARD_ERROR" in rows:
        errors = np.sqrt(total((weight * rows["SGP_STANDARD_ERROR"].to_numpy(float)) ** 2)) / size
        correlation = np.maximum(1 - (errors / np.maximum(mean_error, 1e-9)) ** 2, 0)
        share = np.sqrt(2 * np.arccos(correlation) / np.pi)
        retest = {"MEAN": errors, "MEDIAN": figures["MEDIAN"][1] * share}

    table["WEIGHT"] = size
    for name, (value, error, low, high) in figures.items():
        table[f"{name}_SGP"], table[f"{name}_SAMPLING_SE"] = value, error
        if retest:
            table[f"{name}_MEASUREMENT_SE"] = retest[name]
        table[f"{name}_LOWER"], table[f"{name}_UPPER"] = low.clip(1, 99), high.clip(1, 99)
        names = pd.Series(np.array(rating_names(cuts))[rating(value, cuts)], dtype="str")
        table[f"{name}_RATING"] = names.where(~np.isnan(value))
    return table.assign(NOTE=np.where(students < minimum, f"Fewer than {minimum} students", ""))


def prior_deciles(priors: pd.Series) -> np.ndarray:
    """Each prior's decile, from 0. Equal priors share one."""
    return ((priors.rank() - 0.5) / len(priors) * 10).to_numpy(int)


def decile_table(priors: pd.Series, sgps: pd.Series, minimum: int = 10) -> pd.DataFrame:
    """The percentage of students in each band of ten SGPs, for each decile of the prior.

    Under a good fit all are near 10. Deciles under the minimum are left out.
    """
    cells = 10 * prior_deciles(priors) + sgps.to_numpy(int) // 10
    counts = np.bincount(cells, minlength=100).reshape(10, 10)
    kept = np.flatnonzero(counts.sum(axis=1) >= minimum)
    students = counts[kept].sum(axis=1)
    shares = pd.DataFrame(100 * counts[kept] / students[:, None], columns=BANDS)
    return pd.DataFrame({"PRIOR_DECILE": kept + 1, "STUDENTS": students}).join(shares)
