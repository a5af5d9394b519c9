"""SGPs for a whole scores table: every subject, grade and year, with a reason for each gap."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from sgputils.observed.cohorts import MISSING_SCORE, Cohorts, Exam, rows_by_exam
from sgputils.observed.norms import Norm, Plan, Priors, Task, work
from sgputils.observed.quantiles import Integers
from sgputils.observed.splines import Scale
from sgputils.parallel import each

WHOLE_NUMBERS = ("SGP", "SGP_ORDER", "SGP_SIMEX", "SGP_SIMEX_RANKED", "SGP_NORM_YEAR")


def analyze(
    scores: pd.DataFrame,
    plan: Plan,
    saved: Sequence[Norm] | None = None,
    watch: Callable[[Iterable, int], Iterable] | None = None,
) -> tuple[pd.DataFrame, list[Norm]]:
    """The result columns for each row of a table from `read_scores`, and the norms used.

    Each set of priors is fitted on everyone who has it, unless `saved` norms are given, and a
    student gets the best set available. `watch` wraps the stream of finished fits.
    """
    router = _Router(scores, plan, saved)
    routes = [route for key in sorted(router.current) for route in router.routes(*key)]
    names = ["SGP", "SGP_ORDER", "SCALE_SCORE_PRIOR"]
    names += ["SGP_STANDARD_ERROR"] * (router.csems is not None)
    names += ["SGP_SIMEX", "SGP_SIMEX_RANKED"] * plan.simex + ["SGP_NORM_YEAR"] * bool(saved)
    names += [f"PERCENTILE_CUT_{percentile}" for percentile in plan.percentiles]
    results = {name: np.full(len(scores), np.nan) for name in names}
    norms = []
    finished: Iterable = each(work, [task for _, task in routes])
    if watch:
        finished = watch(finished, len(routes))
    for (norm, columns), (rows, _) in zip(finished, routes, strict=True):
        norms.append(norm)
        for name, values in columns.items():
            results[name][rows] = values

    gaps = {
        "SGP_STANDARD_ERROR": "No standard error: a CSEM is missing",
        "SGP_SIMEX": "No SIMEX SGP: CSEMs of priors are missing",
    }
    for name in filter(results.__contains__, gaps):
        router.note(np.flatnonzero(np.isnan(results[name]) & (results["SGP"] > 0)), gaps[name])
    table = pd.DataFrame(results, scores.index, copy=False)
    table = table.astype({name: "Int16" for name in names if name in WHOLE_NUMBERS})
    table.insert(2, "SGP_NOTE", pd.array(list(router.texts), dtype="str").take(router.notes))
    return table, norms


class _Router:
    """Sends each student to a norm, or notes why there is none."""

    def __init__(self, scores: pd.DataFrame, plan: Plan, saved: Sequence[Norm] | None) -> None:
        self.plan, self.saved, self.cohorts = plan, saved, Cohorts(scores)
        self.scores = scores["SCALE_SCORE"].to_numpy()
        self.csems = scores["SCALE_SCORE_CSEM"].to_numpy() if "SCALE_SCORE_CSEM" in scores else None
        self.notes, texts = pd.factorize(scores["SGP_NOTE"])
        self.texts = {text: code for code, text in enumerate(texts)}
        self.years = {year for _, year in self.cohorts.rows}

        self.current = {key: rows for key, rows in self.cohorts.rows.items() if plan.covers(*key)}
        for key in self.cohorts.rows.keys() - self.current.keys():
            self.note(self.cohorts.rows[key], "Not the year asked for")
        self.scales = {
            exam: replace(Scale.of(self.scores[rows]), **plan.knots.get(exam, {}))
            for exam, rows in self.cohorts.pooled().items()
        }
        if plan.percentiles:  # a student needs no score to have a target
            for key, rows in rows_by_exam(scores, MISSING_SCORE).items():
                if plan.covers(*key):
                    self.current[key] = np.append(self.current.get(key, rows[:0]), rows)

    def note(self, rows: Integers, text: str) -> None:
        """Give these rows a note, unless they have one."""
        rows = rows[self.notes[rows] == self.texts.get("", -1)]
        self.notes[rows] = self.texts.setdefault(text, len(self.texts))

    def choices(self, exam: Exam, year: int) -> dict[Priors, Norm | None]:
        """The sets of priors to try. Saved norms are that year's, or else the latest."""
        if self.saved is None:
            return dict.fromkeys(self.plan.choices(exam, year))
        norms = [norm for norm in self.saved if norm.exam == exam]
        years = {norm.year for norm in norms}
        year = year if year in years else max(years, default=year)
        return {norm.priors: norm for norm in norms if norm.year == year}

    def routes(self, exam: Exam, year: int) -> Iterator[tuple[Integers, Task]]:
        """A task for each norm of a cohort, with the rows that it gives results for."""
        rows, choices = self.current[exam, year], self.choices(exam, year)
        waiting, eligible = np.ones(len(rows), bool), np.zeros(len(rows), bool)
        for priors, norm in choices.items():
            keys = [(prior, year - lag) for prior, lag in priors]
            found = self.cohorts.earlier(rows, keys)
            members = (found >= 0).all(axis=1)
            eligible |= members
            found = np.column_stack([rows, found])[members]
            scores, wanted = self.scores[found], waiting[members]
            csems = None if self.csems is None else self.csems[found]
            task = Task(self.plan, exam, year, priors, scores, csems, wanted, saved=norm)
            if norm and wanted.any():
                scales = norm.model.scale, *norm.model.prior_scales
            elif not norm and np.isfinite(scores[:, 0]).sum() >= self.plan.minimum_cohort:
                keys.insert(0, (exam, year))
                scales = tuple(self.scales[key[0]] for key in keys)
                spreads = tuple(self.scores[self.cohorts.rows[key]].std(ddof=1) for key in keys)
                task = replace(task, scales=scales, spreads=spreads)
            else:
                continue
            low, high = np.transpose([scale.boundaries for scale in scales])
            outside = ((scores < low) | (scores > high)) & wanted[:, None]
            self.note(found[outside[:, 1:].any(axis=1), 0], "Prior held at the model's boundary")
            self.note(found[outside[:, 0], 0], "Score outside the model's boundaries")
            waiting &= ~members
            yield found[wanted, 0], task
        self.note(
            rows[waiting & eligible],
            f"Cohort under the minimum of {self.plan.minimum_cohort:,} students; "
            "use a saved model (--model)",
        )
        self.explain(rows[waiting], exam, year, list(choices))

    def explain(self, rows: Integers, exam: Exam, year: int, choices: list[Priors]) -> None:
        """Note why students have no usable prior."""
        if not len(rows):
            return
        then = year - (choices[0][0][1] if choices else self.plan.lag(year, 0))
        earlier = [other for other in self.years if other < then]
        if then not in self.years and not earlier:
            self.note(rows, "No earlier year in the file")
        elif not choices and self.saved is not None:
            self.note(rows, "The saved model has no norm for this subject and grade")
        elif not choices:
            self.note(rows, f"Grade {exam.grade} has no stated progression (--progression)")
        elif then not in self.years:
            lag = f"{year}={year - max(earlier)}"
            self.note(rows, f"The file has no scores for {then}; to span the gap use --lag {lag}")
        else:
            others = [k for k in self.cohorts.rows if (k[0].subject, k[1]) == (exam.subject, then)]
            tested = (self.cohorts.earlier(rows, others) >= 0).any(axis=1)
            self.note(rows[tested], "Repeated or skipped grade")
            self.note(rows, "No prior score")
