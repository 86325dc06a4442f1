"""Phase-locking value."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from bids_hopf.basics.arrays import Array, Mask
from bids_hopf.settings import Estimation
from bids_hopf.signal.bad_frames import without_bad_frames
from bids_hopf.signal.filtering import band_pass, span
from bids_hopf.signal.regression import prepare


def phase_locking(
    series: ArrayLike,
    tr_s: float,
    kept: ArrayLike | None = None,
    *,
    band_hz: tuple[float, float] = (Estimation.lower_bpf, Estimation.upper_bpf),
    censor_bad_frames: bool = True,
) -> Array:
    """``|mean exp(i (phase_j - phase_k))|`` of the band-passed series, over the kept frames.

    Parameters
    ----------
    series : (frames, regions)
        One scan.
    tr_s : float
        Repetition time in seconds.
    kept : (frames,) of bool, optional
        False for censored frames. A row of NaN is censored too.
    band_hz : (low, high)
        The band whose phases are compared. An edge of 0 is open.
    censor_bad_frames : bool
        Also censor blanked, repeated and interpolated frames, and wild spikes.

    Returns
    -------
    (regions, regions)
        From 0 to 1. NaN for flat or incomplete regions.
    """
    if censor_bad_frames:
        series = without_bad_frames(series, tr_s, kept)
    data = prepare(series, tr_s, kept)
    if not data.usable.any():
        return data.per_pair(np.empty((0, 0)))
    filtered = band_pass(data.series, tr_s, data.kept, band_hz)
    return data.per_pair(locking_of(filtered, data.kept[span(data.kept)]))


def locking_of(filtered: Array, kept: Mask) -> Array:
    """Of band-passed series with their gaps bridged, over the ``kept`` ones among their frames."""
    # The Hilbert transform turns each frequency by a quarter, and drops 0 and the Nyquist.
    turned = fft.irfft(-1j * fft.rfft(filtered, axis=0), len(filtered), axis=0)
    cosine, sine = filtered[kept], turned[kept]
    amplitude = np.maximum(np.sqrt(cosine**2 + sine**2), np.finfo(float).tiny)
    cosine /= amplitude
    sine /= amplitude
    crossed = cosine.T @ sine
    in_phase, out_of_phase = cosine.T @ cosine + sine.T @ sine, crossed - crossed.T
    return np.minimum(np.sqrt(in_phase**2 + out_of_phase**2) / len(cosine), 1)
