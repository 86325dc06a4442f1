"""The coupled model in a participant's report."""

import numpy as np
from matplotlib.figure import Figure

from bids_hopf.basics.arrays import Array
from bids_hopf.basics.files import read_json
from bids_hopf.basics.regions import Regions
from bids_hopf.measures import hopf, network
from bids_hopf.reports import drawing
from bids_hopf.reports.drawing import BLUE, GREY, Brain, Gallery, panels
from bids_hopf.reports.page import Picture, interval, shown
from bids_hopf.store.layout import sidecar_of
from bids_hopf.store.records import Record

_COLOUR_QUANTILE = 0.99  # a few weights are far stronger than the rest
_HELD_OUT_BARS = {
    "CoupledCorrelation": "Coupled",
    "UncoupledCorrelation": "Uncoupled",
    "ConnectomeCorrelation": "Connectome",
}


def network_pictures(record: Record, brain: Brain, gallery: Gallery) -> list[Picture | None]:
    """Nothing if the run has no coupled model, or no estimates from it."""
    if not record.has(network.A.name) or np.isnan(record.values(network.COUPLING)):
        return []
    about = read_json(sidecar_of(record.file(network.A.name)))
    maps = {measure.title: record.values(measure) for measure in (network.A, network.INFLUENCE)}
    coupling = interval(about[network.COUPLING.key], *about["GlobalCouplingInterval"])
    caption = (
        f"The coupled model: G = {coupling} per s. Left: fitted alone, a region seems more damped "
        "the more it is coupled; on the line the two agree. "
    )
    if about["InputBand"]:
        caption += (
            "The input was filtered: compare G and a only between scans filtered alike, and do "
            "not rely on their intervals. "
        )
    if held_out := about["HeldOut"]:
        caption += (
            "Right: how well a model of the run's first half predicts the correlations of the "
            "second. Coupling changes the log likelihood there by "
            f"{shown(held_out['LikelihoodGain'])} for each region and coefficient; above 0 it "
            "helps."
        )
    else:
        caption += "The halves of the run could not be fitted, so there is no held-out check."
    pictures = [
        gallery.add("network", _fit_figure(record, held_out), caption),
        gallery.add(
            "networkmaps",
            brain.figure(maps),
            f"Each region's own a, and how strongly the others answer a kick to it. {brain.how}",
        ),
    ]
    if record.has(network.EFFECTIVE.name):
        caption = (
            "A row is a target. Direction is a weight less its reverse. It assumes that every "
            "region's blood flow lags its activity equally: a region that responds a second sooner "
            "will seem to drive the others."
        )
        pictures.append(gallery.add("effective", _weights(record, brain.atlas.regions), caption))
    return pictures


def _fit_figure(record: Record, held_out: dict[str, float | None] | None) -> Figure:
    figure, (left, right) = panels(2, 2.6, width_ratios=[1.4, 1])
    left.plot(record.values(hopf.A), record.values(network.A), "o", color=BLUE, markersize=3)
    middle = np.nanmedian(record.values(hopf.A))
    left.axline((middle, middle), slope=1, color=GREY, linewidth=0.8)
    left.set(xlabel="a, fitted alone (1/s)", ylabel=network.A.title)
    if held_out:
        heights = np.array([held_out[key] for key in _HELD_OUT_BARS], dtype=float)
        values = [interval(height, None, None) for height in heights]
        labels = map("\n".join, zip(_HELD_OUT_BARS.values(), values, strict=True))
        right.bar(list(labels), np.nan_to_num(heights), color=[BLUE, GREY, GREY])
        right.set_ylabel("r with held-out correlations")
    else:
        right.set_axis_off()
    return figure


def _weights(record: Record, regions: Regions) -> Figure:
    order = drawing.network_order(regions)[0]
    effective = record.values(network.EFFECTIVE)
    matrices = {
        "G times the connectome": record.values(network.COUPLING)
        * record.values(network.STRUCTURAL),
        "Effective weights": effective,
        "Direction": effective - effective.T,
    }
    top = _usual_top(effective)
    figure, axes = panels(len(matrices), 3.0, left=0.11, wspace=0.06, bottom=0.03, top=0.86)
    for axis, (title, matrix) in zip(axes, matrices.items(), strict=True):
        axis.imshow(matrix[np.ix_(order, order)], cmap=drawing.DIVERGING, vmin=-top, vmax=top)
        axis.set(title=f"{title} (1/s)\n{-top:.2g} to {top:.2g}, blue to red", xticks=[], yticks=[])
    drawing.label_networks(axes[0].yaxis, regions, fontsize=7)
    return figure


def _usual_top(weights: Array) -> float:
    present = weights[weights > 0]
    return float(np.quantile(present, _COLOUR_QUANTILE)) if present.size else 1.0
