"""How people were scored and compared."""

from bids_hopf.reports.methods.tests import describe_tests
from bids_hopf.store.summaries.common import Summary
from bids_hopf.store.summaries.normative import ModelSummary, NormativeSummary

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
    if summary.model:
        if not summary.trained:
            done = "recalibrated and applied" if settings["recalibrate"] else "applied"
            text += f"A saved model was {done}. "
        text += _norms(summary.model, summary.covariates) + _autoencoder(summary.model)
        text += _score(summary.model)
    return text + describe_tests(summary)


def _norms(model: ModelSummary, covariates: list[str]) -> str:
    terms = [*covariates, "site"] if model.sites else covariates
    text = (
        f"Norms were Bayesian linear models of {model.controls} controls, with "
        f"{', '.join(terms) or 'no covariates'}. "
    )
    if model.set_aside:
        text += (
            f"Scans of {len(model.set_aside)} control(s) lay far from the others in an "
            "overall summary, and entered no norm and no test. "
        )
    if "pattern" in model.terms:
        text += (
            "Each connectome was compared with the one expected of that person, as a whole, by "
            "edge, by region and by pair of networks. "
        )
    return text


def _autoencoder(model: ModelSummary) -> str:
    sizes, origin = model.settings, "after Hopf-GAE, on PyTorch Geometric; Fey and Lenssen 2019"
    if not model.history:
        return ""
    epochs = len(model.history["training"])
    if "pretraining" not in model.history:
        return (
            f"A graph autoencoder with an embedding per region and {sizes['latent_size']} latent "
            f"dimensions ({origin}) was trained on controls for {epochs} epochs, to predict hidden "
            "edges and each region's dynamics. "
        )
    return (
        f"A graph encoder over the relations {', '.join(model.relations) or 'none'} ({origin}) "
        f"was pre-trained for {sizes['pretraining_epochs']} epochs on "
        f"{sizes['pretraining_graphs']} simulated scans, and frozen. A denoising autoencoder with "
        f"{sizes['latent_size']} latent dimensions was trained on controls for {epochs} epochs. "
    )


def _score(model: ModelSummary) -> str:
    families = ", ".join(dict.fromkeys(model.terms.values()))
    evidence = f" from these families of evidence: {families}" if families else ""
    folds = f" in {model.folds} folds" if model.folds else ""
    return (
        f"The score was a weighted sum of likelihood ratios{evidence}. It was calibrated on the "
        f"controls' own scores, cross-fitted by participant{folds}. "
    )
