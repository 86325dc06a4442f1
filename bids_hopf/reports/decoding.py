"""The decoding report."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bids_hopf.basics.files import read_json
from bids_hopf.reports.drawing import BLUE, GREY, ORANGE, Brain, Gallery, panels, short
from bids_hopf.reports.page import Listing, Section, interval
from bids_hopf.statistics.classification import balanced_accuracy
from bids_hopf.store.group_results import FinishedResults
from bids_hopf.store.summaries.decoding import DecodingSummary, Histogram

_MODELS = {
    "": "Decoder",
    "network_only_": "Network alone",
    "baseline_": "Logistic baseline",
    "confounds_": "Covariates alone",
}


def decoding_report(
    results: FinishedResults, brain: Brain, gallery: Gallery
) -> tuple[list[str], list[Section]]:
    metrics, predictions = read_json(results.folder / "metrics.json"), results.table("predictions")
    summary = results.summary.details(DecodingSummary)
    findings = [
        f"{metrics['n_windows']} graphs of {metrics['n_participants']} participants were "
        "classified."
    ]
    sections = []
    if "balanced_accuracy" in metrics:
        findings = [*_findings(metrics, summary), *findings]
        known = predictions.dropna(subset="true_class")
        known = known[~known.in_sample] if "in_sample" in known else known
        whom = (
            "participants that the model never saw"
            if summary.trained
            else "these participants, which is fair only if the decoder was trained on others"
        )
        rows = [
            (
                name,
                *(_with_interval(metrics, prefix + key) for key in ("balanced_accuracy", "auc")),
            )
            for prefix, name in _MODELS.items()
            if f"{prefix}auc" in metrics
        ]
        sections.append(
            Section(
                "Accuracy",
                Listing(["Model", "Balanced accuracy [95%]", "AUC [95%]"], rows),
                gallery.add(
                    "accuracy",
                    _accuracy(metrics, known, results.table("subjects")),
                    f"Accuracy on {whom}. The dotted line is chance.",
                ),
                gallery.add(
                    "confusion",
                    _confusion(metrics, known, summary.null),
                    "Left: counts, shaded by share of the true class. Right: accuracy under "
                    "permuted labels.",
                ),
                metrics["permutation_test"],
            )
        )
    if results.has("saliency"):
        sections.append(_saliency(results.table("saliency"), metrics, brain, gallery))
    columns = [
        name for name in predictions if not predictions[name].isna().all() and name != "session_id"
    ]
    sections.append(
        Section(
            "Predictions", Listing(columns, predictions[columns].head(5000).itertuples(index=False))
        )
    )
    return findings, sections


def _with_interval(metrics: dict[str, Any], key: str) -> str:
    return interval(metrics[key], *metrics[f"{key}_ci"])


def _findings(metrics: dict[str, Any], summary: DecodingSummary) -> list[str]:
    verdict, test = "were decoded, without a test", ""
    if (p_value := metrics["p_value"]) is not None:
        verdict = "can be told apart" if p_value < 0.05 else "could not be told apart reliably"
        test = f" (p = {p_value:.2g})"
    lines = [
        f"The classes {' and '.join(summary.classes)} {verdict}: balanced accuracy "
        f"{_with_interval(metrics, 'balanced_accuracy')}, where chance is "
        f"{metrics['chance']:.2f}{test}."
    ]
    if "baseline_auc" in metrics:
        baseline = _with_interval(metrics, "baseline_balanced_accuracy")
        lines.append(f"A logistic baseline on the same folds reaches {baseline}.")
    pooled = _with_interval(metrics, "subject_balanced_accuracy")
    return [*lines, f"With one answer per participant and class, the decoder reaches {pooled}."]


def _accuracy(metrics: dict[str, Any], predictions: pd.DataFrame, people: pd.DataFrame) -> Figure:
    folded = "fold" in predictions
    figure, axes = panels(1 + folded, 2.6, width_ratios=[1, 2][not folded :], wspace=0.2)
    people = people.sort_values("accuracy")
    models = {
        "Decoder": ("predicted_class", "accuracy", "o", BLUE),
        "Baseline": ("baseline_class", "baseline_accuracy", "x", ORANGE),
    }
    for name, (answer, accuracy, marker, colour) in models.items():
        if answer in predictions:
            axes[-1].plot(
                people[accuracy].to_numpy(), marker, color=colour, label=name, markersize=5
            )
        if answer in predictions and folded:
            folds = {
                n: balanced_accuracy(f.true_class.to_numpy(str), f[answer].to_numpy(str))
                for n, f in predictions.groupby("fold")
            }
            axes[0].plot(list(folds), list(folds.values()), marker, color=colour)
            axes[0].set(xlabel="Fold", ylabel="Balanced accuracy", xticks=list(folds)[:10])
    axes[-1].set(xlabel="Participants, by the decoder's accuracy", ylabel="Accuracy", xticks=[])
    figure.legend(loc="upper right", ncols=2, borderaxespad=0)
    for axis in axes:
        axis.axhline(metrics["chance"], linestyle=":", color="black", linewidth=1)
        axis.set_ylim(-0.04, 1.04)
    return figure


def _confusion(
    metrics: dict[str, Any], predictions: pd.DataFrame, null: Histogram | None
) -> Figure:
    figure, (left, right) = panels(2, 2.8, left=0.12)
    classes = metrics["classes"]
    counts = pd.crosstab(predictions.true_class, predictions.predicted_class).reindex(
        index=classes, columns=classes, fill_value=0
    )
    shares = counts.div(counts.sum(axis=1), axis=0).to_numpy()
    left.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(counts.to_numpy()):
        left.text(
            column,
            row,
            count,
            ha="center",
            va="center",
            color="white" if shares[row, column] > 0.55 else "black",
        )
    for axis in (left.xaxis, left.yaxis):
        axis.set_ticks(range(len(classes)), [short(name, 12) for name in classes])
    left.set(xlabel="Predicted", ylabel="True")
    right.set_visible(null is not None)
    if null:
        right.stairs(null.counts, null.edges, fill=True, color=GREY, label="permuted")
        right.axvline(metrics["balanced_accuracy"], color=BLUE, linewidth=2, label="observed")
        right.set(xlabel="Balanced accuracy", ylabel="Permutations")
        right.legend(loc="upper left")
    return figure


def _saliency(
    table: pd.DataFrame, metrics: dict[str, Any], brain: Brain, gallery: Gallery
) -> Section:
    agreement = metrics["saliency_agreement"]
    text = (
        "The folds give no usable ranking."
        if agreement is None
        else f"The folds' rankings of all regions agree at Spearman {agreement:.2f}."
    )
    if (metrics["p_value"] or 1) >= 0.05:
        text += " The decoder was not shown to beat chance, so do not interpret this map."
    top = table.nsmallest(15, "rank")[["rank", "name", "network", "saliency", "saliency_sd"]]
    figure = brain.figure({"Saliency (logits)": table.saliency.to_numpy()}, signed=True)
    return Section(
        "Which regions carry the difference",
        text + " Trust a region whose saliency is well above its SD across folds.",
        gallery.add(
            "saliency",
            figure,
            f"Each region's contribution to the right answer, on held-out graphs. {brain.how}",
        ),
        Listing(
            ["Rank", "Region", "Network", "Saliency", "SD across folds"],
            top.itertuples(index=False),
        ),
    )
