"""A few runs that stand for a dataset, the same ones whichever runs a job was asked for."""

import hashlib
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

from bids_hopf.basics.files import read_json, write_json
from bids_hopf.errors import InputError
from bids_hopf.inputs.discovery import discover
from bids_hopf.inputs.run import Run, Source
from bids_hopf.settings import Call, Selection

# What divides a dataset among jobs, as a filter file spells it. Its other keys choose a version.
_DIVIDING_KEYS = ("subject", "sub", "session", "ses", "task", "run")


def sample_runs(source: Source, call: Call, selected: list[Run], size: int) -> list[Run]:
    """Up to ``size`` runs, of as many people as possible.

    People are taken in the order of their labels' hashes. That mixes sites and groups, and those
    who join a dataset later seldom displace anyone.
    """
    runs = selected
    if call.selection != Selection():
        with tempfile.TemporaryDirectory() as folder:
            versions = _versions_only(call.selection.bids_filter_file, Path(folder))
            whole = replace(call, selection=Selection(bids_filter_file=versions))
            runs = _runs_of_first_people(source, whole, size) or selected
    taken: Counter[str] = Counter()
    ranked = []
    for run in sorted(runs, key=lambda run: _hash(_name(run))):
        person = run.entities["sub"]
        ranked.append((taken[person], _hash(person), run))
        taken[person] += 1
    return [run for *_, run in sorted(ranked, key=lambda entry: entry[:2])[:size]]


def _name(run: Run) -> str:
    """The same in INPUT and in OUTPUT, which may be read again as input."""
    return "_".join(
        run.entities.get(key, "") for key in ("sub", "ses", "task", "acq", "dir", "run")
    )


def _hash(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()


def _versions_only(filter_file: Path | None, folder: Path) -> Path | None:
    if filter_file is None:
        return None
    rules = read_json(filter_file)["bold"]
    kept = {key: value for key, value in rules.items() if key not in _DIVIDING_KEYS}
    return write_json(folder / "filter.json", {"bold": kept})


def _runs_of_first_people(source: Source, call: Call, n_people: int) -> list[Run]:
    """Only these people's folders are indexed, so the dataset's size does not matter."""
    labels = sorted(
        (path.name.removeprefix("sub-") for path in source.root.glob("sub-*/")), key=_hash
    )
    if not labels:  # RABIES has no folder per person
        return _runs_of(source, call, [])
    runs: list[Run] = []
    while labels and (missing := n_people - len({run.entities["sub"] for run in runs})) > 0:
        runs += _runs_of(source, call, labels[:missing])
        labels = labels[missing:]
    return runs


def _runs_of(source: Source, call: Call, labels: list[str]) -> list[Run]:
    """A person without scans, or with a fault in them, is for their own job to report."""
    selection = replace(call.selection, participant_label=tuple(labels))
    try:
        return discover(source, replace(call, selection=selection))[0]
    except InputError:
        if len(labels) < 2:
            return []
        middle = len(labels) // 2
        return _runs_of(source, call, labels[:middle]) + _runs_of(source, call, labels[middle:])
