"""`sgputils sgp` and `sgputils summarize`."""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from sgputils.cli import app
from sgputils.cli.options import Columns, Missing, column_map

Out = Annotated[Path, Option(help="The CSV or Parquet file to write.")]


@app.command()
def sgp(
    scores: Annotated[Path, Argument(help="A LONG or WIDE file of scores.")],
    out: Out,
    year: Annotated[str | None, Option(help="Give SGPs for this year only.")] = None,
    priors: Annotated[int, Option(help="The most prior scores to use.")] = 2,
    lag: Annotated[
        list[str] | None,
        Option(help="Years back to the priors: 2, or 1,3; for one year, 2021=2. Repeatable."),
    ] = None,
    progression: Annotated[
        list[str] | None,
        Option(help="A course's priors, as MATHEMATICS:8,ALGEBRA_I:EOCT. Repeatable."),
    ] = None,
    knots: Annotated[Path | None, Option(help="A file of knots, boundaries, LOSS, HOSS.")] = None,
    minimum_cohort: Annotated[int, Option(help="The fewest students to fit a model on.")] = 1000,
    percentiles: Annotated[
        str | None, Option(help="Add the scores to exceed for these SGPs, such as 35,50,65.")
    ] = None,
    csem: Annotated[Path | None, Option(help="A table of CSEMs by score.")] = None,
    reliability: Annotated[float | None, Option(help="A reliability, in place of CSEMs.")] = None,
    simex: Annotated[bool, Option("--simex", help="Add SIMEX and ranked SIMEX SGPs.")] = False,
    seed: Annotated[int, Option(help="The seed of SIMEX's noise.")] = 1,
    model: Annotated[Path | None, Option(help="Score with this saved model; fit nothing.")] = None,
    save_model: Annotated[Path | None, Option(help="Save the fitted model as JSON.")] = None,
    save_fit: Annotated[Path | None, Option(help="Write SGP deciles by prior decile.")] = None,
    column: Columns = None,
    missing: Missing = None,
    duplicates: Annotated[
        str | None, Option(help="'highest' keeps the highest of a student's conflicting scores.")
    ] = None,
) -> None:
    """Compute Student Growth Percentiles for every subject, grade and year of a score file."""
    from sgputils.api.sgp import sgp as compute
    from sgputils.errors import InputError
    from sgputils.outputs import new_file, write_table

    inputs, columns = [scores, knots, csem, model], column_map(column)
    targets = [path.resolve() for path in (out, save_model, save_fit) if path]
    if len(set(targets)) < len(targets):
        raise InputError("--out, --save-model and --save-fit must name different files.")
    with ExitStack() as stack:  # all the files are written, or none
        staged_out, staged_model, staged_fit = (
            path and stack.enter_context(new_file(path, inputs))
            for path in (out, save_model, save_fit)
        )
        result = compute(
            scores,
            year=year,
            priors=priors,
            lag=lag,
            progressions=progression,
            knots=knots,
            minimum_cohort=minimum_cohort,
            percentiles=percentiles,
            csem=csem,
            reliability=reliability,
            simex=simex,
            seed=seed,
            model=model,
            save_model=staged_model,
            columns=columns,
            missing=missing,
            duplicates=duplicates,
            progress=sys.stderr.isatty(),
        )
        write_table(result, staged_out or out)
        if staged_fit:
            from sgputils.api.summarize import goodness_of_fit

            write_table(goodness_of_fit(result, columns=columns).round(1), staged_fit)
    for outcome, count in result.attrs["outcomes"].items():
        echo(f"{count:>11,}  {outcome}")
    echo(f"Wrote {len(result):,} rows to {out}.")


@app.command()
def summarize(
    sgp_file: Annotated[Path, Argument(help="A file that `sgputils sgp` wrote.")],
    by: Annotated[list[str], Option(help="A column that defines the groups. Repeatable.")],
    out: Out,
    links: Annotated[Path | None, Option(help="Weighted links of students to teachers.")] = None,
    year: Annotated[str | None, Option(help="Use this year only.")] = None,
    value: Annotated[str, Option(help="The column to summarize.")] = "SGP",
    cuts: Annotated[str, Option(help="Where the rating categories start.")] = "35,50,65",
    minimum: Annotated[int, Option(help="The fewest distinct students to report on.")] = 10,
    level: Annotated[float, Option(help="The coverage of the intervals.")] = 0.95,
    column: Columns = None,
    missing: Missing = None,
) -> None:
    """Give teachers, schools or other groups a mean and median SGP, errors and ratings."""
    from sgputils.api.summarize import summarize as compute
    from sgputils.outputs import write_table

    summary = compute(
        sgp_file,
        by,
        links=links,
        year=year,
        value=value,
        cuts=cuts,
        minimum=minimum,
        level=level,
        columns=column_map(column),
        missing=missing,
    )
    write_table(summary.round(4), out, [sgp_file, links])
    if unlinked := summary.attrs["unlinked"]:
        echo(f"{unlinked:,} SGPs have no link, and are in no group.")
    small = (summary["STUDENTS"] < minimum).sum()
    echo(f"Wrote {len(summary):,} groups to {out}; {small:,} have fewer than {minimum} students.")
