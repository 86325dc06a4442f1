"""Undirected connectivity of the band-passed series."""

import numpy as np

from bids_hopf.basics.arrays import Array
from bids_hopf.connectivity.correlation import partial_correlation, pearson, shrunk_correlation
from bids_hopf.connectivity.phase import locking_of
from bids_hopf.measures.measure import CleanRun, Context, Estimates, Estimator, Measure
from bids_hopf.signal.filtering import band_pass, span
from bids_hopf.signal.regression import prepare

_LARGEST_CORRELATION = 0.9999  # keeps the diagonal finite


def fisher_z(correlation: Array) -> Array:
    return np.arctanh(np.clip(correlation, -_LARGEST_CORRELATION, _LARGEST_CORRELATION))


PEARSON = Measure(
    "pearsoncorrelation",
    axis="edge",
    file="stat-pearsoncorrelation_relmat.tsv",
    label="Pearson correlation",
    meaning="Pearson correlation of the band-passed series.",
    transform=fisher_z,
    output="pearson_correlation",
)
PARTIAL = Measure(
    "partialcorrelation",
    axis="edge",
    file="stat-partialcorrelation_relmat.tsv",
    label="Partial correlation",
    meaning="Partial correlation of the band-passed series, Ledoit-Wolf shrunk.",
    transform=fisher_z,
    joint=True,
    output="partial_correlation",
)
PLV = Measure(
    "plv",
    axis="edge",
    file="stat-plv_relmat.tsv",
    label="Phase locking",
    meaning="Phase-locking value.",
    output="plv",
)


def correlations_of(series: Array, tr_s: float, band_hz: tuple[float, float]) -> dict[str, Array]:
    """The three ``(regions, regions)`` matrices, by measure."""
    data = prepare(series, tr_s)
    bridged = band_pass(data.series, tr_s, data.kept, band_hz)
    kept = data.kept[span(data.kept)]
    filtered = bridged[kept]
    return {
        PEARSON.name: data.per_pair(pearson(filtered)),
        PARTIAL.name: data.per_pair(partial_correlation(shrunk_correlation(filtered))),
        PLV.name: data.per_pair(locking_of(bridged, kept)),
    }


def _band_hz(context: Context) -> tuple[float, float]:
    return context.estimation.lower_bpf, context.estimation.upper_bpf


def _estimate(run: CleanRun, context: Context) -> Estimates:
    band_hz = _band_hz(context)
    return Estimates(
        matrices=correlations_of(run.series, run.tr_s, band_hz),
        about={"Band": band_hz},
        method={"correlation_band": band_hz},
    )


ESTIMATOR = Estimator("correlations", (PEARSON, PARTIAL, PLV), _estimate, depends_on=_band_hz)
