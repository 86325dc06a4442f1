"""The `spectral` estimator: a damped oscillator's autocovariance, fitted by likelihood.

Below the bifurcation the autocovariance is ``exp(a|t|) cos(w t)``, plus white measurement noise.
The likelihood of every region at every point of an (a, frequency) grid is one matrix product.
The regions of a scan share their noise level and a smooth prior, both learned from the scan.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import chdtri

from bids_hopf.basics.arrays import Array
from bids_hopf.dynamics.priors import DAMPING, LOG_DAMPING, averaged_prior, learned_prior
from bids_hopf.signal.spectrum import Spectrum, pool

# Noise variance over the oscillator's. Real scans barely separate noise from damping, and
# letting the level float costs reliability, so it moves only on strong evidence.
_NOISE_LEVELS = (0.0, 0.04, 0.1, 0.2, 0.36, 0.6, 1.0, 2.0)
_USUAL_NOISE = 0.1
_EVIDENCE_TO_MOVE = 4.0
_NARROW_BAND_HZ = 0.2  # a band that ends under this tells too little to learn a prior of any shape
_DOUBT_OF_DEPENDENCE = 4  # a power: real regions share the model's misfit, and not only noise
# The grid's frequencies are closer where rhythms are common.
_FINE_UP_TO_HZ, _FINE_STEP_HZ, _COARSE_STEP_HZ = 0.1, 0.0025, 0.005
_RESOLVED_PER_HZ = 4  # damping, in 1/s, of this many times a band's width looks flat within it
_NEGLIGIBLE = 40  # exp(-40) counts as 0; smaller numbers slow float32 arithmetic
_FORGOTTEN = 22  # an autocovariance of exp(-22) is lost in float32's rounding of the sum
_LEAST_POWER = 1e-6  # under it, an expected power is rounding error
_GAIN_OVER_NOISE = chdtri(3, 0.05) / 2  # damping, frequency, and the search over frequency
_BOUND_POINTS = 2  # at each end of the grid
_COEFFICIENTS_PER_MISFIT_BIN, _LEAST_MISFIT_BINS = 8, 5
_FITTED_PARAMETERS = 2.5  # the scale is free; a and frequency are partly held by the prior


@dataclass(frozen=True)
class SpectralFit:
    a: Array
    a_low: Array
    a_high: Array
    frequency_hz: Array
    noise_ratio: float
    expected_power: Array  # (bins, regions)
    like_noise: Array
    at_bound: Array


@dataclass(frozen=True)
class _Inference:
    """At one noise level."""

    evidence: float  # the scan's log likelihood, under the prior
    peak: Array  # (regions,): each one's highest log likelihood
    likelihood: Array  # (regions, grid points), relative to the peak
    prior: Array


def fit_spectrum(
    spectrum: Spectrum, band_hz: tuple[float, float], independence: float = 1.0
) -> SpectralFit:
    """Posterior means and 95% intervals.

    ``independence`` is the effective share of independent regions, which discounts the evidence
    that they give together about the noise level.
    """
    fine = np.arange(0, _FINE_UP_TO_HZ, _FINE_STEP_HZ)
    coarse = np.arange(_FINE_UP_TO_HZ, band_hz[1] + _COARSE_STEP_HZ, _COARSE_STEP_HZ)
    frequencies = np.r_[fine, coarse]
    frequencies = frequencies[frequencies <= min(band_hz[1], 0.5 / spectrum.tr_s)]
    oscillators = _oscillator_power(spectrum, frequencies, band_hz[0])
    white = spectrum.lag_weights[:, 0].astype(np.float32)
    resolved = _RESOLVED_PER_HZ * (band_hz[1] - band_hz[0])

    @cache
    def infer(level: int) -> _Inference:
        likelihood = _log_likelihood(spectrum, oscillators + _NOISE_LEVELS[level] * white)
        peak = likelihood.max(axis=1)
        likelihood -= peak[:, None]
        np.exp(np.maximum(likelihood, -_NEGLIGIBLE, out=likelihood), out=likelihood)
        if is_narrow(band_hz):
            prior = averaged_prior(likelihood, frequencies, resolved, independence)
        else:
            prior = learned_prior(likelihood, frequencies, resolved)
        evidence = np.sum(np.log(likelihood @ prior) + peak, dtype=float)
        return _Inference(evidence=evidence, peak=peak, likelihood=likelihood, prior=prior)

    usual = level = _NOISE_LEVELS.index(_USUAL_NOISE)
    for step in (1, -1):
        while level + step in range(len(_NOISE_LEVELS)):
            if infer(level + step).evidence <= infer(level).evidence:
                break
            level += step
    gain = infer(level).evidence - infer(usual).evidence
    if independence**_DOUBT_OF_DEPENDENCE * gain < _EVIDENCE_TO_MOVE:
        level = usual
    chosen = infer(level)
    posterior = chosen.likelihood * chosen.prior / (chosen.likelihood @ chosen.prior)[:, None]

    shape = (posterior @ oscillators + _NOISE_LEVELS[level] * white).T
    scale = np.average(spectrum.power / shape, axis=0, weights=spectrum.count)
    joint = posterior.reshape(-1, DAMPING.size, frequencies.size).astype(float)
    damping = joint.sum(axis=2)
    mode = damping.argmax(axis=1)
    gain_over_noise = chosen.peak - _log_likelihood(spectrum, white[None])[:, 0]
    return SpectralFit(
        # Averaged as a decay, so that the unresolved fast tail cannot dominate.
        a=resolved * np.log(damping @ np.exp(-DAMPING / resolved)),
        a_low=-_damping_quantile(damping, 0.975),
        a_high=-_damping_quantile(damping, 0.025),
        frequency_hz=joint.sum(axis=1) @ frequencies,
        noise_ratio=_NOISE_LEVELS[level],
        expected_power=shape * scale,
        like_noise=gain_over_noise < _GAIN_OVER_NOISE,
        at_bound=(mode < _BOUND_POINTS) | (mode >= DAMPING.size - _BOUND_POINTS),
    )


def is_narrow(band_hz: tuple[float, float]) -> bool:
    return band_hz[1] < _NARROW_BAND_HZ


def reduced_chi2(spectrum: Spectrum, expected_power: Array) -> Array:
    """Pearson misfit per degree of freedom: near 1 when the model holds.

    Bins hold a fixed number of coefficients, so a given mismatch in shape scores the same in a
    short run and a long one.
    """
    size = max(1, round(_COEFFICIENTS_PER_MISFIT_BIN / spectrum.count.mean()))
    size = min(size, max(1, spectrum.count.size // _LEAST_MISFIT_BINS))
    ratio = pool(spectrum.power / expected_power, size)
    count = pool(spectrum.count, size, mean=False)
    return count @ (ratio - 1) ** 2 / 2 / max(len(count) - _FITTED_PARAMETERS, 1)


def _oscillator_power(spectrum: Spectrum, frequencies: Array, low_hz: float) -> Array:
    """Expected power ``(grid points, bins)``, at unit variance above ``low_hz``.

    Counting slower power would let a peak outside the band pass any amount of noise as "usual".
    """
    lags_s = spectrum.lags_s
    waves = np.cos(2 * np.pi * frequencies[:, None] * lags_s).astype(np.float32)
    width_hz = DAMPING[:, None] / (2 * np.pi)
    slow = np.arctan((frequencies + low_hz) / width_hz) - np.arctan(
        (frequencies - low_hz) / width_hz
    )
    weights = np.ascontiguousarray(spectrum.lag_weights.T, dtype=np.float32)
    power = np.empty((DAMPING.size, frequencies.size, weights.shape[1]), dtype=np.float32)
    for damping, own in zip(DAMPING, power, strict=True):
        decay = np.exp(-damping * lags_s[damping * lags_s < _FORGOTTEN]).astype(np.float32)
        np.matmul(waves[:, : decay.size] * decay, weights[: decay.size], out=own)
    power = np.maximum(power, _LEAST_POWER) / (1 - slow / np.pi).astype(np.float32)[..., None]
    return power.reshape(-1, weights.shape[1])


def _log_likelihood(spectrum: Spectrum, shapes: Array) -> Array:
    """``(regions, shapes)``, with each region's scale at its best value."""
    count = spectrum.count.astype(np.float32)
    scale = (spectrum.power.T * count / count.sum()).astype(np.float32) @ (1 / shapes).T
    # In place: a fresh array of this size costs more than the arithmetic does.
    value = np.log(scale, out=scale)
    value *= -0.5 * count.sum()
    value -= 0.5 * (np.log(shapes) @ count)
    return value


def _damping_quantile(posterior: Array, level: float) -> Array:
    """Each grid point's mass is spread over its cell."""
    cumulative = np.cumsum(posterior, axis=1)
    cell = (cumulative < level).sum(axis=1)
    rows = np.arange(len(cell))
    excess = (cumulative[rows, cell] - level) / posterior[rows, cell]
    return np.exp(LOG_DAMPING[cell] + (0.5 - excess) * (LOG_DAMPING[1] - LOG_DAMPING[0]))
