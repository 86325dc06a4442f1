"""The later steps. They start from the written series, so that a resumed run equals a fresh one."""

from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from bids_hopf.arrays import Array
from bids_hopf.connectivity.correlation import partial_correlation, pearson, shrunk_correlation
from bids_hopf.connectivity.mvar import fit_mvar
from bids_hopf.connectivity.phase import phase_locking
from bids_hopf.datasets.layout import sidecar_of, write_described
from bids_hopf.datasets.records import Record
from bids_hopf.datasets.timeseries import stated_band
from bids_hopf.dynamics.fit import HopfFit, fit_hopf
from bids_hopf.errors import RunExcluded
from bids_hopf.files import read_json
from bids_hopf.processing.job import Job
from bids_hopf.signal.filtering import band_pass, span
from bids_hopf.signal.passband import PassBand, resolve_band
from bids_hopf.signal.regression import prepare
from bids_hopf.signal.spectrum import pool

_EXAMPLE_QUANTILES = {"good": 0.05, "typical": 0.5, "poor": 0.95}


@dataclass
class Estimator:
    record: Record
    job: Job

    @cached_property
    def series(self) -> Array:
        return self.record.read("series")

    @cached_property
    def design(self) -> Array | None:
        return self.record.read("design") if self.record.has("design") else None

    @property
    def tr_s(self) -> float:
        return float(self.record.quality["tr"])

    @cached_property
    def input_band(self) -> PassBand | None:
        stated = stated_band(read_json(sidecar_of(self.record.file("series"))))
        data = prepare(self.series, self.tr_s, confounds=self.design)
        return resolve_band(data, self.tr_s, self.job.estimation.input_band or stated)

    def correlations(self) -> list[Path]:
        band_hz = (self.job.estimation.lower_bpf, self.job.estimation.upper_bpf)
        data, about = prepare(self.series, self.tr_s), {"Band": band_hz}
        filtered = band_pass(data.series, self.tr_s, data.kept, band_hz)[data.kept[span(data.kept)]]
        partial = partial_correlation(shrunk_correlation(filtered))
        self.record.method["correlation_band"] = band_hz
        return [
            *self._write("pearsoncorrelation", data.per_pair(pearson(filtered)), about),
            *self._write("partialcorrelation", data.per_pair(partial), about),
            *self._write("plv", phase_locking(self.series, self.tr_s, band_hz=band_hz), about),
        ]

    def mvar(self) -> list[Path]:
        fit = fit_mvar(self.series, self.tr_s, confounds=self.design, input_band=self.input_band)
        if np.isnan(fit.matrix).all():
            raise RunExcluded("Too few kept frames are consecutive to estimate dynamics.")
        about = {"Units": "1/s", "InputBand": self._band_about, "Penalty": fit.penalty.round(9)}
        return self._write("mvar", fit.matrix, about)

    def hopf(self) -> list[Path]:
        settings = self.job.estimation
        assert settings.hopf_band
        fit = fit_hopf(
            self.series,
            self.tr_s,
            confounds=self.design,
            estimator=settings.hopf_estimator,
            band_hz=settings.hopf_band,
            input_band=self.input_band,
        )
        if np.isnan(fit.a).all():
            raise RunExcluded(f"The run is too short to fit a spectrum within {fit.band_hz} Hz.")
        self.record.method |= {"estimator": settings.hopf_estimator, "hopf_band": fit.band_hz}
        columns = {"name": self.job.atlas.regions.names, "a": fit.a, "a_low": fit.a_low}
        columns |= {
            "a_high": fit.a_high,
            "frequency": fit.frequency_hz,
            "chi2": fit.chi2,
            "flag": fit.flag,
        }
        about = {
            "Estimator": settings.hopf_estimator,
            "Band": fit.band_hz,
            "InputBand": self._band_about,
            "NoiseRatio": fit.noise_ratio,
            "Sources": self._sources,
            "ExampleSpectra": _example_spectra(fit),
        }
        return write_described(self.record.file("params"), columns, about)

    @property
    def _band_about(self) -> dict[str, Any] | None:
        return asdict(self.input_band) if self.input_band else None

    @property
    def _sources(self) -> list[str]:
        return [f"bids::{self.record.file('series').relative_to(self.record.root).as_posix()}"]

    def _write(self, kind: str, matrix: Array, about: dict[str, Any]) -> list[Path]:
        return self.record.write_square(
            kind, matrix, self.job.atlas.regions.names, about | {"Sources": self._sources}
        )


def _example_spectra(fit: HopfFit) -> dict[str, Any]:
    """Three regions by rank of misfit, for the report."""
    assert fit.spectrum_hz is not None
    assert fit.observed_power is not None
    assert fit.fitted_power is not None
    ranked = np.argsort(fit.chi2)[: np.isfinite(fit.chi2).sum()]
    size = max(1, fit.spectrum_hz.size // 30)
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
