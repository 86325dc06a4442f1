"""Regional amplitude: the fraction of it that lies at low frequencies (fALFF)."""

import numpy as np

from bids_hopf.basics.arrays import Array
from bids_hopf.measures.measure import CleanRun, Context, Estimates, Estimator, Measure
from bids_hopf.signal.regression import prepare
from bids_hopf.signal.spectrum import measure_spectrum

_SLOW_BAND_HZ = (0.01, 0.08)
# The whole band ends at the Nyquist frequency of a 2 s TR, so that faster scans compare with it.
_WHOLE_BAND_HZ = (0.01, 0.25)

FALFF = Measure(
    "falff",
    axis="region",
    file="stat-falff_params.tsv",
    label="fALFF",
    meaning=(
        "The share of the amplitude from 0.01 to 0.25 Hz that lies under 0.08 Hz. It is n/a where "
        "a filter or slow sampling has removed the faster part, or a filter the slower."
    ),
    normed=True,
    output="falff",
)


def _fractional_amplitude(run: CleanRun) -> Array:
    band, nyquist_hz = run.input_band, 0.5 / run.tr_s
    cut = band is not None and (band.cuts_below_nyquist(run.tr_s) or band.low_hz > _SLOW_BAND_HZ[0])
    if cut or nyquist_hz <= _SLOW_BAND_HZ[1]:
        return np.full(run.series.shape[1], np.nan)
    data = prepare(run.series, run.tr_s, confounds=run.confounds)
    spectrum = measure_spectrum(data.series, run.tr_s, data.kept, data.removed)

    def amplitude(low_hz: float, high_hz: float) -> Array:
        """The mean times the width: regression takes more coefficients from some bands."""
        inside = spectrum.within(low_hz, high_hz)
        if not inside.count.size:
            return np.full(data.series.shape[1], np.nan)
        mean = np.sqrt(inside.power / inside.count[:, None]).mean(axis=0)
        return mean * (min(high_hz, nyquist_hz) - low_hz)

    slow = amplitude(*_SLOW_BAND_HZ)
    return data.per_region(slow / (slow + amplitude(_SLOW_BAND_HZ[1], _WHOLE_BAND_HZ[1])))


def _estimate(run: CleanRun, _: Context) -> Estimates:
    return Estimates(
        tables={FALFF.file: {FALFF.name: _fractional_amplitude(run)}},
        about={"Band": _SLOW_BAND_HZ, "WholeBand": _WHOLE_BAND_HZ},
    )


ESTIMATOR = Estimator("falff", (FALFF,), _estimate, lambda context: context.estimation.input_band)
