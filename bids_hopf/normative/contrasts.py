"""The best linear test of a shift in one network or one region, given how regions covary.

Healthy people differ in broad patterns: the whole brain, whole networks, neighbouring regions.
Discounting those patterns makes a local change stand out.
"""

import numpy as np
from scipy.optimize import nnls

from bids_hopf.basics.arrays import Array
from bids_hopf.basics.regions import Regions

# Up to 50 controls only the smooth model is used; by 450 the sample has half the say.
_SMOOTH_WEIGHT, _SAMPLE_FREE = 400, 50


def regional_precision(
    z: Array, weight: Array, regions: Regions, distance_scale_mm: float
) -> Array:
    """Inverse covariance of regional z-scores, shrunk to a model of a few smooth patterns."""
    known = np.isfinite(z) * np.sqrt(weight)[:, None]
    values, overlap = np.nan_to_num(z) * known, known.T @ known
    kernels = [np.ones_like(overlap), 1.0 * regions.membership @ regions.membership.T]
    if regions.coordinates_mm is not None:
        # Mirrored, because homologous regions covary like neighbours.
        folded = np.column_stack(
            [np.abs(regions.coordinates_mm[:, 0]), regions.coordinates_mm[:, 1:]]
        )
        distance = np.linalg.norm(folded[:, None] - folded, axis=2)
        kernels.append(np.nan_to_num(np.exp(-2 * distance / distance_scale_mm)))
    kernels.append(np.eye(len(overlap)))
    products = values.T @ values
    flat = np.array(kernels).reshape(len(kernels), -1)
    normal = (flat * overlap.ravel()) @ flat.T
    root = np.linalg.cholesky(normal + 1e-6 * (1 + normal.max()) * np.eye(len(flat))).T
    shares = nnls(root, np.linalg.solve(root.T, flat @ products.ravel()))[0]
    shares[-1] = max(shares[-1], 0.05 * shares.sum(), 1e-3)
    trust = 1 - _SMOOTH_WEIGHT / (_SMOOTH_WEIGHT + max(weight.sum() - _SAMPLE_FREE, 0))
    smooth = (shares @ flat).reshape(overlap.shape)
    return np.linalg.inv((1 - trust) * smooth + trust * products / weight.sum())


def shift_z(z: Array, precision: Array, sets: Array) -> tuple[Array, Array]:
    """z-scores of a shift in each set ``(sessions, sets)`` and in each region alone.

    Missing regions are marginalised out, and give NaN.
    """
    by_set, by_region = np.empty((len(z), sets.shape[1])), np.empty(z.shape)
    patterns: dict[bytes, list[int]] = {}
    for row, missing in enumerate(np.isnan(z)):
        patterns.setdefault(missing.tobytes(), []).append(row)
    for rows in patterns.values():
        missing = np.isnan(z[rows[0]])
        cross = precision[missing]
        marginal = precision - cross.T @ np.linalg.solve(cross[:, missing], cross)
        observed = sets * ~missing[:, None]
        pull = np.nan_to_num(z[rows]) @ marginal
        variance = np.sum(observed * (marginal @ observed), axis=0)
        by_set[rows] = pull @ observed / np.sqrt(np.where(observed.any(axis=0), variance, np.nan))
        by_region[rows] = pull / np.sqrt(np.where(missing, np.nan, np.diag(marginal)))
    return by_set, by_region
