"""P-values from a null distribution, and their correction for many tests."""

import numpy as np
from scipy import stats

from bids_hopf.basics.arrays import Array


def tail_probability(null: Array, observed: Array | float) -> Array:
    """``(k + 1) / (n + 1)``, where ``k`` of the ``n`` null values reach the observed one."""
    known = np.sort(null[~np.isnan(null)])
    return np.asarray((known.size - np.searchsorted(known, observed) + 1) / (null.size + 1))


def false_discovery(p_values: Array) -> Array:
    """Benjamini-Hochberg over the p-values that exist."""
    known, adjusted = np.isfinite(p_values), np.full(p_values.shape, np.nan)
    if known.any():
        adjusted[known] = stats.false_discovery_control(p_values[known])
    return adjusted


def holm(p_values: Array) -> Array:
    """Family-wise error control that needs no permutations."""
    order = np.argsort(p_values)
    remaining = np.arange(p_values.size, 0, -1)
    adjusted = np.empty(p_values.size)
    adjusted[order] = np.maximum.accumulate(remaining * p_values[order])
    return np.minimum(adjusted, 1)
