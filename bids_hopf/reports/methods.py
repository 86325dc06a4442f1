"""Methods text, from the settings that were really used."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from bids_hopf import __version__
from bids_hopf.datasets.layout import SUMMARY, read_atlas
from bids_hopf.datasets.records import Record
from bids_hopf.files import exclusive, fingerprint, read_json, write_text

_REFERENCES = {
    "Behzadi et al. 2007": (
        "Behzadi Y et al. (2007). A component based noise correction method (CompCor) for BOLD "
        "and perfusion based fMRI. NeuroImage 37:90-101."
    ),
    "Benjamini and Hochberg 1995": (
        "Benjamini Y, Hochberg Y (1995). Controlling the false discovery rate: a practical and "
        "powerful approach to multiple testing. J R Stat Soc B 57:289-300."
    ),
    "Deco et al. 2017": (
        "Deco G, Kringelbach ML, Jirsa VK, Ritter P (2017). The dynamics of resting fluctuations "
        "in the brain: metastability and its dynamical cortical core. Sci Rep 7:3095."
    ),
    "Dorr et al. 2008": (
        "Dorr AE et al. (2008). High resolution three-dimensional brain atlas using an average "
        "magnetic resonance image of 40 adult C57Bl/6J mice. NeuroImage 42:60-69."
    ),
    "Fey and Lenssen 2019": (
        "Fey M, Lenssen JE (2019). Fast graph representation learning with PyTorch Geometric. "
        "arXiv:1903.02428."
    ),
    "Gorgolewski et al. 2011": (
        "Gorgolewski K et al. (2011). Nipype: a flexible, lightweight and extensible "
        "neuroimaging data processing framework in Python. Front Neuroinform 5:13."
    ),
    "Hopf-GAE": "Hopf-GAE. github.com/skaraoglu/Hopf-GAE.",
    "Ledoit and Wolf 2004": (
        "Ledoit O, Wolf M (2004). A well-conditioned estimator for large-dimensional covariance "
        "matrices. J Multivar Anal 88:365-411."
    ),
    "Li et al. 2021": (
        "Li X et al. (2021). BrainGNN: interpretable brain graph neural network for fMRI "
        "analysis. Med Image Anal 74:102233."
    ),
    "opto-fMRI decoder": (
        "The opto-fMRI decoder. github.com/arashsm79/brain-opto-fmri-decoding-gnn."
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
    if "hopf_band" not in method:
        return (
            f"Regional parameters of {len(atlas.regions)} regions were estimated with UKF-MDD and "
            "imported."
        )
    text = (
        f"Runs were processed with bids-hopf {__version__}, in Nipype (Gorgolewski et al. 2011). "
    )
    text += (
        f"Series were the means of {len(atlas.regions)} regions of {atlas.description} "
        f"({atlas.name}). "
    )
    if method["min_coverage"] is not None:
        text += (
            f"Regions with under {method['min_coverage']:.0%} coverage were treated as missing. "
        )
    if method["fd_thresh"]:
        text += (
            f"Frames with a framewise displacement over {method['fd_thresh']:g} mm were censored. "
        )
    removed = _STRATEGIES.get(method["denoising"])
    if not removed and method["denoising"] != "none":
        text += f"Denoising was: {method['denoising']}. "
    text += "The mean and linear trend" + (
        f", a cosine high-pass basis, and {removed}" if removed else ""
    )
    low, high = method["correlation_band"]
    band = f"{low:g} Hz to " + (f"{high:g} Hz" if high else "the Nyquist frequency")
    return text + (
        " were regressed out of the kept frames. Pearson correlation, partial correlation "
        f"(Ledoit and Wolf 2004) and phase locking were computed from {band}. Directed "
        "connectivity was a first-order vector autoregression, fitted by Lasso with the penalty "
        "chosen by BIC. Each region was modelled as a Stuart-Landau oscillator (Deco et al. "
        f"2017), fitted by {_ESTIMATORS[method['estimator']].format(*method['hopf_band'])}."
    )


def describe_analysis(summary: dict[str, Any]) -> str:
    return (_describe_decoding if summary["Analysis"] == "decode" else _describe_normative)(summary)


def _describe_normative(summary: dict[str, Any]) -> str:
    settings, text = summary["Settings"], ""
    if model := summary.get("Model"):
        sizes, terms = model["Settings"], [*summary["Covariates"], *["site"] * bool(model["Sites"])]
        text += (
            ""
            if summary["Trained"]
            else "A saved model was "
            + ("recalibrated and " * settings["recalibrate"])
            + "applied. "
        )
        text += (
            f"A graph encoder over the relations {', '.join(model['Relations']) or 'none'} (after "
            "Hopf-GAE, on PyTorch Geometric; Fey and Lenssen 2019) was pre-trained for "
            f"{sizes['pretraining_epochs']} epochs on {sizes['pretraining_graphs']} simulated "
            f"scans, and frozen. A denoising autoencoder with {sizes['latent_size']} latent "
            f"dimensions was trained on controls for {sizes['training_epochs']} epochs. Norms "
            f"were Bayesian linear models of {model['Controls']} controls, with "
            f"{', '.join(terms) or 'no covariates'}. The score combined signed deviations at "
            "regional, network and whole-brain scale with the reconstruction error. It was "
            "calibrated on the controls' own scores from ten-fold cross-fitting by participant. "
        )
    if trial := summary["Trial"]:
        text += (
            f"The change from {trial['pre']} to {trial['post']} was compared between the arms "
            f"{trial['active']} and {trial['comparator']}. "
        )
    test = (
        f"{summary['Permutations']} permutations of Welch's t"
        if summary["Permutations"]
        else "Welch's t-test"
    )
    return text + (
        f"Differences were tested with {test}, two-sided, with the participant as the unit. "
        "Effects are Cohen's d with 95% bootstrap intervals. The false discovery rate was "
        "controlled across scales (Benjamini and Hochberg 1995)."
    )


def _describe_decoding(summary: dict[str, Any]) -> str:
    settings, model = summary["Settings"], summary["Model"]
    network = (
        "a graph attention network after the opto-fMRI decoder"
        if model["Decoder"] == "gat"
        else "BrainGNN"
    )
    text = (
        f"Each {'event' if summary['Timed'] else 'run'} gave one graph, with shrunk correlations "
        "(Ledoit and Wolf 2004) as node features and the strongest 10% of partial correlations "
        f"as edges. The classes {', '.join(summary['Classes'])} of {summary['Target']} were "
        f"decoded by {network} (Li et al. 2021), on PyTorch Geometric (Fey and Lenssen 2019), "
    )
    text += (
        "with the published training recipe. "
        if model["Recipe"] == "published"
        else (
            "as an ensemble of three. Its inputs were weighted by, and its output averaged with, "
            "a ridge logistic regression fitted to the same training participants. "
        )
    )
    if not summary["Trained"]:
        return text + "It had been trained earlier, and was applied unchanged."
    if summary["Draws"]:
        text += f"Training graphs were augmented with {summary['Draws']} voxel draws. "
    return text + (
        f"Accuracy came from cross-validation by participant in up to {settings['folds']} folds, "
        "beside a ridge logistic regression tuned on inner folds. Intervals were bootstrapped "
        "over participants."
    )


def references(paragraphs: Sequence[str]) -> list[str]:
    return [entry for key, entry in _REFERENCES.items() if any(key in text for text in paragraphs)]


def write_citation(output_dir: Path, records: Sequence[Record]) -> None:
    """``logs/CITATION.md``, for these runs and for every finished group analysis."""
    parts = {"Participant level": describe_runs(output_dir, records)}
    if not parts["Participant level"]:
        return
    with exclusive(output_dir, "citation", output_dir / "logs"):
        for path in sorted(output_dir.glob(f"group/*/{SUMMARY}")):
            if (summary := read_json(path)).get("Complete"):
                parts[f"Group level: {path.parent.name}"] = [describe_analysis(summary)]
        parts["References"] = references([text for part in parts.values() for text in part])
        blocks = ["# Methods"]
        for title, paragraphs in parts.items():
            blocks += [
                f"## {title}",
                *(re.sub(r"([\\`*<>\[\]])", r"\\\1", text) for text in paragraphs),
            ]
        write_text(output_dir / "logs" / "CITATION.md", "\n\n".join(blocks) + "\n")
