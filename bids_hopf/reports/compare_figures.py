"""The figures of a comparison."""

from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bids_hopf.basics.arrays import Array
from bids_hopf.basics.regions import Regions
from bids_hopf.measures.measure import Measure, unchanged
from bids_hopf.reports.drawing import (
    BLUE,
    COLOURS,
    DIVERGING,
    GREY,
    label_networks,
    network_order,
    panels,
    short,
)
from bids_hopf.reports.names import scale_label
from bids_hopf.reports.wording import symbol_of
from bids_hopf.statistics.results import ALPHA
from bids_hopf.store.summaries.tests import CompareSummary, FactorSummary

_MOST_VECTOR_POINTS = 500
_SHARE_IN_RANGE = 0.995  # of the colour scale, so that a few edges do not wash out the rest


def overview(
    means: pd.DataFrame, scales: pd.DataFrame, measure: Measure, summary: CompareSummary
) -> Figure:
    """The people, and the effect at each scale."""
    figure, (left, right) = panels(2, max(2.7, 1 + 0.2 * len(scales)), left=0.09, wspace=0.55)
    _people(left, means, summary.factors)
    as_tested = measure.axis == "edge" and measure.transform is not unchanged
    left.set_ylabel(f"{measure.label} (transformed)" if as_tested else measure.title)
    heights = np.arange(len(scales))
    right.axvline(0, color=GREY, linewidth=0.8)
    right.hlines(heights, scales.ci_low, scales.ci_high, color=BLUE)
    faces = np.where(scales.p_fwe < ALPHA, BLUE, "white")
    right.scatter(scales.effect_size, heights, 28, faces, edgecolors=BLUE, zorder=3)
    right.set_yticks(heights, [short(scale_label(scale), 20) for scale in scales.scale])
    label = f"{short(summary.contrast, 45)} ({symbol_of(summary.effect_type)})"
    right.set(ylim=(len(scales) - 0.5, -0.5), xlabel=label)
    return figure


def _people(axis: Any, means: pd.DataFrame, factors: list[FactorSummary]) -> None:
    """B is on the left and A on the right, so that a positive effect rises."""
    factor = factors[0]
    parts = _by_other_level(means, factors[1]) if len(factors) > 1 else {"": means}
    for number, (label, rows) in enumerate(parts.items()):
        colour = COLOURS[1 - number]
        people = rows.groupby(["participant_id", "level"], as_index=False)["mean"].mean()
        shift = 0.3 * (number - (len(parts) - 1) / 2) if factor.levels else 0
        people["x"] = people.level + shift
        if factor.within:
            for _, own in people.groupby("participant_id"):
                axis.plot(own.x, own["mean"], color=colour, alpha=0.3, linewidth=0.8)
        elif factor.levels:
            people["x"] += np.random.default_rng(0).uniform(-0.1, 0.1, len(people))
        style = {"alpha": 0.7, "linewidths": 0, "rasterized": len(people) > _MOST_VECTOR_POINTS}
        axis.scatter(people.x, people["mean"], 16, colour, label=short(label), **style)
        if factor.levels:
            centre = people.groupby("level")["mean"].mean()
            axis.hlines(centre, centre.index + shift - 0.13, centre.index + shift + 0.13, "black")
    if factor.levels:
        axis.set_xticks([1, 0], [short(level, 20) for level in factor.levels])
        axis.set_xlim(-0.5, 1.5)
    if len(parts) > 1:
        axis.legend(loc="lower center", bbox_to_anchor=(0.5, 0.98), ncols=2, borderaxespad=0)
    axis.set_xlabel(short(factor.column))


def _by_other_level(means: pd.DataFrame, other: FactorSummary) -> dict[str, pd.DataFrame]:
    """A numeric column is split at its median, for the figure alone."""
    high = means.other_level > (0 if other.levels else means.other_level.median())
    a, b = other.levels or (f"higher {other.column}", f"lower {other.column}")
    return {b: means[~high], a: means[high]}


def matrices(edges: pd.DataFrame, regions: Regions, measure: Measure, symbol: str) -> Figure:
    """All edges, those that pass a correction, and those of the components that do."""
    effect = edges.effect_size.to_numpy()
    shown = {
        f"Every connection ({symbol})": effect,
        "Those with FDR or FWE under 0.05": np.where(
            (edges.p_fdr < ALPHA) | (edges.p_fwe < ALPHA), effect, 0
        ),
        "Linked sets with FWE under 0.05": np.where(edges.p_component < ALPHA, effect, 0),
    }
    figure, axes = panels(3, 3.5, left=0.1, right=0.92, wspace=0.06, bottom=0.24)
    limit = np.quantile(np.abs(np.nan_to_num(effect)), _SHARE_IN_RANGE) or 1
    colours = matplotlib.colormaps[DIVERGING].with_extremes(bad="#cccccc")
    for axis, (title, values) in zip(axes, shown.items(), strict=True):
        matrix = _square(edges, values, regions, measure.directed)
        image = axis.imshow(matrix, cmap=colours, vmin=-limit, vmax=limit)
        axis.set(title=title, xticks=[], yticks=[])
        axis.spines[:].set(visible=True, color=GREY)
    if len(regions.network_names) > 1:
        label_networks(axes[0].yaxis, regions)
        for axis in axes:
            label_networks(axis.xaxis, regions, rotation=90)
    box = axes[-1].get_position()
    figure.colorbar(image, cax=figure.add_axes((0.935, box.y0, 0.012, box.height)))
    return figure


def _square(edges: pd.DataFrame, values: Array, regions: Regions, directed: bool) -> Array:
    ordered = pd.Index(regions.names)[network_order(regions)[0]]
    target, source = ordered.get_indexer(edges.target), ordered.get_indexer(edges.source)
    matrix = np.full((len(regions), len(regions)), np.nan)
    matrix[target, source] = values
    if not directed:
        matrix[source, target] = values
    return matrix
