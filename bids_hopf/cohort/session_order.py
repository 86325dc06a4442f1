"""Each person's sessions in time order. The first is the one compared across people."""

import re
from collections import defaultdict
from statistics import mean
from typing import Any

from bids_hopf.inputs.phenotypes import Phenotypes
from bids_hopf.store.records import Record

_BASELINE = re.compile(r"pre|base|bl$|before|screen|intake|initial|first|test$", re.IGNORECASE)
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def in_time_order(records: list[Record], phenotypes: Phenotypes) -> tuple[list[Record], list[str]]:
    """Also gives the people whose first session is only the first in the alphabet.

    A person's own ``acq_time`` decides; else the order of the same labels in those who have it;
    else the labels, with "pre" first and ses-2 before ses-10.
    """
    times = phenotypes.column("acq_time", [record.entities for record in records])
    people: dict[str, dict[str, str]] = defaultdict(dict)
    for record, time in zip(records, times or [None] * len(records), strict=True):
        own, label = people[record.participant_id], record.entities.get("ses", "")
        dates = [date for date in (own.get(label), time) if date and _DATE.match(date)]
        own[label] = min(dates, default="")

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

    def key(record: Record) -> tuple[Any, ...]:
        person = record.participant_id
        return person, order[person].index(record.entities.get("ses", "")), record.name

    return sorted(records, key=key), guessed


def _by_name(label: str) -> tuple[bool, str]:
    padded = re.sub(r"\d+", lambda digits: digits[0].zfill(12), label.lower())
    return not _BASELINE.match(label), padded
