"""The grid of the `spectral` estimator, and the prior on it that a scan's regions share.

A likelihood here is ``(regions, grid points)``, and the grid runs over frequency within damping.
"""

import numpy as np

from bids_hopf.basics.arrays import Array

DAMPING = np.geomspace(0.004, 3.0, 40)  # -a in 1/s: from slower than a run to faster than a frame
LOG_DAMPING = np.log(DAMPING)

# The learned prior. Blurring at every step keeps it smooth, and the steps then settle.
_ITERATIONS = 30
_LOG_DAMPING_BLUR, _FREQUENCY_BLUR_HZ = 0.15, 0.015
_PSEUDO_REGIONS = 3  # the weight of its heavy-tailed share
_USUAL_TOP_HZ = 0.08  # most BOLD rhythms are slower
_FASTEST_SHARED_HZ = 0.12  # none is faster, so such a peak must stand on its own region's evidence

# The averaged prior: Student's t in log damping and in frequency, at each centre and spread.
_DEGREES_OF_FREEDOM = 8
_LOG_DAMPING_CENTRES, _LOG_DAMPING_SPREADS = np.arange(-4.4, 0.3, 0.2), (0.3, 0.45, 0.65, 0.9)
_CENTRES_HZ, _SPREADS_HZ = np.linspace(0, _USUAL_TOP_HZ, 17), (0.005, 0.01, 0.015, 0.025)


def learned_prior(likelihood: Array, frequencies_hz: Array, resolved: float) -> Array:
    """A prior of any smooth shape, fitted to the regions by smoothed EM.

    ``resolved`` is the damping, in 1/s, beyond which the band looks flat.
    """
    n_regions = len(likelihood)
    by_frequency = np.gradient(frequencies_hz) / (1 + (frequencies_hz / _USUAL_TOP_HZ) ** 4)
    by_frequency /= by_frequency.sum()
    blur_damping = _blur(LOG_DAMPING, _LOG_DAMPING_BLUR)
    blur_frequency = _blur(frequencies_hz, _FREQUENCY_BLUR_HZ)
    blur_frequency[frequencies_hz > _FASTEST_SHARED_HZ] = 0
    learned_share = n_regions / (n_regions + _PSEUDO_REGIONS)
    start = _plausibility(DAMPING, resolved)
    prior = np.outer(start / start.sum(), by_frequency).ravel().astype(np.float32)
    for _ in range(_ITERATIONS):
        mass = prior * ((1 / (likelihood @ prior)) @ likelihood) / n_regions
        mass = mass.reshape(DAMPING.size, -1)
        by_damping = mass.sum(axis=1)
        smooth = np.outer(blur_damping @ by_damping, blur_frequency @ mass.sum(axis=0)).ravel()
        # A heavy-tailed share leaves room for the few regions that are unlike the rest.
        tails = _student(LOG_DAMPING - by_damping @ LOG_DAMPING, degrees_of_freedom=4)
        wide = np.outer(tails / tails.sum(), by_frequency).ravel()
        prior = (learned_share * smooth + (1 - learned_share) * wide).astype(np.float32)
    return prior


def averaged_prior(
    likelihood: Array, frequencies_hz: Array, resolved: float, independence: float
) -> Array:
    """Bell-shaped priors, averaged by how well each explains the regions.

    In a narrow band one region says little, and the blur of `learned_prior` would carry it off
    to fast damping. An average also passes the doubt about the prior on to the intervals.
    """
    centres, spreads = np.meshgrid(_LOG_DAMPING_CENTRES, _LOG_DAMPING_SPREADS)
    dampings = _bells(LOG_DAMPING, centres.ravel(), spreads.ravel())
    centres_hz, spreads_hz = np.meshgrid(_CENTRES_HZ, _SPREADS_HZ)
    rhythms = _bells(frequencies_hz, centres_hz.ravel(), spreads_hz.ravel())
    on_grid = likelihood.reshape(-1, DAMPING.size, frequencies_hz.size)
    evidence = independence * np.log(dampings @ (on_grid @ rhythms.T)).sum(axis=0, dtype=float)
    weights = np.exp(evidence - evidence.max())
    weights *= _plausibility(np.exp(centres.reshape(-1, 1)), resolved)
    return (dampings.T @ (weights / weights.sum()) @ rhythms).ravel().astype(np.float32)


def _plausibility(damping: Array, resolved: float) -> Array:
    """Even in log damping, and fading where the band can no longer tell values apart."""
    return 1 / (1 + (damping / resolved) ** 3)


def _student(distance: Array, degrees_of_freedom: float) -> Array:
    return (1 + distance**2 / degrees_of_freedom) ** (-(degrees_of_freedom + 1) / 2)


def _bells(axis: Array, centres: Array, spreads: Array) -> Array:
    """``(bells, axis)``, each summing to 1."""
    distance = (axis - centres[:, None]) / spreads[:, None]
    mass = _student(distance, _DEGREES_OF_FREEDOM) * np.gradient(axis)
    return (mass / mass.sum(axis=1, keepdims=True)).astype(np.float32)


def _blur(axis: Array, width: float) -> Array:
    kernel = np.exp(-0.5 * ((axis[:, None] - axis) / width) ** 2) * np.gradient(axis)[:, None]
    return kernel / kernel.sum(axis=0)
