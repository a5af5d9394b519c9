"""The figures of Marland, Wells, Sireci and Castellano (2015), beside those of a run."""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr

from sgputils.observed.ratings import CUTS
from sgputils.resources import DATA
from sgputils.studies.classrooms.study import ClassroomStudy, Outcome
from sgputils.studies.classrooms.summaries import bias_at, by_category, by_size, size_bands

SOURCE = "Marland, Wells, Sireci and Castellano"
# A separate implementation of the same design gave these SDs, so they are what ours must match.
EXPECTED_SD = (5.4, 4.6, 4.1, 3.6)


class Row(NamedTuple):
    """A published figure, ours, and the range in which ours should lie."""

    figure: str
    role: Literal["input", "check", "context", "disputed"]
    value: float
    ours: float
    bounds: tuple[float, float] | None = None
    digits: int = 1
    note: str = ""


def published_table(number: int) -> pd.DataFrame:
    """The paper's Table 3, 5 or 6, by size band."""
    return pd.read_csv(DATA / "published" / f"marland_table{number}.csv", index_col="band")


def with_size_divisor(outcome: Outcome) -> pd.DataFrame:
    """The classrooms, had equation 9 been divided by class size - 1, not replications - 1."""
    rooms = outcome.classrooms
    sd = rooms["sd"] * np.sqrt((outcome.replications - 1) / (rooms["size"] - 1))
    return rooms.assign(sd=sd, rmse=np.hypot(sd, rooms["bias"]))


def implied_agreement(classrooms: pd.DataFrame, sds: pd.Series) -> float:
    """The percentage rated rightly, were errors normal with our biases and these SDs by band."""
    sd = sds[size_bands(classrooms["size"])].to_numpy()
    edges, category = np.array([-np.inf, *CUTS, np.inf]), classrooms["category"].to_numpy()
    center = (classrooms["true"] + classrooms["bias"]).to_numpy()
    below, within = (ndtr((edges[category + side] - center) / sd) for side in (0, 1))
    return float(100 * np.mean(within - below))


def comparison(study: ClassroomStudy, outcome: Outcome) -> list[Row]:
    """Every published figure beside ours, for a study at the published settings."""
    rooms, paper = outcome.classrooms, published_table(3).join(published_table(5))
    ours, divided = by_size(rooms), by_size(with_size_divisor(outcome))
    low, high = bias_at(rooms, [20, 80])

    def check(figure: str, value: float, mine: float, within: float, digits: int = 1) -> Row:
        return Row(figure, "check", value, mine, (value - within, value + within), digits)

    correlation = pd.DataFrame(study.cohorts[0].true.T).corr().iloc[0, 1]
    rows = [
        Row("Correlation of true scores", "input", 0.85, correlation, (0.84, 0.86), 3),
        check("Spearman correlation, observed with true", 0.917, outcome.spearman, 0.015, 3),
        check("Bias at a true mean SGP of 20", 7, low, 1),
        check("Bias at a true mean SGP of 80", -7, high, 1),
        check("Agreement (%)", paper["agreement"]["All"], ours["agreement"]["All"], 2),
    ]
    bands = {band: f"classes of {band}" for band in paper.index[:-1]}
    for band, name in bands.items():
        value, mine = paper["agreement"][band], ours["agreement"][band]
        rows.append(check(f"Agreement (%), {name}", value, mine, 3))
    for name, mine in by_category(rooms, CUTS).loc["All"].items():
        value = published_table(6).loc["All", name]
        rows.append(check(f"Agreement (%), true rating {name.lower()}", value, mine, 4))
    for band, name in bands.items():
        value, mine = paper["bias"][band], ours["bias"][band]
        rows.append(Row(f"Mean bias, {name}", "check", value, mine, (-0.5, 0.5), 2))
    for column, name in (("one", "Moved one category (%)"), ("two", "Moved two categories (%)")):
        rows.append(Row(name, "context", paper[column]["All"], ours[column]["All"]))
    for (band, name), expected in zip(bands.items(), EXPECTED_SD, strict=True):
        note = (
            f"The range is set around {expected}, from a separate simulation. Dividing by class "
            f"size − 1 for replications − 1 gives {divided['sd'][band]:.1f}; we infer that the "
            "paper did."
        )
        bounds, value, mine = (expected - 0.4, expected + 0.4), paper["sd"][band], ours["sd"][band]
        rows.append(Row(f"Random error SD, {name}", "disputed", value, mine, bounds, 1, note))
    note = f"It follows from the SDs. The class-size divisor gives {divided['rmse']['All']:.1f}."
    return [*rows, Row("RMSE", "disputed", paper["rmse"]["All"], ours["rmse"]["All"], note=note)]
