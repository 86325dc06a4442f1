"""The mean spectrum of all regions, and how well each of many filters explains it.

The model is ``gain * (oscillator + noise) + floor``. The floor is what came after the filter:
rounding, its start-up, or regressors that were not filtered themselves.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import fft
from scipy.special import digamma

from bids_hopf.basics.arrays import Array
from bids_hopf.signal.filtering import bridge_gaps
from bids_hopf.signal.regression import Prepared
from bids_hopf.signal.spectrum import Spectrum, measure_spectrum, pool

# Cells and bins end on multiples of 0.01 Hz, as the edges of common filters do.
_CELL_HZ = 0.00125
_BIN_EDGES_HZ = np.r_[np.arange(0, 0.15, 0.005), np.geomspace(0.15, 12, 130)]
_ROUGH_BIN_HZ = 0.015  # wide enough to steady a periodogram, and narrow enough to show a notch
_PEAK_BINS = 5  # the highest are averaged, so that one harmonic is not the peak
# A stop band shows only where little leaks into it, and where the filter's start-up is faded out.
_LEAKAGE_DECADES, _TAPER = 7, 0.15
# Power further under the peak than this is rounding and start-up, and says nothing of the filter.
DEPTH = 1e-4
# In log power. A larger residual, such as a task's harmonic, counts linearly (Huber's loss).
_OUTLYING = 0.5
_DRIFT_HZ = 0.01  # drift and its removal can leave any power under this, so residuals are capped
# Every filter gets a few steps of the fit, and only the most promising get the rest.
_FIRST_STEPS, _LATER_STEPS, _PROMISING = 4, 12, 24
_FIRST_DAMPING, _RELAX, _TIGHTEN = 0.1, 0.3, 10  # its factors after a good and a failed step
_NUDGE = 1e-5  # for derivatives
# The parameters: log scale, log half-width in Hz, centre, log noise, log floor and steepness.
_FLOOR, _STEEPNESS = 4, 5  # their bounds come with each hypothesis
_CENTRE_UNIT_HZ = 0.05  # makes a step in the centre comparable to one in the logarithms
_START = np.array([0.0, np.log(0.04), 0.6, np.log(0.05), 0.0, 1.0])
_LOWER = np.array([-8.0, np.log(0.0005), 0.0, -12.0, 0.0, 1.0])
_UPPER = np.array([8.0, np.log(0.5), 3.0, 3.0, 0.0, 1.0])


@dataclass(frozen=True)
class MeanSpectrum:
    """On bins that all runs of one TR share. A bin that a run leaves empty is NaN."""

    tr_s: float
    log_power: Array  # (bins,), 0 near the peak
    windows: Array  # (bins, cells): each bin's weights on `cell_centres_hz`
    sharpness: float  # the share of a typical region's power that its strongest rhythm holds
    n_runs: int = 1

    @property
    def frequency_hz(self) -> Array:
        edges = np.minimum(_BIN_EDGES_HZ[: self.log_power.size + 1], 0.5 / self.tr_s)
        return (edges[:-1] + edges[1:]) / 2


@dataclass(frozen=True)
class Hypotheses:
    gains: Array  # (hypotheses, cells)
    floors: Array  # (hypotheses, 2): the lowest and the highest, as shares of the peak
    steepest: Array  # the highest power to which the oscillator's spectrum may be raised


@dataclass(frozen=True)
class Explanations:
    """One entry per hypothesis."""

    misfit: Array  # mean squared residual in log power
    floor: Array  # as a share of the peak
    scatter: Array  # the part of the misfit that is only noise from bin to bin


def cell_centres_hz(tr_s: float) -> Array:
    edges = _cell_edges_hz(tr_s)
    return (edges[:-1] + edges[1:]) / 2


def _cell_edges_hz(tr_s: float) -> Array:
    nyquist_hz = 0.5 / tr_s
    return np.r_[np.arange(0, nyquist_hz - _CELL_HZ / 2, _CELL_HZ), nyquist_hz]


def mean_spectrum(data: Prepared, tr_s: float) -> MeanSpectrum:
    spectrum = measure_spectrum(
        data.series, tr_s, data.kept, data.removed, _LEAKAGE_DECADES, _TAPER
    )
    n_bins = int(np.searchsorted(_BIN_EDGES_HZ, 0.5 / tr_s))
    bins = np.searchsorted(_BIN_EDGES_HZ[1:n_bins], spectrum.frequency_hz, side="right")
    spectrum = spectrum.binned(bins)
    fine_hz, weights = spectrum.windows()
    # Each fine frequency's weight is spread over its own width, and gathered into the cells.
    ends_hz, cell_edges = np.r_[0, fine_hz + fine_hz[0]], _cell_edges_hz(tr_s)
    totals = np.pad(np.cumsum(weights, axis=1), ((0, 0), (1, 0)))
    in_cells = np.diff([np.interp(cell_edges, ends_hz, total) for total in totals])
    # A geometric mean, since a filter shapes every region. An arithmetic one would make a band
    # with cliffs out of the regions' several sharp rhythms. Few coefficients bias it low.
    half_count = np.bincount(bins)[np.unique(bins)] / 2
    mean_log = np.log(spectrum.power + np.finfo(float).tiny).mean(axis=1)
    power = np.exp(mean_log - digamma(half_count)) * half_count
    filled = np.unique(bins)
    log_power, windows = np.full(n_bins, np.nan), np.full((n_bins, cell_edges.size - 1), np.nan)
    peak = np.sort(power)[-_PEAK_BINS:].mean()
    log_power[filled], windows[filled] = np.log(power / peak + DEPTH), in_cells
    return MeanSpectrum(
        tr_s=tr_s, log_power=log_power, windows=windows, sharpness=_sharpness(spectrum)
    )


def _sharpness(spectrum: Spectrum) -> float:
    energy = spectrum.power * spectrum.count[:, None]
    in_two_bins = energy[:-1] + energy[1:]
    return float(np.median(in_two_bins.max(axis=0) / energy.sum(axis=0)))


def rough_range(data: Prepared, tr_s: float) -> float:
    """The highest mean power over the lowest, from a periodogram: quick, but gaps blur it."""
    bridged = bridge_gaps(data.series, data.kept)
    power = np.mean(np.abs(fft.rfft(bridged.T * np.hanning(len(bridged)))) ** 2, axis=0)
    power = power[fft.rfftfreq(len(bridged), tr_s) >= _DRIFT_HZ]
    coarse = pool(power, max(1, round(_ROUGH_BIN_HZ * len(bridged) * tr_s)))
    return float(coarse.max() / coarse.min())


def typical_spectra(spectra: Sequence[MeanSpectrum]) -> list[MeanSpectrum]:
    """The median of the runs of each TR, which a few odd runs cannot move."""
    typical = []
    for tr_s in sorted({spectrum.tr_s for spectrum in spectra}):
        alike = [spectrum for spectrum in spectra if spectrum.tr_s == tr_s]
        log_power = np.ma.masked_invalid([spectrum.log_power for spectrum in alike])
        windows = np.ma.masked_invalid([spectrum.windows for spectrum in alike])
        median = np.ma.median(log_power, axis=0).filled(np.nan)
        mean_windows = windows.mean(axis=0).filled(np.nan)
        typical.append(
            MeanSpectrum(
                tr_s=tr_s,
                log_power=median,
                windows=mean_windows,
                sharpness=float(np.median([spectrum.sharpness for spectrum in alike])),
                n_runs=len(alike),
            )
        )
    return typical


def explain(spectrum: MeanSpectrum, hypotheses: Hypotheses) -> Explanations:
    """Fit the model under each hypothesis."""
    gains = hypotheses.gains
    filled = np.isfinite(spectrum.log_power)
    observed = spectrum.log_power[filled]
    angle = 2 * np.pi * spectrum.frequency_hz[filled] * spectrum.tr_s
    passed = gains @ spectrum.windows[filled].T
    lower, parameters, upper = (np.tile(row, (len(gains), 1)) for row in (_LOWER, _START, _UPPER))
    lower[:, _FLOOR], upper[:, _FLOOR] = np.log(hypotheses.floors).T
    upper[:, _STEEPNESS] = hypotheses.steepest
    parameters[:, _FLOOR] = np.clip(observed.min() - 1, lower[:, _FLOOR], upper[:, _FLOOR])
    bounds = np.array([lower, upper])
    model = _Model(observed=observed, angle=angle, tr_s=spectrum.tr_s)

    parameters = model.improve(parameters, passed, bounds, _FIRST_STEPS)
    best = np.argsort(_loss(model.residuals(parameters, passed)), kind="stable")[:_PROMISING]
    parameters[best] = model.improve(parameters[best], passed[best], bounds[:, best], _LATER_STEPS)
    residuals = model.residuals(parameters, passed)
    return Explanations(
        misfit=_loss(residuals),
        floor=np.exp(parameters[:, _FLOOR]),
        # For normal noise, the median change between neighbours is about its SD.
        scatter=np.median(np.abs(np.diff(residuals)), axis=1) ** 2,
    )


def _loss(residuals: Array) -> Array:
    size = np.abs(residuals)
    inner = np.minimum(size, _OUTLYING)
    return (inner * (2 * size - inner)).sum(axis=-1) / size.shape[-1]


@dataclass(frozen=True)
class _Model:
    observed: Array
    angle: Array  # of each bin, in radians per frame
    tr_s: float

    def residuals(self, parameters: Array, passed: Array) -> Array:
        """``(..., filters, bins)`` from ``(..., filters, 6)``."""
        scale, width, centre, noise, floor, steepness = (
            parameters[..., column, None] for column in range(_START.size)
        )
        spread = np.cosh(2 * np.pi * np.exp(width) * self.tr_s) - 1
        turn = 2 * np.pi * centre * _CENTRE_UNIT_HZ * self.tr_s
        along = spread + 1 - np.cos(self.angle) * np.cos(turn)
        across = np.sin(self.angle) * np.sin(turn)
        oscillator = 2 * spread * along / (along**2 - across**2)  # its two peaks, at +/- turn
        before = np.exp(scale) * (oscillator**steepness + np.exp(noise))
        residuals = self.observed - np.log(passed * before + np.exp(floor) + DEPTH)
        drift = residuals[..., : np.searchsorted(self.angle, 2 * np.pi * _DRIFT_HZ * self.tr_s)]
        np.minimum(np.maximum(drift, -2 * _OUTLYING), _OUTLYING, out=drift)
        return residuals

    def improve(self, parameters: Array, passed: Array, bounds: Array, n_steps: int) -> Array:
        """Levenberg-Marquardt steps, for all filters at once."""
        lower, upper = bounds
        identity = np.eye(_START.size)
        nudges = _NUDGE * identity[:, None]
        damping = np.full((len(parameters), 1, 1), _FIRST_DAMPING)
        residuals = self.residuals(parameters, passed)
        loss = _loss(residuals)
        for _ in range(n_steps):
            nudged = self.residuals(parameters + nudges, passed)
            slopes = ((residuals - nudged) / _NUDGE).swapaxes(0, 1)
            weights = _OUTLYING / np.maximum(np.abs(residuals), _OUTLYING)
            pull = slopes @ (weights * residuals)[..., None]
            # A parameter that is pulled against its bound takes no part in the step.
            held = np.where(pull[..., 0] > 0, parameters >= upper, parameters <= lower)
            slopes[held], pull[held] = 0, 0
            curvature = (slopes * weights[:, None]) @ slopes.mT
            step = np.linalg.solve(curvature + damping * identity, pull)[..., 0]
            trial = np.minimum(np.maximum(parameters + step, lower), upper)
            trial_residuals = self.residuals(trial, passed)
            trial_loss = _loss(trial_residuals)
            better = (trial_loss < loss)[:, None]
            parameters = np.where(better, trial, parameters)
            residuals = np.where(better, trial_residuals, residuals)
            loss = np.fmin(trial_loss, loss)
            damping *= np.where(better[..., None], _RELAX, _TIGHTEN)
        return parameters
