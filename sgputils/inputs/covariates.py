"""Covariates by formula: numbers stay numbers, and text becomes indicators."""

import ast
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from formulaic import Formula, SimpleFormula
from formulaic.errors import FormulaicError
from numpy.typing import NDArray

from sgputils.errors import InputError, listed, nearest
from sgputils.inputs.tables import BLANKS, categories, numbers, parse_numbers, require_column

Formulas = str | Mapping[str, str] | None

MOST_TERMS = 200
_FUNCTIONS = ("C", "I", "log", "log10", "log2", "exp", "abs")
_ARITHMETIC = (
    *(ast.Expression, ast.Name, ast.Load, ast.Constant, ast.BinOp, ast.UnaryOp, ast.Compare),
    *(ast.operator, ast.unaryop, ast.cmpop),
)


@dataclass(frozen=True)
class Covariates:
    """A formula for each trait, and the levels of each variable (None for a number).

    The first level is the reference.
    """

    formulas: tuple[str, ...]
    levels: dict[str, list[str] | None]

    @classmethod
    def of(
        cls,
        formulas: Formulas,
        traits: Sequence[str],
        table: pd.DataFrame,
        missing: Collection[str | float] = (),
        references: Mapping[str, str] | None = None,
    ) -> Self:
        """Read the variables of one formula for all traits, or of {trait: formula}.

        A variable's reference is the level in `references` if it occurs, else the most common.
        """
        if isinstance(formulas, Mapping):
            for name in set(formulas) - set(traits):
                raise InputError(f"covariates: there is no trait {name!r}. {nearest(name, traits)}")
            texts = tuple(formulas.get(trait) or "1" for trait in traits)
        else:
            texts = (formulas or "1",) * len(traits)
        levels: dict[str, list[str] | None] = {}
        for name, categorical in variables(*texts).items():
            column = require_column(table, name)
            if table[column].dtype.kind in "biuf" and not categorical:
                levels[name] = None
                continue
            values = _words(table, column, missing).dropna()
            numeric = np.isfinite(parse_numbers(values)).sum() > 0.9 * len(values)
            if values.empty or (numeric and not categorical):
                levels[name] = None
                continue
            counts = values.value_counts().sort_index()
            if len(counts) > MOST_TERMS:
                raise InputError(
                    f"{table.attrs['source']}: covariate {name!r} has {len(counts):,} different "
                    f"values; the limit is {MOST_TERMS} terms."
                )
            reference = (references or {}).get(name, "")
            reference = reference if reference in counts.index else counts.idxmax()
            levels[name] = [reference, *counts.index.drop(reference)]
        return cls(texts, levels)

    @property
    def references(self) -> dict[str, str]:
        return {name: levels[0] for name, levels in self.levels.items() if levels}

    def values(self, table: pd.DataFrame, missing: Collection[str | float] = ()) -> pd.DataFrame:
        """The variables as numbers and categories, missing where the table has no value."""
        found = {}
        for name, levels in self.levels.items():
            column = require_column(table, name)
            if levels is None:
                found[name] = numbers(table, column, missing)
                continue
            words = _words(table, column, missing)
            codes = pd.Index(levels).str.casefold().get_indexer(words.str.casefold())
            if len(unknown := words[(codes < 0) & words.notna()]):
                raise InputError(
                    f"{table.attrs['source']}: column {column!r}, row {unknown.index[0]}: the "
                    f"model has no level {unknown.iloc[0]!r}. {nearest(unknown.iloc[0], levels)}"
                )
            found[name] = pd.Categorical.from_codes(codes, levels)
        return pd.DataFrame(found, index=pd.RangeIndex(len(table)), copy=False)

    def design(
        self, values: pd.DataFrame
    ) -> tuple[list[str], NDArray[np.float64], NDArray[np.bool_]]:
        """The terms, their values as (student, term), and which enter each trait's equation."""
        columns: dict[str, NDArray[np.float64]] = {}
        by_formula = {}
        for text in dict.fromkeys(self.formulas):
            try:
                with np.errstate(all="ignore"):
                    matrix = _parse(text).get_model_matrix(values, na_action="ignore")
            except FormulaicError as error:
                raise InputError(f"covariates {text!r}: {error}") from error
            names = {_term(name): name for name in matrix.columns if name != "Intercept"}
            columns |= {term: matrix[name].to_numpy(float) for term, name in names.items()}
            by_formula[text] = names
        if len(columns) > MOST_TERMS:
            raise InputError(f"covariates make {len(columns)} terms; the limit is {MOST_TERMS}.")
        for term, column in columns.items():
            if not np.isfinite(column).all():
                raise InputError(f"covariate {term!r} is not a finite number for every student.")
        free = [[term in by_formula[text] for text in self.formulas] for term in columns]
        design = np.array(list(columns.values())).reshape(len(columns), len(values)).T
        return list(columns), design, np.array(free, bool).reshape(-1, len(self.formulas))


def variables(*formulas: str) -> dict[str, bool]:
    """The variables that formulas use, in order, and whether C() makes each categorical.

    >>> variables("b + log(a) + C(`school type`)")
    {'b': False, 'a': False, 'school type': True}
    """
    found: dict[str, bool] = {}
    for text in dict.fromkeys(formulas):
        for factor in (factor for term in _parse(text) for factor in term.factors):
            for name in sorted(map(str, factor.required_variables)):
                found[name] = found.get(name, False) or factor.expr.startswith("C(")
    return found


def _parse(text: str) -> SimpleFormula:
    """A formula that can only do arithmetic, since study files and saved models hold formulas."""
    try:
        formula = Formula(text.strip().removeprefix("~"))
        if not isinstance(formula, SimpleFormula):
            raise SyntaxError("give only the right-hand side")
        for factor in (factor for term in formula for factor in term.factors):
            if factor.eval_method.value != "python":
                continue
            for node in ast.walk(ast.parse(re.sub("`[^`]*`", "x", factor.expr), mode="eval")):
                call = isinstance(node, ast.Call) and getattr(node.func, "id", "") in _FUNCTIONS
                if not (call or isinstance(node, _ARITHMETIC)):
                    raise SyntaxError(f"only arithmetic and {listed(_FUNCTIONS, 9)} are allowed")
    except (FormulaicError, SyntaxError) as error:
        cause = str(error).splitlines()[0].rstrip(".")
        raise InputError(
            f"covariates {text!r}: {cause}. Put a name that has spaces between backticks."
        ) from error
    return formula


def _term(name: str) -> str:
    return re.sub(r"C\(`?(.+?)`?\)(?=\[)", r"\1", name).replace("[T.", "[")


def _words(table: pd.DataFrame, column: str, missing: Collection[str | float]) -> pd.Series:
    words = categories(table, column)
    blanks = [*BLANKS, *(str(code).casefold() for code in missing)]
    return words.where(~words.str.casefold().isin(blanks))


def refuse_collinear(design: NDArray[np.float64], terms: Sequence[str], who: str) -> None:
    """Name the first term that is constant, or that the terms before it determine."""
    centered = design - design.mean(axis=0)
    moments = centered.T @ centered
    for j, term in enumerate(terms):
        if moments[j, j] <= 1e-20 * (design[:, j] @ design[:, j]):
            raise InputError(f"covariate {term!r} is the same for all {who}.")
        sds = np.sqrt(np.diag(moments)[: j + 1])
        r = moments[: j + 1, : j + 1] / np.outer(sds, sds)
        weights = np.linalg.solve(r[:j, :j], r[:j, j])
        if 1 - weights @ r[:j, j] < 1e-9:
            others = listed(repr(t) for t, w in zip(terms, weights, strict=False) if abs(w) > 1e-5)
            raise InputError(
                f"covariate {term!r} is determined by {others} among {who}. Leave one out."
            )
