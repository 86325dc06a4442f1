"""The plain effect size of two groups, without a model."""

import numpy as np

from bids_hopf.basics.arrays import Array
from bids_hopf.statistics.linear import ROUNDING


def cohens_d(a: Array, b: Array) -> Array:
    """Mean of ``a`` minus mean of ``b`` over the pooled SD, along the last axis."""
    n_a, n_b = a.shape[-1], b.shape[-1]
    pooled = (n_a * a.var(axis=-1) + n_b * b.var(axis=-1)) / (n_a + n_b - 2)
    return (a.mean(axis=-1) - b.mean(axis=-1)) / np.sqrt(
        np.where(pooled > ROUNDING**2, pooled, np.nan)
    )
