"""The figures of the decoding report."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bids_hopf.reports.drawing import BLUE, GREY, ORANGE, panels, short
from bids_hopf.statistics.classification import balanced_accuracy
from bids_hopf.store.summaries.decoding import DecodingSummary, Histogram

Metrics = Mapping[str, Any]  # metrics.json


def prediction(predictions: pd.DataFrame, summary: DecodingSummary) -> Figure:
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


def accuracy(metrics: Metrics, predictions: pd.DataFrame, people: pd.DataFrame) -> Figure:
    folded = "fold" in predictions
    widths = [1, 2] if folded else [1]
    figure, axes = panels(len(widths), 2.6, width_ratios=widths, wspace=0.2)
    people = people.sort_values("accuracy")
    models = {
        "Decoder": ("predicted_class", "accuracy", "o", BLUE),
        "Baseline": ("baseline_class", "baseline_accuracy", "x", ORANGE),
    }
    for name, (answer, column, marker, colour) in models.items():
        if answer in predictions:
            axes[-1].plot(people[column].to_numpy(), marker, color=colour, label=name, markersize=5)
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


def confusion(metrics: Metrics, predictions: pd.DataFrame, null: Histogram | None) -> Figure:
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
