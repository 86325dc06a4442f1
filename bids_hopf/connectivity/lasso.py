"""Lasso paths for many targets that share one Gram matrix, each stopped by its BIC."""

import numpy as np
from numba import njit

from bids_hopf.basics.arrays import Array

_N_PENALTIES, _PENALTY_RANGE = 50, 1e-3  # the range is that of scikit-learn's path
# A path ends once BIC has not improved for this many penalties, and is worse by this many terms.
_PATIENCE, _HOPELESS_TERMS = 4, 3
_TOLERANCE, _MOST_SWEEPS = 1e-5, 2000  # weights are of series with unit variance
_LEAST_ERROR = 1e-12  # keeps its logarithm finite


@njit(cache=True, fastmath=True, nogil=True)
def select_by_bic(
    gram: Array, cross: Array, target_variance: Array, n_effective: float, max_terms: int
) -> tuple[Array, Array]:
    """Coefficients ``(targets, sources)`` and penalties, in scikit-learn's convention.

    ``gram`` is ``X'X / n`` and a row of ``cross`` is ``X'y / n``.
    """
    chosen, penalties = np.zeros_like(cross), np.zeros(len(cross))
    term_cost = np.log(n_effective)
    for target in range(len(cross)):
        weights, slope = np.zeros(len(gram)), cross[target].copy()
        largest = penalties[target] = np.abs(slope).max()
        best, waited = n_effective * np.log(target_variance[target]), 0
        for step in range(1, _N_PENALTIES):
            penalty = largest * _PENALTY_RANGE ** (step / (_N_PENALTIES - 1))
            _descend(gram, weights, slope, penalty)
            terms = np.count_nonzero(weights)
            if terms > max_terms:
                break
            error = target_variance[target] - np.sum(weights * (cross[target] + slope))
            bic = n_effective * np.log(max(error, _LEAST_ERROR)) + terms * term_cost
            waited += 1
            if bic < best:
                best, waited, penalties[target] = bic, 0, penalty
                for source in range(len(gram)):
                    chosen[target, source] = weights[source]
            elif waited >= _PATIENCE and bic > best + _HOPELESS_TERMS * term_cost:
                break
    return chosen, penalties


@njit(cache=True, fastmath=True)
def _descend(gram: Array, weights: Array, slope: Array, penalty: float) -> None:
    """Coordinate descent in place. ``slope`` is ``X'(y - Xw) / n``."""
    for _ in range(_MOST_SWEEPS):
        moved = 0.0
        for j in range(len(gram)):
            if weights[j] == 0.0 and abs(slope[j]) <= penalty:
                continue
            pull = slope[j] + gram[j, j] * weights[j]
            updated = np.sign(pull) * max(abs(pull) - penalty, 0.0) / gram[j, j]
            change, weights[j] = updated - weights[j], updated
            for k in range(len(gram)):
                slope[k] -= change * gram[j, k]
            moved = max(moved, abs(change))
        if moved < _TOLERANCE:
            return
