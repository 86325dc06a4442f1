"""Effective connectivity as it is usually fitted, in plain SciPy.

Every region has a = -0.02 and 0.05 Hz. The weights follow the errors of the correlations, and of
the covariances at a lag of 2 s, in series filtered to 0.008-0.08 Hz.
"""

import numpy as np
from scipy import linalg, signal

A, FREQUENCY_HZ, BAND_HZ, LAG_S = -0.02, 0.05, (0.008, 0.08), 2.0
CORRELATION_RATE, LAGGED_RATE, LARGEST_WEIGHT = 0.0004, 0.0001, 0.2
CHECK_EVERY, LEAST_GAIN = 100, 0.001


def observed_moments(series, tr_s, lag):
    sections = signal.butter(2, BAND_HZ, "bandpass", fs=1 / tr_s, output="sos")
    slow = signal.sosfiltfilt(sections, signal.detrend(series, axis=0), axis=0)
    slow = (slow - slow.mean(axis=0)) / slow.std(axis=0)
    return slow.T @ slow / len(slow), slow[lag:].T @ slow[:-lag] / (len(slow) - lag)


def model_moments(weights, lag_s):
    size = len(weights)
    decay = np.diag(A - weights.sum(axis=1)) + weights
    rotation = 2 * np.pi * FREQUENCY_HZ * np.eye(size)
    jacobian = np.block([[decay, -rotation], [rotation, decay]])
    covariance = linalg.solve_continuous_lyapunov(jacobian, -np.eye(2 * size))
    lagged = linalg.expm(jacobian * lag_s) @ covariance
    sd = np.sqrt(covariance.diagonal()[:size])
    return covariance[:size, :size] / np.outer(sd, sd), lagged[:size, :size] / np.outer(sd, sd)


def fit_plainly(series, tr_s, connectome, most_steps=5000):
    """The weights, and the steps taken."""
    lag = round(LAG_S / tr_s)
    correlation, lagged = observed_moments(series, tr_s, lag)
    weights, last_error = LARGEST_WEIGHT * connectome / connectome.max(), np.inf
    for step in range(1, most_steps + 1):
        own_correlation, own_lagged = model_moments(weights, lag * tr_s)
        errors = correlation - own_correlation, lagged - own_lagged
        if step % CHECK_EVERY == 0:
            error = sum(np.mean(part**2) for part in errors)
            if error > (1 - LEAST_GAIN) * last_error:
                break
            last_error = error
        weights = weights + (connectome > 0) * (
            CORRELATION_RATE * errors[0] + LAGGED_RATE * errors[1]
        )
        weights = np.maximum(weights, 0)
        weights *= LARGEST_WEIGHT / weights.max()
    return weights, step
