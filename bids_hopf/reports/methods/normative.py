"""How people were scored and compared."""

from bids_hopf.store.summaries.common import Summary
from bids_hopf.store.summaries.normative import NormativeSummary

REFERENCES = {
    "Benjamini and Hochberg 1995": (
        "Benjamini Y, Hochberg Y (1995). Controlling the false discovery rate: a practical and "
        "powerful approach to multiple testing. J R Stat Soc B 57:289-300."
    ),
    "Fey and Lenssen 2019": (
        "Fey M, Lenssen JE (2019). Fast graph representation learning with PyTorch Geometric. "
        "arXiv:1903.02428."
    ),
    "Hopf-GAE": "Hopf-GAE. github.com/skaraoglu/Hopf-GAE.",
}


def describe(stored: Summary) -> str:
    summary, settings, text = stored.details(NormativeSummary), stored.header.settings, ""
    if model := summary.model:
        sizes, terms = model.settings, [*summary.covariates, *["site"] * bool(model.sites)]
        text += (
            ""
            if summary.trained
            else "A saved model was "
            + ("recalibrated and " * settings["recalibrate"])
            + "applied. "
        )
        text += (
            f"A graph encoder over the relations {', '.join(model.relations) or 'none'} (after "
            "Hopf-GAE, on PyTorch Geometric; Fey and Lenssen 2019) was pre-trained for "
            f"{sizes['pretraining_epochs']} epochs on {sizes['pretraining_graphs']} simulated "
            f"scans, and frozen. A denoising autoencoder with {sizes['latent_size']} latent "
            f"dimensions was trained on controls for {sizes['training_epochs']} epochs. Norms "
            f"were Bayesian linear models of {model.controls} controls, with "
            f"{', '.join(terms) or 'no covariates'}. The score combined signed deviations at "
            "regional, network and whole-brain scale with the reconstruction error. It was "
            "calibrated on the controls' own scores from ten-fold cross-fitting by participant. "
        )
    if trial := summary.trial:
        text += (
            f"The change from {trial.pre} to {trial.post} was compared between the arms "
            f"{trial.active} and {trial.comparator}. "
        )
    test = (
        f"{summary.permutations} permutations of Welch's t"
        if summary.permutations
        else "Welch's t-test"
    )
    return text + (
        f"Differences were tested with {test}, two-sided, with the participant as the unit. "
        "Effects are Cohen's d with 95% bootstrap intervals. The false discovery rate was "
        "controlled across scales (Benjamini and Hochberg 1995)."
    )
