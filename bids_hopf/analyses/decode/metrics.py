"""The contents of ``metrics.json``."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.special import softmax

from bids_hopf.basics.arrays import Array
from bids_hopf.basics.progress import tracked
from bids_hopf.cohort.cohort import Cohort
from bids_hopf.decoding.graphs import Graphs
from bids_hopf.decoding.validation import Cases, cross_validate
from bids_hopf.settings import Call
from bids_hopf.settings.limits import DEFAULT_PERMUTATIONS, DEFAULT_RETRAININGS
from bids_hopf.statistics import classification as scoring
from bids_hopf.statistics.effects import permutation_p
from bids_hopf.store.summaries.decoding import Histogram

_PREFIXES = {
    "decoder": "",
    "baseline": "baseline_",
    "network": "network_only_",
    "confounds": "confounds_",
}


def summarise(cases: Cases, logits: dict[str, Array], seed: int) -> dict[str, Any]:
    labels, n_classes = cases.label, logits["decoder"].shape[1]
    probabilities = {name: softmax(values, axis=1) for name, values in logits.items()}
    metrics: dict[str, Any] = {"chance": 1 / n_classes}

    def accuracy(name: str, rows: Array) -> float:
        if np.unique(labels[rows]).size < n_classes:
            return np.nan
        return float(scoring.balanced_accuracy(labels[rows], logits[name][rows].argmax(axis=1)))

    def report(key: str, statistic: Any) -> None:
        metrics[key] = statistic(np.arange(len(labels)))
        metrics[f"{key}_ci"] = scoring.participant_interval(statistic, cases.participant, seed)

    for name, probability in probabilities.items():
        report(f"{_PREFIXES[name]}balanced_accuracy", lambda rows, name=name: accuracy(name, rows))
        report(
            f"{_PREFIXES[name]}auc",
            lambda rows, p=probability: scoring.mean_auc(labels[rows], p[rows]),
        )
    if "baseline" in logits:
        report(
            "gain_over_baseline",
            lambda rows: accuracy("decoder", rows) - accuracy("baseline", rows),
        )
    # One answer per participant and class, from the mean of their windows.
    pooled = pd.DataFrame(probabilities["decoder"]).groupby([cases.participant, labels]).mean()
    people, truth = (pooled.index.get_level_values(level).to_numpy() for level in (0, 1))
    answers = pooled.to_numpy().argmax(axis=1)
    metrics["subject_balanced_accuracy"] = scoring.balanced_accuracy(truth, answers)
    metrics["subject_balanced_accuracy_ci"] = scoring.participant_interval(
        lambda rows: float(scoring.balanced_accuracy(truth[rows], answers[rows])), people, seed
    )
    return metrics


def permutation_test(
    call: Call,
    graphs: Graphs | None,
    cases: Cases,
    rows: pd.DataFrame,
    logits: Array,
    device: torch.device | None,
) -> dict[str, Any]:
    """Without ``graphs`` the predictions are a saved model's, which no label here has shaped."""
    seed = call.execution.random_seed
    retrain = graphs is not None and call.decoding.retrain_permutations
    count = call.group.permutations
    count = (DEFAULT_RETRAININGS if retrain else DEFAULT_PERMUTATIONS) if count is None else count
    if not count:
        return {"p_value": None, "permutations": 0, "permutation_test": "None was run."}
    nested = [rows.session_id.fillna("").to_numpy(dtype=str), rows.run.to_numpy(dtype=str)]
    shuffled = scoring.permuted_labels(
        cases.label, cases.participant, nested, cases.site, count, seed
    )
    predicted = logits.argmax(axis=1)
    null = scoring.balanced_accuracy(shuffled, predicted)
    text = (
        "Tests the saved decoder's predictions against permuted labels. It does not retrain, and "
        "need not."
    )
    if retrain and graphs and device:
        text = "Tests the decoder, retrained and cross-validated for every permutation."
        for number, labels in enumerate(
            tracked(list(shuffled.astype(int)), "Retraining on permuted labels")
        ):
            again = cross_validate(
                graphs, replace(cases, label=labels), call.decoding, device, seed
            )
            null[number] = scoring.balanced_accuracy(labels, again.logits["decoder"].argmax(axis=1))
    elif graphs:
        null = scoring.widened_for_cross_validation(null)
        text = (
            "Tests the decoder's held-out predictions against permuted labels. It does not "
            "retrain; the null's variance is doubled to allow for that. --retrain-permutations "
            "gives the exact test."
        )
    observed = float(scoring.balanced_accuracy(cases.label, predicted))
    counts, edges = np.histogram(null.clip(0, 1), bins=40, range=(0, 1))
    return {
        "p_value": permutation_p(null, observed),
        "permutations": count,
        "permutation_retrains": retrain,
        "permutation_test": text,
        "null": Histogram(counts=counts.tolist(), edges=edges.tolist()),
    }


def agreement(saliency: Array) -> float:
    """Mean Spearman correlation between folds."""
    matrix = pd.DataFrame(saliency.T).corr(method="spearman").to_numpy()
    return float(matrix[np.triu_indices(len(matrix), 1)].mean())


def warn(cohort: Cohort, metrics: dict[str, Any]) -> None:
    ours, baseline = metrics["balanced_accuracy"], metrics["baseline_balanced_accuracy"]
    if not metrics["gain_over_baseline_ci"][0] > 0:
        verdict = "does not beat" if ours <= baseline else "is not clearly better than"
        cohort.warn(
            f"The network {verdict} the logistic baseline (balanced accuracy {ours:.2f} against "
            f"{baseline:.2f})."
        )
    if metrics.get("confounds_balanced_accuracy_ci", [0])[0] > metrics["chance"]:
        cohort.warn(
            "Covariates and site alone reach a balanced accuracy of "
            f"{metrics['confounds_balanced_accuracy']:.2f}, so the decoder may be using them."
        )
