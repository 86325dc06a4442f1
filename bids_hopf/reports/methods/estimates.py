"""What was estimated from a run's series."""

from collections.abc import Iterator, Sequence

import numpy as np

from bids_hopf.measures.falff import FALFF
from bids_hopf.reports.methods.processed import Processed
from bids_hopf.signal.passband import PassBand

_CONNECTOMES = {
    "distance": "weights that fall exponentially with distance",
    "individual": "each participant's own connectome",
}


def describe_estimates(run: Processed) -> Iterator[str]:
    if run.input_filter:
        yield f"The input had been through {_filter(run.input_filter)}, which the fits allowed for."
    yield from _connectivity(run)
    if FALFF.name in run.record.steps and np.isfinite(run.record.values(FALFF)).any():
        yield "The fractional amplitude of slow fluctuations (fALFF) followed Zou et al. 2008."
    yield (
        "Each region was modelled as a noisy Stuart-Landau oscillator (Deco et al. 2017). Its "
        "bifurcation parameter a and its frequency were fitted to the spectrum "
        f"{_band(run, run.method['hopf_band'])}, by a debiased Whittle likelihood (Sykulski et al. "
        "2019) that allows for censoring and regression, with a prior shared by the run's regions."
    )
    if run.method["estimator"] == "ukf":
        yield (
            "The nonlinear model was also fitted, by the likelihood of an unscented Kalman filter, "
            "and its estimates were used where they supported the cubic term."
        )


def _filter(band: PassBand) -> str:
    if band.kernel:
        high_pass = f" and a high-pass filter at {band.low_hz:g} Hz" if band.low_hz else ""
        return f"a smoother that cuts off near {band.high_hz:g} Hz{high_pass}"
    if not band.high_hz:
        return f"a high-pass filter at {band.low_hz:g} Hz"
    if not band.low_hz:
        return f"a low-pass filter at {band.high_hz:g} Hz"
    return f"a band-pass filter from {band.low_hz:g} to {band.high_hz:g} Hz"


def _band(run: Processed, band_hz: Sequence[float]) -> str:
    low_hz, high_hz = band_hz
    if 0 < high_hz <= 0.5 / run.record.quality["tr"]:
        return f"from {low_hz:g} to {high_hz:g} Hz"
    return f"from {low_hz:g} Hz to the Nyquist frequency"


def _connectivity(run: Processed) -> Iterator[str]:
    band_hz, filtered = run.method["correlation_band"], ""
    if any(band_hz):
        filtered = (
            f", after a zero-phase Butterworth filter that passed {_band(run, band_hz)}. Censored "
            "frames were bridged linearly for the filter, and then left out again"
        )
    yield (
        "Pearson correlation, partial correlation with shrinkage (Ledoit and Wolf 2004) and the "
        f"phase-locking value (Lachaux et al. 1999) were computed between regions{filtered}."
    )
    yield (
        "Directed connectivity was a first-order vector autoregression over consecutive kept "
        "frames, fitted by Lasso with the penalty chosen by BIC."
    )


def describe_network(run: Processed) -> Iterator[str]:
    method = run.method
    if "network_model" not in method:
        return
    connectome = _CONNECTOMES.get(method["connectome"], "one connectome for all participants")
    yield (
        f"The oscillators were also coupled diffusively by {connectome}, scaled to a mean row sum "
        "of 1. The linearised network (Ponce-Alvarez and Deco 2024), with an added input common to "
        "all regions, was fitted to each run's cross-spectrum in the same band by a penalised "
        "Whittle likelihood, for the global coupling and each region's bifurcation parameter and "
        "frequency. Estimates are posterior means, to first order around the mode."
    )
    if method["network_model"] == "effective":
        yield "Each directed weight was fitted too, with a log-normal prior around the connectome."
