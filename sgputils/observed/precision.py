"""How much a student's SGP would change on a retest."""

from dataclasses import replace

import numpy as np

from sgputils.observed.growth import TAUS, GrowthModel
from sgputils.observed.quantiles import Floats


def standard_errors(model: GrowthModel, priors: Floats, scores: Floats, csems: Floats) -> Floats:
    """The SD of each SGP over retests in all years. `csems`: the score's, then the priors'.

    With z the normal score of the SGP, error makes up a share v of the variance of z: the score's
    error variance, plus that which each prior's error passes on through the curves, over the
    conditional variance. Given z, the true z is N((1 - v) z, v (1 - v)), and a retest adds
    N(0, v). The expected variance of Phi(retest z) is then a difference of Owen's T functions.
    """
    from scipy.special import ndtri, owens_t  # slow to import, and only some runs have a CSEM

    # A line through the middle quantiles against their normal scores gives an SD and a center.
    line = np.linalg.pinv(np.vander(ndtri(TAUS[5:95]), 2))
    summary = replace(model, coefficients=model.coefficients[:, 5:95] @ line.T)
    spread, center = summary.curves(priors).T
    spread = np.maximum(spread, 1e-9)
    error = csems[:, 0] ** 2
    for step in np.eye(priors.shape[1]):
        up, down = (summary.curves(priors + way * step * csems[:, 1:])[:, 1] for way in (1, -1))
        error += ((up - down) / 2) ** 2
    share = np.minimum(error / spread**2, 1)

    # An SGP of 1 or 99 stands for the whole tail, so there the line says how far out z is.
    z = np.abs(ndtri(model.sgp(priors, scores) / 100))
    z = np.where(z > ndtri(0.985), np.maximum(z, np.abs(scores - center) / spread), z)
    shared = share * (1 - share)
    total = 1 + shared + share
    height = (1 - share) * z / np.sqrt(total)
    apart, alike = (
        owens_t(height, np.sqrt((total - common) / (total + common)))
        for common in (shared, shared + share)
    )
    return 100 * np.sqrt(2 * np.maximum(apart - alike, 0))
