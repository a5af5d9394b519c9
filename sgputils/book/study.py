"""The study file: a user's data and settings, as parameters for the chapters."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from sgputils.book.parameters import from_text
from sgputils.book.records import FILE_PARAMETERS
from sgputils.errors import InputError, nearest
from sgputils.inputs.covariates import variables
from sgputils.inputs.csem import read_csem, refuse_both
from sgputils.inputs.keys import grade_number
from sgputils.inputs.knots import limits, read_knots
from sgputils.inputs.links import LINK, read_links
from sgputils.inputs.parameters import as_list, as_numbers
from sgputils.inputs.plan import chosen_subject, chosen_year
from sgputils.inputs.responses import read_items
from sgputils.inputs.scores import read_scores
from sgputils.inputs.tables import read_table, require_column, standard_columns
from sgputils.observed.cohorts import cohort_list
from sgputils.observed.ratings import checked_cuts

_STANDARD = (*LINK, "GRADE", "SCALE_SCORE", "SCALE_SCORE_CSEM", "VALID_CASE", "INSTRUCTOR_WEIGHT")
_WIDE = ("SS", "CSEM", "GRADE_", "SCALE_SCORE_")
_COMPANIONS = {
    "responses": "items",
    "items": "responses",
    "links": "scores",
    "subtests": "subtest_columns",
    "pairs": "from_column",
    "from_column": "to_column",
}


class _Settings(BaseModel):
    """The settings that chapters share. Any other chapter parameter may stand beside them."""

    model_config = ConfigDict(extra="allow")

    format_version: Literal[1] = 1
    columns: dict[str, str] | None = None
    covariates: str | None = None
    reliability: Annotated[float, Field(gt=0, le=1)] | None = None
    duplicates: Literal["refuse", "highest"] | None = None
    minimum: Annotated[int, Field(ge=1)] = 10
    minimum_cohort: Annotated[int, Field(ge=1)] = 1000
    seed: Annotated[int, Field(ge=0)] = 1


def read_study(path: Path) -> dict[str, Any]:
    """A study file's parameters. Its file names are relative to its own folder."""
    try:
        # Scalars are read as text, or YAML would turn the year 2023_2024 into a number.
        document = yaml.compose(path.read_bytes(), yaml.BaseLoader)
        entries = yaml.load(path.read_bytes(), yaml.BaseLoader)
    except (OSError, yaml.YAMLError) as error:
        cause = getattr(error, "strerror", None) or " ".join(str(error).split())
        raise InputError(f"{path.name}: cannot be read ({cause}).") from error
    if not document or not isinstance(entries, dict):
        raise InputError(f"{path.name}: is no study file. `sgputils init SCORES` writes one.")
    names = [key.value for key, _ in document.value]
    for name in {name for name in names if names.count(name) > 1}:
        raise InputError(f"{path.name}: sets {name!r} twice.")
    study = {
        name: from_text(name, value) if isinstance(value, str) else value
        for name, value in entries.items()
        if value not in ("", "null", "~")
    }
    if isinstance(study.get("covariates"), list):
        study["covariates"] = " + ".join(
            name if str(name).isidentifier() else f"`{name}`" for name in study["covariates"]
        )
    for name in study.keys() & FILE_PARAMETERS:
        study[name] = str(path.parent / Path(str(study[name])).expanduser())
    check_settings(study, path.name)
    study.pop("format_version", None)
    return study


def check_settings(parameters: Mapping[str, Any], where: str) -> None:
    """Refuse a shared setting that cannot be right, by name."""
    try:
        _Settings(**parameters)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        cause = f"{error['msg'].removeprefix('Input ')}, not {error['input']!r}"
        raise InputError(f"{where}: {error['loc'][0]} {cause}.") from None
    for name in parameters.get("columns") or ():
        if name.upper() not in _STANDARD and not name.upper().startswith(_WIDE):
            raise InputError(f"{where}: columns: no standard {name!r}. {nearest(name, _STANDARD)}")
    if parameters.get("cuts") is not None:
        checked_cuts(as_numbers(parameters["cuts"], "cuts"))


def check_files(parameters: Mapping[str, Any]) -> set[int]:
    """Read a run's files before any chapter does, and return the grades that have data."""
    given = {name: value for name, value in parameters.items() if value is not None}
    for name, companion in _COMPANIONS.items():
        if name in given and companion not in given:
            raise InputError(f"{name} is given, so {companion} must be too.")
    columns, grades = given.get("columns"), set()
    refuse_both(given.get("csem"), given.get("reliability"))
    if "csem" in given:
        read_csem(given["csem"], columns)
    if "links" in given:
        read_links(given["links"], columns)
    with_covariates = []
    if "responses" in given:
        read_items(given["items"])
        with_covariates.append(read_table(given["responses"]))
    if "scores" in given:
        bounds = limits(read_knots(given.get("knots"), columns))
        missing, duplicates = as_list(given.get("missing")), given.get("duplicates")
        with_covariates.append(
            scores := read_scores(given["scores"], columns, missing, duplicates, bounds)
        )
        chosen_subject(given.get("subject"), scores)
        found = cohort_list(scores)
        year = chosen_year(given.get("year"), scores) or found["YEAR"].max()
        grades |= set(found["GRADE"][found["YEAR"] == year])
    for table in with_covariates:
        for name in variables(given.get("covariates", "1")):
            require_column(table, name)
    for name, keys in (("subtests", ["subtest_columns"]), ("pairs", ["from_column", "to_column"])):
        if name in given:
            table = read_table(given[name])
            for column in (column for key in keys for column in as_list(given[key])):
                require_column(table, column)
            for column in standard_columns(table, [], ["GRADE"], columns).values():
                grades |= {g for g in map(grade_number, table[column].unique()) if g >= 0}
    return {int(grade) for grade in grades}
