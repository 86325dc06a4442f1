"""How much a scan's regions have in common, beyond what chance gives series as smooth as theirs."""

import numpy as np
from scipy import fft

from bids_hopf.basics.arrays import Array
from bids_hopf.signal.regression import Prepared


def shared_variance(data: Prepared) -> float:
    """The mean squared correlation between two regions, less its value by chance."""
    return _excess(data.series[data.kept], data.degrees_of_freedom)


def independence(data: Prepared) -> float:
    """The effective share of independent regions: powers correlate as the square of the signals.

    Regions may share only their slow drift, or only their fast changes, so the worse counts.
    """
    changes = np.diff(data.series[data.kept], axis=0)
    shared = max(shared_variance(data), _excess(changes, data.degrees_of_freedom))
    return 1 / (1 + (data.series.shape[1] - 1) * shared)


def _excess(values: Array, degrees_of_freedom: int) -> float:
    n_frames, n_regions = values.shape
    if n_regions < 2:
        return 0.0
    unit = values / np.linalg.norm(values, axis=0)
    mean_square = (np.sum((unit.T @ unit) ** 2) - n_regions) / (n_regions * (n_regions - 1))
    # Bartlett's formula: by chance it is the product of two regions' spectra, summed.
    shares = np.abs(fft.fft(unit, axis=0)) ** 2 / n_frames
    products = np.sum(shares.sum(axis=1) ** 2) - np.sum(shares**2)
    chance = products / (n_regions * (n_regions - 1)) * n_frames / degrees_of_freedom
    return float(max(mean_square - chance, 0))
