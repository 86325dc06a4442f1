"""Putting the frames that giga_connectome deleted back on the time axis.

Its sidecar at most counts the scrubbed frames, so they are found again in fMRIPrep's table.
"""

from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from bids_hopf.basics import names
from bids_hopf.basics.arrays import Array, Mask
from bids_hopf.errors import InputError
from bids_hopf.inputs.fmriprep import FD_COLUMN, confounds_file, dummy_frames, read_confounds
from bids_hopf.inputs.run import Run

_SCRUBBED = "NumberOfVolumesDiscardedByMotionScrubbing"
_FD_THRESHOLDS_MM = (0.5, 0.2)
# Its strategies ask for none, but nilearn then applies its default: 3, and 1.5 from 0.13 on.
_DVARS_THRESHOLDS = (3.0, 1.5, np.inf)
_SHORTEST_STRETCH = 5


def _named_scrubbed(entities: names.Entities) -> bool:
    return "scrubbing" in entities.get("desc", "").lower()


def wrote(run: Run, metadata: dict[str, Any]) -> bool:
    """Version 0.5 says so in the name alone. Our own output keeps that name, and every frame."""
    return _SCRUBBED in metadata or (_named_scrubbed(run.entities) and "stat" not in run.entities)


def confounds_beside(root: Path, entities: names.Entities) -> Path | None:
    if not entities.get("desc", "").startswith("denoise") and not _named_scrubbed(entities):
        return None
    acquisition = names.without(entities, "atlas", "seg", "meas")
    places = (*sorted(root.parent.glob("*[fF][mM][rR][iI][pP]rep*")), root.parent)
    found = (confounds_file(names.func_folder(place, entities), acquisition) for place in places)
    return next(filter(None, found), None)


def frames(run: Run, n_rows: int, metadata: dict[str, Any]) -> dict[str, Any]:
    """Fields of a `Recording`."""
    if metadata.get(_SCRUBBED) == 0:
        n_dummy = metadata.get("NumberOfVolumesDiscardedByNonsteadyStatesDetector", 0)
        return {"stored": np.arange(n_dummy + n_rows) >= n_dummy}
    columns = read_confounds(path) if (path := run.companions.get("confounds")) else {}
    fitting = {mask.tobytes(): mask for mask in _possible_masks(columns) if mask.sum() == n_rows}
    if len(fitting) != 1:
        raise InputError(
            f"{run.path} had frames scrubbed, and nothing says which. Put the fMRIPrep folder "
            "that it came from beside this dataset, or give that folder as INPUT instead."
        )
    return {"stored": fitting.popitem()[1], "fd_mm": columns[FD_COLUMN]}


def _possible_masks(columns: dict[str, Array]) -> list[Mask]:
    if FD_COLUMN not in columns:
        return []
    fd_mm, masks = columns[FD_COLUMN], []
    for fd_limit, dvars_limit in product(_FD_THRESHOLDS_MM, _DVARS_THRESHOLDS):
        moved = (fd_mm > fd_limit) | (columns.get("std_dvars", 0) > dvars_limit)
        masks.append(ndimage.binary_opening(~moved, np.ones(_SHORTEST_STRETCH)))
        masks[-1][: dummy_frames(columns)] = False
    return masks
