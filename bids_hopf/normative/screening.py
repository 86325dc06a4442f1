"""Finding the controls who lie so far from the others that they would distort the norms."""

import numpy as np

from bids_hopf.basics.arrays import Array, Mask
from bids_hopf.normative.adjustment import Adjustment
from bids_hopf.normative.connectomes import unlikeness
from bids_hopf.normative.layout import Layout
from bids_hopf.normative.norm import Norm
from bids_hopf.normative.robust import median_and_spread
from bids_hopf.normative.sessions import Sessions
from bids_hopf.statistics.means import row_means

_SUSPECT_SD = 3  # robust SDs
_MOST_SUSPECTS = 1 / 3  # more than this share are a part of the cohort, not accidents
_FAR_Z = 5  # a healthy person lies this far out about once in a million
# A dozen controls can hardly ever give that much certainty, so a gross distance needs less.
_GROSS_SD, _FAR_Z_IF_GROSS = 6, 3.7


def far_from_the_others(controls: Sessions, layout: Layout) -> Mask:
    """Suspects are named by the median, then judged by a norm of everyone else.

    So two bad scans cannot hide each other, and age, site or a short scan explain what they can.
    """
    values = _overviews(controls, layout)
    median, spread = median_and_spread(values)
    robust_z = np.nan_to_num(np.abs(values - median) / spread)
    furthest = robust_z.max(axis=1)
    suspect = furthest > max(_SUSPECT_SD, np.quantile(furthest, 1 - _MOST_SUSPECTS))
    limits = np.where(robust_z[suspect] > _GROSS_SD, _FAR_Z_IF_GROSS, _FAR_Z)
    far = np.zeros(len(controls), dtype=bool)
    if suspect.any():
        others = controls[~suspect]
        adjustment = Adjustment.fit(others)
        known, judged = (adjustment.rows_with_length(part) for part in (others, controls[suspect]))
        for column, limit in zip(values.T[..., None], limits.T, strict=True):
            z = Norm.fit(known, column[~suspect]).z(judged, column[suspect])
            far[suspect] |= np.abs(z[:, 0]) > limit
    return far


def _overviews(controls: Sessions, layout: Layout) -> Array:
    """``(sessions, overviews)``: each feature's level and scatter, and the connectome's fit."""
    features = controls.features.transpose(0, 2, 1)
    residuals = features - row_means(features.T).T
    level = row_means(residuals)
    scatter = np.cbrt(row_means((residuals - level[..., None]) ** 2))
    overviews = [level, scatter]
    if layout.connectome:
        template = row_means(controls.patterns.T)
        unlike = [unlikeness(one.connectome.pattern, template) for one in controls]
        overviews.append(np.array(unlike)[:, None])
    values = np.hstack(overviews)
    return values[:, np.isfinite(values).any(axis=0)]
