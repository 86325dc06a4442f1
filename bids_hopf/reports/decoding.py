"""The decoding report."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bids_hopf.reports.brain import Brain
from bids_hopf.reports.drawing import BLUE, GREY, ORANGE, Gallery, panels, short
from bids_hopf.reports.page import Listing, Section, interval
from bids_hopf.statistics.classification import balanced_accuracy
from bids_hopf.store.group_results import FinishedResults
from bids_hopf.store.summaries.decoding import DecodingSummary, Histogram

_MOST_LISTED = 5000
_TOP_REGIONS = 15
Metrics = Mapping[str, Any]  # metrics.json


def decoding_report(
    results: FinishedResults, brain: Brain, gallery: Gallery
) -> tuple[list[str], list[Section]]:
    summary = results.summary.details(DecodingSummary)
    metrics, predictions = results.json("metrics"), results.table("predictions")
    findings, sections = [], []
    if "p_value" in metrics:  # else there were too few labels to judge the decoder by
        findings = _findings(metrics, summary)
        sections.append(_performance(results, summary, metrics, predictions, gallery))
    findings.append(
        f"{metrics['n_windows']} graphs of {metrics['n_participants']} participants were decoded."
    )
    if results.has("saliency"):
        sections.append(_saliency(results.table("saliency"), metrics, brain, gallery))
    listed = predictions.drop(columns="session_id").dropna(axis=1, how="all").head(_MOST_LISTED)
    sections.append(Section("Predictions", Listing(listed.columns, listed.itertuples(index=False))))
    return findings, sections


def _with_interval(metrics: Metrics, key: str) -> str:
    return interval(metrics[key], *metrics[f"{key}_ci"])


def _findings(metrics: Metrics, summary: DecodingSummary) -> list[str]:
    p_value = metrics["p_value"]
    test = " (without a test: see below)" if p_value is None else f" (p = {p_value:.2g})"
    if p_value is None:
        verdict = "were decoded" if summary.classes else "was predicted"
    else:
        done = "told apart" if summary.classes else "predicted"
        verdict = f"can be {done}" if p_value < 0.05 else f"could not be {done} reliably"
    if not summary.classes:
        lines = [
            f"The column {summary.target} {verdict}: r = {_with_interval(metrics, 'r')}{test}.",
            f"The mean absolute error is {_with_interval(metrics, 'mae')}. Always answering the "
            f"median would give {metrics['chance_mae']:.2f}.",
        ]
        if summary.trained:
            baseline = _with_interval(metrics, "baseline_r")
            lines.append(f"A ridge baseline on the same folds reaches r = {baseline}.")
        return lines
    lines = [
        f"The classes {' and '.join(summary.classes)} {verdict}: balanced accuracy "
        f"{_with_interval(metrics, 'balanced_accuracy')}, where chance is "
        f"{metrics['chance']:.2f}{test}."
    ]
    if summary.trained:
        baseline = _with_interval(metrics, "baseline_balanced_accuracy")
        lines.append(f"A logistic baseline on the same folds reaches {baseline}.")
    pooled = _with_interval(metrics, "subject_balanced_accuracy")
    return [*lines, f"With one answer per participant and class, the decoder reaches {pooled}."]


def _performance(
    results: FinishedResults,
    summary: DecodingSummary,
    metrics: Metrics,
    predictions: pd.DataFrame,
    gallery: Gallery,
) -> Section:
    known = predictions.dropna(subset="true_class" if summary.classes else "true_value")
    known = known[~known.in_sample] if "in_sample" in known else known
    whom = "participants that the model never saw" if summary.trained else "these participants"
    if summary.classes:
        columns = {"balanced_accuracy": "Balanced accuracy [95%]", "auc": "AUC [95%]"}
        pictures = [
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
        ]
    else:
        columns = {"r": "r [95%]", "mae": "Mean absolute error [95%]"}
        caption = (
            f"Left: predictions for {whom}; perfect ones would lie on the dotted line. Right: r "
            "under permuted targets. Permutations stay within sites, so what site alone predicts "
            "counts as chance."
        )
        pictures = [gallery.add("prediction", _prediction(known, summary), caption)]
    models = {
        "": "Decoder",
        "network_only_": "Network alone",
        "baseline_": "Logistic baseline" if summary.classes else "Ridge baseline",
        "confounds_": "Covariates alone",
    }
    rows = [
        (name, *(_with_interval(metrics, prefix + key) for key in columns))
        for prefix, name in models.items()
        if all(prefix + key in metrics for key in columns)
    ]
    listing = Listing(["Model", *columns.values()], rows)
    return Section("Accuracy", listing, *pictures, metrics["permutation_test"])


def _prediction(predictions: pd.DataFrame, summary: DecodingSummary) -> Figure:
    figure, (left, right) = panels(2, 2.8, left=0.12)
    truth = predictions.true_value
    left.plot(truth, predictions.predicted_value, "o", color=BLUE, markersize=3, alpha=0.6)
    ends = [truth.min(), truth.max()]
    left.plot(ends, ends, linestyle=":", color="black", linewidth=1)
    left.set(xlabel=f"True {short(summary.target, 30)}", ylabel="Predicted")
    if summary.null and summary.null.observed is not None:
        _draw_null(right, summary.null, summary.null.observed, "r, as tested")
    else:
        right.set_visible(False)
    return figure


def _draw_null(axis: Axes, null: Histogram | None, observed: float, label: str) -> None:
    axis.set_visible(null is not None)
    if null:
        axis.stairs(null.counts, null.edges, fill=True, color=GREY, label="permuted")
        axis.axvline(observed, color=BLUE, linewidth=2, label="observed")
        axis.set(xlabel=label, ylabel="Permutations")
        axis.legend(loc="upper left")


def _accuracy(metrics: Metrics, predictions: pd.DataFrame, people: pd.DataFrame) -> Figure:
    folded = "fold" in predictions
    widths = [1, 2] if folded else [1]
    figure, axes = panels(len(widths), 2.6, width_ratios=widths, wspace=0.2)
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


def _confusion(metrics: Metrics, predictions: pd.DataFrame, null: Histogram | None) -> Figure:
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
    _draw_null(right, null, metrics["balanced_accuracy"], "Balanced accuracy")
    return figure


def _saliency(table: pd.DataFrame, metrics: Metrics, brain: Brain, gallery: Gallery) -> Section:
    agreement = metrics["saliency_agreement"]
    text = (
        "The folds give no usable ranking."
        if agreement is None
        else f"The folds' rankings of all regions agree at Spearman {agreement:.2f}."
    )
    if (metrics["p_value"] or 1) >= 0.05:
        text += " The decoder was not shown to beat chance, so do not interpret this map."
    top = table.nsmallest(_TOP_REGIONS, "rank")[
        ["rank", "name", "network", "saliency", "saliency_sd"]
    ]
    figure = brain.svg(
        {"Saliency (logits)" if metrics["classes"] else "Saliency": table.saliency.to_numpy()},
        signed=True,
    )
    return Section(
        "Which regions carry the answer",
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
