"""How a decoder was trained and tested."""

from bids_hopf.store.summaries.common import Summary
from bids_hopf.store.summaries.decoding import DecodingSummary

REFERENCES = {
    "Li et al. 2021": (
        "Li X et al. (2021). BrainGNN: interpretable brain graph neural network for fMRI "
        "analysis. Med Image Anal 74:102233."
    ),
    "opto-fMRI decoder": (
        "The opto-fMRI decoder. github.com/arashsm79/brain-opto-fmri-decoding-gnn."
    ),
}


def describe(stored: Summary) -> str:
    summary = stored.details(DecodingSummary)
    settings, model = stored.header.settings, summary.model
    network = (
        "a graph attention network after the opto-fMRI decoder"
        if model.decoder == "gat"
        else "BrainGNN"
    )
    text = (
        f"Each {'event' if summary.timed else 'run'} gave one graph, with shrunk correlations "
        "(Ledoit and Wolf 2004) as node features and the strongest 10% of partial correlations "
        f"as edges. The classes {', '.join(summary.classes)} of {summary.target} were "
        f"decoded by {network} (Li et al. 2021), on PyTorch Geometric (Fey and Lenssen 2019), "
    )
    text += (
        "with the published training recipe. "
        if model.recipe == "published"
        else (
            "as an ensemble of three. Its inputs were weighted by, and its output averaged with, "
            "a ridge logistic regression fitted to the same training participants. "
        )
    )
    if not summary.trained:
        return text + "It had been trained earlier, and was applied unchanged."
    if summary.draws:
        text += f"Training graphs were augmented with {summary.draws} voxel draws. "
    return text + (
        f"Accuracy came from cross-validation by participant in up to {settings['folds']} folds, "
        "beside a ridge logistic regression tuned on inner folds. Intervals were bootstrapped "
        "over participants."
    )
