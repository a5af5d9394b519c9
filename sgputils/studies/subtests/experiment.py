"""One condition of the classification study: theta, responses, scores, indicators, accuracy."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sgputils.copulas.families import Copula
from sgputils.copulas.mixture import Mixture
from sgputils.copulas.ranks import Array
from sgputils.errors import InputError
from sgputils.studies.subtests.ceiling import posterior
from sgputils.studies.subtests.classifiers import ct_po, kappa, kappa_cuts
from sgputils.studies.subtests.forms import CATEGORIES, Form, smarter_balanced, to_scale

TRUTHS = ("Theta against cuts", "Mixture component")
METHODS = SMARTER, CT_PO, TOTAL, CEILING = (
    "Smarter Balanced",
    "CT-PO (reconstruction)",
    "Total score alone",
    "Ceiling",
)
_LIMITS: dict[str, tuple[float, float]] = {
    "items": (3, 400),
    "slope": (0.1, 4),
    "sd": (0.05, 2),
    "separation": (0, 3),
    "cut": (-2, 2),
    "band": (0.01, 2),
    "depth": (1, 8),
    "students": (50, 100_000),
    "training": (1, 1000),
    "testing": (2, 10_000),
}


@dataclass(frozen=True)
class Design:
    """Everything but the copula. None of it is published, so every value is assumed.

    Theta's margins have component means (-separation, 0, separation). A student is truly At/Near
    within `band` of `cut`. Replications of `students` train the rules, and others test them.
    """

    subtests: int = 3
    items: int = 15
    slope: float = 1.0
    weights: tuple[float, ...] = (0.3, 0.4, 0.3)
    sd: float = 0.6
    separation: float = 1.0
    cut: float = 0.0
    band: float = 0.5
    depth: int = 2
    students: int = 1000
    training: int = 10
    testing: int = 100
    seed: tuple[int, ...] = (0,)

    def __post_init__(self) -> None:
        if len(self.weights) != 3 or min(self.weights) <= 0 or abs(sum(self.weights) - 1) > 1e-6:
            raise InputError("mixture_weights must be three positive shares that sum to 1.")
        for name, (low, high) in _LIMITS.items():
            if (
                not isinstance(value := getattr(self, name), int | float)
                or not low <= value <= high
            ):
                raise InputError(
                    f"the study's {name} must be from {low:g} to {high:g}, not {value!r}."
                )

        if self.students * (self.training + self.testing) > 2_000_000:
            raise InputError("the study's replications may hold 2,000,000 students in all.")

    @property
    def margin(self) -> Mixture:
        """The distribution of each subtest's theta."""
        means = self.separation * np.array([-1.0, 0, 1])
        return Mixture(np.array(self.weights), means, np.full(3, float(self.sd)))

    @property
    def forms(self) -> list[Form]:
        """Each subtest's items."""
        rng = np.random.default_rng([*self.seed, 0])
        return [Form.assumed(self.items, self.slope, rng) for _ in range(self.subtests)]

    def membership(self, theta: Array) -> Array:
        """The chance of each true category given theta: three for each of `TRUTHS`."""
        position = np.searchsorted([self.cut - self.band, self.cut + self.band], theta)
        return np.concatenate([np.eye(3)[position], self.margin.membership(theta)], axis=-1)


@dataclass(frozen=True, eq=False)
class Outcome:
    """Accuracy by truth and method, and one synthetic student's score report.

    Measures are means over subtests and test replications; `_error` is the Monte Carlo error.
    """

    accuracy: pd.DataFrame
    report: pd.DataFrame


def run(copula: Copula, design: Design) -> Outcome:
    """Simulate two administrations, train the rules, and judge them on held-out replications."""
    forms, held = design.forms, design.training * design.students
    size = held + design.testing * design.students
    ranks = copula.sample(size, np.random.default_rng([*design.seed, 1]))
    theta, rng = design.margin.quantile(ranks.T), np.random.default_rng([*design.seed, 2])
    first, second = (
        [f.respond(t, rng) for f, t in zip(forms, theta, strict=True)] for _ in range(2)
    )
    raw = np.array([[answers.sum(axis=0) for answers in sitting] for sitting in (first, second)])
    total = raw.sum(axis=1)
    chances = posterior(copula, design.margin, forms, first, design.membership)
    membership, draw = design.membership(theta), rng.random(theta.shape)
    shape = (design.items + 1, design.items * design.subtests + 1)
    rows, reports = [], []
    for j, form in enumerate(forms):
        scale, error = form.scale_table
        for k, name in enumerate(TRUTHS):
            member, chance = (a[j, :, 3 * k : 3 * k + 3] for a in (membership, chances))
            truth = (draw[j] >= member[:, 0]).astype(int) + (draw[j] >= 1 - member[:, 2])
            tree = ct_po(raw[0, j, :held], total[0, :held], truth[:held], shape, design.depth)
            rules = {
                SMARTER: smarter_balanced(scale, error, to_scale(design.cut))[raw[:, j]],
                CT_PO: tree[raw[:, j], total],
            }
            measures = {
                method: _judge(design, truth, rating[0], rating[0])
                | _observed(design, truth, rating, raw[0, j], chance)
                for method, rating in rules.items()
            }
            by_total = np.array([np.bincount(total[0], c) for c in chance.T])[:, total[0]]
            for method, p in ((TOTAL, (by_total / by_total.sum(axis=0)).T), (CEILING, chance)):
                cut = np.searchsorted(kappa_cuts(p[:held]), p[:, 1] + 2 * p[:, 2])
                measures[method] = _judge(design, truth, cut, p.argmax(axis=1))
            rows += [
                pd.DataFrame(m).assign(truth=name, method=method) for method, m in measures.items()
            ]
            if k == 0:
                reports.append((scale[raw[0, j]], error[raw[0, j]], rules[SMARTER][0], chance))
    replications = (
        pd.concat(rows)
        .rename_axis("replication")
        .groupby(["truth", "method", "replication"], sort=False)
        .mean()
    )
    groups = replications.groupby(["truth", "method"], sort=False)
    accuracy = groups.mean().join(groups.sem().add_suffix("_error"))
    return Outcome(accuracy.reset_index(), _report(reports))


def _held_out(design: Design, values: np.ndarray) -> np.ndarray:
    return values.reshape(*values.shape[:-1], -1, design.students)[..., design.training :, :]


def _judge(
    design: Design, truth: np.ndarray, rating: np.ndarray, mode: np.ndarray
) -> dict[str, Array]:
    """Each test replication's accuracy. The best rule for kappa is not the best for agreement."""
    truth, rating, mode = (_held_out(design, a) for a in (truth, rating, mode))
    return {"kappa": kappa(truth, rating), "agreement": (truth == mode).mean(axis=1)}


def _observed(
    design: Design, truth: np.ndarray, ratings: np.ndarray, raw: np.ndarray, chance: Array
) -> dict[str, Array]:
    """Consistency, deviance, and the indicator's chance of being right.

    Deviance is -2 sum of log P(raw score | true category = the reported one).
    """
    counts = np.bincount(3 * raw + truth, minlength=3 * design.items + 3).reshape(-1, 3) + 0.5
    log_chance = np.log(counts / counts.sum(axis=0))[raw, ratings[0]]
    right = _held_out(design, chance[np.arange(len(raw)), ratings[0]])
    return {
        "consistency": kappa(*_held_out(design, ratings)),
        "deviance": -2 * _held_out(design, log_chance).sum(axis=1),
        "chance_right": right.mean(axis=1),
        "likelier_wrong": (right < 0.5).mean(axis=1),
    }


def _report(subtests: Sequence[tuple[Array, ...]]) -> pd.DataFrame:
    """The first student whose indicators differ, as a parent would see them."""
    scale, error, rating, chance = (np.array(part) for part in zip(*subtests, strict=True))
    student = np.ptp(rating, axis=0).astype(bool).argmax()
    shown = rating[:, student]
    return pd.DataFrame(chance[:, student], columns=CATEGORIES).assign(
        score=scale[:, student],
        error=error[:, student],
        indicator=np.take(CATEGORIES, shown),
        chance_right=chance[np.arange(len(shown)), student, shown],
    )
