"""The values in a file of region series, in the atlas's order."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bids_hopf.atlases.atlas import Atlas
from bids_hopf.basics.arrays import Array
from bids_hopf.basics.files import require
from bids_hopf.basics.numbers import as_number
from bids_hopf.basics.tables import Table, column_key, is_missing, read_table
from bids_hopf.errors import InputError, some
from bids_hopf.settings.limits import MAX_FRAMES, MAX_TABLE_BYTES
from bids_hopf.signal.images import is_cifti, open_image, reading, series_axis


def read_series(path: Path, atlas: Atlas) -> Array:
    """``(frames, regions)`` from a table or a ptseries. A region without a column is NaN."""
    series = _read(path, atlas)
    if np.isinf(series).any():
        raise InputError(f"{path} has an infinite value. Correct it, or write n/a.")
    return series


def _read(path: Path, atlas: Atlas) -> Array:
    if is_cifti(path):
        with reading(path):
            values = np.asarray(open_image(path).dataobj, dtype=float)
        return in_atlas_order(path, parcel_names(path), values, atlas)
    within_size = require(path).stat().st_size <= MAX_TABLE_BYTES
    if within_size and path.read_bytes().count(b"\n") > MAX_FRAMES + 1:
        raise InputError(f"{path} is over the limit of {MAX_FRAMES:,} frames. Split the run.")
    table = read_table(path, atlas.regions.names)
    if table.blank_lines:
        raise InputError(
            f"{path}, line {table.blank_lines[0]}: a row of empty cells. Write n/a in each if "
            "it is a censored frame, or else delete the row."
        )
    if has_header(table):
        return in_atlas_order(path, table.header, table.matrix(), atlas)
    if len(table.header) != len(atlas.regions):
        raise InputError(
            f"{path} has no header and {len(table.header)} columns, but {atlas.name} has "
            f"{len(atlas.regions)} regions. Give the table of its own atlas with --atlas, and "
            "keep a row per frame."
        )
    return table.with_header_as_row().matrix()


def has_header(table: Table) -> bool:
    """Names are a header, and so are label values: whole numbers unlike the rows below."""
    first = np.array([as_number(cell) for cell in table.header])
    if np.mean(np.abs(np.modf(first)[0]) > 0) >= 0.5:  # mostly fractions
        return False
    if any(np.isnan(as_number(cell)) and not is_missing(cell) for cell in table.header):
        return True
    if not _are_labels(first):
        return False
    below = np.array([as_number(cell) for row in table.rows[:2] for cell in row])
    return bool(np.all(np.diff(first) > 0) or np.any(below % 1 > 0))


def _are_labels(values: Array) -> bool:
    whole = np.isfinite(values).all() and np.all(values % 1 == 0) and values.min() >= 0
    return bool(whole and np.unique(values).size == values.size)


def parcel_names(path: Path) -> list[str]:
    series_axis(path)
    axis = open_image(path).header.get_axis(1)
    if not hasattr(axis, "vertices"):
        raise InputError(f"{path} holds no parcels. Give the parcellated series.")
    return [str(name).strip() for name in axis.name]


def in_atlas_order(path: Path, header: Sequence[str], values: Array, atlas: Atlas) -> Array:
    """Join on names, or on label values."""
    region_names = atlas.regions.names
    position = {str(index): i for i, index in enumerate(atlas.indices)}
    if np.array_equal(list(map(as_number, header)), np.arange(len(region_names))):
        position = {str(i): i for i in range(len(header))}  # giga_connectome counts from 0
    position |= {f"{label}.0": i for label, i in position.items()}
    for spelling in (column_key, str):
        position |= {spelling(name): i for i, name in enumerate(region_names)}
    columns = [position.get(name, position.get(column_key(name))) for name in header]
    if unknown := [repr(name) for name, at in zip(header, columns, strict=True) if at is None]:
        raise InputError(
            f"{path} has columns that are not regions of {atlas.name}: {some(unknown, 4)}. "
            "Give the table of its own atlas with --atlas, and keep one column per region."
        )
    if len(set(columns)) < len(columns):
        raise InputError(f"{path} has two columns for one region. Remove one.")
    series = np.full((len(values), len(region_names)), np.nan)
    series[:, np.array(columns)] = values
    return series
