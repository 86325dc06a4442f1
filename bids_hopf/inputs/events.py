"""A run's events."""

from dataclasses import dataclass

import numpy as np

from bids_hopf.basics.tables import Table


@dataclass(frozen=True)
class Event:
    onset_s: float  # NaN if unknown
    duration_s: float
    label: str | None


def read_events(table: Table, column: str | None) -> list[Event]:
    """In order of onset, labelled by ``column``. Those of unknown onset come last."""
    onsets, durations = table.known_numbers("onset"), table.known_numbers("duration")
    labels = table.known_text(column) if column and table.find(column) else [None] * len(onsets)
    return [
        Event(onset_s=onsets[row], duration_s=durations[row], label=labels[row])
        for row in np.argsort(onsets, kind="stable")
    ]
