"""Each person's sessions in time order. The first is the one compared across people."""

import re
from collections import defaultdict
from datetime import datetime
from statistics import mean

from bids_hopf.inputs.phenotypes import Phenotypes
from bids_hopf.store.records import Record

_BASELINE = re.compile(r"pre|base|bl$|before|screen|intake|initial|first|test$", re.IGNORECASE)
_FOLLOW_UP = re.compile(r"follow|fup?\d*$", re.IGNORECASE)


def in_time_order(records: list[Record], phenotypes: Phenotypes) -> tuple[list[Record], list[str]]:
    """Also gives the people whose first session is only the first in the alphabet.

    A person's own ``acq_time`` decides; else the order of the same labels in those who have it;
    else the labels, with "pre" first, "followup" last, and ses-2 before ses-10.
    """
    sessions = {(record.participant_id, record.session_id) for record in records}
    times: list[datetime | None] = [None] * len(records)
    if len(sessions) > len({person for person, _ in sessions}):  # else no date is needed
        times = phenotypes.acquisition_times([record.entities for record in records])
    people: dict[str, dict[str, datetime | None]] = defaultdict(dict)
    for record, time in zip(records, times, strict=True):
        own, label = people[record.participant_id], record.entities.get("ses", "")
        own[label] = min(filter(None, (own.get(label), time)), default=None)

    order, places = {}, defaultdict(list)
    for person, dated in people.items():
        if len(dated) > 1 and all(dated.values()):
            order[person] = sorted(dated, key=lambda label: (dated[label], _by_name(label)))
            for place, label in enumerate(order[person]):
                places[label].append(place)
    guessed = []
    for person in sorted(people.keys() - order.keys()):
        order[person] = labels = sorted(people[person], key=_by_name)
        if places.keys() >= set(labels):
            labels.sort(key=lambda label: mean(places[label]))
        elif len({re.sub(r"\d", "", one) for one in labels}) > 1 and not _BASELINE.match(labels[0]):
            guessed.append(person)

    def key(record: Record) -> tuple[str, int, str]:
        person = record.participant_id
        return person, order[person].index(record.entities.get("ses", "")), record.name

    return sorted(records, key=key), guessed


def _by_name(label: str) -> tuple[bool, bool, str]:
    padded = re.sub(r"\d+", lambda digits: digits[0].zfill(12), label.lower())
    return not _BASELINE.match(label), bool(_FOLLOW_UP.match(label)), padded
