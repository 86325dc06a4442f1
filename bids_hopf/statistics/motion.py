"""How closely connectivity follows head motion across people (QC-FC)."""

import numpy as np
from scipy.special import stdtr

from bids_hopf.basics.arrays import Array

_PAIRS_AT_ONCE = 4096


def correlate_with(motion: Array, edges: Array, fewest: int) -> Array:
    """Pearson's r of each row of ``motion`` with each column of ``edges``.

    Parameters
    ----------
    motion : (orders, people)
        Mean FD, and any shuffles of it.
    edges : (people, pairs)
        NaN where a person lacks a pair. Each pair uses the people who have it.
    fewest
        A pair that fewer people have gets NaN.

    Returns
    -------
    (orders, pairs)
    """
    motion = motion - motion.mean(axis=1, keepdims=True)
    r = np.empty((len(motion), edges.shape[1]))
    for start in range(0, edges.shape[1], _PAIRS_AT_ONCE):
        block = edges[:, start : start + _PAIRS_AT_ONCE].astype(float)
        known = np.isfinite(block)
        count = known.sum(axis=0)
        with np.errstate(divide="ignore", invalid="ignore"):
            centred = np.where(known, block - np.where(known, block, 0).sum(axis=0) / count, 0)
            motion_squares = motion**2 @ known - (motion @ known) ** 2 / count
            own = motion @ centred / np.sqrt(motion_squares * (centred**2).sum(axis=0))
        usable = (count >= fewest) & np.isfinite(own)
        r[:, start : start + _PAIRS_AT_ONCE] = np.where(usable, own.clip(-1, 1), np.nan)
    return r


def p_of_correlation(r: Array, people: Array) -> Array:
    """Two-sided, by Student's t."""
    with np.errstate(divide="ignore"):
        t = np.abs(r) * np.sqrt((people - 2) / (1 - r**2))
    return 2 * stdtr(people - 2, -t)
