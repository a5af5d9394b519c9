"""Student Growth Percentiles from a file of scores."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from sgputils.errors import InputError
from sgputils.inputs.csem import with_csem
from sgputils.inputs.knots import limits, read_knots
from sgputils.inputs.parameters import as_list
from sgputils.inputs.plan import Lag, checked_plan, refuse_unrelated
from sgputils.inputs.scores import read_scores, wide_years
from sgputils.inputs.tables import Source, read_table
from sgputils.observed.analysis import analyze
from sgputils.observed.cohorts import Exam
from sgputils.observed.norms import Norm
from sgputils.outputs import new_file

_RESULT = re.compile(
    r"(SGP(_ORDER|_NOTE|_STANDARD_ERROR|_SIMEX|_SIMEX_RANKED|_NORM_YEAR)?|SCALE_SCORE_PRIOR"
    r"|PERCENTILE_CUT_\d\d?)(_\d{4})?",
    re.IGNORECASE,
)


def sgp(
    scores: Source,
    *,
    year: int | str | None = None,
    priors: int = 2,
    lag: Lag | None = None,
    progressions: str | Iterable[str] | None = None,
    knots: Source | None = None,
    minimum_cohort: int = 1000,
    percentiles: Sequence[int] | str | None = None,
    csem: Source | None = None,
    reliability: float | None = None,
    simex: bool = False,
    seed: int = 1,
    model: str | PathLike[str] | None = None,
    save_model: str | PathLike[str] | None = None,
    columns: Mapping[str, str] | None = None,
    missing: Sequence[str | float] | None = None,
    duplicates: str | None = None,
    progress: bool = False,
) -> pd.DataFrame:
    """Compute SGPs as R's SGP package does (Betebenner, 2009), for every subject, grade and year.

    The score's quantiles at tau = 0.005, ..., 0.995 are fitted on B-splines of the prior scores.
    The SGP is the number of a student's quantiles that lie below their score, kept within 1-99.

    :param scores: A LONG or WIDE file or DataFrame.
    :param year: The one year to give SGPs for. By default, all.
    :param priors: The most prior scores to use.
    :param lag: Years back to the priors: `2`, `"1,3"`, or by year as `{2021: 2, 2022: "1,3"}`.
    :param progressions: Priors of course tests, as `["MATHEMATICS:8,ALGEBRA_I:EOCT"]`.
    :param knots: A table of knots, boundaries, LOSS and HOSS. By default they come from the scores.
    :param minimum_cohort: The fewest students that a model is fitted on.
    :param percentiles: Add the score that a student must exceed to reach each of these SGPs.
    :param csem: A table of CSEMs by score, in place of a SCALE_SCORE_CSEM column.
    :param reliability: A reliability, in place of CSEMs.
    :param simex: Add SGPs corrected for error in the priors. Needs CSEMs or a reliability.
    :param seed: The seed of SIMEX's noise.
    :param model: A saved model to score with, in place of fitting.
    :param save_model: Where to save the fitted model, as JSON.
    :param columns: Local column names, as `{"ID": "student"}`.
    :param missing: Codes that mean a missing score.
    :param duplicates: `"highest"` keeps the highest of a student's conflicting scores.
    :param progress: Show a progress bar.
    :returns: Every input row, in order, with SGP, SGP_ORDER (the number of priors), SGP_NOTE and
        what else was asked for. For WIDE input these are the last year's, and each year's follow as
        SGP_2024 and so on. `attrs["outcomes"]` counts the scores by outcome.

    >>> from sgputils.resources import DATA
    >>> result = sgp(DATA / "star.csv.gz", year="1988_1989")
    >>> float(result.loc[result["SGP_ORDER"] == 2, "SGP"].median())
    50.0
    """
    table, stated, saved = read_table(scores, "scores"), read_knots(knots, columns), None
    if model is not None:
        if lag or progressions or stated or save_model or priors != 2:
            raise InputError(
                "A saved model fixes the priors, lag, progressions and knots, and is not saved "
                "again. Leave out those options, or the model."
            )
        saved = _saved_norms(Path(model), simex)
    long = read_scores(table, columns, as_list(missing), duplicates, limits(stated), _known(saved))
    long = with_csem(long, csem, reliability, columns)
    if saved:
        refuse_unrelated(long, _known(saved), "model")
    plan = checked_plan(
        long,
        year=year,
        priors=priors,
        lag=lag,
        progressions=progressions,
        knots=stated,
        minimum_cohort=minimum_cohort,
        percentiles=percentiles,
        reliability=reliability,
        simex=simex,
        seed=seed,
    )
    results, norms = analyze(long, plan, saved, _watch if progress else None)
    if save_model is not None:
        files = [Path(file) for file in (scores, knots, csem) if isinstance(file, str | PathLike)]
        _save(norms, Path(save_model), files)

    if years := list(wide_years(table, columns)):
        tested = long["GRADE_LABEL"].notna() | long["SCALE_SCORE"].notna()
        outcomes, results = _outcomes(results[tested.to_numpy()]), _wide(results, years, plan.year)
    else:
        outcomes = _outcomes(results)
    output = pd.concat([_earlier_results_renamed(table), results.set_axis(table.index)], axis=1)
    output.attrs = {"outcomes": outcomes}
    return output


def _known(saved: list[Norm] | None) -> dict[Exam, tuple[float, float]]:
    """The boundaries of each exam in a saved model."""
    return {
        exam: scale.boundaries
        for norm in saved or ()
        for exam, scale in zip(
            (norm.exam, *(prior for prior, _ in norm.priors)),
            (norm.model.scale, *norm.model.prior_scales),
            strict=True,
        )
    }


def _saved_norms(path: Path, simex: bool) -> list[Norm]:
    from sgputils.inputs.norms import read_norms  # pydantic slows the start of other runs

    norms = read_norms(path)
    if simex and not any(norm.simex for norm in norms):
        raise InputError(f"{path.name}: was saved without --simex, so it cannot give SIMEX SGPs.")
    return norms


def _save(norms: list[Norm], target: Path, inputs: list[Path]) -> None:
    from sgputils.inputs.norms import norms_json

    if not norms:
        raise InputError(
            "No cohort has enough students with a prior, so there is no model to save."
        )
    with new_file(target, inputs) as staged:
        staged.write_text(norms_json(norms), encoding="utf-8")


def _watch(results: Iterable, total: int) -> Iterable:
    from rich.console import Console
    from rich.progress import track

    return track(results, "Growth models", total, console=Console(stderr=True), transient=True)


def _outcomes(results: pd.DataFrame) -> dict[str, int]:
    counts: Counter[str] = Counter()
    sizes = results.groupby(["SGP_ORDER", "SGP_NOTE"], dropna=False).size()
    for (order, note), size in sizes.items():
        outcome = "No SGP" if pd.isna(order) else f"SGP from {order} prior{'s' * int(order > 1)}"
        counts[f"{outcome}: {note}" if note else outcome] = int(size)
    return dict(counts)


def _wide(results: pd.DataFrame, years: list[int], year: int | None) -> pd.DataFrame:
    """The chosen or last year's columns, then those of each year after the first, by name."""
    parts = dict(zip(years, np.split(np.arange(len(results)), len(years)), strict=True))
    blocks = {y: results.iloc[rows].reset_index(drop=True) for y, rows in parts.items()}
    named = [blocks[y].add_suffix(f"_{y}") for y in ([year] if year else years[1:])]
    return pd.concat([blocks[year or years[-1]], *named], axis=1)


def _earlier_results_renamed(table: pd.DataFrame) -> pd.DataFrame:
    """An input's own SGP columns are kept, under names that new results cannot be taken for."""
    prefix = "INPUT_"
    while any(column.startswith(prefix) for column in table):
        prefix += "INPUT_"
    return table.rename(columns=lambda name: prefix + name if _RESULT.fullmatch(name) else name)
