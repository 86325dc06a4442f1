"""The figures of the normative report. One with nothing to show is None."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.special import ndtri

from bids_hopf.basics.arrays import Array
from bids_hopf.reports.drawing import BLUE, COLOURS, GREY, panels, short
from bids_hopf.reports.names import label_of
from bids_hopf.reports.normative.stored import StoredStudy
from bids_hopf.statistics.results import ALPHA
from bids_hopf.store.summaries.normative import ModelSummary, Trial

_QUANTILES = 200
_TITLES = {
    "separation": "Group minus controls",
    "intervention": "Change in deviation",
    "parameter_change": "Change in mean a",
    "heterogeneity": "Change in SD of a",
}


def _colours(people: pd.DataFrame) -> dict[str, str]:
    """Controls first, in grey."""
    others = sorted(people.group[~people.control].unique())
    return dict.fromkeys(people.group[people.control], GREY) | dict(zip(others, cycle(COLOURS)))


def _dots(axis: Any, x: Any, y: Any, colours: Any) -> None:
    axis.scatter(x, y, 14, list(colours), alpha=0.7, linewidths=0, rasterized=len(y) > 500)


def _strips(axis: Any, people: pd.DataFrame, by: str, levels: Sequence[str], measure: str) -> None:
    position = people[by].map({level: number for number, level in enumerate(levels)})
    jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(people))
    _dots(axis, position + jitter, people[measure], people.group.map(_colours(people)))
    medians = people[measure].groupby(position).median()
    axis.hlines(medians, medians.index - 0.35, medians.index + 0.35, color="black")
    slanted = {"rotation": 25, "ha": "right"} if len(levels) > 3 else {}
    axis.set_xticks(range(len(levels)), [short(level, 12) for level in levels], **slanted)


def _legend(figure: Figure, axis: Any, colours: dict[str, str]) -> None:
    handles = [axis.plot([], [], "o", color=colour)[0] for colour in colours.values()]
    figure.legend(
        handles,
        [short(name, 20) for name in colours],
        loc="upper right",
        ncols=min(len(colours), 6),
        borderaxespad=0,
    )


def distributions(people: pd.DataFrame) -> Figure | None:
    if len(people) < 2:
        return None
    titles = {
        "score": "Overall score",
        "score_dynamics": "Dynamics",
        "score_connectivity": "Connectivity",
        "score_autoencoder": "Autoencoder",
    }
    measures = {name: (title, "SD of controls") for name, title in titles.items() if name in people}
    measures["baseline_z"] = ("Plain baseline", "Mean z\N{SUPERSCRIPT TWO} of the dynamics")
    figure, axes = panels(len(measures), 2.8, bottom=0.2, wspace=0.45)
    for axis, (measure, (title, unit)) in zip(axes, measures.items(), strict=True):
        _strips(axis, people, "group", list(_colours(people)), measure)
        axis.set(title=title, ylabel=unit)
    return figure


def _dot_rows(
    figure: Figure, axis: Any, table: pd.DataFrame, row: str, series: str, value: str
) -> None:
    """A row per label and a colour per series, with intervals and hollow points if it has them."""
    labels = list(table[row].unique())
    colours = dict(zip(sorted(table[series].unique()), cycle(COLOURS)))
    for number, (name, colour) in enumerate(colours.items()):
        part = table[table[series] == name]
        height = part[row].map(labels.index) + 0.7 * ((number + 0.5) / len(colours) - 0.5)
        faces = np.where(part.get("filled", True), colour, "white")
        axis.scatter(part[value], height, 22, faces.tolist(), edgecolors=colour, zorder=3)
        if "ci_low" in part:
            axis.hlines(height, part.ci_low, part.ci_high, color=colour)
    axis.axvline(0, color=GREY, linewidth=0.8)
    axis.set_yticks(range(len(labels)), [short(label, 20) for label in labels])
    axis.set_ylim(len(labels) - 0.5, -0.5)
    if not figure.legends and len(colours) > 1:
        _legend(figure, axis, colours)


def forest(study: StoredStudy, analyses: Sequence[str]) -> Figure | None:
    tests = study.tests[study.tests.analysis.isin(analyses) & study.tests.effect_size.notna()]
    if tests.empty:
        return None
    overall = tests.measure == "score"
    tests = tests.assign(
        scale=tests.scale.map(study.scale_label).mask(overall, "Overall score"),
        filled=tests.p_fdr.mask(overall, tests.p_value) < ALPHA,
    )
    height = 1 + tests.scale.nunique() * (0.17 + 0.05 * tests.contrast.nunique())
    figure, axes = panels(tests.analysis.nunique(), max(height, 1.8), left=0.16, wspace=0.75)
    for axis, (analysis, part) in zip(axes, tests.groupby("analysis", sort=False), strict=True):
        _dot_rows(figure, axis, part, "scale", "contrast", "effect_size")
        axis.set_xlabel(f"{_TITLES[str(analysis)]} (Cohen's d)")
    return figure


def networks(rankings: pd.DataFrame) -> Figure | None:
    table = rankings[rankings.level == "network"].sort_values("excess", ascending=False)
    if table.name.nunique() < 2:
        return None
    figure, axes = panels(1, 1 + 0.2 * table.name.nunique(), left=0.16)
    _dot_rows(figure, axes[0], table, "name", "group", "excess")
    axes[0].set_xlabel("Mean z\N{SUPERSCRIPT TWO}, minus the controls'")
    return figure


def calibration(sessions: pd.DataFrame, regional_z: dict[str, Array]) -> Figure | None:
    """The controls' own p-values are ranks among themselves, so they are not drawn."""
    if not sessions.control.any():
        return None
    figure, (left, right) = panels(2, 2.6)
    levels = (np.arange(_QUANTILES) + 0.5) / _QUANTILES
    for (label, z), colour in zip(regional_z.items(), COLOURS[2:], strict=False):
        observed = np.nanquantile(z[sessions.control.to_numpy()], levels)
        left.plot(ndtri(levels), observed, ".", color=colour, markersize=3, label=label)
    left.axline((0, 0), slope=1, linestyle=":", color="black", linewidth=1)
    left.set(xlabel="Normal quantile", ylabel="Controls' regional z-score")
    left.legend(markerscale=3)
    scored = _colours(sessions[~sessions.control])
    for group, colour in scored.items():
        p_values = np.sort(sessions.p_value[sessions.group == group])
        right.step(
            [0, *p_values, 1],
            np.r_[np.linspace(0, 1, p_values.size + 1), 1],
            where="post",
            color=colour,
        )
    right.plot([0, 1], [0, 1], ":", color="black", linewidth=1)
    right.set(xlabel="Individual p-value", ylabel="Share of sessions at or below")
    if scored:
        _legend(figure, right, scored)
    return figure


def confounds(people: pd.DataFrame) -> Figure | None:
    labels = {"mean_fd": "Mean FD (mm)", "age": "Age", "site": "Site"}
    labels = {name: label for name, label in labels.items() if people[name].nunique() > 1}
    if not labels:
        return None
    figure, axes = panels(len(labels), 2.6, bottom=0.22)
    for axis, (name, label) in zip(axes, labels.items(), strict=True):
        if name == "site":
            _strips(axis, people, name, sorted(people.site.dropna().unique()), "score")
        else:
            _dots(axis, people[name], people.score, people.group.map(_colours(people)))
        axis.set(xlabel=label, ylabel="Score (SD of controls)")
    _legend(figure, axes[0], _colours(people))
    return figure


def trajectories(sessions: pd.DataFrame, trial: Trial, measure: str) -> Figure:
    figure, axes = panels(2, 2.6)
    axes[1].sharey(axes[0])
    times = [trial.pre, trial.post]
    values = sessions.pivot(index="participant_id", columns="session_id", values=measure)[
        times
    ].dropna()
    arms = sessions.groupby("participant_id").arm.first()[values.index]
    for axis, arm, colour in zip(axes, (trial.active, trial.comparator), COLOURS, strict=False):
        axis.plot(values[arms == arm].to_numpy().T, color=colour, alpha=0.35, linewidth=1)
        axis.plot(values[arms == arm].mean().to_numpy(), "o-", color=colour, linewidth=3)
        axis.set_xticks([0, 1], times)
        unit = "Mean a (1/s)" if measure == "mean_a" else "Whole-brain deviation (SD)"
        axis.set(title=short(arm), xlim=(-0.3, 1.3), ylabel=unit)
    return figure


def training(model: ModelSummary) -> Figure:
    figure, axes = panels(
        len(model.history) + bool(model.relation_weights), 2.3, wspace=0.35, left=0.08
    )
    for axis, (stage, losses) in zip(axes, model.history.items(), strict=False):
        axis.plot(np.arange(1, len(losses) + 1), losses, color=BLUE)
        axis.set(
            title="Encoder, on simulations"
            if stage == "pretraining"
            else "Autoencoder, on controls",
            xlabel="Epoch",
            ylabel="Loss",
        )
        axis.locator_params(nbins=4)
    if not model.relation_weights:
        return figure
    places = np.arange(len(model.relations))
    for layer, (weights, colour) in enumerate(zip(model.relation_weights, COLOURS, strict=False)):
        axes[2].bar(
            places + 0.4 * layer - 0.2, weights, 0.4, color=colour, label=f"layer {layer + 1}"
        )
    axes[2].set_xticks(places, [label_of(name) for name in model.relations])
    axes[2].set(title="Relation weights", ylabel="Share", ylim=(0, 1), yticks=(0, 0.5, 1))
    axes[2].legend(ncols=2)
    return figure
