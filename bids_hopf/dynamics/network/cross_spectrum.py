"""The cross-spectrum of a run in a few frequency bins, and what each bin expects of a process.

It is built on the basis of `signal.basis`, so censoring and regression are allowed for exactly.
Its real vectors are paired as a cosine with its sine, which keeps who leads whom.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from bids_hopf.basics.arrays import Array
from bids_hopf.signal.basis import longest, narrow_segments
from bids_hopf.signal.passband import PassBand
from bids_hopf.signal.regression import Prepared
from bids_hopf.signal.spectrum import density_of, median_place

# The cost of a fit grows with the bins. They widen above the knee, where spectra are smooth.
_BINS, _KNEE_HZ = 8, 0.05
_PAIRING_HZ = 0.015  # about a bin's width: to seek a sine further off would blur the bins
_UNPAIRED = 1e-9  # an odd vector out has no sine; its eigenvalue is 0 but for rounding


@dataclass(frozen=True)
class Bin:
    """One range of frequencies.

    Attributes
    ----------
    coefficients : (regions, k), complex
        The observed cross-spectrum is ``coefficients @ coefficients^H``.
    lag_weights : (lags,), complex
        Its expectation is ``M + M^H``, with ``M = sum(lag_weights[lag] * covariance(lag))``.
    one_sided_weights : (lags,), complex
        The same, had censoring left every cosine with its sine.
    count
        The independent real numbers that each region has in the bin.
    """

    coefficients: Array
    lag_weights: Array
    one_sided_weights: Array
    count: float

    @property
    def white_power(self) -> float:
        """Of white noise with variance 1. It is 1 unless the input was filtered."""
        return 2 * float(self.lag_weights[0].real)


def measure_bins(
    data: Prepared, tr_s: float, band_hz: tuple[float, float], passband: PassBand | None
) -> list[Bin]:
    """The bins of ``band_hz`` that hold any data. ``passband`` is the input's earlier filter."""
    size = fft.next_fast_len(2 * longest(data.kept)[1])
    low_hz, high_hz = band_hz[0], min(band_hz[1], 0.5 / tr_s)
    edges_hz = np.geomspace(low_hz + _KNEE_HZ, high_hz + _KNEE_HZ, _BINS + 1) - _KNEE_HZ
    counts, windows = np.zeros(_BINS), np.zeros((_BINS, size))
    coefficients: list[list[Array]] = [[] for _ in range(_BINS)]
    values = data.series[data.kept]
    residuals = values - data.removed @ (data.removed.T @ values)
    for segment in narrow_segments(data.kept, data.removed):
        real = segment.pieces()
        median_hz = median_place(density_of(real, size)) / (size * tr_s)
        inside = (median_hz >= low_hz) & (median_hz <= high_hz)
        real, observed = real[:, inside], segment.coefficients(residuals)[inside]
        frequency_hz, mixtures = _paired(median_hz[inside], real)
        place = np.searchsorted(edges_hz[1:-1], frequency_hz)
        for number in np.unique(place):
            own = mixtures[place == number]
            vectors = own.real @ real + 1j * (own.imag @ real)
            counts[number] += np.sum(np.abs(vectors) ** 2)
            windows[number] += np.sum(np.abs(fft.fft(vectors, size)) ** 2, axis=(0, 1))
            coefficients[number].append(own @ observed)

    fine_hz = fft.fftfreq(size, tr_s)
    if passband:  # its gain is undefined at exactly 0 Hz
        windows *= passband.gain(np.maximum(np.abs(fine_hz), fine_hz[1] / 4), tr_s)
    mirrored = np.roll(windows[:, ::-1], 1, axis=1)
    one_sided = (windows + mirrored) * (1 + np.sign(fine_hz)) / 2
    return [
        Bin(
            coefficients=np.concatenate(coefficients[number]).T / np.sqrt(count),
            lag_weights=_lag_weights(windows[number] / count),
            one_sided_weights=_lag_weights(one_sided[number] / count),
            count=float(count),
        )
        for number, count in enumerate(counts)
        if count
    ]


def _lag_weights(window: Array) -> Array:
    weights = fft.ifft(window)[: window.size // 2]
    weights[0] /= 2  # it counts in both M and M^H
    return weights


def _paired(frequency_hz: Array, pieces: Array) -> tuple[Array, Array]:
    """Half as many complex mixtures that all turn the same way in time, after their frequencies.

    Each stands for two real vectors, so its squared length is 2.
    """
    shifted = np.sum(pieces[..., 1:] @ pieces[..., :-1].mT, axis=0)
    nearby = np.exp(-0.5 * (np.subtract.outer(frequency_hz, frequency_hz) / _PAIRING_HZ) ** 2)
    turning, mixtures = np.linalg.eigh(1j * (shifted - shifted.T) * nearby)
    forwards = mixtures[:, turning > _UNPAIRED]
    mean_hz, narrow = np.linalg.eigh(forwards.conj().T * frequency_hz @ forwards)
    return mean_hz, np.sqrt(2) * (forwards @ narrow).T
