"""How the runs were processed."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from bids_hopf import __version__
from bids_hopf.basics.files import fingerprint
from bids_hopf.reports.methods.network import describe_network
from bids_hopf.store.layout import read_atlas
from bids_hopf.store.records import Record

REFERENCES = {
    "Behzadi et al. 2007": (
        "Behzadi Y et al. (2007). A component based noise correction method (CompCor) for BOLD "
        "and perfusion based fMRI. NeuroImage 37:90-101."
    ),
    "Deco et al. 2017": (
        "Deco G, Kringelbach ML, Jirsa VK, Ritter P (2017). The dynamics of resting fluctuations "
        "in the brain: metastability and its dynamical cortical core. Sci Rep 7:3095."
    ),
    "Dorr et al. 2008": (
        "Dorr AE et al. (2008). High resolution three-dimensional brain atlas using an average "
        "magnetic resonance image of 40 adult C57Bl/6J mice. NeuroImage 42:60-69."
    ),
    "Gorgolewski et al. 2011": (
        "Gorgolewski K et al. (2011). Nipype: a flexible, lightweight and extensible "
        "neuroimaging data processing framework in Python. Front Neuroinform 5:13."
    ),
    "Ledoit and Wolf 2004": (
        "Ledoit O, Wolf M (2004). A well-conditioned estimator for large-dimensional covariance "
        "matrices. J Multivar Anal 88:365-411."
    ),
    "Schaefer et al. (2018)": (
        "Schaefer A et al. (2018). Local-global parcellation of the human cerebral cortex from "
        "intrinsic functional connectivity MRI. Cereb Cortex 28:3095-3114."
    ),
    "Sykulski et al. 2019": (
        "Sykulski AM et al. (2019). The debiased Whittle likelihood. Biometrika 106:251-266."
    ),
    "Tian et al. 2020": (
        "Tian Y, Margulies DS, Breakspear M, Zalesky A (2020). Topographic organization of the "
        "human subcortex unveiled with functional connectivity gradients. Nat Neurosci "
        "23:1421-1432."
    ),
}
_COMPCOR = (
    "six motion parameters, their derivatives, and five aCompCor components each of white matter "
    "and CSF (Behzadi et al. 2007)"
)
_MOTION_24 = "six motion parameters, their derivatives and the squares of both"
_STRATEGIES = {
    "acompcor": _COMPCOR,
    "acompcor_gsr": f"the global signal, {_COMPCOR}",
    "24P": _MOTION_24,
    "27P": f"{_MOTION_24}, and the white-matter, CSF and global signals",
    "36P": (
        "six motion parameters and the white-matter, CSF and global signals, with their "
        "derivatives and the squares of both"
    ),
    "motion_tissue": "six motion parameters and the white-matter and CSF signals",
}
_ESTIMATORS = {
    "spectral": (
        "a debiased Whittle likelihood (Sykulski et al. 2019) that allows for censoring and "
        "regression, from {0:g} to {1:g} Hz or the Nyquist frequency, with a prior shared by the "
        "regions of a run"
    ),
    "ukf": (
        "the likelihood of an unscented Kalman filter where that supported the cubic term, and "
        "elsewhere by a debiased Whittle likelihood (Sykulski et al. 2019)"
    ),
}


def describe_runs(output_dir: Path, records: Iterable[Record]) -> list[str]:
    """A paragraph for each way in which these runs were processed."""
    ways = {fingerprint(r.atlas, r.method): r for r in records if r.status == "included"}
    return sorted({_describe_run(output_dir, record) for record in ways.values()})


def _describe_run(output_dir: Path, record: Record) -> str:
    method, atlas = record.method, read_atlas(output_dir, record.atlas)
    n_regions = len(atlas.regions)
    if "hopf_band" not in method:
        return (
            f"Regional parameters of {n_regions} regions were estimated with UKF-MDD and imported."
        )
    sentences = [
        f"Runs were processed with bids-hopf {__version__}, in Nipype (Gorgolewski et al. 2011).",
        f"Series were the means of {n_regions} regions of {atlas.description} ({atlas.name}).",
        *_censoring(record),
        *_denoising(method["denoising"]),
        *_estimation(record),
        *describe_network(method),
    ]
    return " ".join(sentences)


def _censoring(record: Record) -> Iterator[str]:
    method = record.method
    if method["min_coverage"] is not None:
        yield f"Regions with under {method['min_coverage']:.0%} coverage were treated as missing."
    if method.get("motion_filter") not in (None, "none"):
        yield (
            f"The motion estimates were cleared of {method['motion_filter']}, leaving abrupt "
            "movements as they were."
        )
    if method.get("head_radius"):
        yield f"Displacement was computed on a sphere of {method['head_radius']:g} mm."
    if method["fd_thresh"]:
        yield f"Frames with a framewise displacement over {method['fd_thresh']:g} mm were censored."
    if "n_spikes" in record.quality:
        yield "Blanked, repeated and interpolated frames, and brief wild spikes, were censored."


def _denoising(strategy: str) -> Iterator[str]:
    removed = "The mean and linear trend"
    if strategy in _STRATEGIES:
        removed += f", a cosine high-pass basis, and {_STRATEGIES[strategy]}"
    elif strategy != "none":
        yield f"Denoising was: {strategy}."
    yield f"{removed} were regressed out of the kept frames."


def _estimation(record: Record) -> Iterator[str]:
    method = record.method
    low, high = method["correlation_band"]
    upper = f"{high:g} Hz" if high else "the Nyquist frequency"
    yield (
        "Pearson correlation, partial correlation (Ledoit and Wolf 2004) and phase locking were "
        f"computed from {low:g} Hz to {upper}."
    )
    yield (
        "Directed connectivity was a first-order vector autoregression, fitted by Lasso with the "
        "penalty chosen by BIC."
    )
    yield (
        "Each region was modelled as a Stuart-Landau oscillator (Deco et al. 2017), fitted by "
        f"{_ESTIMATORS[method['estimator']].format(*method['hopf_band'])}."
    )
