"""fMRIPrep's table of confounds, which the tools after it use too."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from bids_hopf.basics import names
from bids_hopf.basics.arrays import Array
from bids_hopf.basics.tables import read_table
from bids_hopf.signal.confounds import MOTION

FD_COLUMN = "framewise_displacement"
LOST_COLUMN = "lost_frame"  # only our own preprocessing writes it


def unprocessed(entities: names.Entities) -> names.Entities:
    """The entities that all of fMRIPrep's outputs of one raw series share."""
    return names.without(entities, *names.REPRESENTATION, "desc", "echo", "part", "hemi")


def confounds_file(folder: Path, entities: names.Entities) -> Path | None:
    # In reverse, the present name, _timeseries, comes before the old one, _regressors.
    for path in sorted(folder.glob(f"sub-{entities['sub']}_*desc-confounds_*.tsv"), reverse=True):
        if unprocessed(names.parse(path.name)[0]) == unprocessed(entities):
            return path
    return None


def read_confounds(path: Path) -> dict[str, Array]:
    table = read_table(path, (*MOTION, FD_COLUMN))
    values = table.matrix()
    # Nothing precedes the first frame, so it has not changed.
    first_is_zero = np.array(["derivative1" in name.lower() for name in table.header])
    values[:1] = np.where(first_is_zero & np.isnan(values[:1]), 0, values[:1])
    return dict(zip(map(str.lower, table.header), values.T, strict=True))


def dummy_frames(columns: Mapping[str, Array]) -> int:
    """The frames up to the last one that is marked as not yet steady."""
    marks = [values for name, values in columns.items() if name.startswith("non_steady_state")]
    return max((int(frame) + 1 for mark in marks for frame in np.flatnonzero(mark == 1)), default=0)


def motion_parameters(columns: Mapping[str, Array]) -> Array | None:
    """``(frames, 6)``, if the table has them all."""
    if not all(name in columns for name in MOTION):
        return None
    return np.column_stack([columns[name] for name in MOTION])
