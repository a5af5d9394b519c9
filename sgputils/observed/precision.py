"""How much a student's SGP would change on a retest."""

from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    from sgputils.observed.growth import GrowthModel

_Z = np.array([NormalDist().inv_cdf(half / 200) for half in range(1, 200)])
_Z_OF_TAU, _Z_OF_SGP = _Z[::2], _Z[1::2]


def constant_csem(spread: ArrayLike, reliability: float) -> NDArray[np.float64]:
    """SD sqrt(1 - reliability), rounded so that the order of summing cannot show in a result."""
    return (np.asarray(spread) * np.sqrt(1 - reliability)).round(8)


def standard_errors(
    model: "GrowthModel", priors: NDArray, sgps: NDArray, csems: NDArray
) -> NDArray[np.float64]:
    """The SD of each SGP over retests in all years. `csems`: the score's, then the priors'.

    With z the normal score of the SGP, error makes up a share v of the variance of z: the score's
    error variance, plus that which each prior's error passes on through the curves, over the
    conditional variance. Given z, the true z is N((1 - v) z, v (1 - v)), and a retest adds
    N(0, v). The expected variance of Phi(retest z) is then a difference of Owen's T functions.
    """
    from scipy.special import owens_t  # slow to import, and only some runs have a CSEM

    # A line through the middle quantiles against their normal scores gives a center and an SD.
    line = np.linalg.pinv(np.vander(_Z_OF_TAU[5:95], 2))
    summary = type(model)(model.scale, model.prior_scales, model.coefficients[:, 5:95] @ line.T)
    error = csems[:, 0] ** 2
    for step in np.eye(priors.shape[1]):
        up, down = (summary.curves(priors + way * step * csems[:, 1:])[:, 1] for way in (1, -1))
        error += ((up - down) / 2) ** 2
    share = np.minimum(error / np.maximum(summary.curves(priors)[:, 0], 1e-9) ** 2, 1)

    shared = share * (1 - share)
    total = 1 + shared + share
    height = (1 - share) * _Z_OF_SGP[sgps - 1] / np.sqrt(total)
    apart, alike = (
        owens_t(height, np.sqrt((total - common) / (total + common)))
        for common in (shared, shared + share)
    )
    return 100 * np.sqrt(2 * np.maximum(apart - alike, 0))
