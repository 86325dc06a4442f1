"""A centre and a spread that a few wild values cannot move."""

import warnings

import numpy as np

from bids_hopf.basics.arrays import Array

NORMAL_MEDIAN_SIZE = 0.6745  # the median of |z|
_TAMED_SD = 4  # a normal sample of a thousand hardly ever goes further


def median_and_spread(values: Array) -> tuple[Array, Array]:
    """Over the first axis. The spread estimates a normal's SD, and is NaN where it would be 0."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        median = np.nanmedian(values, axis=0)
        spread = np.nanmedian(np.abs(values - median), axis=0) / NORMAL_MEDIAN_SIZE
    return median, np.where(spread > 0, spread, np.nan)


def tamed(values: Array) -> Array:
    """With the wild values pulled in, so that they cannot set a scale."""
    median, spread = median_and_spread(values)
    reach = _TAMED_SD * np.nan_to_num(spread, nan=np.inf)
    return np.clip(values, median - reach, median + reach)
