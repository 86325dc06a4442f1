"""The two inner loops that every voxel of every frame passes through."""

import numpy as np
from numba import njit

from bids_hopf.basics.arrays import Array


@njit(cache=True, fastmath=True)
def _spline_weights(position: float, size: int, weights: Array) -> int:
    """Fill in four cubic B-spline weights, and return the first one's index, padded by one."""
    position = min(max(position, 0.0), size - 1.0)
    first = int(position)
    after = position - first
    before = 1 - after
    weights[0] = before**3 / 6
    weights[1] = 2 / 3 - after**2 * (1 + before) / 2
    weights[2] = 2 / 3 - before**2 * (1 + after) / 2
    weights[3] = after**3 / 6
    return first


@njit(cache=True, fastmath=True)
def _sample(padded: Array, voxels: Array) -> Array:
    values = np.empty(voxels.shape[1], np.float32)
    wx, wy, wz = np.empty(4, np.float32), np.empty(4, np.float32), np.empty(4, np.float32)
    for point in range(voxels.shape[1]):
        x = _spline_weights(voxels[0, point], padded.shape[0] - 3, wx)
        y = _spline_weights(voxels[1, point], padded.shape[1] - 3, wy)
        z = _spline_weights(voxels[2, point], padded.shape[2] - 3, wz)
        total = np.float32(0)
        for i in range(4):
            for j in range(4):
                line = np.float32(0)
                for k in range(4):
                    line += wz[k] * padded[np.uint64(x + i), np.uint64(y + j), np.uint64(z + k)]
                total += wx[i] * wy[j] * line
        values[point] = total
    return values


class Spline:
    """A cubic B-spline, as in `scipy.ndimage.map_coordinates` but several times faster.

    Beyond the grid it keeps the edge's value.
    """

    def __init__(self, coefficients: Array) -> None:
        self._padded = np.ascontiguousarray(np.pad(coefficients, (1, 2), "reflect"), np.float32)

    def at(self, voxels: Array) -> Array:
        return _sample(self._padded, np.ascontiguousarray(voxels, dtype=float))


@njit(cache=True, fastmath=True)
def weighted_over_time(frames: Array, rows: Array, filters: Array, choice: Array) -> Array:
    """Each voxel of ``frames[rows]``, summed with the weights ``filters[choice[voxel]]``."""
    values = np.zeros(frames.shape[1], np.float32)
    for tap, row in enumerate(rows):
        for voxel in range(values.size):
            values[voxel] += filters[choice[voxel], tap] * frames[row, voxel]
    return values
