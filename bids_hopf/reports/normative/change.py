"""The sections of the normative report on repeated sessions."""

from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bids_hopf.basics.regions import WHOLE_BRAIN
from bids_hopf.reports.drawing import COLOURS, GREY, Gallery, panels, short
from bids_hopf.reports.methods.phrases import counted
from bids_hopf.reports.names import tested_label
from bids_hopf.reports.normative.stored import StoredStudy
from bids_hopf.reports.page import Listing, Section, interval
from bids_hopf.reports.wording import Wording
from bids_hopf.statistics.results import ALPHA

_TITLES = {"score": "Overall score (SD of controls)", "mean_a": "Mean a (1/s)"}
_MOST_LISTED = 25


def change_sections(study: StoredStudy, gallery: Gallery) -> list[Section]:
    """None without repeated sessions."""
    changes, sessions = study.changes, study.sessions
    if changes is None or study.reliability is None:
        return []
    judged = changes.dropna(subset="p_value")
    trajectories = study.results.table("trajectories")
    controls = set(sessions.group[sessions.control])
    others = sorted({*trajectories.group, *changes.group} - controls)
    colours = dict.fromkeys(controls, GREY) | dict(zip(others, cycle(COLOURS)))
    course = gallery.add(
        "course",
        _course(trajectories, colours),
        "Each group's mean and its standard error. Where people missed a visit, a cross marks "
        "where those who came had started.",
    )
    people = gallery.add(
        "changes",
        _before_and_after(judged, colours),
        "Each later session against the person's reference. Filled points changed more than "
        "retested controls do (p < 0.05), allowing for regression to their group's mean.",
    )
    return [
        Section("Change over time", course, *_counts(judged), people, _largest(judged)),
        _reliability(study.reliability),
    ]


def _counts(judged: pd.DataFrame) -> list[str]:
    if judged.empty:
        return ["Individual change cannot be judged without controls who were scanned twice."]
    sentences = []
    for group, own in judged.groupby("group"):
        changed = own.change_z[own.p_value < ALPHA]
        sentences.append(
            f"Of {counted(len(own), 'later session')} in the group {group}, the score is lower "
            f"than expected in {(changed < 0).sum()} and higher in {(changed > 0).sum()} at "
            f"p < 0.05; chance would give {ALPHA * len(own):.1f} in all."
        )
    return sentences


def _largest(judged: pd.DataFrame) -> Listing:
    columns = {
        "participant_id": "Participant",
        "group": "Group",
        "session_id": "Session",
        "reference_score": "Reference score",
        "score": "Score",
        "change_z": "Change (z)",
        "p_value": "p",
        "p_fdr": "p (FDR)",
    }
    changed = judged[judged.p_value < ALPHA].nsmallest(_MOST_LISTED, "p_value")
    changed[["p_value", "p_fdr"]] = changed[["p_value", "p_fdr"]].map(Wording(0).cell)
    return Listing(columns.values(), changed[list(columns)].itertuples(index=False))


def _course(trajectories: pd.DataFrame, colours: dict[str, str]) -> Figure | None:
    if trajectories.empty:
        return None
    visits = list(trajectories.session_id.unique())
    figure, axes = panels(trajectories.measure.nunique(), 2.7, left=0.09)
    for axis, (measure, rows) in zip(
        axes, trajectories.groupby("measure", sort=False), strict=True
    ):
        groups = rows.groupby("group")
        for number, (group, own) in enumerate(groups):
            colour = colours[str(group)]
            own = own.assign(place=own.session_id.map(visits.index)).sort_values("place")
            place = own.place + 0.06 * (number - (groups.ngroups - 1) / 2)
            error = own.sd / np.sqrt(own.n)
            axis.errorbar(place, own["mean"], error, fmt="o-", color=colour, label=short(group))
            fewer = own.n < own.n.max()
            axis.plot(place[fewer], own.reference_mean[fewer], "x", color=colour)
        axis.set_xticks(range(len(visits)), [short(visit, 14) for visit in visits])
        axis.set(ylabel=_TITLES[str(measure)], xlim=(-0.4, len(visits) - 0.6))
    figure.legend(*axes[0].get_legend_handles_labels(), loc="upper right", ncols=6, borderaxespad=0)
    return figure


def _before_and_after(judged: pd.DataFrame, colours: dict[str, str]) -> Figure | None:
    if judged.empty:
        return None
    figure, (axis,) = panels(1, 3.2, left=0.3, right=0.7)
    for group, own in judged.groupby("group"):
        colour = colours[str(group)]
        faces = np.where(own.p_value < ALPHA, colour, "none")
        axis.scatter(own.reference_score, own.score, 22, faces, edgecolors=colour)
        axis.plot([], [], "o", color=colour, label=short(group))
    axis.axline((0, 0), slope=1, color=GREY, linewidth=0.8)
    axis.set(xlabel="Score in the reference session", ylabel="Score in a later session")
    axis.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def _reliability(table: pd.DataFrame) -> Section:
    shown = table[(table.scale == WHOLE_BRAIN) | table.scale.str.startswith("median ")]
    rows = [
        (
            tested_label(row.measure, row.scale),
            row.scale.replace("_", " ").capitalize(),
            interval(row.icc, row.ci_low, row.ci_high),
            row.n,
        )
        for row in shown.itertuples()
    ]
    whose = (
        "the controls"
        if (table.people == "controls").all()
        else "everyone, since too few controls were retested; real change then lowers it"
    )
    return Section(
        "Reliability",
        f"Agreement between two sessions, in {whose}. Under about 0.5, one scan says little about "
        "a person. Each network is in reliability.tsv."
        if rows
        else None,
        Listing(["Measure", "Of", "ICC [95%]", "People"], rows),
    )
