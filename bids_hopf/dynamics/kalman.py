"""The unscented Kalman filter of one noisy Stuart-Landau oscillator per region.

The state is ``(x, y)`` and only ``x`` is observed. The inner loop runs over regions, so that it
compiles to vector instructions.
"""

import numpy as np
from numba import njit

from bids_hopf.basics.arrays import Array


@njit(cache=True, fastmath=True, error_model="numpy")
def innovations(series: Array, kept: Array, model: Array) -> tuple[Array, Array]:
    """One-step prediction errors and their variances, each ``(kept frames, regions)``.

    The rows of ``model`` are, per region: the flow's growth and saturation over one frame, the
    cosine and sine of its rotation, the state noise variance added before and after the flow,
    and the measurement noise variance.
    """
    n = series.shape[1]
    errors, variances = np.empty((kept.sum(), n)), np.empty((kept.sum(), n))
    state = np.zeros((5, n))
    state[2], state[4] = 1.0, 1.0
    row = 0
    for frame in range(len(series)):
        if kept[frame]:
            for j in range(n):
                x, y, xx, xy, yy = state[0, j], state[1, j], state[2, j], state[3, j], state[4, j]
                error, variance = series[frame, j] - x, xx + model[5, j]
                errors[row, j], variances[row, j] = error, variance
                gain_x, gain_y = xx / variance, xy / variance
                state[0, j], state[1, j] = x + gain_x * error, y + gain_y * error
                state[2, j], state[3, j] = xx - gain_x * xx, xy - gain_x * xy
                state[4, j] = yy - gain_y * xy
            row += 1
        _predict(state[0], state[1], state[2], state[3], state[4], model)
    return errors, variances


@njit(cache=True, fastmath=True, error_model="numpy", inline="always")
def _flow(x: float, y: float, growth: float, saturation: float) -> tuple[float, float]:
    factor = growth / np.sqrt(1.0 + saturation * (x * x + y * y))
    return factor * x, factor * y


@njit(cache=True, fastmath=True, error_model="numpy")
def _predict(x: Array, y: Array, xx: Array, xy: Array, yy: Array, model: Array) -> None:
    """Five sigma points (kappa = 1) through the exact radial flow, then the rotation."""
    for j in range(x.size):
        growth, saturation, noise = model[0, j], model[1, j], model[4, j]
        cos, sin = model[2, j], model[3, j]
        l11 = np.sqrt(3.0 * (xx[j] + noise))
        l21 = 3.0 * xy[j] / l11
        l22 = np.sqrt(max(3.0 * (yy[j] + noise) - l21 * l21, 1e-12))
        x0, y0 = _flow(x[j], y[j], growth, saturation)
        x1, y1 = _flow(x[j] + l11, y[j] + l21, growth, saturation)
        x2, y2 = _flow(x[j] - l11, y[j] - l21, growth, saturation)
        x3, y3 = _flow(x[j], y[j] + l22, growth, saturation)
        x4, y4 = _flow(x[j], y[j] - l22, growth, saturation)
        mx, my = (2 * x0 + x1 + x2 + x3 + x4) / 6, (2 * y0 + y1 + y2 + y3 + y4) / 6
        cxx = (2 * x0 * x0 + x1 * x1 + x2 * x2 + x3 * x3 + x4 * x4) / 6 - mx * mx + noise
        cxy = (2 * x0 * y0 + x1 * y1 + x2 * y2 + x3 * y3 + x4 * y4) / 6 - mx * my
        cyy = (2 * y0 * y0 + y1 * y1 + y2 * y2 + y3 * y3 + y4 * y4) / 6 - my * my + noise
        x[j], y[j] = cos * mx - sin * my, sin * mx + cos * my
        xx[j] = cos * cos * cxx - 2 * cos * sin * cxy + sin * sin * cyy
        xy[j] = cos * sin * (cxx - cyy) + (cos * cos - sin * sin) * cxy
        yy[j] = sin * sin * cxx + 2 * cos * sin * cxy + cos * cos * cyy
