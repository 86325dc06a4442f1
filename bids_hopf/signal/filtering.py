"""Band-pass filtering that never treats the two sides of a gap as neighbours."""

import numpy as np

from bids_hopf.basics.arrays import Array, Mask
from bids_hopf.errors import InputError
from bids_hopf.signal.butterworth import Kind, filter_both_ways

_ORDER = 2


def band_pass(series: Array, tr_s: float, kept: Mask, band_hz: tuple[float, float]) -> Array:
    """Zero-phase Butterworth filter, from the first kept frame to the last.

    Gaps are bridged linearly from the kept frames and stay in the result, so drop them with
    ``kept[span(kept)]``. An edge of 0, or above the Nyquist frequency, is open.
    """
    low_hz, high_hz = band_hz
    if not 0 <= low_hz < min(high_hz or np.inf, 0.5 / tr_s):
        raise InputError(f"The band {low_hz}-{high_hz} Hz is empty at a TR of {tr_s} s.")
    filled = bridge_gaps(series, kept)
    kind: Kind
    if 0 < high_hz < 0.5 / tr_s:
        kind, edges_hz = ("bandpass", [low_hz, high_hz]) if low_hz else ("lowpass", [high_hz])
    elif low_hz:
        kind, edges_hz = "highpass", [low_hz]
    else:
        return filled
    edges = [2 * tr_s * edge_hz for edge_hz in edges_hz]
    # Mirrored padding keeps the mean; odd padding would turn an end value into a step.
    return filter_both_ways(filled, kind, _ORDER, edges, padding=len(filled) - 1)


def bridge_gaps(series: Array, kept: Mask) -> Array:
    """From the first kept frame to the last, with straight lines across the gaps."""
    bridged, inside = series[span(kept)].copy(), kept[span(kept)]
    frames, gaps = np.flatnonzero(inside), np.flatnonzero(~inside)
    next_kept = np.searchsorted(frames, gaps)
    before, after = frames[next_kept - 1], frames[next_kept]
    share = ((gaps - before) / (after - before))[:, None]
    bridged[gaps] = (1 - share) * bridged[before] + share * bridged[after]
    return bridged


def span(kept: Mask) -> slice:
    frames = np.flatnonzero(kept)
    return slice(frames[0], frames[-1] + 1)
