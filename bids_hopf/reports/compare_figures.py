"""The figures of a comparison."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bids_hopf.basics.arrays import Array
from bids_hopf.basics.regions import Regions
from bids_hopf.measures.measure import Measure, unchanged
from bids_hopf.reports import charts, svg
from bids_hopf.reports.brain.colours import Scale
from bids_hopf.reports.charts import Panel, span_of
from bids_hopf.reports.drawing import BLUE, ORANGE, short
from bids_hopf.reports.names import scale_label
from bids_hopf.reports.plots import ROOM_FOR_NAMES, Estimates, Plot, categories, jitter
from bids_hopf.reports.wording import symbol_of
from bids_hopf.statistics.results import ALPHA
from bids_hopf.store.summaries.tests import CompareSummary, FactorSummary

_LEAST_HEIGHT, _ROW_HEIGHT = 280, 28


def overview(
    means: pd.DataFrame, scales: pd.DataFrame, measure: Measure, summary: CompareSummary
) -> bytes:
    """The people, and the effect at each scale."""
    plot = Plot(2, max(_LEAST_HEIGHT, _ROW_HEIGHT * len(scales)), left=120, gap=ROOM_FOR_NAMES + 20)
    rows = [scale_label(scale) for scale in scales.scale]
    effects = Estimates(
        colour=BLUE,
        rows=rows,
        values=scales.effect_size.to_numpy(float),
        low=scales.ci_low.to_numpy(float),
        high=scales.ci_high.to_numpy(float),
        filled=(scales.p_fwe < ALPHA).to_numpy(),
    )
    label = f"{short(summary.contrast, 36)} ({symbol_of(summary.effect_type)})"
    plot.names_beside(replace(plot.panels[1], y=categories(len(rows))[::-1]), rows)
    plot.forest(plot.panels[1], rows, [effects], label)
    panel = _people(plot, means, summary.factors)
    as_tested = measure.axis == "edge" and measure.transform is not unchanged
    plot.add(panel.y_axis(f"{measure.label} (transformed)" if as_tested else measure.title))
    return plot.svg()


def _people(plot: Plot, means: pd.DataFrame, factors: list[FactorSummary]) -> Panel:
    """B is on the left and A on the right, so that a positive effect rises."""
    factor = factors[0]
    parts = _by_other_level(means, factors[1]) if len(factors) > 1 else {"": means}
    tables = [
        rows.groupby(["participant_id", "level"], as_index=False)[["mean"]].mean()
        for rows in parts.values()
    ]
    across = categories(2) if factor.levels else span_of(means.level)
    panel = plot.panels[0].showing(x=across, y=span_of(pd.concat(tables)["mean"]))
    colours = dict(zip(parts, (BLUE, ORANGE), strict=False))
    for number, (people, colour) in enumerate(zip(tables, colours.values(), strict=True)):
        shift = 0.3 * (number - (len(parts) - 1) / 2) if factor.levels else 0
        people["x"] = people.level + shift
        if factor.within:
            for _, own in people.groupby("participant_id"):
                plot.add(panel.line(own.x, own["mean"], colour, opacity=0.3))
        elif factor.levels:
            people["x"] += jitter(len(people), 0.1)
        plot.add(panel.points(people.x, people["mean"], colour, radius=5))
        if factor.levels:
            centres = people.groupby("level")[["mean"]].mean()
            ends = centres.index.to_numpy()[:, None] + shift + [-0.13, 0.13]
            plot.lines(panel, ends, centres, svg.INK, stroke_width=3)
    if factor.levels:
        plot.names_below(panel, factor.levels[::-1], factor.column)
    else:
        plot.add(panel.x_axis(short(factor.column)))
    if len(parts) > 1:
        plot.legend(colours)
    return panel


def _by_other_level(means: pd.DataFrame, other: FactorSummary) -> dict[str, pd.DataFrame]:
    """A numeric column is split at its median, for the figure alone."""
    high = means.other_level > (0 if other.levels else means.other_level.median())
    a, b = other.levels or (f"higher {other.column}", f"lower {other.column}")
    return {b: means[~high], a: means[high]}


def matrices(edges: pd.DataFrame, regions: Regions, measure: Measure, symbol: str) -> bytes:
    """All edges, those that pass a correction, and those of the components that do."""
    effect = edges.effect_size.to_numpy(float)
    passed = ((edges.p_fdr < ALPHA) | (edges.p_fwe < ALPHA)).to_numpy()
    shown = {
        f"Every connection ({symbol})": effect,
        "Those with FDR or FWE under 0.05": effect * passed,
        "Linked sets with FWE under 0.05": effect * (edges.p_component < ALPHA).to_numpy(),
    }
    scale = Scale.of(effect, signed=True, limit=charts.usual_size(effect))
    squares = {
        title: (_square(edges, values, regions, measure.directed), scale)
        for title, values in shown.items()
    }
    return charts.matrices(squares, regions)


def _square(edges: pd.DataFrame, values: Array, regions: Regions, directed: bool) -> Array:
    names = pd.Index(regions.names)
    target, source = names.get_indexer(edges.target), names.get_indexer(edges.source)
    matrix = np.full((len(regions), len(regions)), np.nan)
    matrix[target, source] = values
    if not directed:
        matrix[source, target] = values
    return matrix
