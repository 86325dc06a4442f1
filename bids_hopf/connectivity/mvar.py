"""Sparse first-order vector autoregression: ``x(t + 1) = B x(t)``."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from bids_hopf.basics.arrays import Array
from bids_hopf.connectivity.lasso import select_by_bic
from bids_hopf.signal.bad_frames import without_bad_frames
from bids_hopf.signal.filter_search import resolve_band
from bids_hopf.signal.passband import InputBand
from bids_hopf.signal.regression import prepare

_MIN_PAIRS = 20
_SAMPLES_PER_TERM = 5


@dataclass(frozen=True)
class MvarFit:
    matrix: Array  # (B - I) / TR in 1/s; a row is a target and a column a source
    penalty: Array  # per target, as `alpha` of scikit-learn's Lasso


def fit_mvar(
    series: ArrayLike,
    tr_s: float,
    kept: ArrayLike | None = None,
    *,
    confounds: ArrayLike | None = None,
    input_band: InputBand = "auto",
    censor_bad_frames: bool = True,
) -> MvarFit:
    """One Lasso per target on the detrended, standardised series, its penalty chosen by BIC.

    Only pairs of consecutive kept frames are used. The arguments are those of `fit_hopf`.
    Regression and filtering leave fewer independent samples than frames, and BIC counts those;
    otherwise a filter's smoothness would turn into edges. Unusable regions are NaN.
    """
    if censor_bad_frames:
        series = without_bad_frames(series, tr_s, kept, confounds)
    data = prepare(series, tr_s, kept, confounds)
    pairs = np.flatnonzero(data.kept[:-1] & data.kept[1:])
    if pairs.size < _MIN_PAIRS or not data.usable.any():
        size = data.usable.size
        return MvarFit(np.full((size, size), np.nan), np.full(size, np.nan))
    before, after = (x - x.mean(axis=0) for x in (data.series[pairs], data.series[pairs + 1]))
    passband = resolve_band(data, tr_s, input_band)
    n_effective = pairs.size * data.degrees_of_freedom / data.kept.sum()
    n_effective = max(n_effective * (passband.share_of_spectrum(tr_s) if passband else 1), 5.0)
    weights, penalty = select_by_bic(
        before.T @ before / pairs.size,
        after.T @ before / pairs.size,
        np.maximum(after.var(axis=0), 1e-12),
        float(n_effective),
        int(n_effective / _SAMPLES_PER_TERM),
    )
    return MvarFit(data.per_pair((weights - np.eye(len(weights))) / tr_s), data.per_region(penalty))
