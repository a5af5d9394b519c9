"""Figures of the observed SGP chapter. None shows a student, or a group under the minimum."""

import textwrap

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from sgputils.figures import style
from sgputils.labels import in_sentence, words
from sgputils.observed.groups import BANDS
from sgputils.studies.observed import RANKED, Growth

PERCENTILES = (10, 25, 50, 75, 90)


def growth_curves(growth: Growth) -> Figure:
    """The focus cohort's scores as a density, under some of its fitted percentile curves."""
    figure, ax = style.panels(height=4.4)
    norm, students = growth.focus, growth.focus_students
    prior, score = students["SCALE_SCORE_PRIOR"].to_numpy(), students["SCALE_SCORE"].to_numpy()
    tail = min(max(0.01, growth.minimum / len(prior)), 0.4)
    (left, right), (bottom, top) = (np.quantile(v, [tail, 1 - tail]) for v in (prior, score))
    shades = LinearSegmentedColormap.from_list("density", ["#E6F1F8", style.SKY])
    cells = ax.hexbin(
        prior,
        score,
        gridsize=int(np.clip(np.sqrt(len(prior) / growth.minimum), 5, 26)),
        extent=(left, right, bottom, top),
        mincnt=growth.minimum,
        cmap=shades,
        linewidths=0.2,
    )
    if len(cells.get_array()):
        figure.colorbar(cells, label="Students", shrink=0.7)
    grid = np.linspace(left, right, 200)
    for percentile, curve in zip(PERCENTILES, norm.model.cuts(grid, PERCENTILES).T, strict=True):
        ax.plot(grid, curve, color=style.INK, linewidth=2 if percentile == 50 else 1)
        ax.annotate(f" {percentile}th", (right, curve[-1]), va="center")
    before, now = (in_sentence(exam.in_words) for exam in (norm.priors[0][0], norm.exam))
    ax.set(xlabel=f"Prior score ({before})", ylabel=f"Score ({now})")
    ax.set_xlim(right=right + 0.09 * (right - left))
    return figure


def fit_check(table: pd.DataFrame) -> Figure:
    """A decile table as a heat map around 10%."""
    figure, ax = style.panels(height=3.8)
    shares = table.set_index("PRIOR_DECILE")[BANDS][::-1]
    shares.columns = [band.removeprefix("SGP_").replace("_", "–") for band in BANDS]
    colors = LinearSegmentedColormap.from_list("miss", [style.SKY, "white", style.ORANGE])
    sns.heatmap(shares, vmin=4, vmax=16, cmap=colors, annot=True, fmt=".0f", cbar=False, ax=ax)
    ax.set(xlabel="SGP", ylabel="Decile of the prior score")
    ax.tick_params(axis="y", rotation=0)
    return figure


def group_means(means: pd.DataFrame) -> Figure:
    """Each group's mean SGP and interval, by subject."""
    names = means["VARIABLE"].map(words)
    rows = list(dict.fromkeys(zip(names, means["GROUP"], strict=True)))
    place = np.array([rows.index(row) for row in zip(names, means["GROUP"], strict=True)])
    figure, ax = style.panels(height=1.2 + 0.3 * len(rows))
    subjects = means.groupby("CONTENT_AREA").indices
    for at, (subject, own) in enumerate(subjects.items()):
        part, height = means.iloc[own], place[own] + 0.6 * ((at + 0.5) / len(subjects) - 0.5)
        color, marker = style.COLOURS[at % 8], style.MARKERS[at % 8]
        ax.hlines(height, part["MEAN_LOWER"], part["MEAN_UPPER"], color=color)
        ax.plot(part["MEAN_SGP"], height, marker, color=color, label=words(subject))
    for at, (name, _) in enumerate(rows):
        if not at or name != rows[at - 1][0]:
            ax.axhline(at - 0.5, color=style.GREY, linewidth=0.6)
            beside = {"xycoords": ("axes fraction", "data"), "va": "center", "color": style.GREY}
            ax.annotate(textwrap.shorten(name, 30), (1.01, at), **beside)
    ax.axvline(50, color=style.INK, linewidth=0.8)
    ax.set_yticks(range(len(rows)), [group[:40] for _, group in rows])
    ax.set(xlabel="Mean SGP", ylim=(len(rows) - 0.5, -0.5))
    ax.grid(axis="y", visible=False)
    figure.legend(loc="outside upper center", ncols=4)
    return figure


def teacher_intervals(teachers: pd.DataFrame, cuts: tuple[float, ...], most: int = 120) -> Figure:
    """Teachers' means and intervals in order: all, or `most` at even steps."""
    figure, ax = style.panels(height=3.8)
    steps = np.linspace(0, len(teachers) - 1, min(most, len(teachers))).round().astype(int)
    shown = teachers.iloc[steps].assign(RANK=100 * (steps + 0.5) / len(teachers))
    for differs, color, label in (
        (False, style.GREY, "Interval includes 50"),
        (True, style.BLUE, "Interval excludes 50"),
    ):
        part = shown[shown["DIFFERS"] == differs]
        ax.vlines(part["RANK"], part["MEAN_LOWER"], part["MEAN_UPPER"], color=color, linewidth=1)
        ax.plot(part["RANK"], part["MEAN_SGP"], "o", color=color, markersize=2.5, label=label)
    for cut in cuts:
        ax.axhline(cut, color=style.RED, linewidth=0.8, linestyle="--")
    ax.set(xlabel="Teachers in order of mean SGP (percentile)", ylabel="Mean SGP", ylim=(0, 100))
    ax.legend(loc="upper left", markerscale=2)
    return figure


def simex_by_prior(deciles: pd.DataFrame) -> Figure:
    """The three kinds of SGP, averaged by decile of the prior score."""
    figure, ax = style.panels(height=3.2)
    kinds = {"SGP": "Plain", "SGP_SIMEX": "SIMEX", RANKED: "Ranked SIMEX"}
    for marker, (column, label) in zip(style.MARKERS, kinds.items(), strict=False):
        ax.plot(deciles.index, deciles[column], marker=marker, label=label)
    ax.set(xlabel="Decile of the prior score", ylabel="Mean SGP", xticks=range(1, 11))
    ax.legend()
    return figure
