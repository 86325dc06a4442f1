"""A power spectrum that stays honest under censoring and confound regression.

Fourier coefficients of a series with gaps leak and are correlated. Instead we use an
orthonormal basis of what is left of the series (kept frames, minus the regressors), chosen so
that each vector is as narrow in frequency as it can be. The expected power of a vector under
any stationary process is then a known weighted sum of the process's autocovariance.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy import fft, linalg

from bids_hopf.basics.arrays import Array, Mask

# The basis costs the cube of its length, so longer runs are cut into segments.
_SEGMENT_FRAMES = 800


@dataclass(frozen=True)
class Spectrum:
    """Power in bins of rising frequency. White noise of variance 1 has power near 1."""

    tr_s: float
    frequency_hz: Array  # (bins,)
    power: Array  # (bins, regions)
    lag_weights: Array  # (bins, lags): expected power = lag_weights @ autocovariance
    count: Array  # (bins,) independent coefficients behind each bin

    @property
    def lags_s(self) -> Array:
        return np.arange(self.lag_weights.shape[1]) * self.tr_s

    def within(self, low_hz: float, high_hz: float) -> "Spectrum":
        inside = (self.frequency_hz >= low_hz) & (self.frequency_hz <= high_hz)
        parts = (self.frequency_hz, self.power, self.lag_weights, self.count)
        return Spectrum(self.tr_s, *(part[inside] for part in parts))

    def pooled(self, size: int) -> "Spectrum":
        """Average about ``size`` neighbouring bins at a time."""
        means = [pool(part, size) for part in (self.frequency_hz, self.power, self.lag_weights)]
        return Spectrum(self.tr_s, *[*means, pool(self.count, size, mean=False)])

    def windows(self) -> tuple[Array, Array]:
        """A fine frequency axis, and each bin's weights on it: ``(fine,)``, ``(bins, fine)``."""
        n_fine = 4 * self.lag_weights.shape[1]
        weights = fft.dct(self.lag_weights / _lag_multiplicity(self.lags_s.size), 3, n_fine)
        return (np.arange(n_fine) + 0.5) / (2 * n_fine * self.tr_s), np.maximum(weights, 0) / n_fine

    def through(self, gain: Callable[[Array], Array]) -> "Spectrum":
        """The same power, with lag weights for the process as it was before a filter."""
        fine_hz, weights = self.windows()
        n_lags = 2 * self.lag_weights.shape[1]
        lag_weights = fft.dct(weights * gain(fine_hz), 2)[:, :n_lags] / 2
        return replace(self, lag_weights=lag_weights * _lag_multiplicity(n_lags))


def pool(values: Array, size: int, mean: bool = True) -> Array:
    """Mean or sum over near-equal groups of about ``size`` rows."""
    edges = np.linspace(0, len(values), max(len(values) // size, 1) + 1).round().astype(int)
    sums = np.add.reduceat(values, edges[:-1], axis=0)
    return (sums.T / np.diff(edges)).T if mean else sums


def measure_spectrum(
    series: Array, tr_s: float, kept: Mask, removed: Array, decades: float = 2.0
) -> Spectrum:
    """Spectrum of the kept frames, outside the span of ``removed``.

    Parameters
    ----------
    series : (frames, regions)
    removed : (kept frames, k)
        Orthonormal columns that were, or are to be, regressed out.
    decades
        How far the spectrum may fall before leakage hides it. More costs a little resolution.
    """
    frames = np.flatnonzero(kept)
    segment = (frames - frames[0]) * -(-np.ptp(frames) // _SEGMENT_FRAMES) // (np.ptp(frames) + 1)
    whole = segment[-1] == 0
    n_lags = max(np.ptp(frames[segment == s]) for s in np.unique(segment)) + 1
    parts = []
    for rows in (np.flatnonzero(segment == s) for s in np.unique(segment)):
        vectors = np.zeros((frames.size, rows.size - removed.shape[1] * whole))
        own = tuple((frames[rows] - frames[rows[0]]).tolist())
        vectors[rows] = _narrow_vectors(own, removed.tobytes() if whole else None, decades)
        vectors -= removed @ (removed.T @ vectors)
        on_time_axis = np.zeros((vectors.shape[1], np.ptp(frames) + 1))
        on_time_axis[:, frames - frames[0]] = vectors.T
        parts.append(((vectors.T @ series[kept]) ** 2, *_describe(on_time_axis, tr_s, n_lags)))
    power, frequency_hz, lag_weights = (np.concatenate(part) for part in zip(*parts, strict=True))
    order = np.argsort(frequency_hz, kind="stable")
    lag_weights = lag_weights[order]
    return Spectrum(tr_s, frequency_hz[order], power[order], lag_weights, lag_weights[:, 0])


@lru_cache(maxsize=4)  # uncensored runs of one length, and a long run's segments, share them
def _narrow_vectors(frames: tuple[int, ...], removed: bytes | None, decades: float) -> Array:
    """Eigenvectors of a process whose spectrum falls exponentially: they sort by frequency."""
    decay = decades * np.log(10) / np.pi
    lag = np.arange(frames[-1] + 1)
    autocovariance = (1 - (-1.0) ** lag * 10.0**-decades) / (decay**2 + lag**2)
    covariance = autocovariance[np.abs(np.subtract.outer(frames, frames))]
    if removed is None:
        return np.linalg.eigh(covariance)[1]
    columns = np.frombuffer(removed).reshape(len(frames), -1)
    rest = linalg.qr(columns)[0][:, columns.shape[1] :]
    return rest @ np.linalg.eigh(rest.T @ covariance @ rest)[1]


def _describe(vectors: Array, tr_s: float, n_lags: int) -> tuple[Array, Array]:
    """Each vector's median frequency and lag weights."""
    size = fft.next_fast_len(2 * vectors.shape[1], real=True)
    density = np.abs(fft.rfft(vectors, size)) ** 2
    cumulative = np.cumsum(density, axis=1)
    median = (cumulative < cumulative[:, -1:] / 2).sum(axis=1) / (size * tr_s)
    return median, fft.irfft(density, size)[:, :n_lags] * _lag_multiplicity(n_lags)


def _lag_multiplicity(n_lags: int) -> Array:
    return np.where(np.arange(n_lags) == 0, 1.0, 2.0)
