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
_NETWORKS = {"gat": "a graph attention network after the opto-fMRI decoder", "braingnn": "BrainGNN"}


def describe(stored: Summary) -> str:
    summary, settings = stored.details(DecodingSummary), stored.header.settings
    ridge = "ridge logistic regression" if summary.classes else "ridge regression"
    sentences = [
        f"Each {'event' if summary.timed else 'run'} gave one graph, with shrunk correlations "
        "(Ledoit and Wolf 2004) as node features and the strongest 10% of partial correlations "
        "as edges."
    ]
    if summary.measures:
        sentences.append(f"Nodes also had the measures {', '.join(summary.measures)}.")
    task = f"The value of {summary.target} was predicted"
    if summary.classes:
        task = f"The classes {', '.join(summary.classes)} of {summary.target} were decoded"
    network = f"{_NETWORKS[summary.model.decoder]} (Li et al. 2021)"
    recipe = (
        f"as an ensemble of three. Its inputs were weighted by, and its output averaged with, a "
        f"{ridge} fitted to the same training participants"
    )
    if summary.model.recipe == "published":
        recipe = "with the published training recipe"
    sentences.append(f"{task} by {network}, on PyTorch Geometric (Fey and Lenssen 2019), {recipe}.")
    if not summary.trained:
        return " ".join([*sentences, "It had been trained earlier, and was applied unchanged."])
    if summary.draws:
        sentences.append(f"Training graphs were augmented with {summary.draws} voxel draws.")
    sentences.append(
        "Accuracy came from cross-validation by participant in up to "
        f"{settings['folds']} folds, beside a {ridge} tuned on inner folds."
    )
    if not summary.stretched_intervals:
        return " ".join([*sentences, "Intervals were bootstrapped over participants."])
    sentences.append(
        "Intervals were bootstrapped over participants, with the variance doubled because each "
        "participant also trains the others' models."
    )
    if summary.null:
        retrained = "decoder" if settings["retrain_permutations"] else "ridge regression"
        sentences.append(
            f"The spread of the null distribution came from cross-validating a {retrained} on "
            f"each of {sum(summary.null.counts)} permutations of the target, within participants "
            "or between those of a site."
        )
    return " ".join(sentences)
