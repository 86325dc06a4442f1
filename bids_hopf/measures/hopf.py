"""Each region's Stuart-Landau dynamics, fitted alone."""

from typing import Any

import numpy as np

from bids_hopf.dynamics.fit import HopfFit, fit_prepared
from bids_hopf.dynamics.spectral import is_narrow
from bids_hopf.errors import RunExcluded
from bids_hopf.measures.measure import CleanRun, Context, Estimates, Estimator, Measure
from bids_hopf.signal.regression import prepare_after
from bids_hopf.signal.spectrum import pool

TABLE = "model-hopf_params.tsv"
# The transforms are logarithms, but for values within these scales of 0, where signs may change.
_A_SCALE, _FREQUENCY_SCALE_HZ = 0.03, 0.01
# Results without this mark, of releases before 0.2, are biased in a narrow band and not comparable.
_FILTERED_FIT = 2
_EXAMPLE_BINS = 30  # as many points as a small panel can show
_EXAMPLE_QUANTILES = {"good": 0.05, "typical": 0.5, "poor": 0.95}

A = Measure(
    "a",
    axis="region",
    file=TABLE,
    label="a",
    meaning="Bifurcation parameter: negative is damped, positive self-sustained.",
    unit="1/s",
    transform=lambda a: np.arcsinh(a / _A_SCALE),
    normed=True,
    output="hopf_params",
)
FREQUENCY = Measure(
    "frequency",
    axis="region",
    file=TABLE,
    label="Frequency",
    meaning="Intrinsic frequency.",
    unit="Hz",
    transform=lambda frequency_hz: np.arcsinh(frequency_hz / _FREQUENCY_SCALE_HZ),
    normed=True,
)
CHI2 = Measure(
    "chi2",
    axis="region",
    file=TABLE,
    label="Misfit",
    meaning="Spectral misfit per degree of freedom; near 1 when the model holds.",
    transform=np.cbrt,  # makes a chi-square nearly normal
    normed=True,
)
_OTHER_COLUMNS = {
    "a_low": ("Lower end of the 95% interval of a.", "1/s"),
    "a_high": ("Upper end of the 95% interval of a.", "1/s"),
    "flag": ("ok; noise (cannot be told from white noise); bound (at a limit); or missing.", None),
}


def _estimate(run: CleanRun, context: Context) -> Estimates:
    settings = context.estimation
    assert settings.hopf_band
    data = run.data
    if run.input_band:
        data = prepare_after(run.input_band, run.series, run.tr_s, data.kept, run.confounds)
    fit = fit_prepared(data, run.input_band, settings.hopf_estimator, settings.hopf_band)
    if np.isnan(fit.a).all():
        raise RunExcluded(f"The run is too short to fit a spectrum within {fit.band_hz} Hz.")
    if fit.mostly_noise:
        raise RunExcluded(
            f"The run is mostly noise: {np.sum(fit.flag == 'noise')} of {np.isfinite(fit.a).sum()} "
            "regions cannot be told from white noise, and the regions are uncorrelated."
        )
    columns = {
        "a": fit.a,
        "a_low": fit.a_low,
        "a_high": fit.a_high,
        "frequency": fit.frequency_hz,
        "chi2": fit.chi2,
        "flag": fit.flag,
    }
    about = {
        "Estimator": settings.hopf_estimator,
        "Band": fit.band_hz,
        "InputBand": run.input_band.to_json() if run.input_band else None,
        "NoiseRatio": fit.noise_ratio,
        "ExampleSpectra": _example_spectra(fit),
    }
    method: dict[str, object] = {"estimator": settings.hopf_estimator, "hopf_band": fit.band_hz}
    if is_narrow(fit.band_hz):
        method["filtered_fit"] = _FILTERED_FIT
    return Estimates(tables={TABLE: columns}, about=about, method=method)


def _settings_used(context: Context) -> object:
    settings = context.estimation
    return settings.input_band, settings.hopf_estimator, settings.hopf_band


def _example_spectra(fit: HopfFit) -> dict[str, Any]:
    """Three regions by rank of misfit, for the report."""
    assert fit.spectrum_hz is not None
    assert fit.observed_power is not None
    assert fit.fitted_power is not None
    ranked = np.argsort(fit.chi2)[: np.isfinite(fit.chi2).sum()]
    size = max(1, fit.spectrum_hz.size // _EXAMPLE_BINS)
    examples: dict[str, Any] = {"frequency": pool(fit.spectrum_hz, size).round(5)}
    for name, quantile in _EXAMPLE_QUANTILES.items():
        region = int(ranked[int(quantile * ranked.size)])
        observed, fitted = (
            pool(p[:, region], size) for p in (fit.observed_power, fit.fitted_power)
        )
        examples[name] = {
            "region": region,
            "observed": observed.round(4),
            "fitted": fitted.round(4),
        }
    return examples


ESTIMATOR = Estimator(
    "hopf", (A, FREQUENCY, CHI2), _estimate, _settings_used, other_columns=_OTHER_COLUMNS
)
