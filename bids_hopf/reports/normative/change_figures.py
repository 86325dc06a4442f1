"""The figures of repeated sessions. One with nothing to show is None."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from bids_hopf.reports import svg
from bids_hopf.reports.charts import span_of
from bids_hopf.reports.drawing import COLOURS
from bids_hopf.reports.plots import Plot, categories, dotted
from bids_hopf.statistics.results import ALPHA
from bids_hopf.store.summaries.normative import Trial

_HEIGHT, _SQUARE = 260, 380
_AXES = {
    "score": "Overall score (SD)",
    "score_whole_brain": "Deviation (SD)",
    "mean_a": "Mean a (1/s)",
}


def arms(sessions: pd.DataFrame, trial: Trial, measure: str) -> bytes:
    """Each person of a trial before and after."""
    times = [trial.pre, trial.post]
    values = sessions.pivot(index="participant_id", columns="session_id", values=measure)
    values = values[times].dropna()
    arm_of = sessions.groupby("participant_id").arm.first()[values.index]
    plot, span = Plot(2, _HEIGHT), span_of(values[arm_of.isin([trial.active, trial.comparator])])
    for place, arm, colour in zip(
        plot.panels, (trial.active, trial.comparator), COLOURS, strict=False
    ):
        panel, own = place.showing(x=categories(2), y=span), values[arm_of == arm]
        plot.lines(panel, [[0, 1]], own.to_numpy(), colour, opacity=0.35)
        plot.add(panel.line((0, 1), own.mean(), colour, stroke_width=6))
        plot.add(panel.title(arm), panel.y_axis(_AXES[measure]))
        plot.names_below(panel, times)
    return plot.svg()


def course(trajectories: pd.DataFrame, colours: Mapping[str, str]) -> bytes | None:
    """Each group's mean at each visit."""
    if trajectories.empty:
        return None
    visits, groups = list(trajectories.session_id.unique()), sorted(trajectories.group.unique())
    error = trajectories.sd / np.sqrt(trajectories.n)
    offset = 0.06 * (trajectories.group.map(groups.index) - (len(groups) - 1) / 2)
    table = trajectories.assign(
        place=trajectories.session_id.map(visits.index) + offset,
        low=trajectories["mean"] - error,
        high=trajectories["mean"] + error,
    )
    plot = Plot(table.measure.nunique(), _HEIGHT)
    for place, (measure, rows) in zip(
        plot.panels, table.groupby("measure", sort=False), strict=True
    ):
        span = span_of(rows[["mean", "low", "high", "reference_mean"]])
        panel = place.showing(x=categories(len(visits)), y=span)
        for group, own in rows.sort_values("place").groupby("group"):
            colour, fewer = colours[str(group)], own[own.n < own.n.max()]
            plot.add(panel.line(own.place, own["mean"], colour, stroke_width=3))
            plot.lines(panel, own[["place"]], own[["low", "high"]], colour)
            plot.add(panel.points(own.place, own["mean"], colour, radius=7))
            plot.marks(panel, fewer.place, fewer.reference_mean, colour, np.zeros(len(fewer), bool))
        plot.add(panel.y_axis(_AXES[str(measure)]))
        plot.names_below(panel, visits)
    plot.legend({group: colours[group] for group in groups})
    return plot.svg()


def before_and_after(judged: pd.DataFrame, colours: Mapping[str, str]) -> bytes | None:
    """``judged`` has the rows of changes.tsv with a p-value."""
    if judged.empty:
        return None
    plot, span = (
        Plot(1, _SQUARE, left=(svg.WIDTH - _SQUARE) / 2),
        span_of(judged[["reference_score", "score"]]),
    )
    panel = replace(plot.panels[0], width=_SQUARE, x=span, y=span)
    plot.add(dotted(panel, span, span))
    for group, own in judged.groupby("group"):
        changed = (own.p_value < ALPHA).to_numpy()
        plot.marks(panel, own.reference_score, own.score, colours[str(group)], changed)
    plot.add(
        panel.x_axis("Score in the reference session"), panel.y_axis("Score in a later session")
    )
    plot.legend({group: colours[group] for group in sorted(judged.group.unique())})
    return plot.svg()
