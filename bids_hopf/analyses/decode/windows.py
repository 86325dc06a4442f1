"""Participant results and tables, cut into labelled graphs for decoding."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bids_hopf.basics.arrays import Array, Mask, rows_with_data
from bids_hopf.basics.files import read_json
from bids_hopf.basics.progress import tracked
from bids_hopf.basics.tables import one_spelling, same_label
from bids_hopf.cohort.cohort import Cohort
from bids_hopf.decoding.graphs import MIN_WINDOW_FRAMES, Graphs, Window
from bids_hopf.errors import InputError, some
from bids_hopf.inputs.events import Event, read_events
from bids_hopf.settings import Decoding
from bids_hopf.store.layout import sidecar_of
from bids_hopf.store.records import Record


@dataclass(frozen=True)
class Labelled:
    """Each run's events, or one event without a time that stands for the whole run."""

    events: dict[str, list[Event]]  # by run
    timed: bool

    @property
    def labels(self) -> list[str]:
        found = [event.label for events in self.events.values() for event in events if event.label]
        return sorted(set(filter(None, one_spelling(found))))


def read_labels(cohort: Cohort, target: str, timed: bool | None = None) -> Labelled:
    """``timed`` is given by a saved model, for which labels may be absent."""
    phenotypes, names = cohort.phenotypes, [record.name for record in cohort.records]
    tables = [
        None if timed is False else phenotypes.events(entities) for entities in cohort.entities
    ]
    if timed or any(table and table.find(target) for table in tables):
        return Labelled(
            {n: read_events(t, target) if t else [] for n, t in zip(names, tables, strict=True)},
            True,
        )
    values = cohort.column(target)
    if values is None and timed is None:
        raise InputError(
            f"No events, participants, sessions or scans table of {phenotypes.roots[0]} has the "
            f"column {target}. Correct --target, or give the dataset that has them with "
            "--raw-dataset."
        )
    labels = values or [None] * len(names)
    return Labelled(
        {n: [Event(np.nan, np.nan, label)] for n, label in zip(names, labels, strict=True)}, False
    )


def shared_regions(cohort: Cohort, required: Mask | None) -> tuple[Cohort, Mask]:
    """The regions that every graph has. Poor runs go where that saves more data than it costs."""
    present = np.array([np.isfinite(record.parameters()[:, 0]) for record in cohort.records])
    if required is None:
        order = np.argsort(-present.sum(axis=1), kind="stable")
        common = np.logical_and.accumulate(present[order])
        required = common[np.argmax(common.sum(axis=1) * np.arange(1, len(order) + 1))]
        if lost := np.flatnonzero(~required & present.any(axis=0)).tolist():
            cohort.warn(
                "Left out regions that some runs lack: "
                f"{some(cohort.atlas.regions.names[i] for i in lost)}."
            )
    cohort = cohort.without(
        [
            None if row[required].all() else "They lack regions that the decoder uses."
            for row in present
        ]
    )
    return cohort, required


def build_graphs(
    cohort: Cohort,
    labelled: Labelled,
    classes: list[str],
    regions: Mask,
    settings: Decoding,
    training: bool,
) -> tuple[Graphs, pd.DataFrame]:
    """The graphs, and a row for each. Without ``training``, unlabelled events count too."""
    position = {same_label(name): number for number, name in enumerate(classes)}
    augmented = training and all(record.has("draws") for record in cohort.records)
    parts, rows, lost = [], [], 0
    for number, record in enumerate(tracked(cohort.records, "Building graphs")):
        events = labelled.events[record.name]
        events = [
            e for e in events if (same_label(e.label) in position if e.label else not training)
        ]
        views = record.read("series")[None]
        views = np.concatenate([views, np.load(record.file("draws"))]) if augmented else views
        cut = (
            _windows(cohort, record, views[0], events, settings)
            if labelled.timed
            else [Window(np.flatnonzero(rows_with_data(views[0])))] * len(events)
        )
        lost += sum(window is None for window in cut)
        found = [(event, window) for event, window in zip(events, cut, strict=True) if window]
        if found:
            parts.append(Graphs.of_run(views[:, :, regions], [window for _, window in found]))
        keys = {
            "record": number,
            "participant_id": record.participant_id,
            "session_id": record.session_id,
            "run": record.name,
        }
        rows += [
            keys | {"onset": e.onset_s, "label": position.get(same_label(e.label or ""), -1)}
            for e, _ in found
        ]
    if not parts:
        raise InputError(
            f"No run has a usable window of {some(classes)}. A window needs {MIN_WINDOW_FRAMES} "
            "kept frames and half of its length; for brief events, give --window START LENGTH."
        )
    if lost:
        cohort.warn(
            f"Left out {lost} of {lost + len(rows)} windows: too little of them was kept, or they "
            "run past the end."
        )
    if len({part.correlation.shape[1] for part in parts}) > 1:
        raise InputError(
            "The runs have different numbers of --voxel-draws. Run the participant level again "
            "with one."
        )
    return Graphs.join(parts), pd.DataFrame(rows)


def _windows(
    cohort: Cohort, record: Record, series: Array, events: list[Event], settings: Decoding
) -> list[Window | None]:
    start_s = read_json(sidecar_of(record.file("series"))).get("StartTime")
    doubt = (
        "Nothing records whether frames were deleted from the start of some inputs. Events are "
        "timed from the first frame that is there; if that is wrong, start from the preprocessed "
        "series."
    )
    if start_s is None:
        cohort.warn(doubt)
    times_s = (start_s or 0) + np.arange(len(series)) * record.quality["tr"]
    kept = rows_with_data(series)
    return [
        Window.of_event(times_s, kept, e.onset_s, e.duration_s, settings.window) for e in events
    ]
