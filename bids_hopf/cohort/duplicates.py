"""The same data under two names, and several versions of one acquisition."""

from collections.abc import Iterator, Sequence

import numpy as np

from bids_hopf.basics.arrays import Array, Mask, rows_with_data
from bids_hopf.cohort.cohort import Cohort
from bids_hopf.store.records import Record

SAME_DATA = "hold the same data"  # by these words the quality page knows a duplicate
_ALIKE_SKETCHES = 0.75  # only pairs above this are read in full
_ALIKE_ESTIMATES = 0.9999
_ROUNDED_CORRELATION = 0.95  # rounding to whole SDs still gives 0.96
# In the median region. Mice whose brains follow the same light pulses reach 0.55.
_REPROCESSED_CORRELATION = 0.8
_UNTOUCHED_CORRELATION = 0.9999
_EXACT = 1e-8  # a share of variance that only the arithmetic leaves
_FILTERED_SHARE = 0.5  # of a difference that neighbouring frames explain: none if it is rounding
_FEWEST_FRAMES = 20
_ROWS_AT_ONCE = 512


def without_duplicates(cohort: Cohort, studied: Sequence[str]) -> Cohort:
    """Of runs with the same data the first stays, or none if they differ in a studied column."""
    records = cohort.records
    copies: dict[int, list[int]] = {}
    is_copy: set[int] = set()
    for first, second in alike_pairs(cohort):
        if not {first, second} & is_copy and _same_run(records[first], records[second]):
            copies.setdefault(first, []).append(second)
            is_copy.add(second)
    if not copies:
        return cohort
    columns = {name: cells for name in studied if (cells := cohort.column(name))}
    reasons: list[str | None] = [None] * len(records)
    for first, others in copies.items():
        members = [first, *others]
        listed = " and ".join(records[member].name for member in members)
        differing = [
            name for name, cells in columns.items() if len({cells[i] for i in members} - {None}) > 1
        ]
        if differing:
            left_out, outcome = members, f"nothing says which {differing[0]} is right"
        else:
            left_out, outcome = others, "only the first is used"
        for member in left_out:
            reasons[member] = f"{listed} {SAME_DATA}, and {outcome}. Correct the input."
    return cohort.without(reasons)


def alike_pairs(cohort: Cohort) -> Iterator[tuple[int, int]]:
    """Pairs of positions, in order. Imported estimates come without series."""
    with_series = [i for i, record in enumerate(cohort.records) if record.has("series")]
    imported = sorted(set(range(len(cohort))) - set(with_series))
    sketches = [cohort.sketch(cohort.records[i]) for i in with_series]
    yield from _close_pairs(with_series, sketches, _ALIKE_SKETCHES)
    estimates = [np.nan_to_num(cohort.records[i].parameters()[:, 0]) for i in imported]
    directions = [a / (np.linalg.norm(a) or 1) for a in estimates]
    yield from _close_pairs(imported, directions, _ALIKE_ESTIMATES)


def _close_pairs(
    positions: Sequence[int], unit_vectors: Sequence[Array], threshold: float
) -> Iterator[tuple[int, int]]:
    vectors = np.array(unit_vectors)
    for start in range(0, len(vectors), _ROWS_AT_ONCE):
        products = vectors[start : start + _ROWS_AT_ONCE] @ vectors[start:].T
        for row, column in np.argwhere(np.triu(products > threshold, 1)):
            yield positions[start + row], positions[start + column]


def _same_run(first: Record, second: Record) -> bool:
    if first.has("series"):
        two_people = first.participant_id != second.participant_id
        return same_series(first.read("series"), second.read("series"), reprocessed=two_people)
    a, other = first.parameters()[:, 0], second.parameters()[:, 0]
    return bool(np.allclose(a, other, rtol=0.01, atol=1e-3, equal_nan=True))


def same_series(first: Array, second: Array, reprocessed: bool = False) -> bool:
    """Whether two ``(frames, regions)`` series differ only by each region's units and by rounding.

    Rounding adds white noise. A filter does not, so a copy with even one region filtered differs.
    With ``reprocessed``, larger differences pass if every region has them, as after another
    registration.
    """
    n_frames = min(len(first), len(second))
    first, second = first[:n_frames], second[:n_frames]
    kept = rows_with_data(first) & rows_with_data(second)
    frames = 1 + np.flatnonzero(kept[:-2] & kept[1:-1] & kept[2:])
    regions = np.isfinite(first[kept] + second[kept]).all(axis=0)
    if len(frames) < _FEWEST_FRAMES or not regions.any():
        return False
    first, second = first[:, regions], second[:, regions]
    for copy, original in ((first, second), (second, first)):
        correlation, filtered = _compare(copy, original, frames)
        if filtered.any():
            continue
        if correlation.min() >= _ROUNDED_CORRELATION:
            return True
        if reprocessed and correlation.max() < _UNTOUCHED_CORRELATION:
            return bool(np.median(correlation) >= _REPROCESSED_CORRELATION)
    return False


def _compare(copy: Array, original: Array, frames: Array) -> tuple[Array, Mask]:
    """Each region's absolute correlation, and whether neighbouring frames explain the rest.

    ``copy`` is regressed on a trend, then on the original, and then on its neighbouring frames.
    """
    values = copy[frames].T  # (regions, frames)
    trend = [np.ones(values.shape), np.broadcast_to(frames, values.shape)]
    shifted = [original[frames + lag].T for lag in (0, -1, 1)]
    triangle = np.asarray(np.linalg.qr(np.stack([*trend, *shifted, values], axis=2), mode="r"))
    _, _, by_original, by_earlier, by_later, unexplained = (triangle[:, :, -1] ** 2).T
    by_neighbours = by_earlier + by_later
    difference = by_neighbours + unexplained
    variance = by_original + difference
    filtered = (by_neighbours > _FILTERED_SHARE * difference) & (difference > _EXACT * variance)
    return np.sqrt(by_original / variance), filtered
