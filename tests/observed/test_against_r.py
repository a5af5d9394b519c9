"""Against R's SGP 2.2. The synthetic files in data/ are simulated scores and R's results."""

from pathlib import Path

import pandas as pd
import pytest

import sgputils

DATA = Path(__file__).parent / "data"
SYNTHETIC = DATA / "synthetic_long.csv.gz"


def check(result, expected_file):
    expected = pd.read_csv(expected_file, dtype={"ID": str})
    ours = result.dropna(subset="SGP")
    both = expected.merge(ours, "outer", ["ID", "CONTENT_AREA", "YEAR"], suffixes=("_R", ""))
    assert len(both) == len(expected) == len(ours)
    assert (both["SGP_ORDER"] == both["SGP_ORDER_R"]).all()
    assert (both["SGP"] == both["SGP_R"]).mean() >= 0.9995
    assert (both["SGP"] - both["SGP_R"]).abs().max() <= 1


def test_synthetic_sgps_are_rs():
    check(sgputils.sgp(SYNTHETIC), DATA / "synthetic_expected.csv.gz")


def test_state_sgps_are_rs(reference):
    result = sgputils.sgp(reference / "sgp/state_long.csv.gz", year="2024_2025")
    check(result, reference / "sgp/state_expected.csv.gz")


def test_state_wide_file_runs(reference):
    result = sgputils.sgp(reference / "sgp/state_wide.csv.gz", year=2025)
    steady = pd.to_numeric(result["GRADE_2025"]) - pd.to_numeric(result["GRADE_2024"]) == 1
    expected = steady & result["SS_2025"].notna() & result["SS_2024"].notna()
    assert len(result) == 79_931
    assert (result["SGP"].notna() == expected).all()
    assert result["SGP"].median() == 50


@pytest.mark.parametrize("column", ["SGP_SIMEX", "SGP_SIMEX_RANKED"])
def test_simex_is_near_rs_and_steadier(column):
    expected = pd.read_csv(DATA / "synthetic_simex_expected.csv.gz", dtype={"ID": str})
    first, second = (
        sgputils.sgp(SYNTHETIC, year=2025, priors=1, simex=True, seed=seed)
        .dropna(subset="SGP")
        .set_index("ID")
        .loc[expected["ID"], column]
        .to_numpy(float)
        for seed in (1, 2)
    )
    mean_of_r = expected[[f"{column}_SEED1", f"{column}_SEED2"]].mean(axis=1)
    assert abs(first - mean_of_r).mean() <= 1.3
    assert 0 < abs(first - second).mean() <= 0.5
