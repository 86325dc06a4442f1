"""The filter that an input has already been through: its gain, and finding it in a spectrum."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Literal

import numpy as np

from bids_hopf.basics.arrays import Array
from bids_hopf.errors import InputError
from bids_hopf.signal.regression import Prepared
from bids_hopf.signal.spectrum import Spectrum, measure_spectrum, pool

# Found edges snap to the values in common use, so that one cohort gets one band.
_LOW_EDGES_HZ = (0.0, 0.01, 0.02, 0.03, 0.04)
_HIGH_EDGES_HZ = (0.05, 0.06, 0.07, 0.08, 0.09, 0.1, 0.12, 0.15, 0.18, 0.2, 0.25, 0.3)
# A gentle roll-off cannot tell close edges apart, so it gets fewer to choose from.
_GENTLE_HIGH_EDGES_HZ = (0.08, 0.1, 0.15, 0.2, 0.3)
_ORDERS = (1, 2, 3, 4, 5, 6, 8, 0)
_STOP_BAND_DROP = 40.0


@dataclass(frozen=True)
class PassBand:
    """A zero-phase Butterworth filter. Order 0 is a brick wall; an edge of 0 is open."""

    low_hz: float
    high_hz: float
    order: int = 0

    def gain(self, frequency_hz: Array, tr_s: float) -> Array:
        """The share of power that passes."""
        warped = np.tan(np.pi * frequency_hz * tr_s)
        low = np.tan(np.pi * self.low_hz * tr_s)
        if self.cuts_below_nyquist(tr_s):
            high = np.tan(np.pi * self.high_hz * tr_s)
            outside = np.abs(warped**2 - low * high) / (warped * (high - low))
        else:
            outside = low / warped
        if self.order == 0:
            return (outside <= 1).astype(float)
        return (1 + np.minimum(outside, 1e4) ** (2 * self.order)) ** -2.0

    def cuts_below_nyquist(self, tr_s: float) -> bool:
        return 0 < self.high_hz < 0.5 / tr_s

    def clip(self, band_hz: tuple[float, float]) -> tuple[float, float]:
        """The part of a band that the filter leaves."""
        return max(band_hz[0], self.low_hz), min(band_hz[1], self.high_hz or np.inf)

    def share_of_spectrum(self, tr_s: float) -> float:
        low, high = self.clip((0.0, 0.5 / tr_s))
        return (high - low) * 2 * tr_s


InputBand = Literal["auto"] | tuple[float, float] | PassBand | None


def resolve_band(data: Prepared, tr_s: float, band: InputBand) -> PassBand | None:
    """The filter that ``band`` describes. What it leaves unsaid is taken from the spectrum."""
    if band is None or isinstance(band, PassBand):
        return band
    edges = None if isinstance(band, str) else (float(band[0]), float(band[1]))
    if edges and (edges[0] < 0 or edges[0] >= min(edges[1] or np.inf, 0.5 / tr_s)):
        raise InputError(f"The input band {edges} Hz is empty at a TR of {tr_s} s. Give LOW HIGH.")
    if edges and edges[0] == 0 and not PassBand(*edges).cuts_below_nyquist(tr_s):
        return None
    if not data.usable.any():
        return PassBand(*edges) if edges else None
    spectrum = measure_spectrum(data.series, tr_s, data.kept, data.removed, decades=7)
    spectrum = spectrum.pooled(max(1, spectrum.count.size // 150))
    if edges:
        candidates = [PassBand(*edges, order) for order in _ORDERS]
    else:
        candidates = _plausible_filters(spectrum.frequency_hz, spectrum.power.mean(axis=1), tr_s)
    return min(candidates, key=_misfit_function(spectrum)) if candidates else None


def _plausible_filters(frequency_hz: Array, power: Array, tr_s: float) -> list[PassBand]:
    """Filters to try, or none when no stop band is common to the regions."""

    def level(low_hz: float, high_hz: float, quantile: float) -> float:
        inside = power[(frequency_hz >= low_hz) & (frequency_hz <= high_hz)]
        return float(np.quantile(inside, quantile)) if inside.size > 1 else np.nan

    nyquist_hz = 0.5 / tr_s
    edges = [edge for edge in _HIGH_EDGES_HZ if edge < 0.92 * nyquist_hz]
    # The pass band's lower quartile is used so that one tall resonance does not count as a band.
    low_passed = any(
        level(0.2 * edge, 0.8 * edge, 0.25)
        > _STOP_BAND_DROP * level(min(1.6 * edge, (edge + nyquist_hz) / 2), 2.6 * edge, 0.5)
        for edge in edges
    )
    lows = [
        edge
        for edge in _LOW_EDGES_HZ[2:]
        if level(1.1 * edge, 2 * edge, 0.25) > 4 * _STOP_BAND_DROP * level(0.009, 0.7 * edge, 0.25)
    ]
    if not low_passed:
        return [PassBand(low, 0.0, order) for low, order in product(lows, _ORDERS)]
    return [
        PassBand(low, high, order)
        for low, high, order in product([*_LOW_EDGES_HZ[:2], *lows], edges, _ORDERS)
        if order == 0 or high in _GENTLE_HIGH_EDGES_HZ or (order > 3 and high not in (0.07, 0.09))
    ]


def _misfit_function(spectrum: Spectrum) -> Callable[[PassBand], float]:
    """How far a filter is from explaining the mean power as a filtered damped oscillator."""
    power = spectrum.power.mean(axis=1)
    # Rounding and the filter's own start-up set a floor that says nothing about its shape.
    floor = max(3 * np.quantile(power, 0.05), 1e-5 * power.max())
    floor = min(floor, power.max() / _STOP_BAND_DROP)
    seen = power > floor
    fine_hz, windows = spectrum.windows()
    step = max(1, int(0.004 / (2 * fine_hz[0])))
    coarse_hz = pool(fine_hz, step)[:, None]
    grid = product(np.geomspace(0.01, 0.16, 8), np.arange(0, 0.08, 0.01), (0, 0.02, 0.06, 0.15))
    width, centre, noise = np.array(list(grid)).T
    peaks = sum(1 / (1 + ((coarse_hz + side * centre) / width) ** 2) for side in (-1, 1))
    shapes = (peaks + noise).astype(np.float32)
    observed = np.log(np.maximum(power, floor), dtype=np.float32)[:, None]

    def misfit(band: PassBand) -> float:
        weights = pool((windows * band.gain(fine_hz, spectrum.tr_s)).T, step).T
        expected = np.log(weights.astype(np.float32) @ shapes + np.float32(1e-20))
        expected += np.mean((observed - expected)[seen], axis=0)
        distance = np.abs(observed - np.maximum(expected, np.log(floor))).sum(axis=0).min()
        # Few bins lie under 0.01 Hz, and a band-pass is far more common than a low-pass alone.
        return float(distance * (1.0 if band.low_hz else 1.25))

    return misfit
