"""The chance of each true category given every item response, under the true model.

No method has more to go on, so the best rule on these chances bounds the accuracy of all.
"""

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np
from scipy.special import ndtr

from sgputils.copulas.families import Copula
from sgputils.copulas.mixture import Mixture
from sgputils.copulas.ranks import Array
from sgputils.studies.subtests.forms import Form

_BANDS, _NODES, _SUMS, _CHUNK = 24, 16, 512, 500
_EDGES = np.r_[0, ndtr(np.linspace(-2.8, 2.8, _BANDS - 1)), 1]


def posterior(
    copula: Copula,
    margin: Mixture,
    forms: Sequence[Form],
    responses: Sequence[np.ndarray],
    membership: Callable[[Array], Array],
) -> Array:
    """Posterior chances, by subtest, student, and whatever `membership(theta)` gives chances of.

    The copula gives the prior on a grid of bands of theta. Within a band, the margin gives it.
    A 2PL likelihood depends on the responses only through the sum of right answers' slopes.
    """
    d, n = len(forms), responses[0].shape[1]
    bands = np.indices((_BANDS,) * d).reshape(d, -1).T
    prior = copula.probability(_EDGES[bands], _EDGES[bands + 1]).reshape((_BANDS,) * d)
    prior = prior.clip(1e-12).astype(np.float32)
    within = (np.arange(_NODES) + 0.5) / _NODES
    theta = margin.quantile(_EDGES[:-1, None] + np.diff(_EDGES)[:, None] * within)
    joint, sums, likelihoods = [], [], []
    for form, answers in zip(forms, responses, strict=True):
        step = form.slopes.sum() / (_SUMS - 1)
        wrong = np.logaddexp(0, form.slopes * (theta[..., None] - form.difficulties)).sum(axis=-1)
        log = step * np.arange(_SUMS)[:, None, None] * theta - wrong
        table = np.exp(log - log.max(axis=(1, 2), keepdims=True)).clip(1e-7)
        sums.append(np.rint(form.slopes @ answers / step).astype(int))
        joint.append(np.einsum("sbn,bnc->sbc", table, membership(theta)).astype(np.float32))
        likelihoods.append(table.sum(axis=2).T.astype(np.float32))
    result = np.empty((d, n, joint[0].shape[-1]))
    for start in range(0, n, _CHUNK):
        at = [s[start : start + _CHUNK] for s in sums]
        own = [table.take(s, axis=1) for table, s in zip(likelihoods, at, strict=True)]
        for j in range(d):
            others = reduce(
                lambda a, b: (a[:, None] * b).reshape(-1, a.shape[1]), own[:j] + own[j + 1 :]
            )
            message = np.moveaxis(prior, j, 0).reshape(_BANDS, -1) @ others
            message /= (message * own[j]).sum(axis=0)
            result[j, start : start + _CHUNK] = (message.T.copy()[:, None] @ joint[j][at[j]])[:, 0]
    return result
