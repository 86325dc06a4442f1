"""A power spectrum that stays honest under censoring and confound regression.

Fourier coefficients of a series with gaps leak and are correlated. Instead we use an
orthonormal basis of what is left of the series (kept frames, minus the regressors), chosen so
that each vector is as narrow in frequency as it can be. The expected power of a vector under
any stationary process is then a known weighted sum of the process's autocovariance.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy import fft

from bids_hopf.basics.arrays import Array, Mask

# The basis costs the cube of its length, so longer runs are cut into segments.
_SEGMENT_FRAMES = 800
_FINE_PER_LAG = 4  # enough frequencies to follow the edge of a brick wall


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
        return self._each(lambda part: part[inside], self.count[inside])

    def pooled(self, size: int) -> "Spectrum":
        """Average about ``size`` neighbouring bins at a time."""
        return self._each(lambda part: pool(part, size), pool(self.count, size, mean=False))

    def binned(self, bins: Array) -> "Spectrum":
        """Average the neighbours that have the same number in ``bins``."""
        _, starts, sizes = np.unique(bins, return_index=True, return_counts=True)
        count = np.add.reduceat(self.count, starts)
        return self._each(lambda part: (np.add.reduceat(part, starts).T / sizes).T, count)

    def _each(self, change: Callable[[Array], Array], count: Array) -> "Spectrum":
        return Spectrum(
            tr_s=self.tr_s,
            frequency_hz=change(self.frequency_hz),
            power=change(self.power),
            lag_weights=change(self.lag_weights),
            count=count,
        )

    def windows(self) -> tuple[Array, Array]:
        """A fine frequency axis, and each bin's weights on it: ``(fine,)``, ``(bins, fine)``."""
        n_fine = _FINE_PER_LAG * self.lag_weights.shape[1]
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
    series: Array, tr_s: float, kept: Mask, removed: Array, decades: float = 2.0, taper: float = 0.0
) -> Spectrum:
    """Spectrum of the kept frames, outside the span of ``removed``.

    Parameters
    ----------
    series : (frames, regions)
    removed : (kept frames, k)
        Orthonormal columns that were, or are to be, regressed out.
    decades
        How far the spectrum may fall before leakage hides it. More costs a little resolution.
    taper
        The share of the run, at each end, that is faded out. It shows a stop band more deeply,
        but the coefficients are no longer independent.
    """
    frames = np.flatnonzero(kept)
    n_lags = max(int(np.ptp(frames[rows])) for rows in _segments(frames)) + 1
    parts = []
    for vectors in narrow_basis(kept, removed, decades, taper):
        on_time_axis = np.zeros((vectors.shape[1], np.ptp(frames) + 1))
        on_time_axis[:, frames - frames[0]] = vectors.T
        parts.append(((vectors.T @ series[kept]) ** 2, *_describe(on_time_axis, tr_s, n_lags)))
    power, frequency_hz, lag_weights = (np.concatenate(part) for part in zip(*parts, strict=True))
    order = np.argsort(frequency_hz, kind="stable")
    lag_weights = lag_weights[order]
    return Spectrum(
        tr_s,
        frequency_hz=frequency_hz[order],
        power=power[order],
        lag_weights=lag_weights,
        count=lag_weights[:, 0],
    )


def narrow_basis(
    kept: Mask, removed: Array, decades: float = 2.0, taper: float = 0.0
) -> Iterator[Array]:
    """The vectors ``(kept frames, vectors)`` of each segment. See `measure_spectrum`."""
    frames = np.flatnonzero(kept)
    segments = _segments(frames)
    # Regressors span the whole run, so a segment's basis cannot avoid them from the start.
    avoided = removed.tobytes() if len(segments) == 1 else None
    for rows in segments:
        own = frames[rows] - frames[rows[0]]
        narrow = _narrow_vectors(tuple(own.tolist()), avoided, decades)
        vectors = np.zeros((frames.size, narrow.shape[1]))
        vectors[rows] = narrow * _fade(own, taper)[:, None] if taper else narrow
        yield vectors - removed @ (removed.T @ vectors)


def _segments(frames: Array) -> list[Array]:
    """Positions in ``frames``, for stretches of equal duration."""
    span = np.ptp(frames)
    number = (frames - frames[0]) * math.ceil(span / _SEGMENT_FRAMES) // (span + 1)
    return [np.flatnonzero(number == segment) for segment in np.unique(number)]


@lru_cache(maxsize=8)  # uncensored runs of one length, and a long run's segments, share them
def _narrow_vectors(frames: tuple[int, ...], removed: bytes | None, decades: float) -> Array:
    """Eigenvectors of a process whose spectrum falls exponentially: they sort by frequency."""
    decay = decades * np.log(10) / np.pi
    lag = np.arange(frames[-1] + 1)
    autocovariance = (1 - (-1.0) ** lag * 10.0**-decades) / (decay**2 + lag**2)
    covariance = autocovariance[np.abs(np.subtract.outer(frames, frames))]
    if removed is None:
        return np.linalg.eigh(covariance)[1]
    columns = np.frombuffer(removed).reshape(len(frames), -1)
    # Outside the columns it is the same matrix, and along them -1, so that they sort first.
    covariance -= columns @ (columns.T @ covariance)
    covariance -= (covariance @ columns + columns) @ columns.T
    return np.linalg.eigh(covariance)[1][:, columns.shape[1] :]


def _fade(frames: Array, share: float) -> Array:
    """A Tukey window, of mean square 1."""
    position = (frames + 0.5) / (frames[-1] + 1)
    from_end = np.minimum(position, 1 - position)
    window = np.sin(np.pi / 2 * np.minimum(from_end / share, 1)) ** 2
    return window / np.sqrt(np.mean(window**2))


def _describe(vectors: Array, tr_s: float, n_lags: int) -> tuple[Array, Array]:
    """Each vector's median frequency and lag weights."""
    size = fft.next_fast_len(2 * vectors.shape[1], real=True)
    density = np.abs(fft.rfft(vectors, size)) ** 2
    cumulative = np.cumsum(density, axis=1)
    median = (cumulative < cumulative[:, -1:] / 2).sum(axis=1) / (size * tr_s)
    return median, fft.irfft(density, size)[:, :n_lags] * _lag_multiplicity(n_lags)


def _lag_multiplicity(n_lags: int) -> Array:
    return np.where(np.arange(n_lags) == 0, 1.0, 2.0)
