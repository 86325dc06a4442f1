"""The loop of a recursive filter. It runs over regions, and so compiles to vector instructions."""

import numpy as np
from numba import njit

from bids_hopf.basics.arrays import Array


@njit(cache=True, nogil=True, error_model="numpy")
def run_sections(sections: Array, series: Array) -> None:
    """Filter ``(frames, regions)`` in place, forwards and then backwards.

    Each second-order section starts as if its first input had always been there.
    """
    n_frames, n_regions = series.shape
    near, far = np.empty(n_regions), np.empty(n_regions)  # the state, in transposed form II
    for start, stop, step in ((0, n_frames, 1), (n_frames - 1, -1, -1)):
        for section in sections:
            b0, b1, b2 = section[0, 0], section[0, 1], section[0, 2]
            a1, a2 = section[1, 1], section[1, 2]
            steady = (b0 + b1 + b2) / (1 + a1 + a2)
            for j in range(n_regions):
                near[j] = (steady - b0) * series[start, j]
                far[j] = (b2 - a2 * steady) * series[start, j]
            for frame in range(start, stop, step):
                for j in range(n_regions):
                    value = series[frame, j]
                    result = b0 * value + near[j]
                    near[j] = b1 * value - a1 * result + far[j]
                    far[j] = b2 * value - a2 * result
                    series[frame, j] = result
