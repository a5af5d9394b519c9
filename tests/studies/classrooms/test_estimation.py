from dataclasses import replace

import numpy as np
import pytest
from statsmodels.regression.mixed_linear_model import MixedLM

from sgputils.api.classrooms import classroom_design
from sgputils.studies.classrooms.estimation import estimate_structure
from sgputils.studies.classrooms.generator import PAPER, Structure
from sgputils.studies.classrooms.roster import Roster
from sgputils.studies.classrooms.study import ClassroomStudy

MODEL = Structure(500, 50, 540, 0.8, 200, 0.03, -1.2, 600, 0.25, 0.4)


def estimated(design, seed=0):
    rng = np.random.default_rng(seed)
    return estimate_structure(design.roster, *design.draw(rng).observe(rng), design.tests)


def test_without_error_it_agrees_with_a_mixed_model():
    model = replace(MODEL, prior_sorting=0)
    design = classroom_design(model, 400, (25, 0, 25, 25), (0, 1000), reliability=1)
    prior, score = design.draw(np.random.default_rng(0)).true
    ours = estimate_structure(design.roster, prior, score, design.tests)
    x = np.column_stack([np.ones(len(prior)), (prior - prior.mean()) / 50])
    fit = MixedLM(score, x, design.roster.classroom, exog_re=x).fit()
    assert ours.mean_slope * 50 == pytest.approx(fit.fe_params[1], rel=0.01)
    assert ours.residual_variance == pytest.approx(fit.scale, rel=0.02)
    mine = ours.intercept_variance, ours.coefficient_covariance * 50, ours.slope_variance * 2500
    assert mine == pytest.approx(np.asarray(fit.cov_re)[np.triu_indices(2)], rel=0.15)


@pytest.mark.parametrize("shared", [False, True])
def test_it_recovers_the_structure_from_noisy_scores(shared):
    design = classroom_design(MODEL, 8000, score_limits=(0, 1000), reliability=0.8)
    if shared:  # every other student spends 0.4 of the time in the next classroom
        old, split = design.roster, np.arange(0, design.roster.students, 2)
        classroom = np.r_[old.classroom, (old.classroom[split] + 1) % 8000]
        weight = np.r_[np.where(old.student % 2, 1, 0.6), np.full(len(split), 0.4)]
        roster = Roster(old.students, np.r_[old.student, split], classroom, weight)
        design = replace(design, roster=roster)
    ours = estimated(design)
    assert vars(ours) == pytest.approx(vars(MODEL), rel=0.12)
    assert ours.mean_slope == pytest.approx(0.8, abs=0.012)  # uncorrected, it is near 0.6
    assert ours.residual_variance == pytest.approx(600, rel=0.04)


def test_a_low_ceiling_does_not_shrink_the_estimates():
    ours = estimated(classroom_design(PAPER.ordinary(), 3000, score_limits=(200, 260)))
    assert [ours.prior_sd, ours.residual_variance] == pytest.approx([15, 30], rel=0.05)


def test_simulating_from_the_estimate_gives_the_same_agreement():
    design = classroom_design()
    first, second = (
        ClassroomStudy([one]).run(10).classrooms["agreement"].mean()
        for one in (design, replace(design, structure=estimated(design)))
    )
    assert second == pytest.approx(first, abs=2)
