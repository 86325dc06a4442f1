"""Pearson, shrunk and partial correlation. Leading axes are batches."""

import numpy as np

from bids_hopf.basics.arrays import Array

_LEAST_SHRINKAGE = 1e-6  # keeps the matrix invertible
_LEAST_DISTANCE = 1e-12  # from the identity, which is divided by


def _standardised(series: Array) -> Array:
    centred = series - series.mean(axis=-2, keepdims=True)
    return centred / centred.std(axis=-2, keepdims=True)


def pearson(series: Array) -> Array:
    """``(..., frames, regions)`` to ``(..., regions, regions)``."""
    scores = _standardised(series)
    return scores.mT @ scores / series.shape[-2]


def shrunk_correlation(series: Array) -> Array:
    """The Ledoit-Wolf estimate, which can be inverted with fewer frames than regions."""
    n_frames, n_regions = series.shape[-2:]
    sample = pearson(series)
    size = np.sum(sample**2, axis=(-2, -1))
    fourth = np.mean(np.sum(_standardised(series) ** 2, axis=-1) ** 2, axis=-1)
    distance = np.maximum(size - n_regions, _LEAST_DISTANCE)
    shrinkage = np.clip((fourth - size) / n_frames / distance, _LEAST_SHRINKAGE, 1)[..., None, None]
    return (1 - shrinkage) * sample + shrinkage * np.eye(n_regions, dtype=sample.dtype)


def partial_correlation(correlation: Array) -> Array:
    precision = np.linalg.inv(correlation)
    scale = np.diagonal(precision, axis1=-2, axis2=-1) ** -0.5
    partial = -precision * scale[..., None] * scale[..., None, :]
    diagonal = np.eye(correlation.shape[-1], dtype=bool)
    return np.where(diagonal, 1, (partial + partial.mT) / 2)
