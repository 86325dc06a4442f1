"""How a decoder was trained and tested."""

from typing import Any

REFERENCES = {
    "Li et al. 2021": (
        "Li X et al. (2021). BrainGNN: interpretable brain graph neural network for fMRI "
        "analysis. Med Image Anal 74:102233."
    ),
    "opto-fMRI decoder": (
        "The opto-fMRI decoder. github.com/arashsm79/brain-opto-fmri-decoding-gnn."
    ),
}


def describe(summary: dict[str, Any]) -> str:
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
