"""`sgputils copula` and `sgputils concordance`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from sgputils.cli import app
from sgputils.cli.options import Columns, Missing, column_map

Scores = Annotated[Path, typer.Argument(help="A file with one row for each student.")]
Families = Annotated[str, typer.Option(help="The families to compare, with commas between.")]
Grade = Annotated[str | None, typer.Option(help="One grade of the GRADE column; 'all' pools them.")]
Limits = Annotated[
    str | None, typer.Option(metavar="LOW,HIGH", help="The lowest and highest possible scores.")
]
Duplicates = Annotated[
    str | None, typer.Option(help="'highest' settles a student's conflicting rows.")
]
Seed = Annotated[int, typer.Option(help="The seed for anything random.")]
_FIVE = "gaussian,t,frank,gumbel,clayton"


def _show(table: Any, left_out: dict[str, int], heading: str) -> None:
    for reason, count in left_out.items():
        typer.echo(f"Rows left out ({reason}): {count:,}")
    typer.echo(heading)
    typer.echo(table.to_string(index=False, na_rep="", float_format="{:.3f}".format))


@app.command()
def copula(
    scores: Scores,
    columns: Annotated[str, typer.Option(help="2 to 6 score columns, with commas between.")],
    out: Annotated[Path, typer.Option(help="The folder to write.")],
    families: Families = _FIVE,
    vine: Annotated[bool, typer.Option("--vine", help="Fit a vine too, which is slow.")] = False,
    ties: Annotated[str, typer.Option(help="auto, cells, density or random.")] = "auto",
    corners: Annotated[
        str, typer.Option(help="Shares of each score that make a corner.")
    ] = "0.05,0.1,0.3",
    cuts: Annotated[str, typer.Option(help="Cut scores that make further corners.")] = "",
    bootstrap: Annotated[int, typer.Option(help="Replications for a Cramer-von Mises test.")] = 0,
    seed: Seed = 1,
    grade: Grade = None,
    missing: Missing = None,
    score_limits: Limits = None,
    duplicates: Duplicates = None,
    column: Columns = None,
) -> None:
    """Fit and compare copulas for several scores of the same students."""
    from sgputils.api.copula import copula as fit
    from sgputils.copulas.goodness import LARGE_SAMPLES
    from sgputils.outputs import new_folder, to_csv

    options: dict[str, Any] = {
        "ties": ties,
        "corners": corners,
        "cuts": cuts,
        "bootstrap": bootstrap,
        "seed": seed,
        "grade": grade,
    }
    with new_folder(out, [scores]) as folder:
        result = fit(
            scores,
            columns,
            families=families + ",vine" * vine,
            missing=missing,
            score_limits=score_limits,
            duplicates=duplicates,
            column_map=column_map(column),
            **options,
        )
        for name in ("families", "pairs", "corners", "margins"):
            to_csv(getattr(result, name), folder / f"{name}.csv")
    table = result.families
    _show(
        table.filter(["family", "log_likelihood", "bic", "df", "p_value", "note"]),
        result.left_out,
        "The families, best first:",
    )
    typer.echo(
        f"Best by BIC: {result.best}, on {table['students'][0]:,} students "
        f"(likelihood: {table['likelihood'][0]}). Wrote {out}."
    )
    if bootstrap:
        typer.echo(LARGE_SAMPLES)


@app.command()
def concordance(
    scores: Scores,
    from_column: Annotated[str, typer.Option("--from", help="The score that is known.")],
    to_column: Annotated[str, typer.Option("--to", help="The score to predict.")],
    out: Annotated[Path, typer.Option(help="The file to write.")],
    cuts: Annotated[
        str, typer.Option(help="The --to scores at which levels 2, 3, ... begin.")
    ] = "",
    families: Families = _FIVE,
    seed: Seed = 1,
    grade: Grade = None,
    missing: Missing = None,
    score_limits: Limits = None,
    duplicates: Duplicates = None,
    column: Columns = None,
) -> None:
    """Give the median and likely ranges of one test's score, for each score on another."""
    from sgputils.api.concordance import concordance as link
    from sgputils.outputs import write_table

    result = link(
        scores,
        from_column,
        to_column,
        cuts=cuts,
        families=families,
        seed=seed,
        grade=grade,
        missing=missing,
        score_limits=score_limits,
        duplicates=duplicates,
        column_map=column_map(column),
    )
    write_table(result.table, out, [scores])
    coverage = result.coverage.astype({"fifth": str}).replace({"fifth": {"0": "all"}})
    _show(
        coverage,
        result.left_out,
        f"Held-out students within each range, by fifth of {from_column}:",
    )
    typer.echo(f"Best copula by BIC: {result.link.copula.family}. Wrote {out}.")
    if not cuts:
        typer.echo("Give --cuts for the chance of each performance level.")
