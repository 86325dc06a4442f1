"""Putting frames that XCP-D or giga_connectome deleted back on the time axis.

Each function gives fields of a `Recording`.
"""

from typing import Any

import numpy as np
from scipy import ndimage

from bids_hopf.datasets.fmriprep import FD_COLUMN, dummy_frames, read_confounds
from bids_hopf.datasets.run import Run, check_rows
from bids_hopf.errors import InputError
from bids_hopf.tables import read_table

# giga_connectome's scrubbing strategies: FD thresholds, and the shortest stretch that is kept.
_GIGA_THRESHOLDS_MM, _GIGA_SHORTEST_STRETCH = (0.5, 0.2), 5


def xcpd_frames(run: Run, n_rows: int, metadata: dict[str, Any]) -> dict[str, Any]:
    """XCP-D deletes its outliers in ``linc`` mode, and interpolates them in the others."""
    path = run.companions["outliers"]
    outliers = read_table(path, (FD_COLUMN,)).numbers(FD_COLUMN) != 0
    if n_rows != outliers.size:
        check_rows(path, int(np.sum(~outliers)), run.path, n_rows)
    stored = np.ones(n_rows, dtype=bool) if n_rows == outliers.size else ~outliers
    # Its tables start after the dummy scans.
    dummy = metadata.get("DummyScans", 0)
    before = (dummy if isinstance(dummy, int) else 0, 0)
    about: dict[str, Any] = {"stored": np.pad(stored, before), "censored": np.pad(outliers, before)}
    if motion := run.companions.get("motion"):
        fd_mm = read_table(motion, (FD_COLUMN,)).numbers(f"{FD_COLUMN}_filtered", FD_COLUMN)
        check_rows(motion, fd_mm.size, path, outliers.size)
        about["fd_mm"] = np.pad(fd_mm, before, constant_values=np.nan)
    if not isinstance(metadata.get("DummyScans"), int):
        about["start_time_s"] = None
    return about


def giga_connectome_frames(run: Run, n_rows: int, metadata: dict[str, Any]) -> dict[str, Any]:
    """Its sidecar only counts the scrubbed frames, so they are found again in fMRIPrep's table."""
    scrubbed = metadata["NumberOfVolumesDiscardedByMotionScrubbing"]
    n_dummy = metadata.get("NumberOfVolumesDiscardedByNonsteadyStatesDetector", 0)
    if not scrubbed:
        return {"stored": np.arange(n_dummy + n_rows) >= n_dummy}
    if path := run.companions.get("confounds"):
        columns = read_confounds(path)
        for threshold_mm in _GIGA_THRESHOLDS_MM if FD_COLUMN in columns else ():
            still = ~(columns[FD_COLUMN] > threshold_mm)
            stored = ndimage.binary_opening(still, np.ones(_GIGA_SHORTEST_STRETCH))
            stored[: dummy_frames(columns)] = False
            if stored.sum() == n_rows:
                return {"stored": stored, "fd_mm": columns[FD_COLUMN]}
    raise InputError(
        f"{run.path} had {scrubbed} frames scrubbed, and nothing says which. Put the fMRIPrep "
        "folder that it came from beside this dataset, or give that folder as INPUT instead."
    )
